# Face verification on the ten folds of LFW's View 2. Each fold trains and chooses its settings on
# the people outside it. The DRT paper trained on other faces, so its figures are not comparable.
name: lfw
data:
  source: lfw
  pairs: view2
  validation_fraction: 0.1    # of the people outside the fold; their pairs set the threshold
splits: predefined

preprocess: {features: lbp, pca: 500, whiten: true}
network: {kind: mlp, hidden: [512], activation: tanh}
dim: 256
training: {steps: 400, batch_size: 512}
evaluate: {distance: cosine}

methods:
  drt: {}
  dml: {}
  softmax: {}
  mcml: {}
  raw: {}

search: {trials: 8, metric: verification_accuracy}
replicates: 1
