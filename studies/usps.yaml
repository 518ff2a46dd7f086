# Error against dimension on the USPS digits, scored on their own 2,007 test images.
name: usps
data: {source: usps}
train_per_class: 50
preprocess: {pca: 50}

dim: {grid: [2, 5, 9, 20, auto]}

methods:
  mcml: {form: convex, penalty: {low: 1e-4, high: 1.0, log: true}}
  mcml-kernel: {objective: mcml, form: kernel}
  mcml-nonconvex: {objective: mcml, form: nonconvex, penalty: {low: 1e-4, high: 1.0, log: true}}
  xing: {penalty: {low: 1e-4, high: 10.0, log: true}}
  nca: {}
  lda: {}
  pca: {}
  raw: {}

search: {trials: 8}
replicates: 10
