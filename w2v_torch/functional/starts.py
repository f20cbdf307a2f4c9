"""Starts that do not depend on how the nodes are numbered."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, Unpack

import torch
from torch import Tensor

from .._checks import check_choice, check_count, check_number
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..ops import is_transformed, ranges, segment_argsort, walk_products
from .pooling import extreme_pools

Start: TypeAlias = str | Callable[[Graph], Tensor]

DAMPING = 0.85
MIXING_STEPS = 32  # after which PageRank looks whether its walk has mixed
TIE = 1e-6  # float32 weights that were merged in another order differ by this much
DEGREE_STARTS = ("max_degree", "min_degree", "median_degree", "mean_degree")


@full_precision
def pagerank(graph: GraphLike, damping: float = DAMPING, **options: Unpack[GraphOptions]) -> Tensor:
    """PageRank ``[N]``, summing to 1 in each graph. Sinks teleport uniformly, as in networkx."""
    check_number("damping", damping, 0, 0.999)
    batch = as_graph(graph, **options)
    visits = _visits(batch, damping, torch.finfo(batch.dtype).eps ** 0.9)
    return _normalize(batch, visits).to(batch.result_dtype)


def _visits(graph: Graph, damping: float, tolerance: float) -> Tensor:
    """``[N]`` PageRank up to a factor in each graph, as a Neumann series."""
    back, onwards = graph.adjacency.T, damping / graph.safe_degree
    onward = back._replace(value=back.value * onwards.index_select(0, back.col), symmetric=False)
    term = rank = torch.ones_like(onwards)[:, None]
    # Once the walk has mixed, the rest of the series is geometric; its gradient is not.
    may_stop = graph.num_nodes > 0 and not (onwards.requires_grad or is_transformed())
    for step in range(1, math.ceil(math.log(tolerance, damping)) + 1 if damping else 0):
        before, term = term, onward @ term
        rank = rank + term
        is_due = may_stop and step == MIXING_STEPS
        if is_due and (term - damping * before).abs().max() < tolerance * (1 - damping):
            return (rank + term * (damping / (1 - damping)))[:, 0]
    return rank[:, 0]


@full_precision
def clustering(graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
    """Local clustering coefficients ``[N]``, ignoring weights, directions and self-loops."""
    batch = as_graph(graph, **options)
    edges = torch.stack([batch.row, batch.col])[:, batch.row != batch.col]
    simple = as_graph(edges, batch=batch.batch, dtype=batch.result_dtype)
    closed = walk_products(simple.adjacency, simple.ptr, None, 3)[:, 2]
    return closed / (simple.degree * (simple.degree - 1)).clamp(min=1)


DISTRIBUTIONS: dict[str, Callable[[Graph], Tensor]] = {
    "uniform": lambda graph: torch.ones_like(graph.degree),
    "pagerank": pagerank,
    "clustering": clustering,
}


@full_precision
def start_distribution(graph: GraphLike, start: Start, **options: Unpack[GraphOptions]) -> Tensor:
    """A distribution ``[N]`` over each graph's nodes; uniform where every score is zero.

    Args:
        start: ``"uniform"``, ``"pagerank"``, ``"clustering"``, or a function from a
            ``Graph`` batch to one non-negative score per node.
    """
    if not callable(start):
        check_choice("start", start, DISTRIBUTIONS)
    batch = as_graph(graph, **options)
    score = (start if callable(start) else DISTRIBUTIONS[start])(batch)
    score = torch.as_tensor(score).to(batch.device, batch.dtype)
    if score.shape not in ((batch.num_nodes,), (batch.num_nodes, 1)):
        raise ValueError(
            f"a start function must return one score for each of the {batch.num_nodes} nodes, "
            f"got shape {list(score.shape)}"
        )
    if not ((score >= 0) & score.isfinite()).all():
        raise ValueError("a start function must return finite scores that are not negative")
    score = score.reshape(-1)
    return _normalize(batch, score + (batch.sum_nodes(score) == 0)[batch.batch]).to(
        batch.result_dtype
    )


@full_precision
def degree_starts(
    graph: GraphLike, *, max_ties: int | None = 100, **options: Unpack[GraphOptions]
) -> Tensor:
    """Masks ``[N, 4]`` of the nodes nearest to the maximum, minimum, median and mean degree.

    Args:
        max_ties: Where more nodes tie, keep this many of the highest PageRank, and any that tie
            with those in PageRank too. None keeps all.
    """
    if max_ties is not None:
        check_count("max_ties", max_ties)
    batch = as_graph(graph, **options)
    owner = batch.batch
    degree = batch.degree.detach().double()
    ordered = degree[segment_argsort(degree[:, None], batch.ptr)[:, 0]]
    first, size = batch.ptr[owner], batch.sizes[owner]
    targets = [
        ordered[first + size - 1],
        ordered[first],
        (ordered[first + (size - 1) // 2] + ordered[first + size // 2]) / 2,
        batch.sum_nodes(degree)[owner] / size,
    ]
    target = torch.stack(targets, 1)
    gap = (degree[:, None] - target).abs()
    rounding = 8 * torch.finfo(torch.float32).eps * target
    tied = gap <= rounding + extreme_pools(gap, batch.ptr)[owner, 0]
    if max_ties is None:
        return tied
    crowded = (batch.sum_nodes(tied.long()) > max_ties).any(1).nonzero()[:, 0]
    if len(crowded) == 0:
        return tied
    part = batch.select(crowded)
    nodes = ranges(batch.ptr[crowded], part.sizes, part.num_nodes)
    return tied.index_copy(0, nodes, _narrow(part, tied[nodes], max_ties))


def _normalize(graph: Graph, score: Tensor) -> Tensor:
    return (score / graph.sum_nodes(score.double())[graph.batch]).to(score.dtype)


@torch.no_grad()
def _narrow(graph: Graph, tied: Tensor, max_ties: int) -> Tensor:
    """The ``max_ties`` of highest PageRank in each column of ``tied``, and any that equal them."""
    rank = _visits(replace(graph, value=graph.weight.double()), DAMPING, TIE / 1000)[:, None] * tied
    ordered = rank.gather(0, segment_argsort(-rank, graph.ptr))
    last_kept = ordered[graph.ptr[:-1] + max_ties - 1]
    return tied & (rank >= last_kept[graph.batch] * (1 - TIE))
