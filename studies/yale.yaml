# Error against dimension on the Yale faces: 1,024 pixels, and 11 pictures of each of 15 people.
# Features far outnumber rows, so the solvers' penalties are searched.
name: yale
data: {source: yale, test_fraction: 0.3}
splits: 10
validation: cv
folds: 4

dim: {grid: [2, 5, 14, auto]}

methods:
  mcml: {form: convex, penalty: {low: 1e-3, high: 10.0, log: true}}
  mcml-kernel: {objective: mcml, form: kernel}
  mcml-nonconvex: {objective: mcml, form: nonconvex, penalty: {low: 1e-3, high: 10.0, log: true}}
  xing: {penalty: {low: 1e-3, high: 10.0, log: true}}
  nca: {}
  lda: {}
  pca: {}
  raw: {}

search: {trials: 8}
replicates: 1   # these methods draw nothing at random, so more would only repeat it
