# Which network should follow frozen pretrained features: one that starts at random, or one that
# starts as the identity? This study decides what `init` proposes, so it uses validation data alone.
name: heads
data: {duplicates: independent}
datasets:
  questions-5:
    data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2}
    train_per_class: 5
  questions-20:
    data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2}
    train_per_class: 20
  characters:
    data: {source: omniglot, backbone: facebook/dinov2-small, image_size: 56}

network: {kind: {grid: [linear, residual]}}
methods: [raw, drt, softmax, mcml, supcon]

search: {trials: 6, startup: 4, batch: 2, metric: knn_accuracy, repeats: 1}
replicates: 0

# In place of the defaults that the data would get.
training: {steps: 200}
evaluate: {k: 1, distance: auto}
stress: {}
