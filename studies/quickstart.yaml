# Which objective embeds 8×8 handwritten digits best when there are few labels?
# The data comes with scikit-learn. The study takes about three minutes on two cores.
name: quickstart
data:
  source: digits

# A grid runs every method at each value. Each such combination, called a cell, has its own search.
train_per_class: {grid: [10, 30]}

dim: 32
network: {kind: mlp, hidden: [256]}
training:
  steps: 120          # lr and weight_decay are left out, so their default ranges are searched

methods:
  drt:
    lambda: {low: 0.25, high: 1.0}  # λ: the weight of separating classes against keeping distances
    kappa: {low: 3, high: 9}        # κ: the number of neighbours whose distances are kept
    t_init: {choices: [class_mean, quantile]}  # how the distance thresholds t are set
  dml: {}
  softmax: {}
  mcml: {}
  raw: {}             # nearest neighbour on the pixels: the score to beat

search: {trials: 20}  # for each cell, scored on validation data only
replicates: 10        # trainings of each cell's best settings, scored on test data

# Keep the settings chosen for drt, and vary λ alone.
sweeps:
  lambda-curve: {from: drt, lambda: {grid: [0.25, 0.5, 0.75, 1.0]}}
