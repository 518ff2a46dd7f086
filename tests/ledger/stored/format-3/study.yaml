data: {source: rows.csv, label: kind}
dim: 2
network: {hidden: [4]}
training: {steps: 6, precision: bfloat16}
methods: {mcml: {}}
search: {trials: 5, batch: 2, metric: map_at_r, prune: true, prune_at: [0.5]}
measures: {pairs: 40}
replicates: 1
