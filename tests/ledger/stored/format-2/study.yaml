data: {source: rows.csv, label: kind}
dim: 2
network: {hidden: [4]}
training: {steps: 5}
methods: {drt: {}, raw: {}}
search: {trials: 1}
compare: {baseline: raw, metric: roc_auc}
resources: {time_limit: 600}
measures: {pairs: 40}
replicates: 1
