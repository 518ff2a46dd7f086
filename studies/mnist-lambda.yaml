# The curves against λ from Huang et al., "Discriminative Robust Transformation Learning", on MNIST
# with 30 labels per class. A search chooses DRT's settings. The sweeps then vary only λ, the weight
# of the hinge against isometry, and κ, the number of neighbours whose distances are preserved.
name: mnist-lambda
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: 30

dim: 128
network: {kind: lenet}
training: {steps: 100, batch_size: full}

methods:
  # As in the paper, the thresholds are the mean distances, and all pairs have equal weight.
  drt: {kappa: 7, t_init: class_mean, t_pos_scale: 1.0, pair_weighting: uniform}

search: {metric: accuracy, trials: 16, prune: true, repeats: 1, startup: 8, batch: 4}
replicates: 10

sweeps:
  lambda-curve: {from: drt, lambda: {grid: [0.1, 0.25, 0.5, 0.75, 0.9, 1.0]}}
  # The curve above already covers κ = 7, so this sweep adds only the other two values.
  plane: {from: drt, lambda: {grid: [0.25, 0.75]}, kappa: {grid: [2, 20]}}

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
portfolio: none
