"""Graphs that are hard on a walk, and helpers to disguise them."""

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data


def weighted(graph, seed=0):
    graph, rng = graph.copy(), np.random.default_rng(seed)
    for *_, attributes in graph.edges(data=True):
        attributes["weight"] = float(np.float32(rng.lognormal()))
    return graph


def with_edges(graph, edges):
    graph = graph.copy()
    graph.add_edges_from(edges)
    return graph


ZOO = {
    "star": nx.star_graph(40),
    "tree": nx.random_labeled_tree(50, seed=0),
    "path": nx.path_graph(40),
    "cycle": nx.cycle_graph(12),
    "edge": nx.path_graph(2),
    "barbell": nx.barbell_graph(20, 1),
    "complete": nx.complete_graph(25),
    "biclique": nx.complete_bipartite_graph(7, 19),
    "bipartite": nx.bipartite.random_graph(25, 30, 0.5, seed=0),
    "almost bipartite": with_edges(nx.complete_bipartite_graph(25, 30), [(0, 1)]),
    "regular": nx.random_regular_graph(3, 30, seed=0),
    "weighted": weighted(nx.gnp_random_graph(40, 0.2, seed=0)),
    "loops": with_edges(nx.path_graph(6), [(0, 0), (3, 3)]),
    "disconnected": nx.disjoint_union_all(
        [
            nx.complete_graph(12),
            nx.empty_graph(1),
            nx.star_graph(5),
            nx.cycle_graph(7),
            nx.empty_graph(2),
        ]
    ),
}


def dense(graph):
    return nx.to_numpy_array(graph)


def as_data(graph):
    adjacency = torch.tensor(dense(graph), dtype=torch.float32)
    index = adjacency.nonzero().T
    weight = adjacency[index[0], index[1]] if nx.is_weighted(graph) else None
    return Data(edge_index=index, edge_weight=weight, num_nodes=len(graph))


def shuffled(data, seed=0):
    """The same graph with other node numbers and its edges in another order."""
    generator = torch.Generator().manual_seed(seed)
    new_id = torch.randperm(data.num_nodes, generator=generator)
    order = torch.randperm(data.num_edges, generator=generator)
    return Data(
        edge_index=new_id[data.edge_index][:, order],
        edge_weight=None if data.edge_weight is None else data.edge_weight[order],
        edge_attr=None if data.edge_attr is None else data.edge_attr[order],
        x=None if data.x is None else data.x[new_id.argsort()],
        num_nodes=data.num_nodes,
    )


def random_graph(seed, directed=False):
    """A small graph of random size and density, perhaps with loops, weights and isolated nodes."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 40))
    graph = nx.gnp_random_graph(n, rng.random() ** 2, seed=seed, directed=directed)
    graph.add_edges_from((int(i), int(i)) for i in rng.integers(n, size=rng.integers(3)))
    return weighted(graph, seed) if seed % 2 else graph


def small_weighted_edges():
    """Two graphs' edges, stored one way, with float64 weights that require a gradient."""
    index = torch.tensor([[0, 0, 1, 1, 2, 3, 4, 6, 6, 7], [1, 2, 2, 3, 3, 4, 4, 7, 8, 8]])
    weight = torch.linspace(0.5, 2, 10, dtype=torch.float64).roll(3).requires_grad_()
    return index, weight, torch.tensor([0] * 6 + [1] * 3)


def relative_change(before, after):
    """The largest move of a row, as a fraction of its norm."""
    before, after = torch.as_tensor(before).detach(), torch.as_tensor(after).detach()
    return float(((before - after).norm(dim=1) / before.norm(dim=1).clamp(min=1e-30)).max())
