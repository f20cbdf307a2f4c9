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


def _segment_owners(ptr: Tensor, total: int) -> Tensor:
    """``[total]``: the segment that each row lies in."""
    if validation.is_readable(ptr):
        validation.pointers("ptr", ptr, total)
    return torch.repeat_interleave(ptr.diff(), output_size=total)


def _compiled_owners(ptr: Tensor, total: int) -> Tensor:
    bounds = validation.pointers("ptr", ptr, total)
    return torch.from_numpy(np.arange(len(bounds) - 1).repeat(bounds[1:] - bounds[:-1]))


def boundaries(sorted_ids: Tensor, count: int) -> Tensor:
    """The inverse of ``owners``: ``[count + 1]``."""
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


def _signed_sums(values: Tensor, ptr: Tensor) -> Tensor:
    """``[K, F] -> [count, 2, F]``: the sums of the positive parts, and of the negative parts."""
    sides = torch.stack([values, -values], 1).relu()
    return _segment_sum(sides, owners(ptr, len(values)), len(ptr) - 1)


def _compiled_signed_sums(values: Tensor, ptr: Tensor) -> Tensor:
    return _two_per_segment(_add_sides, values, ptr)


def _signed_sums_gradient(grad: Tensor, _: Any, __: Any, values: Tensor, ptr: Tensor) -> Any:
    positive, negative = grad.index_select(0, owners(ptr, len(values))).unbind(1)
    return [positive.where(values > 0, negative) * values.sign()]


def _segment_extremes(values: Tensor, ptr: Tensor) -> Tensor:
    """``[K, F] -> [count, 2, F]``: the minima and the maxima; zeros in an empty segment."""
    rows = extreme_rows(values, ptr)
    padded = torch.nn.functional.pad(values, (0, 0, 0, 1))
    return padded.gather(0, rows.flatten(0, 1)).view(rows.shape)


def _compiled_extremes(values: Tensor, ptr: Tensor) -> Tensor:
    return _two_per_segment(_find_extremes, values, ptr)


def _extremes_gradient(grad: Tensor, _: Any, __: Any, values: Tensor, ptr: Tensor) -> Any:
    rows = extreme_rows(values, ptr).flatten(0, 1)
    padded = values.new_zeros(len(values) + 1, values.shape[1])
    return [padded.scatter_add_(0, rows, grad.flatten(0, 1))[:-1]]


def _extreme_rows(values: Tensor, ptr: Tensor) -> Tensor:
    """The first row that holds each extreme, which gets its whole gradient; ``K`` if none does."""
    sides = torch.stack([-values, values], 1)
    owner = owners(ptr, len(values))[:, None, None].expand_as(sides)
    rows = torch.arange(len(values), device=values.device)[:, None, None]
    empty = values.new_zeros(len(ptr) - 1, *sides.shape[1:])
    largest = empty.scatter_reduce(0, owner, sides, "amax", include_self=False)
    candidates = torch.where(sides < largest.gather(0, owner), len(values), rows)
    return ptr.new_full(empty.shape, len(values)).scatter_reduce(0, owner, candidates, "amin")


def _compiled_extreme_rows(values: Tensor, ptr: Tensor) -> Tensor:
    return _two_per_segment(_find_extreme_rows, values, ptr, np.int64)


def _segment_argsort(values: Tensor, ptr: Tensor) -> Tensor:
    """``[K, F]``: for each column, the order of rows that sorts it within every segment."""
    order = values.argsort(dim=0, stable=True)
    by_segment = owners(ptr, len(values))[order].argsort(dim=0, stable=True)
    return order.gather(0, by_segment).contiguous()


def _compiled_argsort(values: Tensor, ptr: Tensor) -> Tensor:
    rows = validation.floats("values", values, None, None)
    bounds = validation.pointers("ptr", ptr, len(rows))
    order = np.zeros(rows.shape, np.int64)
    _over_segments(_order_by_counting, 4 * rows.size, rows, bounds, order)
    for long in (bounds[1:] - bounds[:-1] > MAX_COUNTED).nonzero()[0]:
        begin, end = bounds[long : long + 2]
        order[begin:end] = begin + rows[begin:end].argsort(0)
    return torch.from_numpy(order)


