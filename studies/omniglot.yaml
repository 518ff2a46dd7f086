# How well can a new character be learned from one drawing? The network trains on five alphabets,
# and is scored in 20-way one-shot episodes on others. It needs: pip install 'drtstudy[pml]'
name: omniglot
data: {source: omniglot, image_size: 28, duplicates: independent}
measures: {ways: 20, shots: 1}

network: convblocks
methods:
  raw: {}
  # A fit takes minutes, so it is not searched. Nine shorter fits on the validation alphabet chose it.
  supcon:
    temperature: 0.07
    training:
      steps: 1500
      batch_size: 128
      lr: 0.005
      weight_decay: 0.7
      augment: both
      augment_strength: 0.8
      extra_classes: turns_and_mirrors

search: {metric: episode_accuracy}
replicates: 3

# In place of the defaults that the data would get.
evaluate: {distance: auto}
stress: {}
