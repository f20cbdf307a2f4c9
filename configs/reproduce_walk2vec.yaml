# Li, Campbell and Caceres 2017. Run with scripts/reproduce/walk2vec.py.
seed: 0
num_nodes: 1000
per_class: 500  # for training, and as many for testing
topological_per_class: 250
fit_graphs: 64  # further ER graphs, on which the dictionaries and scales are fitted
walk_lengths: [2, 3, 5, 10, 15, 20]  # Fig. 3
blocks:
  p: 0.05
  values: [0, 0.005, 0.008, 0.011, 0.014, 0.017, 0.02, 0.026]  # delta
  pictured: [0.011, 0.017, 0.02, 0.026]
  # Each model is trained once, on further graphs, and then scored on every row.
  end_to_end:
    Walk2Vec-SC: {value: 0.017, per_class: 500, epochs: 3, model: {encoder: walk2vec-sc}}
    LearnedWalk: &learned_walk
      value: 0.02
      per_class: 200
      epochs: 1
      model: {encoder: {class_path: w2v_torch.nn.LearnedWalk}, head: linear, lr: 0.01}
  heat_map:
    p: [0.02, 0.05, 0.1, 0.2]
    values: [0.006, 0.013, 0.02, 0.027, 0.034, 0.04]
cliques:
  p: 0.5
  values: [0, 10, 21, 28, 32, 36, 42, 64]  # k
  pictured: [21, 36, 42, 64]
  end_to_end:
    Walk2Vec-SC: {value: 42, per_class: 250, epochs: 3, model: {encoder: walk2vec-sc}}
    LearnedWalk: {<<: *learned_walk, value: 28, per_class: 300}
  heat_map:
    p: [0.1, 0.3, 0.5, 0.7]
    values: [10, 20, 30, 40, 50, 60]
heat_map_per_class: 40
cost: {mean_degree: 10, sizes: [250, 500, 1000, 2000, 4000, 8000, 16000], repeats: 3}
quick:
  num_nodes: 60
  per_class: 10
  topological_per_class: 6
  fit_graphs: 4
  walk_lengths: [3, 15]
  blocks:
    p: 0.2
    values: [0, 0.38]
    pictured: [0.38]
    end_to_end:
      Walk2Vec-SC: {value: 0.38, per_class: 8, epochs: 1}
      LearnedWalk: {value: 0.38, per_class: 8}
    heat_map: {p: [0.2], values: [0.1, 0.38]}
  cliques:
    values: [0, 30]
    pictured: [30]
    end_to_end:
      Walk2Vec-SC: {value: 30, per_class: 8, epochs: 1}
      LearnedWalk: {value: 30, per_class: 8}
    heat_map: {p: [0.5], values: [5, 30]}
  heat_map_per_class: 5
  cost: {sizes: [50, 100], repeats: 1}
