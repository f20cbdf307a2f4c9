# Detect a clique in G(1000, 0.5), where linear methods need 31.6 nodes.
model:
  class_path: w2v_torch.training.GraphClassifier
  init_args:
    encoder: {class_path: w2v_torch.nn.LearnedWalk}
    frozen: true  # training the walk itself does not improve detection
    head: linear
    lr: 0.01
    lr_decay: 0.3
data:
  dataset:
    families:
      - {name: erdos_renyi, num_nodes: 1000, p: 0.5}
      # A size that the untrained walk often misses. Larger cliques leave it nothing to learn.
      - {name: planted_clique, num_nodes: 1000, p: 0.5, clique_size: 24}
    per_class: 450
  test_fraction: 0
  batch_size: 16
trainer:
  max_epochs: 2
  num_sanity_val_steps: 0
  check_val_every_n_epoch: 2
  callbacks:  # by default, Lightning would save only the epochs that it validates
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {save_on_train_epoch_end: true}
  default_root_dir: results/planted_clique
