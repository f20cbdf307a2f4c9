"""Shared steps of the generators."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import torch
from torch_geometric.data import Data

from .._checks import check_count, check_number
from ..graph import as_graph

Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None


def random_positions(total: int, p: float, rng: np.random.Generator) -> np.ndarray:
    """Keep each of ``0 .. total - 1`` with probability ``p``, in time linear in those kept."""
    if p > 0.1:
        return np.flatnonzero(rng.random(total, np.float32) < p)
    return rng.choice(total, rng.binomial(total, p), replace=False, shuffle=False)


def random_pairs(num_nodes: int, p: float, rng: np.random.Generator) -> np.ndarray:
    """``[2, E]``: each pair of distinct nodes with probability ``p``."""
    check_count("num_nodes", num_nodes, 0)
    check_number("p", p, 0, 1)
    position = random_positions(num_nodes * (num_nodes - 1) // 2, p, rng)
    # Pair number k joins node k mod n to the node 1 + k // n places further round a ring.
    offset, node = np.divmod(position, max(num_nodes, 1))
    return np.stack([node, (node + offset + 1) % max(num_nodes, 1)])


def shuffled_graph(
    edges: np.ndarray, num_nodes: int, rng: np.random.Generator, **node_values: np.ndarray
) -> Data:
    """A simple undirected ``Data`` with random node ids, so that ids give nothing away."""
    new_id = rng.permutation(num_nodes)
    graph = as_graph(torch.from_numpy(new_id[edges]), num_nodes=num_nodes)
    old_id = new_id.argsort()
    values = {name: torch.from_numpy(value[old_id]) for name, value in node_values.items()}
    return Data(edge_index=torch.stack([graph.row, graph.col]), num_nodes=num_nodes, **values)


def edges_from_networkx(
    generator: Callable[..., Any], rng: np.random.Generator, *arguments: Any
) -> np.ndarray:
    """``[2, E]`` from a networkx generator, which is fastest when it is seeded with an integer."""
    graph = generator(*arguments, seed=int(rng.integers(2**63)))
    return np.fromiter(chain.from_iterable(graph.edges()), int).reshape(-1, 2).T
