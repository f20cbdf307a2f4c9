"""The walk and its gradient, for one item of ``LANES`` starts at a time.

A *trail* ``[steps, n, LANES]`` holds the walkers of the last few steps. Only rows that a walker can
have reached are touched, so on roads and meshes an item costs the same however large the graph is.
Walks that grow or shrink without bound are held at unit length, and ``scale`` undoes that.
"""

from typing import Any

import numpy as np

from .kernels import expanded, inlined, kernel, subroutine
from .lanes import LANES, load, store, total, widened, zeros
from .product import RUN, row_product

POWERS, CHEBYSHEV, CHANGES = range(3)
MIXED = 64  # a walk has mixed once it is this many rounding errors from stationary
NOTICEABLE = 1 / 64  # a smaller share of the stationary mode can be subtracted from the products
YES, NO = np.True_, np.False_  # numba would compile a function anew for each literal
SMALLEST = 1e-30  # a shorter walker is rounding noise, and is not scaled up


@kernel
def forward(
    matrix: Any,
    back: Any,
    mode: np.ndarray,
    echo: np.ndarray,
    requests: Any,
    sources: np.ndarray,
    items: np.ndarray,
    kind: int,
    steps: int,
    share: int,
    shares: int,
    stop: np.ndarray,
    trail: np.ndarray,
    out: np.ndarray,
    wide_out: np.ndarray,
) -> int:
    """One thread's share of the items; returns the most steps that one took.

    POWERS fills ``out``, in the walk's dtype, and the other kinds ``wide_out``, in float64.
    """
    ptr, rows, targets = requests
    reach, notes, longest = _new_reach(trail, steps), _new_notes(trail, steps), 0
    products, entries = notes[0], out if len(targets) else out[:0]
    for item in range(share, len(items), shares):
        begin, end, first, last = items[item, 0], items[item, 1], items[item, 2], items[item, 3]
        own = sources[begin:end]
        walker = matrix, back, mode, echo, own, first, last - first, kind
        taken = _trajectory(walker, steps, NO, trail, reach, notes, stop, requests, entries)
        longest = max(longest, taken)
        for lane in range(0 if len(targets) else len(own)):
            for request in range(ptr[own[lane]], ptr[own[lane] + 1]):
                row, known = np.uint64(rows[request]), min(2 * taken, out.shape[1])
                for k in range(np.uint64(known)):
                    out[row, k] = products[k, lane]
                for k in range(known, out.shape[1]):
                    out[row, k] = mode[own[lane]] ** 2
                for k in range(wide_out.shape[1]):
                    wide_out[row, k] = products[k, lane]
        _clear(trail, reach, taken)
        if stop[0]:
            break
    return longest


@kernel
def backward(
    matrix: Any,
    back: Any,
    mode: np.ndarray,
    echo: np.ndarray,
    requests: Any,
    sources: np.ndarray,
    items: np.ndarray,
    kind: int,
    steps: int,
    share: int,
    shares: int,
    stop: np.ndarray,
    trail: np.ndarray,
    adjoint: np.ndarray,
    seeds: np.ndarray,
    for_value: np.ndarray,
    for_mode: np.ndarray,
) -> None:
    """Walk each item again, keeping every step, and then run the recurrence backwards.

    ``for_value`` follows the entries of ``back``. ``for_mode`` is for the logarithm of the degree.
    """
    ptr, rows, targets = requests
    reach, notes = _new_reach(trail, steps), _new_notes(trail, steps)
    _, ratio, scale, overlap = notes
    pulls, nothing = np.zeros((2 * steps + 1, LANES)), np.empty((0, 0), trail.dtype)
    factors = np.zeros((4, LANES), trail.dtype)
    for item in range(share, len(items), shares):
        begin, end, first, last = items[item, 0], items[item, 1], items[item, 2], items[item, 3]
        own = sources[begin:end]
        walker = matrix, back, mode, echo, own, first, last - first, kind
        _trajectory(walker, steps, YES, trail, reach, notes, stop, requests, nothing)
        pulls[:] = 0
        for lane in range(0 if len(targets) else len(own)):
            for request in range(ptr[own[lane]], ptr[own[lane] + 1]):
                for k in range(min(seeds.shape[1], 2 * steps)):
                    pulls[k, lane] += seeds[rows[request], k]
        _erase(adjoint, _reached(reach, steps))
        for t in range(steps, -1, -1):
            if stop[0]:
                return
            reached, later, here = _reached(reach, t), adjoint[(t + 1) % 2], adjoint[t % 2]
            _set_factors(factors, t, kind, pulls, ratio, scale)
            _step_back(walker, reached, trail, t, steps, later, here, factors, notes, for_value)
            for lane in range(len(own) if len(targets) and t else 0):
                for request in range(ptr[own[lane]], ptr[own[lane] + 1]):
                    if targets[request] >= 0:
                        here[targets[request], lane] += seeds[rows[request], t - 1]
            if kind != POWERS and len(reached) == last - first and (kind == CHEBYSHEV or t > 1):
                _remove_mode(here, reached, mode, first, overlap, np.int64(0))
        if kind == CHEBYSHEV:  # the start is e - <u, e> u
            for lane in range(LANES):
                factors[0, lane] = mode[own[lane]] if lane < len(own) else 0
            for row in range(last - first):
                pull = total(load(adjoint[0], row, 0, LANES) * load(factors, 0, 0, LANES))
                for_mode[first + row] -= pull * mode[first + row] / 2
        _clear(trail, reach, steps)


