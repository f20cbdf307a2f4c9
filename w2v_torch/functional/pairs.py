"""The chance of walking from one node to another."""

from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from .._memory import check_memory
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..graph.forms import INTEGERS
from ..ops import SparseMatrix, ranges, walk_entries

BYTES_PER_PAIR = 64  # for its two nodes, and for sorting by the first


@full_precision
def transition_probabilities(
    graph: GraphLike, pairs: Tensor, walk_length: int, **options: Unpack[GraphOptions]
) -> Tensor:
    """``[(D^-1 A)^t]_ij`` for ``t = 1 .. T``: the chance of being at ``j``, ``t`` steps from ``i``.

    Pairs with one start share a walk. As in ``return_probabilities``, an isolated node gets
    zeros, and with ``directed=True`` a sink keeps its walker.

    Args:
        pairs: ``[2, P]`` as (from, to), such as an ``edge_index``; numbered through the batch.

    Returns:
        ``[P, T]``.
    """
    check_count("walk_length", walk_length)
    batch = as_graph(graph, **options)
    starts, targets = _checked_pairs(batch, pairs)
    _check_room(batch, len(starts), walk_length, "pass fewer pairs at a time")
    found = walk_entries(batch.transition, batch.ptr, starts, targets, walk_length)
    has_edges = (batch.degree > 0).index_fill(0, batch.col, True)
    return (found * has_edges[starts, None]).to(batch.result_dtype)


def all_transitions(graph: Graph, walk_length: int) -> tuple[Tensor, Tensor]:
    """Each graph's pairs ``[2, P]``, row by row, and ``[P, T]`` for the steps ``0 .. T - 1``.

    A walker is lost at a sink.
    """
    count = int(graph.sizes.square().sum())
    _check_room(graph, count, walk_length, "ask transition_probabilities for the pairs you need")
    sizes = graph.sizes[graph.batch]
    starts = torch.repeat_interleave(sizes, output_size=count)
    targets = ranges(graph.ptr[graph.batch], sizes, count)
    steps = [(starts == targets).to(graph.dtype)[:, None]]
    if walk_length > 1:
        back = graph.adjacency.T
        matrix = SparseMatrix(back.rowptr, back.col, back.value / graph.degree[back.col])
        steps.append(walk_entries(matrix, graph.ptr, starts, targets, walk_length - 1))
    return torch.stack([starts, targets]), torch.cat(steps, 1)


def _checked_pairs(graph: Graph, pairs: Tensor) -> Tensor:
    pairs = torch.as_tensor(pairs, device=graph.device)
    if pairs.dim() != 2 or len(pairs) != 2 or (pairs.numel() and pairs.dtype not in INTEGERS):
        raise ValueError(
            f"pairs must be integers of shape [2, P], got {list(pairs.shape)} of {pairs.dtype}"
        )
    pairs = pairs.as_subclass(Tensor).long()
    if len(outside := pairs[(pairs < 0) | (pairs >= graph.num_nodes)]):
        raise ValueError(f"pairs: node {outside[0]} is out of range for {graph.num_nodes} nodes")
    if len(crossing := pairs.T[graph.batch[pairs[0]] != graph.batch[pairs[1]]]):
        (i, j), (first, second) = crossing[0].tolist(), graph.batch[crossing[0]].tolist()
        raise ValueError(f"pairs: node {i} is in graph {first}, but node {j} is in graph {second}")
    return pairs


def _check_room(graph: Graph, pairs: int, walk_length: int, advice: str) -> None:
    size = pairs * (3 * walk_length * graph.dtype.itemsize + BYTES_PER_PAIR)
    check_memory(size, graph.device, f"{walk_length} steps for {pairs:,} pairs", advice)
