# Is metric learning worth it on text? Ten labelled questions for each of 77 intents, and a small
# sentence encoder: frozen under classifiers and heads, or fine-tuned.
# It needs: pip install 'drtstudy[pretrained,pml]'
name: banking77
data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2, duplicates: independent}
train_per_class: 10

network: residual
evaluate:
  k: 1
  rule: {choices: [knn, mean, logistic]}

methods:
  logistic: {}
  svm: {}
  forest: {}
  nearest_mean: {}
  raw: {evaluate: {rule: knn}}
  drt: {}
  supcon: {}
  # A fit takes minutes, so these are not searched. Seven fits on the validation rows chose them.
  tuned-supcon:
    objective: supcon
    temperature: 0.1
    network: {kind: backbone, layers: 2}
    training: {steps: 150, lr: 2e-4, dropout: 0.1}
    evaluate: {rule: mean}
  tuned-drt:
    objective: drt
    lambda: 0.75
    kappa: 7
    t_init: class_mean
    t_pos_scale: 1
    pair_weighting: balanced
    network: {kind: backbone, layers: 2}
    training: {steps: 150, lr: 2e-4}
    evaluate: {rule: logistic}

stress:
  typos: {size: 0.05}
  dropped_words: {size: 0.2}

search: {metric: accuracy, trials: 12, startup: 6, batch: 3, repeats: 1}
replicates: 3

# In place of the defaults that the data would get.
training: {steps: 200}
portfolio: none