@subroutine
def _trajectory(
    walker: Any,
    steps: int,
    is_replay: bool,
    trail: np.ndarray,
    reach: Any,
    notes: Any,
    stop: np.ndarray,
    requests: Any,
    entries: np.ndarray,
) -> int:
    """Take up to ``steps`` steps, filling ``notes`` or ``entries``; returns how many were taken."""
    _, back, mode, _, sources, first, size, kind = walker
    products, ratio, scale, overlap = notes
    ptr, rows, targets = requests
    listed, is_listed, counts, _ = reach
    for lane in range(len(sources)):
        row = sources[lane] - first
        trail[0, row, lane], listed[lane], is_listed[row] = 1, row, True
    counts[0] = len(sources)
    for lane in range(LANES if kind != POWERS else 0):
        is_centred = kind == CHEBYSHEV and lane < len(sources)
        overlap[0, lane] = mode[sources[lane]] if is_centred else 0

    for t in range(1, steps + 1):
        earlier, previous = trail[(t - 2) % len(trail)], trail[(t - 1) % len(trail)]
        current = trail[t % len(trail)]
        _spread(back, first, size, reach, t)
        reached = _reached(reach, t)
        if t == 1:
            _first_step(walker, current)
        _step(walker, reached, (earlier, previous, current), t > 1, notes, t)
        for lane in range(len(sources) if len(entries) else 0):
            for request in range(ptr[sources[lane]], ptr[sources[lane] + 1]):
                if targets[request] >= 0:
                    entries[rows[request], t - 1] = current[targets[request], lane]

        if kind != POWERS:
            if (is_replay and kind == CHEBYSHEV) or _mode_shows(overlap, products, t):
                counts[t - 1] = counts[t] = size
                reached = _reached(reach, t)
                _remove_mode(previous, reached, mode, first, overlap, t - 1)
                _remove_mode(current, reached, mode, first, overlap, t)
                _step(walker, reached, (earlier, previous, current), NO, notes, t)
            _unscale(products, overlap, kind, ratio, scale, t)
        elif len(mode) and not is_replay and _has_mixed(products, t, mode, sources):
            return t
        if stop[0]:
            counts[t : steps + 1] = size
            break
    return steps


@kernel
def _new_reach(trail: np.ndarray, steps: int) -> Any:
    """The rows reached, in order; a mark on each; how many after each step; and all rows."""
    size = trail.shape[1]
    everything = np.empty(size, np.uint32)
    for row in range(size):
        everything[row] = row
    listed, counts = np.zeros(size, np.uint32), np.zeros(steps + 2, np.int64)
    return listed, np.zeros(size, np.bool_), counts, everything


@kernel
def _new_notes(trail: np.ndarray, steps: int) -> Any:
    """For each lane: the products, and at each step the ratio, the scale and the overlap.

    Step ``t`` is held as ``x_t / scale[t]``, and ``ratio[t] = scale[t - 1] / scale[t]``. The
    overlap is its inner product with the stationary mode.
    """
    ratio, scale = np.empty((steps + 2, LANES), trail.dtype), np.empty((steps + 2, LANES))
    ratio[:], scale[:] = 1, 1
    return np.zeros((2 * steps, LANES)), ratio, scale, np.zeros((steps + 1, LANES))


@expanded
def _reached(reach: Any, t: int) -> np.ndarray:
    listed, _, counts, everything = reach
    is_whole = counts[t] == counts[-1]
    return everything[: counts[t]] if is_whole else listed[: counts[t]]


