# The Banking77 headline again, with no label beyond the 10 per intent that train each model.
# Nothing is searched, and every setting but the network is the default.
# It needs: pip install 'drtstudy[pretrained]'
name: banking77-defaults
data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2, duplicates: independent}
train_per_class: 10

methods:
  logistic: {}
  tuned-drt: {objective: drt, network: {kind: backbone, layers: 2}}
  raw: {}

search: {metric: accuracy, trials: 0}
replicates: 3

# In place of the defaults that the data would get.
evaluate: {k: 1}
stress: {}
portfolio: none