def _two_rows(values: Tensor, ptr: Tensor) -> Tensor:
    return values.new_empty(ptr.shape[0] - 1, 2, values.shape[1])


owners = operator(_segment_owners, _compiled_owners, lambda ptr, total: ptr.new_empty(total))
segment_sum = operator(
    _segment_sum,
    _compiled_sum,
    lambda values, ids, count: values.new_empty(count, *values.shape[1:]),
    lambda grad, wanted, outputs, values, ids, count: [grad.index_select(0, ids)],
)
signed_sums = operator(_signed_sums, _compiled_signed_sums, _two_rows, _signed_sums_gradient)
segment_extremes = operator(_segment_extremes, _compiled_extremes, _two_rows, _extremes_gradient)
extreme_rows = operator(
    _extreme_rows, _compiled_extreme_rows, lambda values, ptr: _two_rows(values, ptr).long()
)
segment_argsort = operator(
    _segment_argsort, _compiled_argsort, lambda values, ptr: ptr.new_empty(values.shape)
)


def _two_per_segment(function: Any, values: Tensor, ptr: Tensor, dtype: Any = None) -> Tensor:
    rows = validation.floats("values", values, None, None)
    bounds = validation.pointers("ptr", ptr, len(rows))
    found = np.empty((len(bounds) - 1, 2, rows.shape[1]), dtype or rows.dtype)
    _over_segments(function, rows.size // 8, rows, bounds, found)
    return torch.from_numpy(found)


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
def _add_sides(rows: Any, ptr: Any, sums: Any, share: int, shares: int) -> None:
    width = rows.shape[1]
    positive, negative = np.empty(width), np.empty(width)
    for segment in range(share, len(ptr) - 1, shares):
        for column in range(width):
            positive[column] = negative[column] = 0
        for row in range(np.uint64(ptr[segment]), np.uint64(ptr[segment + 1])):
            for column in range(width):
                value = np.float64(rows[row, column])
                positive[column] += 0.0 if value < 0 else value
                negative[column] -= 0.0 if value > 0 else value
        for column in range(width):
            sums[segment, 0, column], sums[segment, 1, column] = positive[column], negative[column]


@kernel
def _find_extremes(rows: Any, ptr: Any, found: Any, share: int, shares: int) -> None:
    for segment in range(share, len(ptr) - 1, shares):
        begin, end = np.uint64(ptr[segment]), np.uint64(ptr[segment + 1])
        bound = np.inf if begin < end else 0.0
        for column in range(rows.shape[1]):
            found[segment, 0, column], found[segment, 1, column] = bound, 0.0 - bound
        for row in range(begin, end):
            for column in range(rows.shape[1]):
                value = rows[row, column]
                found[segment, 0, column] = np.minimum(found[segment, 0, column], value)
                found[segment, 1, column] = np.maximum(found[segment, 1, column], value)


@kernel
def _find_extreme_rows(rows: Any, ptr: Any, best: Any, share: int, shares: int) -> None:
    width = rows.shape[1]
    least = np.empty(width, rows.dtype)
    place = np.empty(width, np.uint32)  # within the segment: as narrow as the values, for speed
    for segment in range(share, len(ptr) - 1, shares):
        begin, size = ptr[segment], ptr[segment + 1] - ptr[segment]
        for side in range(2):
            sign = np.float32(1 - 2 * side)
            for column in range(width):
                least[column], place[column] = np.inf, 0
            for k in range(size):
                row = np.uint64(begin + k)
                for column in range(width):
                    value, held, at = sign * rows[row, column], least[column], place[column]
                    wins = (value < held) | (value != value)  # NaN must show
                    least[column] = value if wins else held
                    place[column] = np.uint32(k) if wins else at
            for column in range(width):
                best[segment, side, column] = begin + place[column] if size else len(rows)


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
