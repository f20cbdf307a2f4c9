# An encoder trained end to end, with no GNN, on the standard split of ZINC-12k.
model:
  class_path: w2v_torch.training.GraphRegressor
  init_args:
    encoder:  # trained, this does as well as the default size, at a quarter of the cost
      class_path: w2v_torch.nn.WalkProfile
      init_args:
        walk_length: 16
        num_atoms: 96
        num_layers: 2
        outliers: false
        # No counts of walks over types: they have nothing to train.
        x_categories: []
        use_edge_attr: false
        shape: false
    head: mlp
    encoder_lr: 0.03
    lr_decay: 0.7
data:
  dataset: ZINC12K.zip
  batch_size: 64
  split:
    validation: {start: 10000, stop: 11000}
    test: {start: 11000, stop: 12000}
trainer:
  max_epochs: 10
  check_val_every_n_epoch: 5
  callbacks:  # by default, Lightning would save only the epochs that it validates
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {save_on_train_epoch_end: true}
  default_root_dir: results/zinc_encoder
