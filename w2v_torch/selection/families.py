"""The candidate models, each with a prior over what size and density leave open."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ..generators import matched
from ..generators.circle import popularity_similarity
from ..generators.swaps import rewired
from ..graph import GraphLike, as_graph
from .blocks import fitted_blocks
from .network import Network

BLOCK_COUNTS = (2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8)
CORE_SHARE = 1 / 3  # of unequal block models are a dense core and its periphery
BETA_RANGE = 1.1, 10
MIN_OWN_NODES = 10


@dataclass(frozen=True)
class Family:
    """A random-graph model.

    Attributes:
        draw: ``draw(observed, rng, **parameters)`` gives a graph like ``observed``.
        prior: Maps a uniform point of the ``dimensions``-cube to parameters.
        fitted: For a family that takes degrees or blocks from the network: ``fitted(observed,
            rng)`` yields the members to test, simplest first. ``draw`` then serves only to judge
            how probable the family is; with the exact degrees it would outbid all that it contains.
        takes_degrees: Whether its graphs get their degrees from the network.
        memberships, description: A fitted member's blocks, and numbers that describe them.
    """

    draw: Callable[..., Network]
    prior: Callable[..., dict[str, Any]] = lambda observed: {}
    dimensions: int = 0
    fitted: Callable[[Network, Generator], Iterator["Family"]] | None = None
    takes_degrees: bool = False
    memberships: np.ndarray | None = None
    description: dict[str, float] = field(default_factory=dict)


def own_family(generator: Callable[[int, int, int], GraphLike]) -> Family:
    """The family of a user's ``generator(num_nodes, num_edges, seed)``."""

    def draw(observed: Network, rng: Generator) -> Network:
        graph = generator(observed.n, observed.m, int(rng.integers(2**31)))
        network = Network.of(as_graph(graph, weight=None))
        if network.n < MIN_OWN_NODES or not network.m:
            raise ValueError(
                f"your family was asked for {observed.n} nodes and {observed.m} edges, but gave "
                f"{network.n} and {network.m}"
            )
        return network

    return Family(draw)


def _sized(generator: Callable[..., np.ndarray]) -> Callable[..., Network]:
    return lambda like, rng, **values: Network(like.n, generator(like.n, like.m, rng, **values))


def _log_uniform(u: float, low: float, high: float) -> float:
    return float(low * (high / low) ** u)


def _clique_prior(observed: Network, size: float) -> dict[str, Any]:
    """From just above the size that chance gives, to one that takes half of the edges."""
    largest = min(observed.m**0.5, observed.n / 2)
    smallest = min(1 + 2 * math.log(observed.n) / -math.log(observed.density), largest / 2)
    return {"clique_size": round(_log_uniform(size, max(smallest, 3), largest))}


def _detection_limit(observed: Network) -> float:
    """The contrast below which no method can find equal blocks in a large graph."""
    return math.sqrt((1 - observed.density) / (observed.density * observed.n))


def _block_count(u: float) -> int:
    return BLOCK_COUNTS[min(int(len(BLOCK_COUNTS) * u), len(BLOCK_COUNTS) - 1)]


def _equal_block_prior(observed: Network, count: float, strength: float) -> dict[str, Any]:
    """From somewhat below the detection limit to almost no edges between the blocks."""
    num_blocks, p = _block_count(count), observed.density
    largest = 0.99 * min(1, (1 - p) / (p * (num_blocks - 1)))
    contrast = _log_uniform(strength, min(0.8 * _detection_limit(observed), largest / 2), largest)
    return {"num_blocks": num_blocks, "delta": contrast * num_blocks * p}


