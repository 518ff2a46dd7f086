# Does DRT's isometry keep what a pretrained model knew? Each model is fine-tuned on some classes,
# and is scored on others. Nothing is searched. It needs: pip install 'drtstudy[pretrained,pml]'
name: fine-tuning
data: {duplicates: independent}
datasets:
  characters:   # small images keep it to about a minute a fit on one core
    data: {source: omniglot, backbone: facebook/dinov2-small, image_size: 56}
  intents:
    data: {source: banking77, backbone: sentence-transformers/all-MiniLM-L6-v2, split_by: class}
    splits: 1
    train_per_class: 10

network: {kind: backbone, layers: 2}
training: {lr: 2e-4, steps: 100}

methods:
  hinge: &drt
    objective: drt
    lambda: 1
    kappa: 7
    t_init: class_mean
    t_pos_scale: 1
    pair_weighting: balanced
  drt: {<<: *drt, lambda: 0.5}
  supcon: {temperature: 0.1}
  raw: {}

search: {metric: map_at_r}
replicates: 3

# In place of the defaults that the data would get.
evaluate: {distance: auto}
stress: {}
