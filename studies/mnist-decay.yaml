# Is it the objective or the weight decay that decides how well an embedding bears input noise?
# The MNIST table's task at 30 per class. Only the decay varies, and nothing is searched.
name: mnist-decay
data:
  source: mnist
  validation_fraction: 0.05

train_per_class: 30

dim: 128
network: {kind: lenet}
training: {steps: 250, batch_size: 100, lr: 0.003, weight_decay: {grid: [1, 4, 16]}}

methods:
  drt: {}
  dml: {}
  softmax: {}
  mcml: {}

search: {trials: 0}
replicates: 10
compare: {metric: perturbed_accuracy}
