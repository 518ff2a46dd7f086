# The MNIST headlines again, with no label beyond the 30 per class that train each model. Nothing is
# searched, and every setting but the network, the augmentation and the robust term is the default.
name: mnist-defaults
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # as in the other studies, so that the samples are the same

train_per_class: 30
network: {kind: lenet}

methods:
  drt: {}
  dml: {}
  robust-drt: {objective: drt, isometry: worst_case}
  robust-mcml: {objective: mcml, isometry: worst_case}
  lipschitz: {objective: mcml, network: {kind: lipschitz}}
  augmented-mcml: {objective: mcml, network: {kind: convnet}, training: {augment: handwriting}}
  raw: {}

stress:
  attack: {size: 0.25}

search: {metric: accuracy, trials: 0}
replicates: 4
portfolio: none
