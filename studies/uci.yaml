# Error against dimension on UCI tables, as in Globerson and Roweis, "Metric Learning by
# Collapsing Classes". A dimension that a method cannot give is skipped.
name: uci
datasets:
  wine: {data: {source: wine}}
  ionosphere: {data: {source: ionosphere}}
  balance_scale: {data: {source: balance_scale}}
  soybean_small: {data: {source: soybean_small}}

# Tables this small need several splits, and cannot spare a validation pool.
data: {test_fraction: 0.3}
splits: 10
validation: cv
folds: 3

dim: {grid: [1, 2, 4, auto]}

methods:
  mcml: {form: convex}
  mcml-kernel: {objective: mcml, form: kernel}
  mcml-nonconvex: {objective: mcml, form: nonconvex}
  xing: {}
  nca: {}
  lda: {}
  pca: {}
  raw: {}

search: {trials: 6, startup: 4, batch: 2}
replicates: 1   # these methods draw nothing at random, so more would only repeat it
