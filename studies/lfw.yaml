# Face verification on LFW's standard test (View 2), which has ten folds. Each fold trains and
# searches on the people who are not in it. The DRT paper trained on other faces, so its figures
# are not comparable.
# The features, the network and the ranges were chosen on people outside the first fold. They are
# test people in the other nine folds, whose scores may therefore be a little optimistic.
name: lfw
data:
  source: lfw
  duplicates: independent
  pairs: view2
  validation_fraction: 0.1    # of the people outside the fold are held out to set the threshold
splits: predefined

preprocess: {features: hog-mirrored, pca: 400, whiten: true}
network: {kind: linear}       # the paper's tanh layers were no better on validation data
dim: 200
training:
  steps: 200
  batch_size: 512
  lr: {low: 1e-3, high: 6e-3, log: true}
  weight_decay: {low: 1.0, high: 20.0, log: true}
evaluate: {distance: cosine}

methods:
  # Nearly all pairs show two different people. `balanced` gives the few same-person pairs half of
  # the loss, for both DRT and DML.
  drt:
    <<: &hinge {pair_weighting: balanced, t_init: class_mean, t_pos_scale: {low: 0.55, high: 0.85}}
    lambda: {low: 0.85, high: 1.0}
    init_scale: {low: 0.8, high: 3.0, log: true}
    kappa: 7
  dml: *hinge
  softmax: {}
  mcml: {init_distance: {low: 3.0, high: 16.0, log: true}}
  raw: {}

search: {trials: 4, metric: verification_accuracy, startup: 8, batch: 4}
replicates: 1

sweeps:
  balanced: {from: drt, lambda: &lambdas {grid: [0.5, 0.75, 0.9, 1.0]}}
  uniform: {from: drt, lambda: *lambdas, pair_weighting: uniform}
  features: {from: drt, preprocess: {features: {grid: [lbp, hog]}}}

# In place of the defaults that the data would get.
stress: {}
