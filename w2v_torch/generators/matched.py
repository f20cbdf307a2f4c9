"""Simple graphs with a given number of edges, as arrays ``[2, E]`` that hold each edge once.

Model selection needs hundreds of graphs that match one network in size and density. networkx's
generators leave the edge count to chance, and most are too slow for that.
"""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import networkx as nx
import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from ._edges import edges_from_networkx, random_pairs, random_positions
from .swaps import clashes, rewired

MAX_REDRAWS = 25


def uniform(n: int, m: int, rng: Generator) -> np.ndarray:
    return _thinned(lambda p: random_pairs(n, p, rng), n, m, rng)


def blocks(sizes: np.ndarray, affinity: np.ndarray, m: int, rng: Generator) -> np.ndarray:
    """Consecutive blocks of ``sizes``, with densities in proportion to ``affinity [K, K]``."""
    pairs = node_pairs(sizes)
    ratios = affinity * pairs.sum() / (affinity * pairs).sum()
    first = sizes.cumsum() - sizes

    def between(r: int, s: int, p: float) -> np.ndarray:
        if r == s:
            return first[r] + random_pairs(int(sizes[r]), p, rng)
        source, target = np.divmod(random_positions(pairs[r, s], p, rng), sizes[s])
        return np.stack([first[r] + source, first[s] + target])

    def draw(p: float) -> np.ndarray:
        ends = combinations_with_replacement(range(len(sizes)), 2)
        return np.hstack([between(r, s, min(p * ratios[r, s], 1)) for r, s in ends])

    return _thinned(draw, int(sizes.sum()), m, rng)


def node_pairs(sizes: np.ndarray) -> np.ndarray:
    """``[K, K]`` the ordered pairs of distinct nodes, by their blocks."""
    return np.outer(sizes, sizes) - np.diag(sizes)


def clique(n: int, m: int, rng: Generator, clique_size: int) -> np.ndarray:
    members, background = np.stack(np.triu_indices(clique_size, 1)), uniform(n, m, rng)
    return np.hstack([members, background[:, background.max(0) >= clique_size]])[:, :m]


def small_world(n: int, m: int, rng: Generator, rewiring: float) -> np.ndarray:
    """A ring lattice, whose edges move their far ends in turn, with probability ``rewiring``."""
    lattice, moves = _ring(n, m, rng), rng.random(m) < rewiring
    # An edge cannot move to where a later one still lies, so the list runs backwards in time, with
    # each old place just before the new. Allowing that would bias estimates of ``rewiring``.
    edges = np.hstack([lattice[:, ~moves], lattice[:, moves][:, ::-1].repeat(2, 1)])
    new_places = np.arange((~moves).sum() + 1, edges.shape[1], 2)
    stuck = new_places
    for _ in range(MAX_REDRAWS):
        edges[1, stuck] = rng.integers(n, size=len(stuck))
        if not len(stuck := new_places[clashes(edges, n)[new_places]]):
            break
    edges[:, stuck] = edges[:, stuck - 1]
    edges = np.delete(edges, new_places - 1, 1)
    return edges[:, ~clashes(edges, n)]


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


def with_degrees(
    degrees: np.ndarray, rng: Generator, block: np.ndarray | None = None, contrast: float = 0
) -> np.ndarray:
    """Degrees near to ``degrees``, wired at random.

    Args:
        block: ``[n]`` labels. A share ``abs(contrast)`` of the edges is kept inside the blocks,
            or if it is negative, between them.
    """
    ends = rng.permutation(np.repeat(np.arange(len(degrees)), degrees))
    edges = ends.reshape(2, -1).copy()
    if block is not None:
        bound = edges[:, : round(abs(contrast) * edges.shape[1])]
        by_block = bound.ravel()[block[bound.ravel()].argsort(kind="stable")]
        bound[:] = by_block.reshape(-1, 2).T if contrast > 0 else by_block.reshape(2, -1)
    for _ in range(MAX_REDRAWS):
        if not (is_clash := clashes(edges, len(degrees))).any():
            break
        edges[1, is_clash] = rng.choice(ends, is_clash.sum())
    return edges[:, ~is_clash]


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
