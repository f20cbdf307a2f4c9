"""Tell graphs with two faint communities from random graphs of the same density."""

import argparse
from functools import partial

from w2v_torch import GraphEmbedder
from w2v_torch.evaluation import score_forest
from w2v_torch.generators import GeneratedGraphs, block_model, erdos_renyi
from w2v_torch.plots import plot_embedding, save_figure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--graphs", type=int, default=100, help="per class, to train and to test")
parser.add_argument("--delta", type=float, default=0.02, help="p_in - p_out")
parser.add_argument("--picture", default="quickstart.png")
arguments = parser.parse_args()

families = [partial(erdos_renyi, 1000, 0.05), partial(block_model, 1000, 0.05, arguments.delta)]
train, test = (GeneratedGraphs(families, arguments.graphs, seed=seed) for seed in (1, 2))
embedder = GraphEmbedder("walk2vec-sc", verbose=True)
known, unknown = embedder.fit_transform(train), embedder.transform(test)
accuracy, auc = score_forest(known, train.y.numpy(), unknown, test.y.numpy())
print(f"AUC {auc:.3f}, accuracy {accuracy:.1%} on {len(test)} fresh graphs of 1,000 nodes")

names = [("random", "two communities")[label] for label in test.y]
title = f"Walk2Vec-SC, n = 1000, p = 0.05, delta = {arguments.delta}"
save_figure(plot_embedding(unknown, names, title), arguments.picture)
print(f"Saved {arguments.picture}")
