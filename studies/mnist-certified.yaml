# Can a learned embedding be proven more robust than the raw pixels, on MNIST with 30 labels per class?
name: mnist-certified
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: 30

# These settings were chosen on that validation pool, so nothing is searched.
dim: 32
network: {kind: lipschitz, hidden: [256, 256, 256, 256, 128]}
training: {steps: 1200, batch_size: 150, lr: 0.012, weight_decay: 0, augment: both, augment_strength: 0.5}

methods:
  raw: {}
  pca: {}
  lipschitz: {objective: mcml, init_distance: 3.0}

stress:
  attack: {size: 0.25, rows: 1000}   # in neighbour units, which is an ℓ2 length of about 1.6
  noise: {size: 1}

compare: {stress: attack/0.25/certified}
replicates: 5
portfolio: none
search: {metric: accuracy}
