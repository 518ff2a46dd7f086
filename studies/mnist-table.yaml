# The MNIST table of Huang et al., "Discriminative Robust Transformation Learning":
# their network and training sizes, no augmentation, scored on the 10,000 test images.
name: mnist-table
data:
  source: mnist
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: {grid: [30, 50, 70, 100]}

dim: 128
network: {kind: lenet}
training: {steps: 100, batch_size: full}

methods:
  drt: {kappa: 7}
  dml: {}
  softmax: {}
  mcml: {}
  raw: {}

search: {trials: 12}
replicates: 10
