# CavityConv on atoms, bonds and loop features, on the standard split of ZINC-12k.
model:
  class_path: w2v_torch.training.GraphRegressor
  init_args:
    encoder:  # a small one: here the GNN does the work
      class_path: w2v_torch.nn.Walk2Vec
      init_args: {walk_length: 2, starts: [uniform]}
    gnn_layers: 4
    x_channels: 22  # atom types
    edge_channels: 3  # bond types
    hidden_channels: 64
    lr: 0.008
    weight_decay: 0.05
    cycle_epochs: 80
data:
  dataset: ZINC12K.zip
  batch_size: 128
  split:
    validation: {start: 10000, stop: 11000}
    test: {start: 11000, stop: 12000}
trainer:
  max_epochs: 80
  check_val_every_n_epoch: 10
  callbacks:  # by default, Lightning would save only the epochs that it validates
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {save_on_train_epoch_end: true}
  default_root_dir: results/zinc
