"""The walk's gradient: each item is walked again, and then its recurrence is run backwards."""

from typing import Any

import numpy as np
from numpy import ndarray

from . import walk_kernels as walk
from .kernels import kernel, subroutine
from .lanes import LANES, load, store, total, zeros
from .product import RUN
from .walk_kernels import CHANGES, CHEBYSHEV, EGO_CHANGES, POWERS, Item, Notes, item_of, reached

FREE_OF_MODE = (0, 0, 2, 3)  # for each kind, the first step whose adjoint has no stationary part


@kernel
def backward(plan: Any, settings: Any, stop: Any, trails: Any, seeds: ndarray, sums: Any) -> None:
    """Add one thread's share to ``sums``: for the transpose's entries, and the log degrees.

    ``seeds`` is the gradient of the read-out. ``trails`` has room for every step, and two adjoints.
    """
    (kind, steps, share, shares), (trail, adjoint), (for_value, for_degree) = settings, trails, sums
    ptr, rows, targets = plan[4]
    notes, nothing = walk.new_notes(trail, steps), np.empty((0, 0), trail.dtype)
    pulls, factors = np.zeros((2 * steps + 1, LANES)), np.zeros((4, LANES), trail.dtype)
    for number in range(share, len(plan[6]), shares):
        item = item_of(plan, number, kind)
        sources = item.sources
        walk.trajectory(item, steps, walk.YES, trail, notes, stop, nothing)
        pulls[:] = 0
        for lane in range(0 if len(targets) else len(sources)):
            for request in range(ptr[sources[lane]], ptr[sources[lane] + 1]):
                for k in range(min(seeds.shape[1], 2 * steps)):
                    pulls[k, lane] += seeds[rows[request], k]
        walk.clear(adjoint, item, notes, steps)
        for t in range(steps, 0 if kind == EGO_CHANGES else -1, -1):
            if stop[0]:
                return
            here = adjoint[t % 2]
            _set_factors(factors, pulls, notes, kind, t)
            _step_back(item, notes, trail, (adjoint[(t + 1) % 2], here), factors, t, for_value)
            for lane in range(len(sources) if len(targets) and t else 0):
                for request in range(ptr[sources[lane]], ptr[sources[lane] + 1]):
                    if targets[request] >= 0:
                        here[targets[request], lane] += seeds[rows[request], t - 1]
            if notes.counts[t] == item.size and kind != POWERS and t >= FREE_OF_MODE[kind]:
                walk.remove_mode(here, item, notes.overlap, np.int64(0))
        if kind == CHEBYSHEV:  # its start, e - <u, e> u, depends on the degrees
            for lane in range(LANES):
                factors[0, lane] = item.mode[sources[lane]] if lane < len(sources) else 0
            for row in range(item.size):
                pull = total(load(adjoint[0], row, 0, LANES) * load(factors, 0, 0, LANES))
                for_degree[item.first + row] -= pull * item.mode[item.first + row] / 2
        for lane in range(len(sources) if kind == EGO_CHANGES else 0):  # as does its x_1
            for entry in range(item.back[0][sources[lane]], item.back[0][sources[lane] + 1]):
                row = item.back[1][entry]
                pull = adjoint[1, row, lane] * trail[1, row, lane] / 2
                for_degree[sources[lane]] += pull
                for_degree[item.first + row] -= pull
        walk.clear(trail, item, notes, steps)


@subroutine
def _set_factors(factors: ndarray, pulls: ndarray, notes: Notes, kind: int, t: int) -> None:
    """The gradients of the three products that step ``t`` takes part in, and the next ratio."""
    twice = 2 if kind >= CHANGES else 1
    for lane in range(LANES):
        unit = notes.scale[t, lane] ** 2
        factors[0, lane] = twice * unit * pulls[2 * t - 2, lane] if t else 0
        factors[1, lane] = 2 * unit * pulls[2 * t - 1, lane] if t else 0
        factors[2, lane] = twice * unit * pulls[2 * t, lane]
        factors[3, lane] = 1 / notes.ratio[t + 1, lane]


@subroutine
def _step_back(
    item: Item, notes: Notes, trail: Any, adjoints: Any, factors: Any, t: int, for_value: Any
) -> None:
    """Add to ``for_value``, and turn ``here`` from step ``t + 2``'s adjoint into step ``t``'s."""
    (rowptr, col, value), (later, here), kind, ratio = item.back, adjoints, item.kind, notes.ratio
    last = len(trail) - 1
    previous, current, following = trail[max(t - 1, 0)], trail[t], trail[min(t + 1, last)]
    gain = 0.5 if kind == CHEBYSHEV and t == 0 else 1.0
    store(notes.overlap, 0, 0, zeros(notes.overlap, LANES))
    for row in reached(item, notes, t):
        x, pull = load(current, row, 0, LANES), zeros(current, LANES)
        own, begin, end = x * gain, rowptr[item.first + row], rowptr[item.first + row + 1]
        for run_begin in range(begin, end if t < last else begin, RUN):
            run = zeros(current, LANES)
            for entry in range(np.uint64(run_begin), np.uint64(min(run_begin + RUN, end))):
                neighbour = load(later, col[entry], 0, LANES)
                run = run + neighbour * value[entry]
                for_value[entry] += total(own * neighbour)
            pull = pull + run
        pull = walk.less_echo(pull * gain, item, here, row, ratio, t + 1)
        pull = pull - load(later, row, 0, LANES) if kind == EGO_CHANGES and t == 1 else pull
        before, after = load(previous, row, 0, LANES), load(following, row, 0, LANES)
        if kind != POWERS:
            before, after = before * load(ratio, t, 0, LANES), after * load(factors, 3, 0, LANES)
        if kind >= CHANGES:
            before, after = before + x, after + x
        pull = pull + before * load(factors, 0, 0, LANES) + after * load(factors, 2, 0, LANES)
        pull = pull + x * load(factors, 1, 0, LANES)
        if kind != POWERS:
            pull = pull * load(ratio, t, 0, LANES)
            walk.add_to(notes.overlap, 0, pull * item.mode[item.first + row])
        store(here, row, 0, pull)
