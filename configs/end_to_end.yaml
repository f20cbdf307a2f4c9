# The dictionary, the LISTA layer and the cavity layer's z learn with the head.
model:
  class_path: w2v_torch.training.GraphClassifier
  init_args:
    encoder:
      - walk2vec-sc
      - {class_path: w2v_torch.nn.Cavity, init_args: {z: [0.7, 0.95], sweeps: 10}}
    lr_decay: 0.9
data:
  dataset: NCI1
  batch_size: 64
trainer:
  max_epochs: 25
  default_root_dir: results/end_to_end
