# Is DRT's local isometry a better regulariser than the usual ones, and does it add to them?
# Every method below trains DRT's hinge on the USPS digits with 30 labels per class, and searches
# for the best strength of its own regularisers.
name: regularisers
data: {source: usps, duplicates: independent}
train_per_class: 30

dim: 128
network: {kind: lenet}
training: {steps: 250, batch_size: 100, weight_decay: 0}

methods:
  none: &without
    objective: drt
    lambda: 1.0
    kappa: 7
    t_init: class_mean
    pair_weighting: uniform
    init_scale: 2.0           # not searched, because at λ = 1 it only multiplies the loss
  isometry: &with
    <<: *without
    lambda: {low: 0.3, high: 0.99}
    init_scale: {low: 0.8, high: 8.0, log: true}

  decay: {<<: *without, training: &decay {weight_decay: {low: 0.3, high: 30.0, log: true}}}
  decay-isometry: {<<: *with, training: *decay}

  dropout: {<<: *without, training: &dropout {dropout: {low: 0.05, high: 0.6}}}
  dropout-isometry: {<<: *with, training: *dropout}

  noise: {<<: *without, training: &noise {input_noise: {low: 0.1, high: 1.5}}}
  noise-isometry: {<<: *with, training: *noise}

  warps: {<<: *without, training: &warps {augment: both, augment_strength: {low: 0.4, high: 1.6}}}
  warps-isometry: {<<: *with, training: *warps}

  # Three ranges start near 0 here, so that the search can leave those regularisers out.
  all:
    <<: *without
    training: &all
      <<: *warps
      weight_decay: {low: 0.03, high: 10.0, log: true}
      dropout: {low: 0.0, high: 0.3}
      input_noise: {low: 0.0, high: 0.8}
  all-isometry: {<<: *with, training: *all}

search: {trials: 48, prune: true, metric: knn_accuracy, repeats: 1, startup: 8, batch: 4}
replicates: 10
compare: {baseline: isometry, methods: [none, decay, dropout, noise, warps]}

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
