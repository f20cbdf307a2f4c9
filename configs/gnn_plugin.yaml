# A GNN that reads each node's labels, loops and sparse code, beside the pooled codes.
model:
  class_path: w2v_torch.training.GraphClassifier
  init_args:
    encoder: walk2vec-sc
    frozen: true
    gnn_layers: 3
    x_channels: 37  # NCI1's node labels
    hidden_channels: 64
    lr_decay: 0.9
data:
  dataset: NCI1
  batch_size: 64
trainer:
  max_epochs: 25
  default_root_dir: results/gnn_plugin
