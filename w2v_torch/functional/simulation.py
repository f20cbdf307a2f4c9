"""Distinct sites by Monte Carlo.

Steps follow one another, so the time goes into the overhead of small array operations. That is
several times lower in NumPy than in torch, on any device.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Unpack

import numpy as np
import torch
from torch import Tensor

from .._checks import check_count
from ..graph import Graph, GraphLike, GraphOptions, as_graph
from ._inputs import step_counts

MAX_MARKS = 2**28
CHUNK = 2**18


class Simulation(NamedTuple):
    """The mean over the walkers and its standard error, both ``[G, len(steps)]``."""

    mean: Tensor
    error: Tensor


@torch.no_grad()
def simulate_distinct_sites(
    graph: GraphLike,
    steps: int | Sequence[int] | Tensor,
    *,
    walkers: int = 1000,
    seed: int = 0,
    **options: Unpack[GraphOptions],
) -> Simulation:
    """Estimate :func:`distinct_sites` from ``walkers`` walks on each graph, seeded per graph."""
    check_count("walkers", walkers, 2)
    batch = as_graph(graph, **options)
    ordered, column = step_counts(steps).unique(return_inverse=True)
    out = torch.zeros(2, batch.num_graphs, len(ordered), dtype=torch.float64)
    for number in batch.sizes.nonzero():
        one, rng = batch.select(number), np.random.default_rng(seed)
        starts = rng.integers(one.num_nodes, size=walkers)
        groups = np.array_split(starts, -(-walkers * one.num_nodes // MAX_MARKS))
        counts = [list(count_sites(one, ordered.tolist(), g, rng)) for g in groups if len(g)]
        spread, mean = torch.std_mean(torch.from_numpy(np.hstack(counts)).double(), 1)
        out[:, int(number)] = torch.stack([mean, spread / walkers**0.5])
    return Simulation(*out[..., column.cpu()].to(batch.device, batch.dtype))


def count_sites(
    graph: Graph, steps: Iterable[int], starts: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """On one graph, each walker's count of new sites after each of the increasing ``steps``."""
    move, size = _mover(graph.with_sink_loops()), graph.num_nodes
    node, walkers = starts, len(starts)
    offset = np.arange(walkers) * size
    seen = np.zeros(walkers * size, bool)
    seen[offset + node] = True
    counts, done = np.zeros(walkers, int), 0
    for target in steps:
        while done < target:
            path = []
            for draw in rng.random((min(target - done, CHUNK // walkers + 1), walkers)):
                path.append(node := move(node, draw))
            marks = np.concatenate(path).reshape(-1, walkers) + offset
            fresh = np.sort(marks[~seen[marks]])
            seen[fresh] = True
            fresh = fresh[np.diff(fresh, prepend=-1) > 0]
            counts, done = counts + np.bincount(fresh // size, minlength=walkers), done + len(path)
        yield counts


def _mover(graph: Graph) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """``move(node, draw)``: the next nodes, given uniform numbers in ``[0, 1)``."""
    rowptr, row, col = (t.cpu().numpy() for t in (graph.pattern.rowptr, graph.row, graph.col))
    weight = graph.weight.detach().double().cpu().numpy()
    if (weight == weight[0]).all():
        choices = np.diff(rowptr).astype(float)
        return lambda node, draw: col[rowptr[node] + (draw * choices[node]).astype(int)]
    # Row i's entries divide the interval from i to i + 1 in proportion to their weights.
    ends = (weight / np.bincount(row, weight)[row]).cumsum()
    ends = np.minimum(ends - np.append(0, ends)[rowptr[row]], 1) + row
    ends[rowptr[1:] - 1] = np.arange(1, len(rowptr))
    last = rowptr[1:] - 1
    return lambda node, draw: col[np.minimum(ends.searchsorted(node + draw, "right"), last[node])]
