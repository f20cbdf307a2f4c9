"""Draws graphs from a family and summarises them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import qmc
from tqdm.auto import tqdm

from ..graph import iter_batches
from .families import Family
from .network import Network
from .summary import summarise


class Draws(NamedTuple):
    """Points ``[K, dimensions]`` of a prior's cube, and the summaries ``[K, F]`` drawn there."""

    points: np.ndarray
    features: np.ndarray

    def inside(self, low: np.ndarray, high: np.ndarray) -> "Draws":
        is_inside = ((low <= self.points) & (self.points <= high)).all(1)
        return Draws(self.points[is_inside], self.features[is_inside])


@dataclass
class Simulator:
    """Makes graphs that match ``observed``."""

    observed: Network
    rng: np.random.Generator
    device: torch.device
    progress: tqdm

    def draws(
        self,
        family: Family,
        count: int,
        low: np.ndarray | float = 0,
        high: np.ndarray | float = 1,
        earlier: Draws | None = None,
    ) -> Draws:
        """``count`` in all, ``earlier`` included, from the prior between two of its corners."""
        if earlier is not None and (count := count - len(earlier.points)) <= 0:
            return earlier
        even = qmc.LatinHypercube(family.dimensions, seed=self.rng).random(count)
        points, like = low + even * (high - low), self.observed
        graphs = (family.draw(like, self.rng, **family.prior(like, *point)) for point in points)
        new = Draws(points, self.summaries(graphs))
        return new if earlier is None else Draws(*map(np.vstack, zip(earlier, new, strict=True)))

    def summaries(self, networks: Iterable[Network]) -> np.ndarray:
        rows = []
        for _, alike in groupby(networks, lambda network: network.n):
            for batch in iter_batches(map(Network.data, alike), device=self.device):
                rows.append(summarise(batch, int(self.rng.integers(2**31))).cpu())
                self.progress.update(batch.num_graphs)
        return np.vstack(rows)
