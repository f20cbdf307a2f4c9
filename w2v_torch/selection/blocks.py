"""Block models fitted to one network.

A search finds blocks even in noise, so those of the observed network look sharper than they are.
Simulations therefore go through the same search, and their blocks are blurred until it finds no
more in them than it found in the network.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..generators import matched
from ..generators.swaps import rewired
from .network import Network
from .partition import block_counts, edge_counts, find_blocks

CONTRASTS = (1, 0.9, 0.8, 0.65, 0.5, 0)
SEARCHES = 3  # at each contrast
MAX_DEGREE_CLASSES = 12
EDGES_PER_CLASS = 40  # with fewer, rewiring would hardly change the network


class Blocks(NamedTuple):
    """A share ``contrast`` of the edges joins the blocks as observed, and the rest ignore them.

    With several ``degree_classes``, each block is split by degree, so that hubs also seek or avoid
    each other as observed.
    """

    labels: np.ndarray
    degree_corrected: bool
    contrast: float = 1
    degree_classes: int = 1

    def draw(self, observed: Network, rng: Generator) -> Network:
        if self.degree_corrected:
            groups = _split_by_degree(self.labels, observed.degrees, self.degree_classes)
            edges = rewired(observed.edges, observed.n, rng, groups, self.contrast)
        else:
            sizes = np.bincount(self.labels)
            found = edge_counts(observed, self.labels) / matched.node_pairs(sizes).clip(1)
            density = self.contrast * found + (1 - self.contrast) * observed.density
            edges = matched.blocks(sizes, density, observed.m, rng)
        return Network(observed.n, edges)

    def describe(self, observed: Network) -> dict[str, float]:
        sizes, ends = np.bincount(self.labels), edge_counts(observed, self.labels) / 2 / observed.m
        numbers = {
            "num_blocks": len(sizes),
            "largest_block": float(sizes[0] / observed.n),
            "modularity": float(self.contrast * (ends.trace() - np.square(ends.sum(0)).sum())),
        }
        return numbers | (
            {"degree_classes": self.degree_classes} if self.degree_classes > 1 else {}
        )


def fitted_blocks(observed: Network, rng: Generator, degree_corrected: bool) -> Iterator[Blocks]:
    """Ever finer models, beginning with the fewest blocks."""
    coarse, fine = block_counts(observed)
    # Without degree correction, one more block may be needed that differs in degree alone.
    for count in sorted({coarse, fine} if degree_corrected else {coarse, fine, fine + 1}):
        labels, gain = find_blocks(observed, count, degree_corrected)
        yield (blocks := _blurred(Blocks(labels, degree_corrected), count, gain, observed, rng))
        if degree_corrected:
            classes = np.clip(observed.m // (EDGES_PER_CLASS * count), 2, MAX_DEGREE_CLASSES)
            yield blocks._replace(degree_classes=int(classes))


def _split_by_degree(labels: np.ndarray, degrees: np.ndarray, count: int) -> np.ndarray:
    """Labels for ``count`` classes in each block, which hold about equally many ends of edges."""
    groups = labels * count
    for block in np.unique(labels[degrees > 0]):
        own = degrees[labels == block]
        cuts = np.quantile(np.repeat(own, own), np.arange(1, count) / count)
        groups[labels == block] += cuts.searchsorted(own)
    return groups


def _blurred(blocks: Blocks, count: int, gain: float, observed: Network, rng: Generator) -> Blocks:
    """With the contrast at which a search for ``count`` blocks gains as much as was observed."""
    gains = []
    for contrast in CONTRASTS:
        graphs = (blocks._replace(contrast=contrast).draw(observed, rng) for _ in range(SEARCHES))
        gains.append(np.mean([find_blocks(g, count, blocks.degree_corrected).gain for g in graphs]))
        if gains[-1] <= gain:
            break
    else:
        return blocks._replace(contrast=0)
    tried = CONTRASTS[: len(gains)]
    return blocks._replace(contrast=float(np.interp(gain, gains[:-3:-1], tried[:-3:-1])))
