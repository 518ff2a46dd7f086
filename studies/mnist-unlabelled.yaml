# What do unlabelled images add to ten labels per class on MNIST, clean and under attack? Each
# method runs without them, and again with self-training on the rest of the training pool.
name: mnist-unlabelled
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.02

train_per_class: 10

# These settings were chosen on validation images, so nothing is searched.
dim: 64
network: {kind: convnet}
training: {steps: 1000, batch_size: 64, lr: 0.01, weight_decay: 0.3, augment: handwriting}
evaluate: {rule: mean}

methods:
  drt: &drt
    objective: drt
    lambda: 1.0
    kappa: 7          # which has no effect at this λ
    t_init: class_mean
    t_pos_scale: 0.4
    pair_weighting: uniform
    init_scale: 2.0
  softmax: {}
  robust-drt: &robust
    <<: *drt
    isometry: worst_case
    worst_case_weight: 0.3
    worst_case_length: 0.35
  adversarial-drt: &adversarial
    <<: *drt
    training: {steps: 1200, adversarial: 0.25, adversarial_steps: 2}
  prototypes: &prototypes {objective: prototypes, per_class: 100, margin: 0.3, iterations: 1000}

  spread: {}
  drt-self: {<<: *drt, self_training: 5, surest: 0.4, training: {steps: 400}}
  softmax-self: {objective: softmax, self_training: 5, surest: 0.4, training: {steps: 400}}
  robust-drt-self: {<<: *robust, self_training: 3, augment_last: false}
  adversarial-drt-self: {<<: *adversarial, self_training: 4, unlabelled: 40000, augment_last: false}
  prototypes-self: {<<: *prototypes, self_training: 3, teacher: network, training: {steps: 800}}

sweeps:
  labels: {from: drt, train_per_class: {grid: [30, 100, 300]}}
  plane: {from: drt, lambda: {grid: [0.25, 0.75]}, kappa: {grid: [2, 9]}}
  plane-self: {from: drt-self, lambda: {grid: [0.25, 0.75]}, kappa: {grid: [2, 9]}}

stress:
  attack: {size: 0.25, rows: 500}   # in neighbour units, which is an ℓ2 length of about 1.6
  noise: {size: 1}

replicates: 3
portfolio: none
search: {metric: accuracy, trials: 0, repeats: 1}
