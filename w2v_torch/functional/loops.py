"""How much of a walker's returning is owed to loops, which the cavity method leaves out."""

from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..ops import sum_by
from ._constants import columns_of


@full_precision
def tree_return_probabilities(
    graph: GraphLike, walk_length: int, **options: Unpack[GraphOptions]
) -> Tensor:
    """``[N, T]``: the chance of being back after ``1 .. T`` steps, having only retraced edges.

    These are the coefficients of the cavity variance ``R(z)`` as a series in ``z``. They equal
    ``return_probabilities`` on a tree, and are zero at odd steps.
    """
    check_count("walk_length", walk_length)
    batch = as_graph(graph, **options)
    if batch.directed:
        raise ValueError("the cavity method needs an undirected graph; drop directed=True")
    return tree_returns(batch, walk_length).to(batch.result_dtype)


def tree_returns(graph: Graph, walk_length: int) -> Tensor:
    """``tree_return_probabilities`` without checks."""
    # Entry (i, j) is the subtree behind j, seen from i; its reverse is the one behind i.
    there_and_back = graph.normalized.value.square() * (graph.row != graph.col)
    # In powers of z^2, a variance is 1 / (1 - the sum of what the neighbours send).
    edge_terms, node_terms = [torch.ones_like(there_and_back)], [torch.ones_like(graph.degree)]
    edge_inputs: list[Tensor] = []
    node_inputs: list[Tensor] = []
    for order in range(1, walk_length // 2 + 1):
        received = there_and_back * edge_terms[-1]
        node_inputs.append(sum_by(received, graph.row, graph.num_nodes))
        node_terms.append(_next_term(node_inputs, node_terms))
        if order < walk_length // 2:
            others = node_inputs[-1].index_select(0, graph.col) - received.index_select(
                0, graph.reverse
            )
            edge_inputs.append(others)
            edge_terms.append(_next_term(edge_inputs, edge_terms))
    zero = torch.zeros_like(graph.degree)
    return torch.stack(
        [zero if t % 2 else node_terms[t // 2] for t in range(1, walk_length + 1)], 1
    )


def loop_shares(returns: Tensor, tree_returns: Tensor) -> Tensor:
    """``[N, T]`` in ``[0, 1]``: the returns that need a loop, as a share of all near that step.

    A node on a cycle of ``t`` nodes has a positive share from step ``t`` on.
    """
    from_zero = torch.nn.functional.pad(returns, (1, 0), value=1)
    nearby = columns_of(from_zero, [t - t % 2 for t in range(1, returns.shape[1] + 1)])
    return ((returns - tree_returns) / torch.where(nearby > 0, nearby, 1)).clamp(0, 1)


def _next_term(inputs: list[Tensor], terms: list[Tensor]) -> Tensor:
    total = inputs[-1]
    for earlier, term in zip(inputs[-2::-1], terms[1:], strict=True):
        total = total.addcmul(earlier, term)
    return total
