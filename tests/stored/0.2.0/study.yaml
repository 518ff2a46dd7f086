name: birds
data: {source: birds.csv, label: species}
train_per_class: 10
dim: 2
network: {hidden: [8]}
training: {steps: 12}
methods:
  drt: {}
  softmax: {}
  kernel: {objective: mcml, form: kernel, kernel_width: 1, kernel_penalty: 0.01, max_iterations: 5}
  lda: {shrinkage: 0.1}
  raw: {}
search: {trials: 2}
replicates: 1