@subroutine
def _spread(back: Any, first: int, size: int, reach: Any, t: int) -> None:
    """Grow the list by one hop. Past half the component, keeping it costs more than it saves."""
    listed, is_listed, counts, _ = reach
    counts[-1], count = size, counts[t - 1]
    for k in range(counts[t - 2] if t > 1 else 0, count if 2 * count < size else 0):
        row = first + listed[k]
        for entry in range(np.uint64(back[0][row]), np.uint64(back[0][row + 1])):
            other = back[1][entry]
            if not is_listed[other]:
                listed[count], is_listed[other], count = other, True, count + 1
        if 2 * count >= size:
            break
    counts[t] = count if 2 * count < size else size


@subroutine
def _erase(trail: np.ndarray, rows: np.ndarray) -> None:
    for step in range(len(trail)):
        walkers = trail[step]
        for row in rows:
            store(walkers, row, 0, zeros(walkers, LANES))


@subroutine
def _clear(trail: np.ndarray, reach: Any, taken: int) -> None:
    reached = _reached(reach, taken)
    _erase(trail, reached)
    for row in reached:
        reach[1][row] = False


@subroutine
def _first_step(walker: Any, out: np.ndarray) -> None:
    """From a single node, a product is a copy of one column."""
    _, (rowptr, col, value), _, _, sources, first, _, kind = walker
    gain = 0.5 if kind == CHEBYSHEV else 1.0
    for lane in range(len(sources)):
        source = sources[lane]
        out[source - first, lane] = -1 if kind == CHANGES else 0
        for entry in range(np.uint64(rowptr[source]), np.uint64(rowptr[source + 1])):
            out[col[entry], lane] += gain * value[entry]


@inlined
def _next_row(matrix: Any, walker: Any, row: int, x: Any, earlier: Any, ratio: Any, t: int) -> Any:
    """``matrix @ x - echo * ratio[t] * earlier``, in one row."""
    echo, first, kind = walker[3], walker[5], walker[7]
    moved = row_product(matrix, first + row, x, 0, LANES)
    if kind == CHEBYSHEV:
        return moved - load(earlier, row, 0, LANES) * load(ratio, t, 0, LANES)
    if len(echo):
        return moved - load(earlier, row, 0, LANES) * echo[first + row]
    return moved


@subroutine
def _step(walker: Any, rows: Any, walkers: Any, moves: bool, notes: Any, t: int) -> None:
    """Note step ``t``'s products and overlap, in its own units; with ``moves``, take it first."""
    matrix, _, mode, echo, _, first, _, kind = walker
    earlier, previous, current = walkers
    products, ratio, _, overlap = notes
    nothing = zeros(products, LANES)
    store(products, 2 * t - 2, 0, nothing)
    store(products, 2 * t - 1, 0, nothing)
    store(overlap, t, 0, nothing)
    for begin in range(0, len(rows), RUN):
        mixed = square = along = zeros(current, LANES)
        run = range(np.uint64(begin), np.uint64(min(begin + RUN, len(rows))))
        if moves and kind == POWERS and not len(echo):  # the commonest case fits the registers
            for k in run:
                x = row_product(matrix, first + rows[k], previous, 0, LANES)
                store(current, rows[k], 0, x)
                mixed, square = mixed + x * load(previous, rows[k], 0, LANES), square + x * x
            _add_to(products, 2 * t - 2, mixed)
            _add_to(products, 2 * t - 1, square)
            continue
        for k in run:
            row = rows[k]
            if moves:
                x = _next_row(matrix, walker, row, previous, earlier, ratio, t - 1)
                x = x if kind == POWERS else x * load(ratio, t, 0, LANES)
                store(current, row, 0, x)
            else:
                x = load(current, row, 0, LANES)
            before, square = load(previous, row, 0, LANES), square + x * x
            if kind != POWERS:
                before, along = before * load(ratio, t, 0, LANES), along + x * mode[first + row]
                if kind == CHANGES:
                    before = x = before + x
            mixed = mixed + before * x
        _add_to(products, 2 * t - 2, mixed)
        _add_to(products, 2 * t - 1, square)
        _add_to(overlap, t, along)


@inlined
def _add_to(sums: np.ndarray, row: int, run: Any) -> None:
    store(sums, row, 0, load(sums, row, 0, LANES) + widened(run))


@subroutine
def _remove_mode(x: Any, rows: Any, mode: Any, first: int, overlap: Any, t: int) -> None:
    amount = load(overlap, t, 0, LANES)
    for row in rows:
        store(x, row, 0, widened(load(x, row, 0, LANES)) - amount * mode[first + row])
    overlap[t] = 0


