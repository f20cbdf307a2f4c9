"""The sparse ensembles of the cavity paper."""

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data

from .._checks import check_count, check_number
from ..graph import as_graph
from ._edges import Seed, edges_from_networkx, random_pairs, shuffled_graph


def random_regular(num_nodes: int, degree: int, *, seed: Seed = None) -> Data:
    """Every node has ``degree`` neighbours."""
    return regular_plus_random(num_nodes, degree, 0, seed=seed)


def regular_plus_random(
    num_nodes: int, degree: int, extra_degree: float, *, seed: Seed = None
) -> Data:
    """RER: a random regular graph, plus each pair with probability ``extra_degree / (V - 1)``."""
    check_count("num_nodes", num_nodes, 2)
    check_count("degree", degree, 0, num_nodes - 1)
    check_number("extra_degree", extra_degree, 0, num_nodes - 1)
    if num_nodes * degree % 2:
        raise ValueError(f"num_nodes times degree must be even, got {num_nodes} and {degree}")
    rng = np.random.default_rng(seed)
    regular = edges_from_networkx(nx.random_regular_graph, rng, degree, num_nodes)
    extra = random_pairs(num_nodes, extra_degree / (num_nodes - 1), rng)
    return shuffled_graph(np.concatenate([regular, extra], 1), num_nodes, rng)


def giant_component(num_nodes: int, mean_degree: float, *, seed: Seed = None) -> Data:
    """The largest component of an ER graph with ``num_nodes`` nodes and that mean degree."""
    check_count("num_nodes", num_nodes, 2)
    check_number("mean_degree", mean_degree, 0, num_nodes - 1)
    rng = np.random.default_rng(seed)
    edges = random_pairs(num_nodes, mean_degree / (num_nodes - 1), rng)
    component = as_graph(torch.from_numpy(edges), num_nodes=num_nodes).components[0].numpy()
    inside = component == np.bincount(component).argmax()
    return shuffled_graph((inside.cumsum() - 1)[edges[:, inside[edges[0]]]], int(inside.sum()), rng)


def preferential_attachment(num_nodes: int, links: int, *, seed: Seed = None) -> Data:
    """Barabasi and Albert's model: each new node makes ``links`` edges, favouring high degrees."""
    check_count("num_nodes", num_nodes, 2)
    check_count("links", links, 1, num_nodes - 1)
    rng = np.random.default_rng(seed)
    edges = edges_from_networkx(nx.barabasi_albert_graph, rng, num_nodes, links)
    return shuffled_graph(edges, num_nodes, rng)
