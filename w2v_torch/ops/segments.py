"""Reductions over groups of rows, and the index arithmetic that goes with them.

A group is given by ``ids [K]``, in any order, or by the boundaries ``ptr [count + 1]`` of
consecutive rows.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import validation
from .bodies import operator
from .kernels import in_threads, kernel, thread_count

MAX_COUNTED = 192  # up to this many rows, comparing all pairs in vectors is quicker than sorting


def offsets(sizes: Tensor) -> Tensor:
    """Sizes ``[K]`` to boundaries ``[K + 1]``."""
    return torch.nn.functional.pad(sizes.cumsum(0), (1, 0))


def owners(ptr: Tensor, total: int) -> Tensor:
    """``[total]``: the segment that each row lies in."""
    return torch.repeat_interleave(ptr.diff(), output_size=total)


def boundaries(sorted_ids: Tensor, count: int) -> Tensor:
    """The inverse of :func:`owners`: ``[count + 1]``."""
    return torch.searchsorted(sorted_ids, torch.arange(count + 1, device=sorted_ids.device))


def ranges(first: Tensor, sizes: Tensor, total: int | None = None) -> Tensor:
    """The concatenation of ``arange(first[k], first[k] + sizes[k])`` over ``k``."""
    shift = (first + sizes - sizes.cumsum(0)).repeat_interleave(sizes, output_size=total)
    return shift + torch.arange(len(shift), device=first.device)


def sum_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """Sum the rows that share an id, ``[K, *] -> [count, *]``; floats are added in float64."""
    if not values.is_floating_point():
        return values.new_zeros(count, *values.shape[1:]).index_add(0, ids, values)
    if values.dtype not in validation.FLOATS:
        return segment_sum(values.float(), ids, count).to(values.dtype)
    return segment_sum(values, ids, count)


def _segment_sum(values: Tensor, ids: Tensor, count: int) -> Tensor:
    sums = values.new_zeros(count, *values.shape[1:], dtype=torch.float64)
    return sums.index_add(0, ids, values.double()).to(values.dtype)


def _compiled_sum(values: Tensor, ids: Tensor, count: int) -> Tensor:
    groups = validation.indices("ids", ids, count, None)
    shape = values.shape[1:]
    rows = validation.floats("values", values, len(groups), *shape)
    sums = np.zeros((count, math.prod(shape)))
    _add_rows(rows.reshape(len(rows), sums.shape[1]), groups, sums)
    return torch.from_numpy(sums.reshape(count, *shape).astype(rows.dtype, copy=False))


def _segment_argmax(values: Tensor, ptr: Tensor) -> Tensor:
    """``[K, F] -> [count, F]``: the first row that holds each maximum; 0 in an empty segment."""
    if validation.is_readable(values):
        validation.pointers("ptr", ptr, len(values))
    owner = owners(ptr, len(values))[:, None].expand_as(values)
    rows = torch.arange(len(values), device=values.device)[:, None]
    empty = values.new_zeros(len(ptr) - 1, values.shape[1])
    largest = empty.scatter_reduce(0, owner, values, "amax", include_self=False)
    candidates = torch.where(values < largest.gather(0, owner), len(values), rows)
    return empty.long().scatter_reduce(0, owner, candidates, "amin", include_self=False)


def _compiled_argmax(values: Tensor, ptr: Tensor) -> Tensor:
    rows = validation.floats("values", values, None, None)
    bounds = validation.pointers("ptr", ptr, len(rows))
    best = np.zeros((len(bounds) - 1, rows.shape[1]), np.int64)
    _over_segments(_find_maxima, rows.size // 4, rows, bounds, best)
    return torch.from_numpy(best)


def _segment_argsort(values: Tensor, ptr: Tensor) -> Tensor:
    """``[K, F]``: for each column, the order of rows that sorts it within every segment."""
    if validation.is_readable(values):
        validation.pointers("ptr", ptr, len(values))
    order = values.argsort(dim=0, stable=True)
    by_segment = owners(ptr, len(values))[order].argsort(dim=0, stable=True)
    return order.gather(0, by_segment).contiguous()


def _compiled_argsort(values: Tensor, ptr: Tensor) -> Tensor:
    rows = validation.floats("values", values, None, None)
    bounds = validation.pointers("ptr", ptr, len(rows))
    order = np.zeros(rows.shape, np.int64)
    _over_segments(_order_by_counting, 4 * rows.size, rows, bounds, order)
    for long in np.flatnonzero(np.diff(bounds) > MAX_COUNTED):
        begin, end = bounds[long : long + 2]
        order[begin:end] = begin + rows[begin:end].argsort(0)
    return torch.from_numpy(order)


segment_sum = operator(
    _segment_sum,
    _compiled_sum,
    lambda values, ids, count: values.new_empty(count, *values.shape[1:]),
    lambda grad, wanted, outputs, values, ids, count: [grad.index_select(0, ids)],
)
segment_argmax = operator(
    _segment_argmax,
    _compiled_argmax,
    lambda values, ptr: ptr.new_empty(ptr.shape[0] - 1, values.shape[1]),
)
segment_argsort = operator(
    _segment_argsort, _compiled_argsort, lambda values, ptr: ptr.new_empty(values.shape)
)


def _over_segments(function: Any, work: int, *arrays: np.ndarray) -> None:
    threads = thread_count(work)
    in_threads(work, threads, lambda share, _: function(*arrays, share, threads))


@kernel
def _add_rows(rows: np.ndarray, ids: np.ndarray, sums: np.ndarray) -> None:
    if rows.shape[1] == 1:  # setting up the vectorised loop would cost more than it does
        for row in range(len(rows)):
            sums[ids[row], 0] += rows[row, 0]
        return
    for row in range(len(rows)):
        group = ids[row]
        for column in range(rows.shape[1]):
            sums[group, column] += rows[row, column]


@kernel
def _find_maxima(rows: Any, ptr: Any, best: Any, share: int, shares: int) -> None:
    largest = np.empty(rows.shape[1], rows.dtype)
    for segment in range(share, len(ptr) - 1, shares):
        first = ptr[segment]
        for row in range(np.uint64(first), np.uint64(ptr[segment + 1])):
            for column in range(rows.shape[1]):
                value, held = rows[row, column], largest[column]
                wins = (row == first) | (value > held) | (value != value)  # NaN must show
                largest[column] = value if wins else held
                best[segment, column] = np.int64(row) if wins else best[segment, column]


@kernel
def _order_by_counting(rows: Any, ptr: Any, order: Any, share: int, shares: int) -> None:
    """A row's place is the number of rows that come before it."""
    rank = np.empty(rows.shape[1], np.int32)
    for segment in range(share, len(ptr) - 1, shares):
        begin, end = ptr[segment], ptr[segment + 1]
        for row in range(begin, end if end - begin <= MAX_COUNTED else begin):
            rank[:] = 0
            for other in range(begin, end):
                for column in range(rows.shape[1]):
                    mine, theirs = rows[row, column], rows[other, column]
                    rank[column] += (theirs < mine) | ((theirs == mine) & (other < row))
            for column in range(rows.shape[1]):
                order[begin + rank[column], column] = row
