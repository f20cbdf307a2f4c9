"""Sweeps of the cavity iteration on a symmetric matrix.

The state is the conductance ``c[i->j] = w (1 - z^2 w m[i->j])`` rather than the message ``m``.
Conductances only ever add, so trees and very unequal weights lose no digits::

    others  = (1 - z) w_ii + sum over l != j of c[l->i]
    c[i->j] = w (others + (1 - z^2) w) / (others + w)         m[i->j] = 1 / (others + w)
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._checks import check_count
from . import cavity_kernels, validation
from .bodies import operator
from .kernels import in_threads, thread_count
from .segments import owners, sum_by

BRANCHES = 8  # checkpoints at each level of the backward pass
FIRST_POLL = 16  # asking whether all have converged makes the host wait, so it is done seldom


class _Sweeps:
    """The torch body's steps. A state ``[E, Z]`` is what each entry's row gets from its column."""

    def __init__(self, rowptr: Tensor, col: Tensor, value: Tensor, z: Tensor, ptr: Tensor) -> None:
        self.size, self.col, self.row = len(rowptr) - 1, col, owners(rowptr, len(col))
        self.reverse, self.graph = col.argsort(stable=True), owners(rowptr[ptr], len(col))
        self.is_loop, self.weight = (self.row == col)[:, None], value[:, None]
        self.link = self.weight * ~self.is_loop
        self.leak = (1 - z) * sum_by(self.weight * self.is_loop, self.row, self.size)
        self.damping = (1 - z * z) * self.weight

    def first(self, is_open: Tensor) -> Tensor:
        return self.link * is_open[self.row]

    def totals(self, state: Tensor) -> Tensor:
        return sum_by(state, self.row, self.size) + self.leak

    def others(self, state: Tensor) -> Tensor:
        return self.totals(state).index_select(0, self.col) - state.index_select(0, self.reverse)

    def sweep(self, state: Tensor) -> Tensor:
        others = self.others(state)
        return self.link * ((others + self.damping) / (others + self.weight))

    def where(self, moving: Tensor, new: Tensor, old: Tensor) -> Tensor:
        """``new`` for the graphs that are ``moving [G]``, and ``old`` for the others."""
        return new.where(moving[self.graph, None], old)

    def finish(self, state: Tensor, per_entry: bool) -> Tensor:
        """The output, from the state before each graph's last sweep."""
        return self.others(state) + self.weight if per_entry else self.totals(self.sweep(state))


