data: {source: rows.csv, label: kind}
dim: 2
splits: 2
network: {kind: mlp, hidden: [4]}
training: {steps: 6}
methods: {drt: {}, raw: {}}
search: {trials: 1}
stress: {noise: {size: 1}}
measures: {pairs: 40}
replicates: 1
