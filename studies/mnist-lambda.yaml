# The λ curves of Huang et al., "Discriminative Robust Transformation Learning": MNIST at 30 per
# class, on full batches. Validation chooses DRT's settings; the sweeps then vary only λ and κ.
name: mnist-lambda
data:
  source: mnist
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: 30

dim: 128
network: {kind: lenet}
training: {steps: 100, batch_size: full}

methods:
  # The paper's thresholds and its mean over all pairs.
  drt: {kappa: 7, t_init: class_mean, t_pos_scale: 1.0, pair_weighting: uniform}

search: {trials: 16, prune: true}
replicates: 10

sweeps:
  lambda-curve: {from: drt, lambda: {grid: [0.1, 0.25, 0.5, 0.75, 0.9, 1.0]}}
  # With the curve, which has κ = 7.
  plane: {from: drt, lambda: {grid: [0.25, 0.75]}, kappa: {grid: [2, 20]}}
