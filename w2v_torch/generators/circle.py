"""Popularity and similarity: the S1 model of Serrano, Krioukov and Boguna (2008).

Nodes lie at random on a circle of length ``n``. Two of them link with the chance
``1 / (1 + (distance / (kappa_i kappa_j))^beta)``, where ``kappa`` is a node's popularity.
"""

import numpy as np
from numpy.random import Generator
from scipy.integrate import cumulative_trapezoid
from scipy.special import softmax

from .swaps import clashes, untangled

EM_ROUNDS, FITTING_ROUNDS = 60, 20
TRIES_AT_ONCE = 2**20


def popularity_similarity(degrees: np.ndarray, beta: float, rng: Generator) -> np.ndarray:
    """``[2, E]``: an S1 graph, with a few edges moved to give it exactly ``degrees``, reordered."""
    n = len(degrees)
    kappa = rng.permutation(_popularities(_without_noise(degrees), beta))
    edges = _links(np.sort(rng.random(n)) * n, kappa, beta, rng)
    return _with_exact_degrees(edges, degrees, rng)


def _without_noise(degrees: np.ndarray) -> np.ndarray:
    """Expected degrees whose Poisson counts are spread as ``degrees`` are, found by EM."""
    values, counts = np.unique(degrees, return_counts=True)
    # The square root of a count has a standard deviation of 1/2, whatever its mean.
    grid = np.square(np.arange(np.sqrt(values[0]) + 0.1, np.sqrt(values[-1]) + 0.3, 0.2))
    likelihood = softmax(values[:, None] * np.log(grid) - grid, axis=1)
    nodes = np.ones(len(grid))
    for _ in range(EM_ROUNDS):
        nodes *= counts / (likelihood @ nodes) @ likelihood
    expected = grid[nodes.cumsum().searchsorted(np.arange(len(degrees)) + 0.5)]
    return expected * degrees.sum() / expected.sum()


def _popularities(expected: np.ndarray, beta: float) -> np.ndarray:
    """The ``kappa`` that gives these expected degrees, by fixed-point iteration."""
    n = len(expected)
    wanted, member, counts = np.unique(expected, return_inverse=True, return_counts=True)
    # The mean chance of a link over all distances, against log(n / 2 / (kappa_i kappa_j)).
    grid = np.linspace(-10, 25, 500)
    area = cumulative_trapezoid(1 / (1 + np.exp(beta * grid)), np.exp(grid), initial=0)
    log_chance = np.log(area + np.exp(grid[0])) - grid
    log_kappa = np.log(wanted / np.sqrt(2 * expected.mean()))
    for _ in range(FITTING_ROUNDS):
        chance = np.exp(np.interp(np.log(n / 2) - log_kappa - log_kappa[:, None], grid, log_chance))
        log_kappa += 0.7 * np.log(wanted / (chance @ counts - chance.diagonal()))
    return np.exp(log_kappa)[member]


def _links(place: np.ndarray, kappa: np.ndarray, beta: float, rng: Generator) -> np.ndarray:
    """Draws the model exactly, without visiting every pair; ``place`` rises.

    Each node looks for less popular ones in stretches of 1, 2, 4, ... nodes on either side. No
    chance there can exceed that of a node as popular as itself at the stretch's near end.
    """
    n = len(place)

    def rate(i: np.ndarray, j: np.ndarray, product: np.ndarray) -> np.ndarray:
        """Of a Poisson count that is positive just as often as the two link."""
        arc = abs(place[i] - place[j])
        return np.log1p((product / (np.minimum(arc, n - arc) + 1e-9)) ** beta)

    starts = 2 ** np.arange((n // 2).bit_length())
    first, side = np.tile(starts, 2), np.repeat([1, -1], len(starts))
    width = np.minimum(2 * first, np.where(side > 0, n // 2, (n - 1) // 2) + 1) - first
    nodes = np.arange(n)[:, None]
    # A stretch may pass the point opposite the node, and then its far end can be the nearer.
    near, far = ((nodes + side * offset) % n for offset in (first, first + width - 1))
    bound = np.maximum(*(rate(nodes, end, kappa[:, None] ** 2) for end in (near, far)))
    # Where links are likely, every node is tried once. Elsewhere a Poisson number of them is.
    is_likely = (bound > 1).ravel()
    tries = np.where(bound > 1, width, rng.poisson(bound.clip(max=1) * width)).ravel()
    rank, found = kappa.argsort().argsort(), []
    portion = tries.cumsum() // TRIES_AT_ONCE
    for cells in np.split(np.arange(len(tries)), np.flatnonzero(np.diff(portion)) + 1):
        cell = np.repeat(cells, tries[cells])
        i, stretch = np.divmod(cell, len(first))
        in_turn = np.arange(len(cell)) - np.repeat(_starts(tries[cells]), tries[cells])
        at_random = (rng.random(len(cell)) * width[stretch]).astype(int)
        offset = first[stretch] + np.where(is_likely[cell], in_turn, at_random)
        j = (i + side[stretch] * offset) % n
        less_popular = np.flatnonzero(rank[j] < rank[i])
        i, j, cell = i[less_popular], j[less_popular], cell[less_popular]
        rates = rate(i, j, kappa[i] * kappa[j])
        chance = np.where(is_likely[cell], -np.expm1(-rates), rates / bound.ravel()[cell])
        found.append(np.stack([i, j])[:, rng.random(len(cell)) < chance])
    edges = np.hstack(found)
    return edges[:, ~clashes(edges, n)]


def _with_exact_degrees(edges: np.ndarray, degrees: np.ndarray, rng: Generator) -> np.ndarray:
    """Gives out ``degrees`` by rank, cuts surplus edges, and joins loose ends that are near."""
    n = len(degrees)
    found, wanted = np.bincount(edges.ravel(), minlength=n), np.empty(n, int)
    wanted[(found + rng.random(n)).argsort()] = np.sort(degrees)
    ends = edges.ravel()
    order = (ends + rng.random(len(ends))).argsort()
    turn = np.empty_like(order)
    turn[order] = np.arange(len(ends)) - _starts(found)[ends[order]]
    edges = edges[:, (turn < wanted[ends]).reshape(2, -1).all(0)]
    loose = np.repeat(np.arange(n), wanted - np.bincount(edges.ravel(), minlength=n))
    loose = loose[((loose + wanted[loose] * rng.normal(0, 0.5, len(loose))) % n).argsort()]
    return untangled(np.hstack([edges, loose.reshape(-1, 2).T]), n, rng)


def _starts(counts: np.ndarray) -> np.ndarray:
    return counts.cumsum() - counts
