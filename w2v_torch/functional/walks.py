"""Where a walker is after each step, and how likely it is to be back."""

from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from ..graph import GraphLike, GraphOptions, as_graph, full_precision
from ..graph.memory import check_memory
from ._inputs import Nodes, node_indices, promoted_by, start_columns
from .returns import returns_along_edges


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
    advice = "pass fewer starts, lower walk_length, or use walk_distances"
    check_memory(2 * walk_length * steps[0].nbytes, batch.device, "the distributions", advice)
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
