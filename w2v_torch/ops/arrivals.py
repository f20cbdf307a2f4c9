"""Counts pairs of nodes by their types, and by the first step at which a walker can arrive."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import validation
from .bodies import operator
from .kernels import in_threads, kernel
from .segments import ranges, sum_by


def _arrival_counts(
    rowptr: Tensor,
    col: Tensor,
    types: Tensor,
    budget: int,
    rows: Tensor,
    columns: Tensor,
    height: int,
    width: int,
) -> Tensor:
    """``[height, width]`` in float64, from a breadth-first search at every node.

    Node ``j``, first reached from ``i`` at step ``t``, adds 1 at
    ``[rows[i], columns[types[i], t - 1, types[j]]]``. A search takes only whole steps, and none
    that would bring the edges that it has tried past ``budget``. So the cost is linear, and the
    result does not depend on the order of the nodes.
    """
    if validation.is_readable(rowptr):
        _arrays(rowptr, col, types, budget, rows, columns, height, width)
    size, degree = len(types), rowptr.diff()
    counts = col.new_zeros(height * width, dtype=torch.float64)
    source = node = torch.arange(size, device=col.device)
    seen, tried = source * size + node, torch.zeros_like(source)
    for step in range(columns.shape[1]):
        tried = tried + sum_by(degree[node], source, size)
        taken = degree[node] * (tried[source] <= budget)
        target = col[ranges(rowptr[node], taken)]
        pairs = (source.repeat_interleave(taken, output_size=len(target)) * size + target).unique()
        pairs = pairs[~torch.isin(pairs, seen, assume_unique=True)]
        source, node, seen = pairs // size, pairs % size, torch.cat([seen, pairs])
        place = rows[source] * width + columns[types[source], step, types[node]]
        counts.index_add_(0, place, counts.new_ones(len(place)))
    return counts.view(height, width)


def _compiled_counts(*arguments: Any) -> Tensor:
    arrays, counts = _arrays(*arguments), np.zeros(arguments[-2:])
    in_threads(len(arguments[2]) * arguments[3], 1, lambda _, stop: _search(*arrays, counts, stop))
    return torch.from_numpy(counts)


def _arrays(*arguments: Any) -> tuple[Any, ...]:
    rowptr, col, types, budget, rows, columns, height, width = arguments
    bounds, ends = validation.pattern(rowptr, col)
    kinds, nodes = len(columns), len(bounds) - 1
    return (
        bounds,
        ends,
        validation.indices("types", types, kinds, nodes),
        budget,
        validation.indices("rows", rows, height, nodes),
        validation.indices("columns", columns, width, kinds, None, kinds),
    )


arrival_counts = operator(
    _arrival_counts,
    _compiled_counts,
    lambda rowptr, *rest: rowptr.new_empty(rest[-2:], dtype=torch.float64),
)


@kernel
def _search(
    rowptr: Any, col: Any, types: Any, budget: int, rows: Any, columns: Any, counts: Any, stop: Any
) -> None:
    seen_from, queue = np.full(len(types), -1), np.empty(len(types) + 1, np.int64)
    for source in range(len(types)):
        if stop[0]:
            return
        seen_from[source], queue[0] = source, source
        row, kind, begin, end = rows[source], types[source], 0, 1
        tried = rowptr[source + 1] - rowptr[source]
        for step in range(columns.shape[1]):
            if begin == end or tried > budget:
                break
            found = end
            for k in range(begin, end):
                for entry in range(rowptr[queue[k]], rowptr[queue[k] + 1]):
                    node = queue[found] = col[entry]
                    found += seen_from[node] != source
                    seen_from[node] = source
            for k in range(end, found):
                node = queue[k]
                counts[row, columns[kind, step, types[node]]] += 1
                tried += rowptr[node + 1] - rowptr[node]
            begin, end = end, found
