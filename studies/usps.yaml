# Error against dimension on the USPS digits, scored on their own 2,007 test images.
name: usps
data: {source: usps, duplicates: independent}
train_per_class: 30
preprocess: {pca: 50}

dim: {grid: [2, 5, 9, auto]}

methods:
  mcml: &convex
    objective: mcml
    form: convex
    penalty: &penalty {low: 0.01, high: 10.0, log: true}
    stop_below: 1e-3
  mcml-kernel: {objective: mcml, form: kernel, stop_below: 1e-3}
  mcml-nonconvex: {<<: *convex, form: nonconvex}
  xing: {penalty: *penalty, stop_below: 1e-3}
  nca: {}
  lda: {}
  pca: {}
  raw: {preprocess: {pca: none}}

search: {trials: 12, metric: knn_accuracy, repeats: 1, startup: 8, batch: 4}
replicates: 10
compare: {baseline: mcml}

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
