# Which matters more for accuracy under input noise: the objective or the weight decay?
# The task is that of mnist-table.yaml, with 30 labels per class. Each objective runs at three
# values of the decay, and nothing is searched.
name: mnist-decay
data:
  source: mnist
  duplicates: independent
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

search: {metric: accuracy, trials: 0}
replicates: 5
compare: {metric: noise/1}

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {noise: {size: 1}}
portfolio: none
