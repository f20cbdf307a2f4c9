"""Where a walker is after each step, and how likely it is to be back."""

from functools import partial
from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..graph.stacks import walk_from_nodes
from ..graph.tiles import Tile
from ._inputs import Nodes, node_indices, promoted_by, start_columns

TINY = 96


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
    if graph.num_nodes <= TINY and graph.weight.is_cpu:
        returns = _returns_by_doubling(graph, walk_length)
        return returns if nodes is None else returns[nodes]
    kernel = partial(_returns, walk_length)
    parts = graph.batch, graph.num_graphs
    return walk_from_nodes(kernel, graph.normalized, graph.degree, parts, nodes)


def _returns_by_doubling(graph: Graph, length: int) -> Tensor:
    """On a single molecule only the number of calls matters, and dense powers need the fewest."""
    adjacency = graph.weight.new_zeros(1, graph.num_nodes, graph.num_nodes)
    adjacency[0].index_put_((graph.row, graph.col), graph.weight)
    degree = adjacency.sum(2, keepdim=True)
    powers = adjacency / (degree + (degree == 0))
    while len(powers) < length:
        powers = torch.cat([powers, powers[: length - len(powers)] @ powers[-1]])
    return powers.diagonal(0, 1, 2).T.contiguous()


def _returns(length: int, tile: Tile) -> Tensor:
    """If ``N`` is symmetric, ``(N^(s+t))_ii = <N^s e_i, N^t e_i>``, which halves the steps."""
    steps = (length + 1) // 2 if tile.matrix.symmetric else length
    # An even return probability's excess over the stationary one bounds every later deviation,
    # so a walk that has mixed can stop. Its gradient has no such bound, and a GPU would stall.
    may_stop = tile.matrix.symmetric and not tile.matrix.pattern.is_thin
    may_stop = may_stop and tile.degree.is_cpu and not torch.is_grad_enabled()
    if may_stop:
        stationary = (tile.degree / tile.degree.sum(1, keepdim=True))[..., 0].nan_to_num()
        stationary = stationary.gather(1, tile.origin[:, 0])
        mixed = stationary * (1 + 16 * torch.finfo(stationary.dtype).eps)

    returns: dict[int, Tensor] = {}
    previous = q = tile.first_step()
    for step in range(1, steps + 1):
        if step > 1:
            previous, q = q, tile.matrix @ q
        if step not in returns:
            returns[step] = q.gather(1, tile.origin)[:, 0]
        if steps < 2 * step - 1 <= length or (may_stop and step > 1):
            returns[2 * step - 1] = (previous * q).sum(1)
        if steps < 2 * step <= length or may_stop:
            returns[2 * step] = (q * q).sum(1)
        if may_stop and (returns[2 * step] <= mixed).all():
            returns |= dict.fromkeys(range(2 * step + 1, length + 1), stationary)
            break
    return torch.stack([returns[step] for step in range(1, length + 1)]).permute(1, 2, 0)
