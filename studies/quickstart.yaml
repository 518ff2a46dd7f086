# Which objective embeds 8×8 handwritten digits best when there are few labels?
# The data comes with scikit-learn. About three minutes on two cores.
name: quickstart
data:
  source: digits

# A grid makes one cell per value. Each cell gets a search of its own.
train_per_class: {grid: [10, 30]}

dim: 32
network: {kind: mlp, hidden: [256]}
training:
  steps: 120          # lr and weight_decay are left out, so their default ranges are searched

methods:
  drt:
    lambda: {low: 0.25, high: 1.0}
    kappa: {low: 3, high: 9}
    t_init: {choices: [class_mean, quantile]}
  dml: {}
  softmax: {}
  mcml: {}
  raw: {}             # nearest neighbour on the pixels: the score to beat

search: {trials: 20}  # per cell, scored on validation data only
replicates: 10        # of each cell's best settings, scored on the test pool

# Keep the settings chosen for drt, and vary λ alone.
sweeps:
  lambda-curve: {from: drt, lambda: {grid: [0.25, 0.5, 0.75, 1.0]}}
