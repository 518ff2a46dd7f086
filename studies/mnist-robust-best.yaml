# How robust can a model be on MNIST with 30 labels per class, given a deeper network and
# augmentation? It uses no outside data and no pretraining.
name: mnist-robust-best
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: 30

# These settings were chosen on that validation pool, so nothing is searched.
dim: 128
network: {kind: convnet}
training: {steps: 1200, batch_size: 50, lr: 0.01, weight_decay: 0.3, augment: handwriting}

methods:
  raw: {}
  augmented: &robust
    objective: drt
    isometry: worst_case
    lambda: 1.0
    kappa: 7          # which has no effect at this λ
    t_init: class_mean
    t_pos_scale: 0.4
    pair_weighting: uniform
    init_scale: 2.0
    worst_case_weight: 0.3
    worst_case_length: 0.35
  # The same, with more of the training images but none of their labels.
  unlabelled:
    <<: *robust
    unlabelled: 50000
    worst_case_weight: 0.4
    worst_case_length: 0.5
    training: {steps: 2000}
  # The most robust method of mnist-robust, with milder warps.
  lenet-mcml:
    objective: mcml
    isometry: worst_case
    init_distance: 0.67
    worst_case_weight: 0.03
    worst_case_length: 0.4
    network: {kind: lenet}
    training: {steps: 700, batch_size: 80, weight_decay: 1.5, augment: both, augment_strength: 0.5}

stress:
  attack: {size: 0.25, rows: 1000}   # in neighbour units, which is an ℓ2 length of about 1.6
  noise: {size: 1}

replicates: 4

# In place of the defaults that the data would get.
evaluate: {k: 1}
portfolio: none
search: {metric: accuracy}
