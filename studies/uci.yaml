# Error against dimension on UCI tables, as in Globerson and Roweis, "Metric Learning by
# Collapsing Classes". A dimension that a method cannot give is skipped.
name: uci
datasets:
  wine: {data: {source: wine}}
  ionosphere: {data: {source: ionosphere}}
  balance_scale: {data: {source: balance_scale}}

# Tables this small need several splits, and cannot spare a validation pool.
data: {test_fraction: 0.3, duplicates: independent}
splits: 10
validation: cv
folds: 3

dim: {grid: [1, 2, 4, auto]}

methods:
  # As in their papers, linear MCML and Xing et al. have no penalty, and so nothing to search.
  mcml: {form: convex, stop_below: 1e-3}
  mcml-kernel: {objective: mcml, form: kernel, stop_below: 1e-3}
  mcml-nonconvex: {objective: mcml, form: nonconvex, stop_below: 1e-3}
  xing: {stop_below: 1e-3}
  nca: {}
  lda: {}
  pca: {}
  raw: {}

search: {trials: 4, metric: knn_accuracy, startup: 8, batch: 4}
replicates: 1   # these methods draw nothing at random, so more replicates would be identical
compare: {baseline: mcml}

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
