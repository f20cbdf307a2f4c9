"""The route for small graphs, where a few dense products beat many sparse ones."""

import math
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..graph import Graph
from ..graph.tiles import keep_freed_memory, tile_size

MAX_NODES = 96
ALIGNMENT = 4  # BLAS is much slower on other widths

Array: TypeAlias = Any
"""A tensor, or a NumPy array: on a single molecule only the cost of each call matters."""


def returns_of_one(graph: Graph, length: int) -> Tensor:
    """``[N, T]``, with the whole batch as one matrix, and no gradient."""
    adjacency = np.zeros(
        (1, graph.num_nodes, graph.num_nodes), (weight := graph.weight.numpy()).dtype
    )
    adjacency[0, graph.row.numpy(), graph.col.numpy()] = weight
    return torch.from_numpy(np.ascontiguousarray(_returns(np, adjacency, length)))


def returns_of_many(graph: Graph, length: int) -> Tensor:
    """``[N, T]``, with graphs of equal padded size stacked."""
    keep_freed_memory()
    sizes, first = graph.sizes.numpy(), graph.ptr[:-1].numpy()
    width = -(-sizes // ALIGNMENT) * ALIGNMENT
    order = width.argsort(kind="stable")
    first_row, first_cell = np.empty((2, len(order)), int)
    first_row[order] = width[order].cumsum() - width[order]
    first_cell[order] = (width**2)[order].cumsum() - (width**2)[order]

    nodes = np.arange(graph.num_nodes)
    origin = (first_cell - first * (width + 1)).repeat(sizes) + nodes * width.repeat(sizes)
    cell = torch.from_numpy(origin).index_select(0, graph.row).add_(graph.col)
    cells = graph.weight.new_zeros((width**2).sum()).scatter_(0, cell, graph.weight)
    widths, counts = np.unique(width[width > 0], return_counts=True)
    results = [
        _returns(torch, stack, length, graph.is_tracked)
        for n, group in zip(
            widths.tolist(), cells.split((widths**2 * counts).tolist()), strict=True
        )
        for stack in group.view(-1, n, n).split(tile_size(graph.device) // (4 * n * n) + 1)
    ]
    rows = torch.from_numpy((first_row - first).repeat(sizes) + nodes)
    return torch.cat(results).index_select(0, rows)


def _returns(xp: Any, adjacency: Array, length: int, tracked: bool = False) -> Array:
    """``[g, n, n] -> [g n, T]``, from ``(P^(a + b))_ii = <row i of P^a, column i of P^b>``.

    With ``a`` up to about ``sqrt(T)`` and ``b`` a multiple of that, 30 steps take 8 products.
    """
    count, size, _ = adjacency.shape
    stride = math.isqrt(length - 1) + 1
    degree = adjacency.sum(2)[..., None]
    step = adjacency / (degree + (degree == 0))
    short = _sequence(xp, [step], step, stride, tracked)
    leap = short[-1].mT
    long = _sequence(
        xp, [xp.eye(size, dtype=step.dtype), leap], leap, -(-length // stride), tracked
    )
    left, right = (p.reshape(len(p), count * size, size).swapaxes(0, 1) for p in (long, short))
    return (left @ right.mT).reshape(count * size, len(long) * stride)[:, :length]


def _sequence(xp: Any, first: list[Array], factor: Array, count: int, tracked: bool) -> Array:
    """``[count, g, n, n]``: the terms ``first``, and then each term times ``factor``."""
    terms = xp.empty((count, *factor.shape), dtype=factor.dtype)
    for k in range(count):
        if k < len(first):
            terms[k] = term = first[k]
        elif tracked:
            terms[k] = term = term @ factor
        else:
            term = xp.matmul(term, factor, out=terms[k])
    return terms
