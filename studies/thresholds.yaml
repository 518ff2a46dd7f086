# How should DRT's thresholds and neighbourhoods be set? Its paper leaves both open. Each method
# below fixes one choice and searches the other settings, to show the best that the choice can do.
name: thresholds
data: {duplicates: independent}
datasets:
  digits: {train_per_class: 20}
  usps: {train_per_class: 20}
  spambase: {train_per_class: 100}
  soybean_large: {train_per_class: 8, data: {validation_fraction: 0.3, test_fraction: 0.25}}

dim: 32
network: {kind: mlp, hidden: [256]}
training:
  steps: 100
  lr: {low: 1e-4, high: 1e-2, log: true}
  weight_decay: {low: 0.1, high: 20.0, log: true}

methods:
  # This one searches everything but the kind of neighbourhood. The others are compared with it.
  drt: &wide
    objective: drt
    lambda: {low: 0.25, high: 1.0}
    init_scale: {low: 0.5, high: 8.0, log: true}
    t_pos_scale: {low: 0.2, high: 1.0}
  # The paper's own rule: the two mean distances, with no multiplier.
  means: {<<: *wide, t_init: class_mean, t_pos_scale: 1.0}
  scaled-means: {<<: *wide, t_init: class_mean}
  quantiles: {<<: *wide, t_init: quantile}
  scale: {<<: *wide, init_scale: {grid: [0.5, 1.0, 2.0, 4.0, 8.0]}}
  # Two alternatives to the neighbourhood of `drt`, which is the κ nearest rows of the same class.
  radius: {<<: *wide, neighbourhood: quantile}
  whole-class: {<<: *wide, neighbourhood: class}
  no-isometry: {<<: *wide, lambda: 1.0}
  raw: {}

search: {trials: 20, metric: knn_accuracy, repeats: 1, startup: 8, batch: 4}
replicates: 10

# In place of the defaults that the data would get.
splits: auto
validation: holdout
evaluate: {k: 1}
stress: {}
