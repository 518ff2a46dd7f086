# What does robustness cost on MNIST with few labels, and which way of gaining it is best?
# Every method has the same network, batches and budget, and aims at accuracy and the attack at once.
name: mnist-robust
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: 30

dim: 128
network: {kind: lenet}
training:
  steps: 250
  batch_size: 80
  lr: {low: 0.003, high: 0.012, log: true}
  weight_decay: {low: 1, high: 16, log: true}

methods:
  robust-drt: &robust
    objective: drt
    isometry: worst_case
    worst_case_weight: {low: 0.05, high: 0.5, log: true}
    init_scale: &scale {low: 1.5, high: 4, log: true}
    pair_weighting: uniform
  drt: &plain {objective: drt, init_scale: *scale, pair_weighting: uniform}
  noisy-drt: {<<: *plain, training: {input_noise: {low: 0.1, high: 1.5, log: true}}}
  adversarial-drt: {<<: *plain, training: &adversary {adversarial: {low: 0.12, high: 0.45}}}
  both-drt: {<<: *robust, training: *adversary}
  robust-mcml: {objective: mcml, isometry: worst_case}
  adversarial-mcml: {objective: mcml, training: *adversary}
  robust-softmax: {objective: softmax, isometry: worst_case}
  raw: {}

stress:
  attack: {size: 0.25}   # in neighbour units, which is an ℓ2 length of about 1.6
  noise: {size: 1}

search: {metric: [knn_accuracy, attack/0.25], trials: 12, front: 3, repeats: 1, startup: 8, batch: 4}
replicates: 4

# The settings that were chosen with 30 labels are carried to 100, and varied one by one.
sweeps:
  size: {from: robust-drt, train_per_class: {grid: [100]}}
  lambda: {from: robust-drt, lambda: {grid: [0.4, 0.7, 1.0]}}
  kappa: {from: robust-drt, lambda: 0.7, kappa: {grid: [3, 15]}}
  t: {from: robust-drt, t_init: {grid: [class_mean, quantile]}, t_pos_scale: {grid: [0.4, 1.0]}}

# In place of the defaults that the data would get.
evaluate: {k: 1}
