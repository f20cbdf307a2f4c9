"""The candidate models, each with a prior over what size and density leave open."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from ..generators import matched
from ..graph import Graph, GraphLike, as_graph


class Network(NamedTuple):
    """A simple undirected graph: ``edges [2, m]`` holds each edge once."""

    n: int
    edges: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> "Network":
        pairs = torch.stack([graph.row, graph.col])[:, graph.row < graph.col]
        return cls(graph.num_nodes, pairs.cpu().numpy())

    @property
    def m(self) -> int:
        return self.edges.shape[1]

    @property
    def density(self) -> float:
        return 2 * self.m / (self.n * (self.n - 1))


@dataclass(frozen=True)
class Family:
    """
    Attributes:
        draw: ``draw(observed, rng, **parameters)`` gives a graph like ``observed``.
        prior: Maps a uniform point of the ``dimensions``-cube to parameters.
        draw_null: Replaces ``draw`` in the goodness-of-fit test.
    """

    draw: Callable[..., Network]
    prior: Callable[..., dict[str, Any]] = lambda observed: {}
    dimensions: int = 0
    draw_null: Callable[..., Network] | None = None


def own_family(generator: Callable[[int, int, int], GraphLike]) -> Family:
    """The family of a user's ``generator(num_nodes, num_edges, seed)``."""

    def draw(observed: Network, rng: Generator) -> Network:
        graph = generator(observed.n, observed.m, int(rng.integers(2**31)))
        return Network.of(as_graph(graph, weight=None))

    return Family(draw)


def _sized(generator: Callable[..., np.ndarray]) -> Callable[..., Network]:
    return lambda like, rng, **values: Network(like.n, generator(like.n, like.m, rng, **values))


def _log_uniform(u: float, low: float, high: float) -> float:
    return float(low * (high / low) ** u)


def _block_prior(observed: Network, count: float, strength: float) -> dict[str, Any]:
    """From somewhat below the detection limit to almost no edges between the blocks."""
    num_blocks = (2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8)[min(int(11 * count), 10)]
    p = observed.density
    largest = 0.99 * min(1, (1 - p) / (p * (num_blocks - 1)))
    limit = math.sqrt((1 - p) / (p * observed.n))
    eigenvalue = _log_uniform(strength, min(0.8 * limit, largest / 2), largest)
    return {"num_blocks": num_blocks, "delta": eigenvalue * num_blocks * p}


def _clique_prior(observed: Network, size: float) -> dict[str, Any]:
    """From just above the size that chance gives, to one that takes half of the edges."""
    largest = min(observed.m**0.5, observed.n / 2)
    smallest = min(1 + 2 * math.log(observed.n) / -math.log(observed.density), largest / 2)
    return {"clique_size": round(_log_uniform(size, max(smallest, 3), largest))}


def _similar_degrees(observed: Network, rng: Generator) -> Network:
    """With exactly the observed degrees, this family would outbid every one that it contains."""
    degrees = rng.choice(np.bincount(observed.edges.ravel(), minlength=observed.n), observed.n)
    weights = degrees ** rng.uniform(0.5, 1.5) + 1e-9
    return Network(observed.n, matched.with_degrees(weights, observed.m, rng))


def _same_degrees(observed: Network, rng: Generator) -> Network:
    return Network(observed.n, matched.rewired(observed.edges, observed.n, rng))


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
    "block_model": Family(_sized(matched.blocks), _block_prior, 2),
    "configuration": Family(_similar_degrees, draw_null=_same_degrees),
}
"""The built-in families, from the simplest to the most flexible."""
