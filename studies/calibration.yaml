# Does a confidence of 90% mean nine right answers in ten? Every method has its default settings.
# It needs: pip install 'drtstudy[pretrained]'
name: calibration
data: {duplicates: independent}
datasets:
  mnist:
    data: {source: mnist, validation_fraction: 0.05}
    train_per_class: 30
    network: lenet
    training: {steps: 100}
  banking77:
    data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2}
    train_per_class: 10
    network: residual

methods: [raw, logistic, svm, forest, drt, mcml]

search: {trials: 0, metric: accuracy}
replicates: 2

# In place of the defaults that the data would get.
training: {steps: 200}
evaluate: {k: 1}
stress: {}
portfolio: none
