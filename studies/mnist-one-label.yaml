# How far does one label per class go on MNIST, with 20,000 unlabelled images? It depends much on
# which ten images have the labels, so there are many replicates.
name: mnist-one-label
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.02

train_per_class: 1

# As in mnist-unlabelled.
dim: 64
network: {kind: convnet}
training: {steps: 400, batch_size: 64, lr: 0.01, weight_decay: 0.3, augment: handwriting}
evaluate: {rule: mean}

methods:
  softmax: {training: {steps: 1000}}
  spread: {}
  spread-hog: {objective: spread, preprocess: {features: hog}}
  drt-self:
    objective: drt
    self_training: 5
    surest: 0.4
    lambda: 1.0
    t_init: class_mean
    t_pos_scale: 0.4
    pair_weighting: uniform
    init_scale: 2.0

stress: {}
replicates: 8
portfolio: none
search: {metric: accuracy, trials: 0, repeats: 1}
