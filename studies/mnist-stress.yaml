# How do the four objectives fare under noise, corruptions, attacks and a change of data set?
# Each is tuned for clean accuracy alone, and its trained models then meet every stress.
name: mnist-stress
data:
  source: mnist
  duplicates: independent
  validation_fraction: 0.05   # 3,000 of the 60,000 training images

train_per_class: 30

dim: 128
network: {kind: lenet}
training: {steps: 250, batch_size: 100}

methods: [drt, dml, softmax, mcml, raw]

search: {metric: accuracy, trials: 8, prune: true, repeats: 1, startup: 8, batch: 4}
replicates: 4

stress:
  attack: {size: [0.0625, 0.125, 0.25]}   # in neighbour units; 0.25 is an ℓ2 length of about 1.6
  noise: {size: [0.5, 1, 2]}
  blur: {size: [1, 2]}
  shift: {size: [2, 4]}
  rotation: {size: [15, 30]}
  occlusion: {size: [0.1, 0.25]}
  contrast: {size: [0.3, 0.6]}
  jpeg: {size: [20, 5]}
  usps: {data: usps}                      # other handwriting, resized from 16×16 pixels

# In place of the defaults that the data would get.
evaluate: {k: 1}
portfolio: none
