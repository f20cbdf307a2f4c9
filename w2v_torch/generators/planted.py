"""Random graphs with and without planted structure."""

import numpy as np
from torch_geometric.data import Data

from .._checks import check_count, check_number
from ._edges import Seed, random_pairs, random_positions, shuffled_graph


def erdos_renyi(num_nodes: int, p: float, *, seed: Seed = None) -> Data:
    """``G(n, p)``: each pair of nodes is an edge with probability ``p``."""
    rng = np.random.default_rng(seed)
    return shuffled_graph(random_pairs(num_nodes, p, rng), num_nodes, rng)


def block_model(
    num_nodes: int,
    p: float,
    delta: float,
    *,
    num_blocks: int = 2,
    return_blocks: bool = False,
    seed: Seed = None,
) -> Data:
    """A stochastic block model with equal blocks, mean density ``p`` and ``p_in - p_out = delta``.

    The expected number of edges is exactly that of ``G(n, p)``, so it gives nothing away.

    Args:
        return_blocks: Store each node's block in the attribute ``block``.
    """
    check_count("num_nodes", num_nodes, 2)
    check_count("num_blocks", num_blocks, 1, num_nodes)
    check_number("p", p, 0, 1)
    block = np.arange(num_nodes) * num_blocks // num_nodes
    sizes = np.bincount(block)
    inside = (sizes * (sizes - 1)).sum() / (num_nodes * (num_nodes - 1))
    p_in, p_out = p + delta * (1 - inside), p - delta * inside
    if not (0 <= p_in <= 1 and 0 <= p_out <= 1):
        raise ValueError(f"delta={delta} gives p_in={p_in:g} and p_out={p_out:g}, outside [0, 1]")
    rng = np.random.default_rng(seed)
    truth = {"block": block} if return_blocks else {}
    return shuffled_graph(block_edges(sizes, p_in, p_out, rng), num_nodes, rng, **truth)


def block_edges(
    sizes: np.ndarray, p_in: float, p_out: float, rng: np.random.Generator
) -> np.ndarray:
    """``[2, E]`` for consecutive blocks of ``sizes`` nodes."""
    edges = []
    for first, size in zip((sizes.cumsum() - sizes).tolist(), sizes.tolist(), strict=True):
        earlier, member = np.divmod(random_positions(first * size, p_out, rng), size)
        edges += [first + random_pairs(size, p_in, rng), np.stack([earlier, first + member])]
    return np.concatenate(edges, 1)


def planted_clique(
    num_nodes: int, p: float, clique_size: int, *, return_members: bool = False, seed: Seed = None
) -> Data:
    """``G(n, p)`` with all pairs among ``clique_size`` random nodes joined.

    Args:
        return_members: Store a mask of those nodes in the attribute ``member``.
    """
    rng = np.random.default_rng(seed)
    background = random_pairs(num_nodes, p, rng)
    check_count("clique_size", clique_size, 0, num_nodes)
    edges = np.concatenate([background, np.triu_indices(clique_size, 1)], 1)
    truth = {"member": np.arange(num_nodes) < clique_size} if return_members else {}
    return shuffled_graph(edges, num_nodes, rng, **truth)
