"""The default embedding under the Euclidean distance, and the cost of counting typed walks."""

import time

import networkx as nx
import numpy as np
import torch
from harness import run_cases
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from torch_geometric.data import Data

from w2v_torch import GraphEmbedder
from w2v_torch.nn import WalkProfile

SEED = 1  # the weight of the shape columns was chosen with seed 0
MIXES = [  # nodes, mean degrees, and the share of a small world's edges that are rewired
    ((20, 100), [4], 0.1),
    ((30, 300), [6], 0.1),
    ((50, 200), [8], 0.3),
    ((30, 200), [4, 6, 8], 0.1),
    ((30, 150), [4, 6, 8, 10], 0.2),
]


def clusters(arguments):
    """k-means on 30 each of ER, preferential-attachment and small-world graphs."""
    for sizes, degrees, rewired in MIXES:
        rng, graphs = np.random.default_rng(SEED), []
        for kind in [0, 1, 2] * 30:
            n, k = int(rng.integers(*sizes)), int(rng.choice(degrees))
            make, *settings = [
                (nx.fast_gnp_random_graph, k / (n - 1)),
                (nx.barabasi_albert_graph, k // 2),
                (nx.watts_strogatz_graph, k, rewired),
            ][kind]
            graphs.append(make(n, *settings, seed=int(rng.integers(2**31))))
        x = GraphEmbedder().fit(graphs)
        is_shape = np.char.startswith(x.get_feature_names_out().astype(str), "shape")
        rows, k_means = x.transform(graphs), KMeans(3, n_init=10, random_state=0)
        found = [k_means.fit_predict(part) for part in (rows, rows[:, ~is_shape])]
        scores = [adjusted_rand_score([0, 1, 2] * 30, labels) for labels in found]
        print(sizes, degrees, rewired, "ARI {:.2f}; without shape columns {:.2f}".format(*scores))


def snapshots(arguments):
    """Twenty snapshots, each of which moves 1% of the edges, and then two changes to the last."""
    for nodes, edges in ((100, 400), (300, 1500), (1000, 4000)):
        rng, series = np.random.default_rng(SEED), [nx.gnm_random_graph(nodes, edges, SEED)]
        for _ in range(19):
            series.append(graph := series[-1].copy())
            graph.remove_edges_from(rng.permutation(list(graph.edges))[: edges // 100].tolist())
            while graph.number_of_edges() < edges:
                graph.add_edge(*rng.choice(nodes, 2, replace=False).tolist())
        lone, clique = nx.disjoint_union(graph, nx.empty_graph(1)), nx.complete_graph(8)
        embedder = GraphEmbedder().fit(series)
        x = embedder.transform([graph, series[-2], lone, nx.compose(graph, clique)])
        step, to_lone, to_clique = np.linalg.norm(x[1:] - x[0], axis=1)
        print(
            f"{nodes} nodes: step {step:.1f}, isolated node {to_lone:.1f}, clique {to_clique:.1f}"
        )


@torch.no_grad()
def cost(arguments):
    """CPU seconds for the counts alone, on one graph in which every node also joins a hub."""

    def with_hub(nodes, types):
        spokes = torch.stack([torch.zeros(nodes - 1, dtype=torch.long), torch.arange(1, nodes)])
        index = torch.cat([spokes, torch.randint(nodes, (2, nodes))], 1)
        return Data(torch.randint(types, (nodes, 1)).index_fill(0, torch.tensor(0), 0), index)

    torch.manual_seed(0)
    for types in (4, 5000):
        encoder = WalkProfile().fit([with_hub(1000, types) for _ in range(50)])
        for nodes in (1000, 10**5, 10**6):
            graph = encoder.convert(with_hub(nodes, types))
            typed, begin = encoder.attributes(graph, graph.dtype).typed, time.process_time()
            list(encoder.attributes.counts(typed))
            print(f"{types} types, {nodes:,} nodes: {time.process_time() - begin:.2f} s")


if __name__ == "__main__":
    run_cases(__doc__, clusters, snapshots, cost)
