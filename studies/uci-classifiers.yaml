# Is metric learning worth it on small tables? Ordinary classifiers against embeddings, with the
# protocol that `init` proposes and a smaller search.
name: uci-classifiers
data: {duplicates: independent}
datasets:
  wine: {}
  ionosphere: {}
  balance_scale: {}
  soybean_small: {}
  soybean_large: {}
  spambase: {train_per_class: 100}

splits: 5
validation: cv
folds: 3
replicates: 1

network: {kind: mlp, hidden: [128]}
training: {steps: 100}
evaluate:
  rule: {choices: [knn, mean, logistic]}
  k: {choices: [1, 3, 5]}

methods: [logistic, svm, forest, nearest_mean, raw, lda, drt, softmax, mcml]

search: {metric: accuracy, trials: 8, startup: 4, batch: 2}

# In place of the defaults that the data would get.
stress: {}
portfolio: none
partition: false
preprocess: {scale: auto}
