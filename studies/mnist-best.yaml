# How accurate can a model be on MNIST with 30 or 100 labels per class, given a deeper network and
# augmentation? It uses no outside data, no pretraining and no unlabelled images.
name: mnist-best
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: {grid: [30, 100]}

# These settings were chosen on that validation pool, so nothing is searched.
dim: 128
network: {kind: convnet}
training: {steps: 3000, batch_size: 50, lr: 0.01, weight_decay: 0.1, augment: handwriting}

methods:
  mcml: {init_distance: 2.0}
  raw: {}

replicates: 10

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
portfolio: none
search: {metric: accuracy}
