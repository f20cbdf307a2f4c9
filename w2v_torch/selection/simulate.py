"""Draws graphs from a family and summarises them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import qmc
from torch_geometric.data import Data
from tqdm.auto import tqdm

from ..graph import iter_batches
from .families import Family, Network
from .summary import summarise


class Draws(NamedTuple):
    """Points ``[K, dimensions]`` of the prior's cube, parameters, and summaries ``[K, F]``."""

    points: np.ndarray
    parameters: list[dict[str, Any]]
    features: np.ndarray


@dataclass
class Simulator:
    """Makes ``count`` graphs at a time that match ``observed``."""

    observed: Network
    count: int
    rng: np.random.Generator
    device: torch.device
    progress: tqdm

    def draws(
        self, family: Family, low: np.ndarray | float = 0, high: np.ndarray | float = 1
    ) -> Draws:
        """From the prior, or from its part between the corners ``low`` and ``high``."""
        even = qmc.LatinHypercube(family.dimensions, seed=self.rng).random(self.count)
        points = low + even * (high - low)
        parameters = [family.prior(self.observed, *point) for point in points]
        return Draws(points, parameters, self.features(family.draw, parameters))

    def features(
        self, draw: Callable[..., Network], parameters: list[dict[str, Any]]
    ) -> np.ndarray:
        self.progress.total = max(self.progress.total, self.progress.n + len(parameters))
        return self.summaries(draw(self.observed, self.rng, **values) for values in parameters)

    def summaries(self, networks: Iterable[Network]) -> np.ndarray:
        def graphs() -> Iterator[Data]:
            for network in networks:
                self.progress.update()
                yield Data(edge_index=torch.from_numpy(network.edges), num_nodes=network.n)

        batches = iter_batches(graphs(), device=self.device)
        return np.vstack([summarise(b, int(self.rng.integers(2**31))).cpu() for b in batches])
