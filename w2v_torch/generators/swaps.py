"""Rewiring that keeps every degree, by swapping the ends of many pairs of edges at once.

Edges are arrays ``[2, E]`` that hold each edge once.
"""

import numpy as np
from numpy.random import Generator

MAX_ROUNDS = 100
SWAPS_PER_EDGE = 5
UNTANGLING_ROUNDS, REACH_GROWTH = 40, 1.6


def rewired(
    edges: np.ndarray, n: int, rng: Generator, block: np.ndarray | None = None, contrast: float = 1
) -> np.ndarray:
    """The same degrees, wired at random.

    Args:
        block: ``[n]`` labels. A share ``contrast`` of the edges keeps the blocks of both ends.
    """
    block = np.zeros(n, np.int16) if block is None else block.astype(np.int16)  # sorts by radix
    m, swapped = edges.shape[1], 0
    edges, is_loose = edges.copy(), rng.random(m) >= contrast
    for _ in range(MAX_ROUNDS):
        _turn_at_random(edges, rng)
        group, order = np.where(is_loose, -1, block[edges[1]]), rng.permutation(m)
        order = order[group[order].argsort(kind="stable")]
        pairs = order[: m - m % 2].reshape(-1, 2).T
        swapped += 2 * _swap(edges, pairs[:, group[pairs[0]] == group[pairs[1]]], n)
        if swapped >= SWAPS_PER_EDGE * m:
            break
    return edges


def untangled(edges: np.ndarray, n: int, rng: Generator) -> np.ndarray:
    """Swaps loops and repeats away, with edges of nearby node numbers; drops any that remain."""
    m, edges = edges.shape[1], edges.copy()
    for attempt in range(UNTANGLING_ROUNDS):
        reach = int(min((m / n + 1) * REACH_GROWTH**attempt, m))
        if not (is_clash := clashes(edges, n)).any():
            return edges
        _turn_at_random(edges, rng)
        order = edges[0].argsort()
        own = np.flatnonzero(is_clash[order])
        pairs = order[np.stack([own, (own + rng.integers(-reach, reach + 1, len(own))) % m])]
        _swap(edges, pairs[:, (np.bincount(pairs.ravel())[pairs] == 1).all(0)], n)
    return edges[:, ~clashes(edges, n)]


def clashes(edges: np.ndarray, n: int) -> np.ndarray:
    """``[E]`` marks the self-loops, and each edge that repeats an earlier one."""
    # With each edge's position in the low bits of its key, a plain sort does an argsort's work.
    count = edges.shape[1]
    bits = count.bit_length()
    keys = np.minimum(*edges) * n + np.maximum(*edges)
    packed = np.sort(keys << bits | np.arange(count))
    is_clash = edges[0] == edges[1]
    is_clash[packed[1:][np.diff(packed >> bits) == 0] & (2**bits - 1)] = True
    return is_clash


def _turn_at_random(edges: np.ndarray, rng: Generator) -> None:
    step = (edges[1] - edges[0]) * rng.integers(2, size=edges.shape[1], dtype=bool)
    edges[0] += step
    edges[1] -= step


def _swap(edges: np.ndarray, pairs: np.ndarray, n: int) -> int:
    """Swaps the targets of those ``pairs [2, P]`` of edges that give two new ones; counts them."""
    offers = np.stack([edges[0][pairs], edges[1][pairs[::-1]]])
    is_clash = clashes(np.hstack([edges, offers.reshape(2, -1)]), n)[edges.shape[1] :]
    taken = np.flatnonzero(~is_clash.reshape(2, -1).any(0))
    edges[1][pairs.take(taken, 1)] = offers[1].take(taken, 1)
    return len(taken)