def _cavity_sweeps(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    z: Tensor,
    is_open: Tensor,
    ptr: Tensor,
    limit: int,
    tol: float,
    patience: int,
    stop: bool,
    per_entry: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each node's total conductance ``[n, Z]``; each graph's sweeps, and whether it converged.

    Args:
        is_open: ``[n, Z]`` where to start from ``m = 0``; elsewhere from zero conductance.
        limit, tol, patience, stop: A graph has converged once no conductance has moved by ``tol``
            times its weight for ``patience`` sweeps. With ``stop`` it then stands still.
        per_entry: Give ``1 / m [E, Z]``, from each entry's column to its row, instead.
    """
    if validation.is_readable(rowptr):
        _check(rowptr, col, value, z, is_open, ptr, limit)
    steps = _Sweeps(rowptr, col, value.double(), z.double(), ptr)
    state, allowed = steps.first(is_open), tol * steps.weight.detach()
    counts = calm = nothing = ptr.new_zeros(len(ptr) - 1)
    moving, poll = counts == 0, FIRST_POLL
    for sweep in range(1, limit + 1):
        new, counts = steps.sweep(state), counts + moving
        if stop or sweep > limit - patience:
            restless = ((new - state).abs() > allowed).sum(1)
            calm = (calm + 1).where(nothing.index_add(0, steps.graph, restless) == 0, 0)
            moving = calm < patience if stop else moving
        if sweep == limit or (stop and sweep == poll and not moving.any()):
            break
        state = steps.where(moving, new, state) if stop else new
        poll += min(poll, 4 * FIRST_POLL) * (sweep == poll)
    return steps.finish(state, per_entry).to(value.dtype), counts, calm >= patience


def _compiled_sweeps(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    *graph, limit, tol, patience, stop, per_entry = arguments
    if per_entry:
        return _cavity_sweeps(*arguments)
    rowptr, col, value, z, is_open, ptr = _check(*graph, limit)
    work = len(col) * len(z)
    threads, graphs = thread_count(work), len(ptr) - 1
    totals, leak = np.zeros((2, *is_open.T.shape), value.dtype)
    sums = np.zeros((threads, *totals.shape))
    ends, weight = np.empty((len(col) // 2, 2), np.uint32), np.empty(len(col) // 2, value.dtype)
    state = np.empty((len(z), len(weight), 2), value.dtype)
    links = ends, weight, state
    bounds = cavity_kernels.start(rowptr, col, value, z, is_open, ptr, links, sums, leak)
    is_moving, is_restless = np.ones(graphs, np.bool_), np.zeros((threads, graphs), np.bool_)
    counts, calm = np.zeros((2, graphs), np.int64)

    def sweep(share: int, _: np.ndarray) -> None:
        own = totals, sums[share], is_restless[share], share, threads
        cavity_kernels.sweep(links, bounds, z, float(tol), is_moving, *own)

    def collect(share: int, _: np.ndarray) -> None:
        cavity_kernels.collect(totals, sums, leak, ptr, is_moving, share, threads)

    in_threads(work, threads, collect)
    for _ in range(limit):
        in_threads(work, threads, sweep)
        in_threads(work, threads, collect)
        if not cavity_kernels.count(is_restless, is_moving, counts, calm, patience, stop):
            break
    found = totals.T.copy(), counts, calm >= patience
    return torch.from_numpy(found[0]), torch.from_numpy(found[1]), torch.from_numpy(found[2])


def _check(*arguments: Any) -> Any:
    rowptr, col, value, z, is_open, ptr, limit = arguments
    check_count("limit", limit)
    pattern, size = validation.pattern(rowptr, col), len(rowptr) - 1
    return (
        *pattern,
        validation.floats("value", value, len(col)),
        rates := validation.numbers("z", z, value.dtype, None),
        validation.numbers("is_open", is_open, torch.bool, size, len(rates)),
        validation.pointers("ptr", ptr, size),
    )


def _cavity_backward(
    grad: Tensor,
    counts: Tensor,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    z: Tensor,
    is_open: Tensor,
    ptr: Tensor,
    per_entry: bool,
) -> tuple[Tensor, Tensor]:
    """The gradients of ``value`` and ``z``.

    The sweeps are replayed from nested checkpoints, so memory grows with the logarithm of depth.
    """
    steps = _Sweeps(rowptr, col, value, z, ptr)
    for_link, for_damping, for_weight = torch.zeros_like(steps.damping).repeat(3, 1, 1)
    for_leak, last = torch.zeros_like(steps.leak), int(counts.max()) - 1 if len(counts) else 0

    def through_others(grad: Tensor) -> Tensor:
        sent = grad.index_select(0, steps.reverse)
        for_leak.add_(totals := sum_by(sent, steps.row, steps.size))
        return totals.index_select(0, steps.row) - sent

    def through_sweep(state: Tensor, grad: Tensor) -> Tensor:
        others = steps.others(state)
        precision = others + steps.weight
        share, slope = (others + steps.damping) / precision, grad * steps.link / precision
        for_link.addcmul_(grad, share)
        for_damping.add_(slope)
        for_weight.addcmul_(slope, share, value=-1)
        return through_others(slope.addcmul(slope, share, value=-1))

    def pull_back(state: Tensor, sweeps: range, grad: Tensor) -> Tensor:
        if len(sweeps) > 1:
            span = math.ceil(len(sweeps) / BRANCHES)
            pieces = [sweeps[begin : begin + span] for begin in range(0, len(sweeps), span)]
            checkpoints = [state]
            for piece in pieces[:-1]:
                for sweep in piece:
                    state = steps.where(counts > sweep + 1, steps.sweep(state), state)
                checkpoints.append(state)
            for piece in reversed(pieces):
                grad = pull_back(checkpoints.pop(), piece, grad)
            return grad
        if sweeps[0] < last:
            moved = grad * (counts > sweeps[0] + 1)[steps.graph, None]
            return through_sweep(state, moved) + (grad - moved)
        (for_weight if per_entry else for_leak).add_(grad)
        return through_others(grad) if per_entry else through_sweep(state, grad[steps.row])

    for_link += pull_back(steps.first(is_open), range(last + 1), grad) * is_open[steps.row]
    for_loop = for_leak[steps.row] * steps.is_loop
    for_value = for_link * ~steps.is_loop + for_weight + for_damping * (1 - z * z)
    for_z = -(steps.weight * (2 * z * for_damping + for_loop)).sum(0)
    return (for_value + for_loop * (1 - z)).sum(1), for_z


def _sweeps_gradient(grad: Tensor, _: Any, outputs: list[Tensor], *arguments: Any) -> Any:
    rowptr, col, value, z, is_open, ptr, *_, per_entry = arguments
    found = cavity_backward(grad, outputs[0], rowptr, col, value, z, is_open, ptr, per_entry)
    return None, None, *found


def _sweeps_shapes(*arguments: Any) -> Any:
    _, col, value, z, is_open, ptr, *_, per_entry = arguments
    counts = ptr.new_empty(ptr.shape[0] - 1)
    found = value.new_empty((col if per_entry else is_open).shape[0], z.shape[0])
    return found, counts, counts.bool()


cavity_backward = operator(
    _cavity_backward,
    _cavity_backward,
    lambda grad, counts, rowptr, col, value, z, *_: (torch.empty_like(value), torch.empty_like(z)),
)
cavity_sweeps = operator(
    _cavity_sweeps, _compiled_sweeps, _sweeps_shapes, _sweeps_gradient, saves_memory=True
)
