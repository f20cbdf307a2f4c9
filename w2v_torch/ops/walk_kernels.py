"""The walk, for one item of ``LANES`` starts at a time.

A *trail* ``[steps, n, LANES]`` holds the walkers of the last few steps. Only rows that a walker can
have reached are touched, so on roads and meshes an item costs the same however large the graph is.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from .kernels import expanded, inlined, kernel, subroutine
from .lanes import LANES, load, store, widened, zeros
from .product import RUN, row_product

POWERS, CHEBYSHEV, CHANGES, EGO_CHANGES = range(4)
MIXED = 64  # a walk has mixed once it is this many rounding errors from stationary
NOTICEABLE = 1 / 64  # a smaller share of the stationary mode can be subtracted from the products
SMALLEST = 1e-30  # a shorter walker is rounding noise, and is not scaled up
YES, NO = np.True_, np.False_  # numba would compile a function anew for each literal


class Item(NamedTuple):
    """The plan's arrays, and ``sources`` in the component of ``size`` places from ``first``."""

    matrix: Any
    back: Any
    mode: ndarray
    echo: ndarray
    requests: Any
    sources: ndarray
    first: int
    size: int
    kind: int


class Notes(NamedTuple):
    """One thread's record of the item in hand.

    Attributes:
        products: ``[2 steps, LANES]``, in the order of the read-out.
        scale, ratio: Walks that grow or shrink without bound are held at unit length, as
            ``x_t / scale[t]``, and ``ratio[t] = scale[t - 1] / scale[t]``.
        overlap: Each held step's inner product with the stationary mode.
        listed, is_listed: The rows reached, in order, and a mark on each.
        counts: How many are reached after each step. If that is all, ``listed`` is not kept.
    """

    products: ndarray
    scale: ndarray
    ratio: ndarray
    overlap: ndarray
    listed: ndarray
    is_listed: ndarray
    counts: ndarray
    all_rows: ndarray


@kernel
def forward(plan: Any, settings: Any, stop: ndarray, trail: ndarray, outs: Any) -> int:
    """One thread's share of the items; returns the most steps that one took.

    POWERS fills the first of ``outs``, in the walk's dtype, and other kinds the float64 second.
    """
    (kind, steps, share, shares), (out, wide_out) = settings, outs
    ptr, rows, targets = plan[4]
    notes, longest, entries = new_notes(trail, steps), 0, out if len(targets) else out[:0]
    for number in range(share, len(plan[6]), shares):
        item = item_of(plan, number, kind)
        taken = trajectory(item, steps, NO, trail, notes, stop, entries)
        longest, known = max(longest, taken), min(2 * taken, out.shape[1])
        for lane in range(0 if len(targets) else len(item.sources)):
            source = item.sources[lane]
            for request in range(ptr[source], ptr[source + 1]):
                row = np.uint64(rows[request])
                for k in range(np.uint64(known)):
                    out[row, k] = notes.products[k, lane]
                for k in range(known, out.shape[1]):
                    out[row, k] = item.mode[source] ** 2
                for k in range(wide_out.shape[1]):
                    wide_out[row, k] = notes.products[k, lane]
        clear(trail, item, notes, taken)
        if stop[0]:
            break
    return longest


@kernel
def new_notes(trail: ndarray, steps: int) -> Notes:
    size, shape = trail.shape[1], (steps + 2, LANES)
    scale, ratio, all_rows = (
        np.empty(shape),
        np.empty(shape, trail.dtype),
        np.empty(size, np.uint32),
    )
    scale[:], ratio[:] = 1, 1
    for row in range(size):
        all_rows[row] = row
    reach = np.empty(size, np.uint32), np.zeros(size, np.bool_), np.zeros(steps + 1, np.int64)
    return Notes(np.zeros((2 * steps, LANES)), scale, ratio, np.zeros(shape), *reach, all_rows)


@expanded
def item_of(plan: Any, number: int, kind: int) -> Item:
    matrix, back, mode, echo, requests, sources, items = plan
    own, first = sources[items[number, 0] : items[number, 1]], items[number, 2]
    return Item(matrix, back, mode, echo, requests, own, first, items[number, 3] - first, kind)


