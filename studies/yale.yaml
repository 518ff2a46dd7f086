# Error against dimension on the Yale faces: 1,024 pixels, and 11 pictures of each of 15 people.
# With so few rows, even 50 principal components are easy to overfit, so the penalties are searched.
name: yale
data: {source: yale, test_fraction: 0.3, duplicates: independent}
splits: 10
validation: cv
folds: 3
preprocess: {pca: 50}

dim: {grid: [2, 5, 14, auto]}

methods:
  mcml: &convex
    objective: mcml
    form: convex
    penalty: &penalty {low: 1e-3, high: 10.0, log: true}
    stop_below: 1e-3
  mcml-kernel: {objective: mcml, form: kernel, stop_below: 1e-3}
  mcml-nonconvex: {<<: *convex, form: nonconvex}
  xing: {penalty: *penalty, stop_below: 1e-3}
  nca: {}
  lda: {}
  pca: {}
  raw: {preprocess: {pca: none}}

search: {metric: accuracy, trials: 4, startup: 8, batch: 4}
replicates: 1   # these methods draw nothing at random, so more replicates would be identical
compare: {baseline: mcml}

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
portfolio: none
