"""Where a walker is after each step, and how likely it is to be back."""

from functools import partial
from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from ..graph import Graph, GraphLike, GraphOptions, SparseMatrix, as_graph, full_precision
from ..graph.tiles import walk_from_nodes
from ._inputs import Nodes, node_indices, promoted_by, start_columns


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
    steps = [start_columns(batch, start)]
    for _ in range(walk_length):
        steps.append(batch.transition @ steps[-1])
    return torch.stack(steps)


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
    returns = returns_along_edges(batch, walk_length, index)
    if not batch.directed:
        return returns
    is_sink = (batch.degree == 0) & (torch.bincount(batch.col, minlength=batch.num_nodes) > 0)
    return returns + (is_sink if index is None else is_sink[index])[:, None]


def returns_along_edges(graph: Graph, walk_length: int, nodes: Tensor | None = None) -> Tensor:
    """Return probabilities of a walker that is lost at a sink: the diagonals of ``N^t``."""
    kernel = partial(_directed_returns if graph.directed else _returns, walk_length)
    parts = graph.batch, graph.num_graphs
    return walk_from_nodes(kernel, graph.normalized, graph.degree, parts, nodes)


def _directed_returns(length: int, matrix: SparseMatrix, _: Tensor, start: Tensor) -> Tensor:
    node = start.argmax(1, keepdim=True)
    q, returns = start, []
    for _step in range(length):
        q = matrix @ q
        returns.append(q.gather(1, node)[:, 0])
    return torch.stack(returns, 2)


def _returns(length: int, matrix: SparseMatrix, degree: Tensor, start: Tensor) -> Tensor:
    """``N`` is symmetric, so ``(N^(s+t))_ii = <N^s e_i, N^t e_i>``: two values for each step."""
    # An even return probability's excess over the stationary one bounds every later deviation,
    # so a walk that has mixed can stop. Its gradient has no such bound, and a GPU would stall.
    may_stop = start.is_cpu and not torch.is_grad_enabled()
    if may_stop:
        stationary = (degree * start).sum(1) / degree.sum(1).clamp(
            min=torch.finfo(degree.dtype).tiny
        )
        mixed = stationary * (1 + 16 * torch.finfo(start.dtype).eps)
    q = start
    returns: list[Tensor] = []
    while len(returns) < length:
        previous, q = q, matrix @ q
        returns += [(previous * q).sum(1), (q * q).sum(1)]
        if may_stop and (returns[-1] <= mixed).all():
            returns += [stationary] * (length - len(returns))
    return torch.stack(returns[:length], 2)
