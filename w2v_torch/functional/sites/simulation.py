"""Distinct sites by Monte Carlo."""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np
import torch
from torch import Tensor

from ..._checks import check_count
from ...graph import GraphLike, GraphOptions, as_graph, full_precision
from ...ops import count_sites, is_transformed
from .._inputs import step_counts

MAX_MARKS = 2**31  # walkers times nodes at a time; a mark is one bit


class Simulation(NamedTuple):
    """The mean over the walkers and its standard error, both ``[G, len(steps)]``."""

    mean: Tensor
    error: Tensor


@full_precision
@torch.no_grad()
def simulate_distinct_sites(
    graph: GraphLike,
    steps: int | Sequence[int] | Tensor,
    *,
    walkers: int = 1000,
    seed: int = 0,
    **options: Unpack[GraphOptions],
) -> Simulation:
    """Estimate ``distinct_sites`` from ``walkers`` walks on each graph, seeded per graph."""
    check_count("walkers", walkers, 2)
    if is_transformed():
        raise ValueError("a simulation has no gradient; use distinct_sites")
    batch = as_graph(graph, **options)
    ordered, column = step_counts(steps).unique(return_inverse=True)
    out = torch.zeros(2, batch.num_graphs, len(ordered), dtype=torch.float64)
    for number in batch.sizes.nonzero():
        one, rng = batch.select(number), np.random.default_rng(seed)
        starts = rng.integers(one.num_nodes, size=walkers)
        groups = np.array_split(starts, -(-walkers * one.num_nodes // MAX_MARKS))
        counts = [
            list(count_sites(one.adjacency, ordered.tolist(), g, rng)) for g in groups if len(g)
        ]
        spread, mean = torch.std_mean(torch.from_numpy(np.hstack(counts)).double(), 1)
        out[:, int(number)] = torch.stack([mean, spread / walkers**0.5])
    return Simulation(*out[..., column.cpu()].to(batch.device, batch.result_dtype))
