# Does robustness carry over to tables? The rivals of mnist-robust meet again, with their default
# search ranges wherever they have one.
name: tables-robust
data: {duplicates: independent}
datasets:
  spambase: {}
  breast_cancer: {}

splits: 5
train_per_class: 30

dim: 16
network: {kind: mlp, hidden: [128]}
training: {steps: 100}

methods:
  robust-drt: {objective: drt, isometry: worst_case}
  drt: {}
  noisy-drt: {objective: drt, training: {input_noise: {low: 0.1, high: 1.5, log: true}}}
  adversarial-drt: {objective: drt, training: &adversary {adversarial: {low: 0.12, high: 0.6}}}
  both-drt: {objective: drt, isometry: worst_case, training: *adversary}
  robust-mcml: {objective: mcml, isometry: worst_case}
  adversarial-mcml: {objective: mcml, training: *adversary}
  raw: {}

stress:
  attack: {size: 0.25}   # in neighbour units, on standardised columns
  noise: {size: 1}
  missing: {size: 0.3}

search: {metric: [knn_accuracy, attack/0.25], trials: 12, front: 2, startup: 8, batch: 4}
replicates: 2

sweeps:
  drt-sizes: {from: robust-drt, train_per_class: &sizes {grid: [10, 100]}}
  plain-sizes: {from: drt, train_per_class: *sizes}
  raw-sizes: {from: raw, train_per_class: *sizes}

# In place of the defaults that the data would get.
validation: holdout
evaluate: {k: 1}
partition: false
