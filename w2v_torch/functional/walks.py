"""Where a walker is after each step, and how likely it is to be back."""

from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from .._memory import check_memory
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..ops import SparseMatrix, unweighted_returns, walk_entries, walk_products
from ._inputs import Nodes, check_rows, node_indices, promoted_by, start_columns


@full_precision
def walk_distributions(
    graph: GraphLike, start: Tensor, walk_length: int = 15, **options: Unpack[GraphOptions]
) -> Tensor:
    """The distributions ``p_t = (D^-1 A)^T p_(t-1)`` for ``t = 0 .. T``.

    Args:
        start: ``[N, S]`` initial masses, used as given. A walker with no way out stays put.

    Returns:
        ``[T + 1, N, S]``.
    """
    check_count("walk_length", walk_length)
    batch = as_graph(graph, **promoted_by(start, options))
    steps, transition = [start_columns(batch, start)], batch.transition
    advice = "pass fewer starts, lower walk_length, or use walk_distances"
    check_memory(2 * walk_length * steps[0].nbytes, batch.device, "the distributions", advice)
    for _ in range(walk_length):
        steps.append(transition @ steps[-1])
    return torch.stack(steps).to(batch.result_dtype)


@full_precision
def return_probabilities(
    graph: GraphLike, walk_length: int, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
) -> Tensor:
    """``[(D^-1 A)^t]_ii`` for ``t = 1 .. T``: the random-walk structural encoding (RWSE).

    An isolated node gets zeros. With ``directed=True`` a sink keeps its walker and gets ones.

    Args:
        nodes: Indices or a mask of the nodes wanted; by default all.

    Returns:
        ``[N, T]``, or one row for each of ``nodes``.
    """
    check_count("walk_length", walk_length)
    batch = as_graph(graph, **options)
    index = node_indices(batch, nodes)
    returns = returns_along_edges(batch, walk_length, index).to(batch.result_dtype)
    if not batch.directed:
        return returns
    is_sink = torch.zeros_like(batch.batch).index_fill(0, batch.col, 1) * (batch.degree == 0)
    return returns + (is_sink if index is None else is_sink[index])[:, None]


def returns_along_edges(graph: Graph, walk_length: int, nodes: Tensor | None = None) -> Tensor:
    """Return probabilities of a walker that is lost at a sink: the diagonals of ``N^t``."""
    check_rows(graph, nodes, walk_length)
    if graph.directed:
        targets = torch.arange(graph.num_nodes, device=graph.device) if nodes is None else nodes
        return walk_entries(graph.normalized, graph.ptr, nodes, targets, walk_length)
    if graph.value is None and graph.dtype is torch.float32:
        return unweighted_returns(graph.rowptr, graph.col, graph.ptr, nodes, walk_length)
    return walk_products(graph.normalized, graph.ptr, nodes, walk_length, degree=graph.safe_degree)


def landings(graph: Graph, values: Tensor, steps: int) -> list[Tensor]:
    """For ``t = 0 .. steps``, the mean of ``values [N, F]`` where each node's walker lands."""
    chances = graph.weight / graph.degree.index_select(0, graph.row)
    step = SparseMatrix(graph.rowptr, graph.col, chances)
    results, moves = [values.to(graph.dtype)], (graph.degree > 0)[:, None]
    for _ in range(steps):
        results.append((step @ results[-1]).where(moves, results[-1]))
    return [result.to(values.dtype) for result in results]