def _equal_blocks(observed: Network, rng: Generator, num_blocks: int, delta: float) -> Network:
    sizes = np.bincount(np.arange(observed.n) * num_blocks // observed.n)
    pairs = matched.node_pairs(sizes)
    density = observed.density + delta * (np.eye(num_blocks) - pairs.trace() / pairs.sum())
    return Network(observed.n, matched.blocks(sizes, density.clip(0), observed.m, rng))


def _any_blocks(observed: Network, rng: Generator) -> tuple[np.ndarray, float]:
    """Unequal sizes, and a contrast that can be detected; one in three is negative."""
    is_assortative = rng.random() < 2 / 3
    count = _block_count(rng.random()) if is_assortative else 2
    sizes = 1 + rng.multinomial(observed.n - count, rng.dirichlet(np.full(count, 4)))
    contrast = _log_uniform(rng.random(), min(1.4 * _detection_limit(observed), 0.7), 1)
    return sizes, contrast if is_assortative else -contrast


def _unequal_blocks(observed: Network, rng: Generator) -> Network:
    if rng.random() < CORE_SHARE:
        core, ratio = (
            round(observed.n * rng.uniform(0.1, 0.5)),
            _log_uniform(rng.random(), 0.05, 0.5),
        )
        affinity = np.array([[1, ratio], [ratio, ratio**2 * rng.lognormal(0, 0.5)]])
        sizes = np.array([core, observed.n - core])
        return Network(observed.n, matched.blocks(sizes, affinity, observed.m, rng))
    sizes, contrast = _any_blocks(observed, rng)
    inside = contrast * len(sizes) * rng.lognormal(0, 0.2 * (contrast > 0), len(sizes))
    affinity = (1 - contrast + np.diag(inside)).clip(0)
    return Network(observed.n, matched.blocks(sizes, affinity, observed.m, rng))


def _similar_degrees(observed: Network, rng: Generator) -> np.ndarray:
    """The observed degrees, resampled, and spread out more or less."""
    weights = rng.choice(observed.degrees, observed.n) ** rng.uniform(0.5, 1.5) + 1e-9
    ends = np.floor(2 * observed.m * (weights.cumsum() / weights.cumsum()[-1]) + rng.random())
    return np.diff(ends.astype(int), prepend=0)


def _configuration(observed: Network, rng: Generator) -> Network:
    return Network(observed.n, matched.with_degrees(_similar_degrees(observed, rng), rng))


def _same_degrees(observed: Network, rng: Generator) -> Iterator[Family]:
    yield Family(lambda like, rng: Network(like.n, rewired(like.edges, like.n, rng)))


def _degree_corrected_blocks(observed: Network, rng: Generator) -> Network:
    sizes, contrast = _any_blocks(observed, rng)
    block, degrees = np.repeat(np.arange(len(sizes)), sizes), _similar_degrees(observed, rng)
    return Network(observed.n, matched.with_degrees(degrees, rng, block, contrast))


def _beta_prior(observed: Network, u: float) -> dict[str, Any]:
    return {"beta": _log_uniform(u, *BETA_RANGE)}


def _circle(observed: Network, rng: Generator) -> Network:
    degrees, beta = _similar_degrees(observed, rng), _log_uniform(rng.random(), *BETA_RANGE)
    return Network(observed.n, popularity_similarity(degrees, beta, rng))


def _circle_with_same_degrees(observed: Network, rng: Generator) -> Iterator[Family]:
    def draw(like: Network, rng: Generator, beta: float) -> Network:
        return Network(like.n, popularity_similarity(like.degrees, beta, rng))

    yield Family(draw, _beta_prior, 1)


def _fitted_blocks(observed: Network, rng: Generator, degree_corrected: bool) -> Iterator[Family]:
    for blocks in fitted_blocks(observed, rng, degree_corrected):
        yield Family(blocks.draw, memberships=blocks.labels, description=blocks.describe(observed))


FAMILIES = {
    "erdos_renyi": Family(_sized(matched.uniform)),
    "regular": Family(_sized(matched.regular)),
    "barabasi_albert": Family(_sized(matched.attachment)),
    "geometric": Family(
        _sized(matched.geometric), lambda _, u: {"dimension": 1 + int(u > 0.15) + int(u > 0.7)}, 1
    ),
    "watts_strogatz": Family(
        _sized(matched.small_world), lambda _, u: {"rewiring": float(u) ** 2}, 1
    ),
    "planted_clique": Family(_sized(matched.clique), _clique_prior, 1),
    "block_model": Family(_equal_blocks, _equal_block_prior, 2),
    "unequal_block_model": Family(
        _unequal_blocks, fitted=partial(_fitted_blocks, degree_corrected=False)
    ),
    "configuration": Family(_configuration, fitted=_same_degrees, takes_degrees=True),
    "popularity_similarity": Family(_circle, fitted=_circle_with_same_degrees, takes_degrees=True),
    "degree_corrected_block_model": Family(
        _degree_corrected_blocks,
        fitted=partial(_fitted_blocks, degree_corrected=True),
        takes_degrees=True,
    ),
}
"""The built-in families, from the simplest to the most flexible."""
