"""Simple graphs with a given number of edges, as arrays ``[2, E]`` that hold each edge once.

Model selection needs hundreds of graphs that match one network in size and density. networkx's
generators leave the edge count to chance, and most are too slow for that.
"""

import math
from collections.abc import Callable

import networkx as nx
import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from ._edges import edges_from_networkx, random_pairs
from .planted import block_edges

MAX_REDRAWS = 100


def uniform(n: int, m: int, rng: Generator) -> np.ndarray:
    return _thinned(lambda p: random_pairs(n, p, rng), n, m, rng)


def blocks(n: int, m: int, rng: Generator, num_blocks: int, delta: float) -> np.ndarray:
    density, sizes = 2 * m / (n * (n - 1)), np.bincount(np.arange(n) * num_blocks // n)
    inside = (sizes * (sizes - 1)).sum() / (n * (n - 1))
    ratios = np.array([density + delta * (1 - inside), density - delta * inside]) / density

    def draw(p: float) -> np.ndarray:
        p_in, p_out = (p * ratios).clip(0, 1)
        return block_edges(sizes, p_in, p_out, rng)

    return _thinned(draw, n, m, rng)


def clique(n: int, m: int, rng: Generator, clique_size: int) -> np.ndarray:
    members, background = np.stack(np.triu_indices(clique_size, 1)), uniform(n, m, rng)
    return np.hstack([members, background[:, background.max(0) >= clique_size]])[:, :m]


def small_world(n: int, m: int, rng: Generator, rewiring: float) -> np.ndarray:
    """A ring lattice, each of whose edges moves its far end with probability ``rewiring``."""
    lattice, moves = _ring(n, m, rng), rng.random(m) < rewiring
    edges = np.hstack([lattice[:, ~moves], lattice[:, moves]])
    edges[1, m - moves.sum() :] = rng.integers(n, size=moves.sum())
    return _made_simple(edges, n, lambda count: rng.integers(n, size=count))


def regular(n: int, m: int, rng: Generator) -> np.ndarray:
    """Degrees are as equal as ``m`` allows."""
    return rewired(_ring(n, m, rng), n, rng)


def geometric(n: int, m: int, rng: Generator, dimension: int) -> np.ndarray:
    """The ``m`` closest pairs of ``n`` random points in the unit cube."""
    tree = KDTree(points := rng.random((n, dimension)))
    ball = math.pi ** (dimension / 2) / math.gamma(dimension / 2 + 1)
    radius = (2 * m / (n * n * ball)) ** (1 / dimension)
    while len(pairs := tree.query_pairs(radius := radius * 1.1, output_type="ndarray")) < m:
        pass
    lengths = np.square(points[pairs[:, 0]] - points[pairs[:, 1]]).sum(1)
    return pairs[lengths.argpartition(m - 1)[:m]].T


def attachment(n: int, m: int, rng: Generator) -> np.ndarray:
    """Preferential attachment; two numbers of links are mixed to give about ``m`` edges."""
    links = max((n - math.sqrt(max(n * n - 4 * m, 0))) / 2, 1)
    fewer = math.floor(links + 1e-9)
    if links - fewer < 1e-9:
        return edges_from_networkx(nx.barabasi_albert_graph, rng, n, fewer)
    generator = nx.dual_barabasi_albert_graph
    return edges_from_networkx(generator, rng, n, fewer + 1, fewer, links - fewer)


def with_degrees(weights: np.ndarray, m: int, rng: Generator) -> np.ndarray:
    """Degrees near to ``2 m weights / sum(weights)``, wired at random."""
    n = len(weights)
    stubs = weights.cumsum().searchsorted(
        (np.arange(2 * m) + rng.random()) * weights.sum() / (2 * m)
    )
    stubs = rng.permutation(stubs.clip(max=n - 1))
    return _made_simple(stubs.reshape(2, m).copy(), n, lambda count: rng.choice(stubs, count))


def rewired(edges: np.ndarray, n: int, rng: Generator) -> np.ndarray:
    """The same degrees, wired at random by rounds of simultaneous double-edge swaps."""
    m, swapped = edges.shape[1], 0
    half = m // 2
    for _ in range(MAX_REDRAWS):
        edges = np.where(rng.random(m) < 0.5, edges, edges[::-1])[:, rng.permutation(m)]
        offer = np.stack([edges[0, : 2 * half], np.roll(edges[1, : 2 * half], half)])
        keys = _keys(np.hstack([offer, edges]), n)
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_new = (counts[inverse[: 2 * half]] == 1) & (offer[0] != offer[1])
        taken = np.flatnonzero(is_new & np.roll(is_new, half))
        edges[:, taken] = offer[:, taken]
        if (swapped := swapped + len(taken)) >= 6 * m:
            break
    return edges


def _keys(edges: np.ndarray, n: int) -> np.ndarray:
    return np.minimum(*edges) * n + np.maximum(*edges)


def _ring(n: int, m: int, rng: Generator) -> np.ndarray:
    """Each node joined to the next ``m // n``; any other edges pair off nodes further apart."""
    reach, rest = divmod(m, n)
    offset, node = np.divmod(np.arange(reach * n), n)
    first = rng.permutation(n // 2 if 2 * rest <= n else n)[:rest]
    extra = np.stack([first, first + (n // 2 if 2 * rest <= n else reach + 1)])
    return np.hstack([np.stack([node, node + offset + 1]), extra]) % n


def _thinned(draw: Callable[[float], np.ndarray], n: int, m: int, rng: Generator) -> np.ndarray:
    """``m`` random edges, in random order, of a slightly denser graph from the same model."""
    p = 2 * (m + 3 * m**0.5) / (n * (n - 1))
    while (edges := draw(min(p, 1))).shape[1] < m and p < 1:
        p *= 1.05
    return edges[:, rng.permutation(edges.shape[1])[:m]]


def _made_simple(edges: np.ndarray, n: int, draw: Callable[[int], np.ndarray]) -> np.ndarray:
    """Redraws the far end of each loop and repeat, and drops any that still will not fit."""
    for _ in range(MAX_REDRAWS // 4):
        clashes = np.ones(edges.shape[1], bool)
        clashes[np.unique(_keys(edges, n), return_index=True)[1]] = False
        clashes |= edges[0] == edges[1]
        if not clashes.any():
            break
        edges[1, clashes] = draw(int(clashes.sum()))
    return edges[:, ~clashes]