@expanded
def reached(item: Item, notes: Notes, t: int) -> ndarray:
    count = notes.counts[t]
    return notes.all_rows[:count] if count == item.size else notes.listed[:count]


@subroutine
def trajectory(
    item: Item, steps: int, is_replay: bool, trail: Any, notes: Notes, stop: Any, entries: Any
) -> int:
    """Take up to ``steps`` steps, filling ``notes`` or ``entries``; returns how many were taken."""
    (ptr, rows, targets), sources, kind = item.requests, item.sources, item.kind
    for lane in range(len(sources)):
        row = sources[lane] - item.first
        trail[0, row, lane], notes.listed[lane], notes.is_listed[row] = 1, row, True
    notes.counts[0] = len(sources)
    for lane in range(LANES if kind != POWERS else 0):
        is_centred = kind == CHEBYSHEV and lane < len(sources)
        notes.overlap[0, lane] = item.mode[sources[lane]] if is_centred else 0

    for t in range(1, steps + 1):
        walkers = trail[(t - 2) % len(trail)], trail[(t - 1) % len(trail)], trail[t % len(trail)]
        _, previous, current = walkers
        _spread(item, notes, t)
        if t == 1:
            _first_step(item, current)
        _step(item, reached(item, notes, t), walkers, t > 1, notes, t)
        for lane in range(len(sources) if len(entries) else 0):
            for request in range(ptr[sources[lane]], ptr[sources[lane] + 1]):
                if targets[request] >= 0:
                    entries[rows[request], t - 1] = current[targets[request], lane]

        if kind == EGO_CHANGES and t == 1:  # this is the real start, and keeps its mode
            store(notes.overlap, t, 0, zeros(notes.overlap, LANES))
        if kind != POWERS:
            # Removing the mode touches every row, so it waits as long as it can.
            if (is_replay and kind == CHEBYSHEV) or _mode_shows(notes, t):
                notes.counts[t - 1] = notes.counts[t] = item.size
                remove_mode(previous, item, notes.overlap, t - 1)
                remove_mode(current, item, notes.overlap, t)
                _step(item, reached(item, notes, t), walkers, NO, notes, t)
            _unscale(notes, kind, t)
        elif len(item.mode) and not is_replay and _has_mixed(item, notes, t):
            return t
        if stop[0]:
            notes.counts[t:] = item.size
            break
    return steps


@subroutine
def _spread(item: Item, notes: Notes, t: int) -> None:
    """Grow the list by one hop. Past half the component, keeping it costs more than it saves."""
    (rowptr, col, _), listed, is_listed = item.back, notes.listed, notes.is_listed
    count = notes.counts[t - 1]
    for k in range(notes.counts[t - 2] if t > 1 else 0, count):
        if 2 * count >= item.size:
            break
        row = item.first + listed[k]
        for entry in range(np.uint64(rowptr[row]), np.uint64(rowptr[row + 1])):
            if not is_listed[col[entry]]:
                listed[count], is_listed[col[entry]], count = col[entry], True, count + 1
    notes.counts[t] = count if 2 * count < item.size else item.size


@subroutine
def clear(trail: ndarray, item: Item, notes: Notes, taken: int) -> None:
    for row in reached(item, notes, taken):
        notes.is_listed[row] = False
        for step in range(len(trail)):
            store(trail[step], row, 0, zeros(trail, LANES))


@subroutine
def _first_step(item: Item, out: ndarray) -> None:
    """From a single node, a product is a copy of one column."""
    (rowptr, col, value), gain = item.back, 0.5 if item.kind == CHEBYSHEV else 1.0
    for lane in range(len(item.sources)):
        source = item.sources[lane]
        out[source - item.first, lane] = -1 if item.kind == CHANGES else 0
        for entry in range(np.uint64(rowptr[source]), np.uint64(rowptr[source + 1])):
            out[col[entry], lane] += gain * value[entry]
            if item.kind == EGO_CHANGES:
                out[col[entry], lane] = item.mode[source] / item.mode[item.first + col[entry]]
        if item.kind == EGO_CHANGES:
            out[source - item.first, lane] = 1


