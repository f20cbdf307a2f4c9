"""Starts that do not depend on how the nodes are numbered."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, Unpack

import torch
from torch import Tensor

from .._checks import check_choice, check_count, check_number
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..graph.segments import boundaries, reduce_by, sort_within
from ..graph.stacks import walk_from_nodes
from ..graph.tiles import Tile

Start: TypeAlias = str | Callable[[Graph], Tensor]

DEGREE_STARTS = ("max_degree", "min_degree", "median_degree", "mean_degree")


@full_precision
def pagerank(graph: GraphLike, damping: float = 0.85, **options: Unpack[GraphOptions]) -> Tensor:
    """PageRank ``[N]``, summing to 1 in each graph. Sinks teleport uniformly, as in networkx."""
    check_number("damping", damping, 0, 0.999)
    batch = as_graph(graph, **options)
    moves = (batch.degree > 0)[:, None]
    term = rank = batch.weight.new_ones(batch.num_nodes, 1)
    remainder, tolerance = 1.0, torch.finfo(batch.dtype).eps ** 0.9
    may_stop = batch.weight.is_cpu and not batch.is_tracked and batch.num_nodes > 0
    while remainder > tolerance:
        expected, term = damping * term, damping * (batch.transition @ (term * moves))
        rank, remainder = rank + term, remainder * damping
        # Once the walk has mixed, the rest of the Neumann series is geometric.
        if may_stop and (term - expected).abs().max() < tolerance * (1 - damping):
            rank = rank + term * (damping / (1 - damping))
            break
    return _normalize(batch, rank[:, 0])


@full_precision
def clustering(graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
    """Local clustering coefficients ``[N]``, ignoring weights, directions and self-loops."""
    batch = as_graph(graph, **options)
    edges = torch.stack([batch.row, batch.col])[:, batch.row != batch.col]
    simple = as_graph(edges, batch=batch.batch, dtype=batch.dtype)

    def closed_paths(tile: Tile) -> Tensor:
        neighbours = tile.first_step()
        return (neighbours * (tile.matrix @ neighbours)).sum(1)[..., None]

    degree, parts = simple.degree, (simple.batch, simple.num_graphs)
    closed = walk_from_nodes(closed_paths, 1, simple.adjacency, degree, parts, None)[:, 0]
    return closed / (degree * (degree - 1)).clamp(min=1)


DISTRIBUTIONS: dict[str, Callable[[Graph], Tensor]] = {
    "uniform": lambda graph: graph.weight.new_ones(graph.num_nodes),
    "pagerank": pagerank,
    "clustering": clustering,
}


@full_precision
def start_distribution(graph: GraphLike, start: Start, **options: Unpack[GraphOptions]) -> Tensor:
    """A distribution ``[N]`` over each graph's nodes; uniform where every score is zero.

    Args:
        start: ``"uniform"``, ``"pagerank"``, ``"clustering"``, or a function from a
            :class:`~w2v_torch.graph.Graph` batch to one non-negative score per node.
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
    return _normalize(batch, score + (batch.sum_nodes(score) == 0)[batch.batch])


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
    owner, count = batch.batch, batch.num_graphs
    degree = batch.degree.detach().double()
    ordered = degree[sort_within(degree, owner)]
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
    tied = gap <= reduce_by(gap, owner, count, "amin")[owner] + rounding
    if max_ties is None:
        return tied
    crowded = (batch.sum_nodes(tied.long()) > max_ties).any(1)
    if crowded.any():
        members = crowded[owner]
        tied[members] = _narrow(batch.select(crowded.nonzero()[:, 0]), tied[members], max_ties)
    return tied


def _normalize(graph: Graph, score: Tensor) -> Tensor:
    return (score / graph.sum_nodes(score.double())[graph.batch]).to(score.dtype)


def _narrow(graph: Graph, tied: Tensor, max_ties: int) -> Tensor:
    rank = pagerank(replace(graph, weight=graph.weight.detach().double()))
    node, statistic = tied.nonzero().T
    group, key = graph.batch[node] * tied.shape[1] + statistic, rank[node]
    order = sort_within(-key, group)
    ptr = boundaries(group[order], graph.num_graphs * tied.shape[1])
    last_kept = torch.minimum(ptr[:-1] + max_ties, ptr[1:]) - 1
    # float32 weights that were merged in another order differ by this much.
    kept = key >= key[order[last_kept[group]]] * (1 - 1e-6)
    return torch.zeros_like(tied).index_put_((node, statistic), kept)
