# The paper's protocol: frozen Walk2Vec-SC features and a random forest.
model:
  class_path: w2v_torch.training.GraphClassifier
  init_args:
    encoder: walk2vec-sc
    frozen: true
data:
  dataset: NCI1
trainer:
  max_epochs: 1
  default_root_dir: results/frozen_forest