@subroutine
def _mode_shows(overlap: np.ndarray, products: np.ndarray, t: int) -> bool:
    shows = False
    for lane in range(LANES):
        shows |= overlap[t, lane] ** 2 > NOTICEABLE * products[2 * t - 1, lane]
    return shows


@subroutine
def _unscale(products: Any, overlap: Any, kind: int, ratio: Any, scale: Any, t: int) -> None:
    """Finish step ``t``'s products, and choose the next step's scale."""
    for lane in range(LANES):
        before, now = overlap[t - 1, lane] * ratio[t, lane], overlap[t, lane]
        mixed = products[2 * t - 2, lane] - (
            (before + now) ** 2 if kind == CHANGES else before * now
        )
        square = products[2 * t - 1, lane] - now**2
        products[2 * t - 2, lane] = mixed * scale[t, lane] ** 2
        products[2 * t - 1, lane] = square * scale[t, lane] ** 2
        ratio[t + 1, lane] = 1 / np.sqrt(square) if square > SMALLEST else 1
        scale[t + 1, lane] = scale[t, lane] / ratio[t + 1, lane]


@subroutine
def _has_mixed(products: np.ndarray, t: int, mode: np.ndarray, sources: np.ndarray) -> bool:
    """An even return probability's excess over the stationary one bounds all later deviations."""
    tolerance = MIXED * np.finfo(mode.dtype).eps
    for lane in range(len(sources)):
        stationary = np.float64(mode[sources[lane]]) ** 2
        if not abs(products[2 * t - 1, lane] - stationary) <= tolerance * stationary:
            return False
    return True


@subroutine
def _set_factors(factors: Any, t: int, kind: int, pulls: Any, ratio: Any, scale: Any) -> None:
    """The gradients of the three products that step ``t`` takes part in, and the next ratio."""
    twice = 2 if kind == CHANGES else 1
    for lane in range(LANES):
        unit = scale[t, lane] ** 2
        factors[0, lane] = twice * unit * pulls[2 * t - 2, lane] if t else 0
        factors[1, lane] = 2 * unit * pulls[2 * t - 1, lane] if t else 0
        factors[2, lane] = twice * unit * pulls[2 * t, lane]
        factors[3, lane] = 1 / ratio[t + 1, lane]


@subroutine
def _step_back(
    walker: Any,
    rows: Any,
    trail: Any,
    t: int,
    steps: int,
    later: Any,
    here: Any,
    factors: Any,
    notes: Any,
    for_value: Any,
) -> None:
    """Add to ``for_value``, and turn ``here`` from step ``t + 2``'s adjoint into step ``t``'s."""
    _, (rowptr, col, value), mode, echo, _, first, _, kind = walker
    ratio, overlap = notes[1], notes[3]
    previous, current, following = trail[max(t - 1, 0)], trail[t], trail[min(t + 1, steps)]
    gain = 0.5 if kind == CHEBYSHEV and t == 0 else 1.0
    overlap[0] = 0
    for row in rows:
        x, pull = load(current, row, 0, LANES), zeros(current, LANES)
        own, begin, end = x * gain, rowptr[first + row], rowptr[first + row + 1]
        for run_begin in range(begin, end if t < steps else begin, RUN):
            run = zeros(current, LANES)
            for entry in range(np.uint64(run_begin), np.uint64(min(run_begin + RUN, end))):
                neighbour = load(later, col[entry], 0, LANES)
                run = run + neighbour * value[entry]
                for_value[entry] += total(own * neighbour)
            pull = pull + run
        if kind == CHEBYSHEV:
            pull = pull * gain - load(here, row, 0, LANES) * load(ratio, t + 1, 0, LANES)
        elif len(echo):
            pull = pull - load(here, row, 0, LANES) * echo[first + row]
        before, after = load(previous, row, 0, LANES), load(following, row, 0, LANES)
        if kind != POWERS:
            before, after = before * load(ratio, t, 0, LANES), after * load(factors, 3, 0, LANES)
        if kind == CHANGES:
            before, after = before + x, after + x
        pull = pull + before * load(factors, 0, 0, LANES) + after * load(factors, 2, 0, LANES)
        pull = pull + x * load(factors, 1, 0, LANES)
        if kind != POWERS:
            pull = pull * load(ratio, t, 0, LANES)
            _add_to(overlap, 0, pull * mode[first + row])
        store(here, row, 0, pull)
