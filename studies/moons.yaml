# The two-moons experiment of Huang et al., "Discriminative Robust Transformation Learning":
# a linear map from 100 dimensions to 2, trained by their solver, at three values of λ.
name: moons
data: {source: moons, duplicates: independent}
train_per_class: 50

dim: 2
preprocess: {scale: none}
network: {kind: linear}
# A larger step size is unstable: it may look good on validation, and then diverge on other samples.
training: {solver: descent, steps: 2000, step_size: {low: 1e-5, high: 3e-4, log: true}}

methods:
  drt: &paper {objective: drt, kappa: 5, t_init: class_mean, t_pos_scale: 1.0, pair_weighting: uniform}
  # The moons fill only 2 of the 100 dimensions. These two methods keep the map from fitting the
  # noise in the other 98.
  weight-decay: {<<: *paper, training: {l2_penalty: {low: 1.0, high: 100.0, log: true}}}
  denoised: {<<: *paper, preprocess: {pca: 2}}
  raw: {}

search: {metric: accuracy, trials: 24, repeats: 1, startup: 8, batch: 4}
replicates: 10

sweeps:
  lambda-curve: {from: drt, lambda: {grid: [1.0, 0.5, 0.25]}}
  denoised-curve: {from: denoised, lambda: {grid: [1.0, 0.5, 0.25]}}

# In place of the defaults that the data would get.
splits: 1
evaluate: {k: 1}
stress: {}
portfolio: none
