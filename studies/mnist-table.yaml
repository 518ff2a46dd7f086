# The MNIST table of Huang et al., "Discriminative Robust Transformation Learning". It uses
# their network and training sizes, with no augmentation, and is scored on the 10,000 test images.
name: mnist-table
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: {grid: [30, 50, 70, 100]}

dim: 128
network: {kind: lenet}
# On validation data, these minibatches do as well as 100 full batches, in a third of the time.
training: {steps: 250, batch_size: 100}

methods:
  drt: {kappa: 7}
  dml: {}
  softmax: {}
  mcml: {}
  raw: {}

search: {metric: accuracy, trials: 12, prune: true, repeats: 1, startup: 8, batch: 4}
replicates: 10

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
portfolio: none
