data: {source: rows.csv, label: kind}
dim: 2
network: {kind: lipschitz, hidden: [4]}
training: {steps: 6, label_noise: 0.1}
methods: {drt: {isometry: worst_case}}
stress: {attack: {size: 0.3}, missing: {size: 0.5}}
search: {trials: 5, metric: [map_at_r, attack/0.3], front: 2}
measures: {pairs: 40}
replicates: 1
