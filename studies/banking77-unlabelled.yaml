# What do Banking77's other 9,000 questions add to a few labelled ones, if their labels are hidden?
# Nothing is searched, and cross-validation weighs the ensemble, so no further label is used.
# It needs: pip install 'drtstudy[pretrained]'
name: banking77-unlabelled
data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2, duplicates: independent}
train_per_class: {grid: [5, 10]}
validation: cv

training: {steps: 300, class_names: true}
evaluate: {rule: logistic}

methods:
  logistic: {}
  unnamed: {objective: logistic, training: {class_names: false}}
  drt: {}
  spread: {}
  logistic-self: {objective: logistic, self_training: 1}
  svm-self: {objective: svm, self_training: 1}
  drt-self: {objective: drt, self_training: 1}
  softmax-self: {objective: softmax, self_training: 1}
  ensemble: {}

# How many labels would do as well without those questions? The smallest intent has 35.
sweeps:
  labels: {from: logistic, train_per_class: {grid: [15, 20, 30]}}

stress:
  typos: {size: 0.05}

compare: {baseline: logistic}
replicates: 3
portfolio: none
search: {trials: 0, repeats: 1}
