"""Counts the walks that never turn back, by the symbols that they read.

A walk reads ``start[i]`` at its first node, and ``step[e]`` on each entry that it crosses; -1 is
no symbol. The wanted sequences form a trie, whose state ``s`` has the key
``keys[s] = (parent + 1) * SYMBOLS + symbol``. The keys rise, and a root's parent is -1.

Walks are never listed. Those that read the same symbols and end on the same entry travel as one
count, so a state costs at most one pass over the edges, whatever the degrees.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from . import validation
from .bodies import operator
from .kernels import in_threads, inlined, kernel
from .segments import offsets, ranges

SYMBOLS = 2**32


class Walks(NamedTuple):
    """``number`` walks with one ``key`` that end at ``node``, where ``back`` would turn back."""

    key: Tensor
    node: Tensor
    back: Tensor
    number: Tensor

    def where(self, is_kept: Tensor) -> "Walks":
        kept = is_kept.nonzero()[:, 0]
        return Walks(*(field.index_select(0, kept) for field in self))


def position_in(rising: Tensor, values: Tensor) -> Tensor:
    """Where each of ``values`` stands in ``rising``; -1 where it is absent."""
    place = torch.searchsorted(rising, values)
    return place.where((pad(rising, (0, 1))[place] == values) & (place < len(rising)), -1)


def unmoved_walks(start: Tensor, entries: int) -> Walks:
    """The walks of no steps."""
    nodes = torch.arange(len(start), device=start.device)
    ones = torch.ones_like(start, dtype=torch.float64)
    return Walks(start, nodes, torch.full_like(start, entries), ones).where(start >= 0)


def longer_walks(rowptr: Tensor, col: Tensor, reverse: Tensor, step: Tensor, walks: Walks) -> Walks:
    """``walks``, whose ``key`` is now their state, after a further step."""
    size, state = len(rowptr), walks.key
    places, group = (state * size + walks.node).unique(return_inverse=True)
    node = places % size
    degree = rowptr.diff()[node]
    bounds = offsets(degree)
    total = int(bounds[-1])
    entry = ranges(rowptr[node], degree, total)
    owner = torch.repeat_interleave(degree, output_size=total)
    # Every edge gets all that arrived at its source, less what came by its own reverse.
    arrived = walks.number.new_zeros(len(places)).index_add(0, group, walks.number)
    back = (bounds[group] + walks.back - rowptr[walks.node]).where(walks.back < len(col), total)
    count = pad(arrived[owner], (0, 1)).index_add(0, back, -walks.number)[:-1]
    key = (places // size + 1)[owner] * SYMBOLS + step[entry]
    return Walks(key, col[entry], reverse[entry], count).where((count > 0) & (step[entry] >= 0))


def _sequence_counts(
    rowptr: Tensor,
    col: Tensor,
    reverse: Tensor,
    start: Tensor,
    step: Tensor,
    keys: Tensor,
    length: int,
    rows: Tensor,
    columns: Tensor,
    height: int,
    width: int,
) -> Tensor:
    """``[height, width]`` in float64, for the walks of up to ``length`` steps.

    One that ends at node ``i`` in state ``s`` adds 1 at ``[rows[i], columns[s]]``.
    """
    if validation.is_readable(rowptr):
        _arrays(rowptr, col, reverse, start, step, keys, length, rows, columns, height, width)
    counts = col.new_zeros(height * width, dtype=torch.float64)
    walks = unmoved_walks(start, len(col))
    for t in range(length + 1):
        state = position_in(keys, walks.key)
        walks = walks._replace(key=state).where(state >= 0)
        counts.index_add_(0, rows[walks.node] * width + columns[walks.key], walks.number)
        if t < length:
            walks = longer_walks(rowptr, col, reverse, step, walks)
    return counts.view(height, width)


def _compiled_counts(*arguments: Any) -> Tensor:
    arrays, counts = _arrays(*arguments), np.zeros(arguments[-2:])
    work = len(arguments[1]) * min(len(arguments[5]), 64)  # few states reach any one edge
    in_threads(work, 1, lambda _, stop: _count(*arrays, counts, stop))
    return torch.from_numpy(counts)


def _arrays(*arguments: Any) -> tuple[Any, ...]:
    rowptr, col, reverse, start, step, keys, length, rows, columns, height, width = arguments
    bounds, ends = validation.pattern(rowptr, col)
    nodes, entries = len(bounds) - 1, len(ends)
    if length < 0:
        raise ValueError(f"length must not be negative, got {length}")
    return (
        bounds,
        ends,
        validation.indices("reverse", reverse, entries + 1, entries),
        validation.numbers("start", start, torch.int64, nodes),
        validation.numbers("step", step, torch.int64, entries),
        validation.numbers("keys", keys, torch.int64, None),
        length,
        validation.indices("rows", rows, height, nodes),
        validation.indices("columns", columns, width, len(keys)),
    )


sequence_counts = operator(
    _sequence_counts,
    _compiled_counts,
    lambda rowptr, *rest: rowptr.new_empty(rest[-2:], dtype=torch.float64),
)


@inlined
def _first_from(keys: Any, low: int, high: int, key: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@inlined
def _child(keys: Any, low: int, high: int, parent: int, symbol: int) -> int:
    key = (parent + 1) * SYMBOLS + symbol
    place = _first_from(keys, low, high, key)
    return place if 0 <= symbol < SYMBOLS and place < high and keys[place] == key else -1


@kernel
def _count(
    rowptr: Any,
    col: Any,
    reverse: Any,
    start: Any,
    step: Any,
    keys: Any,
    length: int,
    rows: Any,
    columns: Any,
    counts: Any,
    stop: Any,
) -> None:
    """Depth first through the trie. A state's children share out the entries, so each depth needs
    one slot per entry. A state's entries, or a root's nodes, form a linked list."""
    nodes, states = len(start), len(keys)
    shape = length + 1, max(nodes, len(col) + 1)
    following, held, holder = np.empty(shape, np.int64), np.empty(shape), np.full(shape, -1)
    first, waiting, depths = np.full(states, -1), np.empty(states, np.int64), np.full(states, 0)
    arrived, reached, top = np.zeros(nodes), np.empty(nodes, np.int64), 0

    roots = _first_from(keys, 0, states, SYMBOLS)
    for node in range(nodes):
        state = _child(keys, 0, roots, -1, start[node])
        if state >= 0:
            counts[rows[node], columns[state]] += 1
            if first[state] < 0:
                waiting[top], top = state, top + 1
            following[0, node], held[0, node], first[state] = first[state], 1.0, node

    while top and not stop[0]:
        top -= 1
        state = waiting[top]
        depth = depths[state]
        low = _first_from(keys, 0, states, (state + 1) * SYMBOLS)
        high = _first_from(keys, low, states, (state + 2) * SYMBOLS)
        if depth == length or low == high:
            continue
        item, found = first[state], 0
        while item >= 0:
            node = col[item] if depth else item
            if arrived[node] == 0:
                reached[found], found = node, found + 1
            arrived[node] += held[depth, item]
            item = following[depth, item]
        for k in range(found):
            node = reached[k]
            for entry in range(rowptr[node], rowptr[node + 1]):
                count, back = arrived[node], reverse[entry]
                if holder[depth, back] == state:
                    count -= held[depth, back]
                child = _child(keys, low, high, state, step[entry]) if count > 0 else -1
                if child >= 0:
                    counts[rows[col[entry]], columns[child]] += count
                    if first[child] < 0:
                        waiting[top], depths[child], top = child, depth + 1, top + 1
                    following[depth + 1, entry], first[child] = first[child], entry
                    held[depth + 1, entry], holder[depth + 1, entry] = count, child
            arrived[node] = 0
