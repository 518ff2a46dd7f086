data: iris
train_per_class: 5
dim: 2
preprocess: {pca: 3}
network: {hidden: [4]}
training: {steps: 5}
methods: {drt: {}, mcml: {form: kernel}, lda: {}, raw: {}}
search: {trials: 1}
measures: {pairs: 40}
replicates: 1
sweeps: {curve: {from: drt, lambda: {grid: [1.0]}}}