@subroutine
def _step(item: Item, rows: ndarray, walkers: Any, moves: bool, notes: Notes, t: int) -> None:
    """Note step ``t``'s products and overlap, in its own units; with ``moves``, take it first."""
    (earlier, previous, current), kind, first = walkers, item.kind, item.first
    products, ratio, nothing = notes.products, notes.ratio, zeros(notes.products, LANES)
    store(products, 2 * t - 2, 0, nothing)
    store(products, 2 * t - 1, 0, nothing)
    store(notes.overlap, t, 0, nothing)
    for begin in range(0, len(rows), RUN):
        mixed = square = along = zeros(current, LANES)
        run = range(np.uint64(begin), np.uint64(min(begin + RUN, len(rows))))
        if moves and kind == POWERS and not len(item.echo):  # this common case fits the registers
            for k in run:
                x = row_product(item.matrix, first + rows[k], previous, 0, LANES)
                store(current, rows[k], 0, x)
                mixed, square = mixed + x * load(previous, rows[k], 0, LANES), square + x * x
        else:
            for k in run:
                row = rows[k]
                if moves:
                    x = row_product(item.matrix, first + row, previous, 0, LANES)
                    x = x - load(previous, row, 0, LANES) if kind == EGO_CHANGES and t == 2 else x
                    x = less_echo(x, item, earlier, row, ratio, t - 1) * load(ratio, t, 0, LANES)
                    store(current, row, 0, x)
                else:
                    x = load(current, row, 0, LANES)
                before, square = load(previous, row, 0, LANES), square + x * x
                if kind != POWERS:
                    before = before * load(ratio, t, 0, LANES)
                    along = along + x * item.mode[first + row]
                if kind >= CHANGES:
                    before = x = before + x
                mixed = mixed + before * x
            add_to(notes.overlap, t, along)
        add_to(products, 2 * t - 2, mixed)
        add_to(products, 2 * t - 1, square)


@inlined
def less_echo(x: Any, item: Item, earlier: ndarray, row: int, ratio: ndarray, t: int) -> Any:
    """``x - echo * ratio[t] * earlier``, in one row."""
    if item.kind == CHEBYSHEV:
        return x - load(earlier, row, 0, LANES) * load(ratio, t, 0, LANES)
    return x - load(earlier, row, 0, LANES) * item.echo[item.first + row] if len(item.echo) else x


@inlined
def add_to(sums: ndarray, row: int, run: Any) -> None:
    store(sums, row, 0, load(sums, row, 0, LANES) + widened(run))


@subroutine
def remove_mode(x: ndarray, item: Item, overlap: ndarray, t: int) -> None:
    amount = load(overlap, t, 0, LANES)
    for row in range(item.size):
        store(x, row, 0, widened(load(x, row, 0, LANES)) - amount * item.mode[item.first + row])
    store(overlap, t, 0, zeros(overlap, LANES))


@subroutine
def _mode_shows(notes: Notes, t: int) -> bool:
    shows = False
    for lane in range(LANES):
        shows |= notes.overlap[t, lane] ** 2 > NOTICEABLE * notes.products[2 * t - 1, lane]
    return shows


@subroutine
def _unscale(notes: Notes, kind: int, t: int) -> None:
    """Finish step ``t``'s products, and choose the next step's scale."""
    products, scale, ratio, overlap = notes.products, notes.scale, notes.ratio, notes.overlap
    for lane in range(LANES):
        before, now = overlap[t - 1, lane] * ratio[t, lane], overlap[t, lane]
        along = (before + now) ** 2 if kind >= CHANGES else before * now
        square = products[2 * t - 1, lane] - now**2
        products[2 * t - 2, lane] = (products[2 * t - 2, lane] - along) * scale[t, lane] ** 2
        products[2 * t - 1, lane] = square * scale[t, lane] ** 2
        ratio[t + 1, lane] = 1 / np.sqrt(square) if square > SMALLEST else 1
        scale[t + 1, lane] = scale[t, lane] / ratio[t + 1, lane]


@subroutine
def _has_mixed(item: Item, notes: Notes, t: int) -> bool:
    """An even return probability's excess over the stationary one bounds all later deviations."""
    tolerance = MIXED * np.finfo(item.mode.dtype).eps
    for lane in range(len(item.sources)):
        stationary = np.float64(item.mode[item.sources[lane]]) ** 2
        if not abs(notes.products[2 * t - 1, lane] - stationary) <= tolerance * stationary:
            return False
    return True
