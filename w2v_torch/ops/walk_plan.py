"""Arranges a walk for the kernels.

Nodes are renumbered depth first, so that each component is one range of *places*, and nodes that
are near in the graph are near in memory. An *item* of work is up to ``LANES`` consecutive starts
of one component.
"""

from typing import Any

import numpy as np

from .kernels import inlined, kernel, scrambled
from .lanes import LANES


@kernel
def make(
    matrix: Any,
    back: Any,
    symmetric: bool,
    degree: np.ndarray,
    echo: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    skips_leaves: bool,
) -> Any:
    """The plan; the node at each place; the skipped leaves; the largest component; a step's work.

    The plan holds, all by place:

    - ``matrix`` and its transpose ``back``, with columns counted from their component's first;
    - the stationary mode and the echo, each empty if it was not given;
    - the requests: each start's range of them, their row in the output, and their target, which
      is -1 in another component;
    - ``sources``: the places that are starts;
    - ``items [K, 4]``: a range of sources, and the range of places that is their component.
    """
    size = len(matrix[0]) - 1
    order, place, ends = _depth_first(matrix, back, symmetric)
    first = np.empty(size, np.int64)
    scale = np.empty(0 if len(matrix[2]) else size)  # D^-1/2, if the matrix has no values
    if len(scale):
        degree = np.empty(size, degree.dtype)
    for node in range(len(scale)):
        degree[node] = max(matrix[0][node + 1] - matrix[0][node], 1)
        scale[node] = 1 / np.sqrt(np.float64(degree[node]))
    mode = np.empty(len(degree), matrix[2].dtype)
    for part in range(len(ends) - 1):
        volume = 0.0
        for k in range(ends[part], ends[part + 1]):
            first[k] = ends[part]
            volume += degree[order[k]] if len(degree) else 0.0
        for k in range(ends[part], ends[part + 1] if len(degree) else 0):
            mode[k] = np.sqrt(degree[order[k]] / volume)
    local = _renumbered(matrix, order, place, first, scale)
    local_back = local if symmetric else _renumbered(back, order, place, first, scale)
    local_echo = np.empty(len(echo), echo.dtype)
    for k in range(len(echo)):
        local_echo[k] = echo[order[k]]

    # A counting sort of the requests, by the place of their start.
    ptr, leaves, skipped = np.zeros(size + 2, np.int64), np.empty((size, 2), np.int64), 0
    for node in starts:
        if skips_leaves and _is_leaf(matrix, node):
            leaves[skipped, 0], leaves[skipped, 1] = place[node], matrix[1][matrix[0][node]]
            skipped += 1
        else:
            ptr[place[node] + 2] += 1
    for k in range(size):
        ptr[k + 2] += ptr[k + 1]
    rows, local_targets = np.empty(len(starts), np.int64), np.empty(len(targets), np.int64)
    for request in range(len(starts)):
        if skips_leaves and _is_leaf(matrix, starts[request]):
            continue
        own = place[starts[request]]
        slot = ptr[own + 1]
        rows[slot], ptr[own + 1] = request, slot + 1
        if len(targets):
            other = place[targets[request]]
            local_targets[slot] = other - first[own] if first[other] == first[own] else -1

    sources = np.empty(min(size, len(starts)), np.int64)
    items = np.empty((len(sources) // LANES + len(ends), 4), np.int64)
    found, count, largest, work = 0, 0, 0, 0.0
    for part in range(len(ends) - 1):
        begin, end, earlier = ends[part], ends[part + 1], found
        for k in range(begin, end):
            if ptr[k + 1] > ptr[k]:
                sources[found], found = k, found + 1
        for source in range(earlier, found, LANES):
            items[count, 0], items[count, 1] = source, min(source + LANES, found)
            items[count, 2], items[count, 3] = begin, end
            count, largest = count + 1, max(largest, end - begin)
            work += local[0][end] - local[0][begin] + 4 * (end - begin)
    plan = local, local_back, mode, local_echo, (ptr, rows, local_targets), sources, items[:count]
    return plan, order, leaves[:skipped], largest, work


@kernel
def _depth_first(matrix: Any, back: Any, symmetric: bool) -> Any:
    """The node at each place, the place of each node, and the boundaries of the components."""
    size = len(matrix[0]) - 1
    order, stack = np.empty(size, np.int64), np.empty(size, np.int64)
    place, ends = np.zeros(size, np.int64), np.zeros(size + 1, np.int64)
    is_seen = np.zeros(size, np.bool_)
    placed, parts = 0, 0
    for root in range(size):
        if is_seen[root]:
            continue
        stack[0], is_seen[root], height = root, True, 1
        while height:
            node, height = stack[height - 1], height - 1
            order[placed], place[node], placed = node, placed, placed + 1
            height = _push_unseen(matrix, node, is_seen, stack, height)
            if not symmetric:
                height = _push_unseen(back, node, is_seen, stack, height)
        parts += 1
        ends[parts] = placed
    return order, place, ends[: parts + 1]


@inlined
def _push_unseen(matrix: Any, node: int, is_seen: Any, stack: Any, height: int) -> int:
    bottom = height
    for entry in range(np.uint64(matrix[0][node]), np.uint64(matrix[0][node + 1])):
        other = np.uint64(matrix[1][entry])
        if not is_seen[other]:
            stack[height], is_seen[other], height = other, True, height + 1
    # In order, a dense row would make the processor fetch the rows that it skips too.
    for k in range(1, height - bottom if height - bottom > LANES else 0):
        swap = bottom + np.int64(scrambled(np.uint64(k)) % np.uint64(k + 1))
        stack[bottom + k], stack[swap] = stack[swap], stack[bottom + k]
    return height


@kernel
def _renumbered(matrix: Any, order: Any, place: Any, first: Any, scale: Any) -> Any:
    rowptr, col, value = matrix
    new_rowptr, new_col = np.zeros(len(rowptr), np.int64), np.empty(len(col), np.uint32)
    new_value, slot, signs = np.empty(len(col), value.dtype), np.uint64(0), 0
    for k in range(len(order)):
        for entry in range(np.uint64(rowptr[order[k]]), np.uint64(rowptr[order[k] + 1])):
            other = np.uint64(col[entry])
            new_col[slot] = local = place[other] - first[k]
            new_value[slot] = scale[order[k]] * scale[other] if len(scale) else value[entry]
            slot, signs = slot + np.uint64(1), signs | local
        new_rowptr[k + 1] = slot
    if signs < 0:
        raise ValueError("the matrix is not symmetric")
    return new_rowptr, new_col, new_value


@inlined
def _is_leaf(matrix: Any, node: int) -> bool:
    """Whether the node's only neighbour has others."""
    rowptr, col, _ = matrix
    if rowptr[node + 1] - rowptr[node] != 1:
        return False
    neighbour = col[rowptr[node]]
    return rowptr[neighbour + 1] - rowptr[neighbour] > 1


@kernel
def fill_leaves(matrix: Any, order: np.ndarray, leaves: np.ndarray, out: np.ndarray) -> None:
    """A leaf's closed walk is one of its neighbour's, with a step before it and a step after."""
    for k in range(len(leaves)):
        leaf, neighbour = np.uint64(order[leaves[k, 0]]), np.uint64(leaves[k, 1])
        there_and_back = matrix[2][matrix[0][leaves[k, 0]]] ** 2
        for step in range(min(out.shape[1], 2)):
            out[leaf, step] = step * there_and_back
        for step in range(out.shape[1] - 2):
            out[leaf, step + 2] = there_and_back * out[neighbour, step]


@kernel
def restore(rowptr: np.ndarray, order: np.ndarray, by_entry: Any, by_place: Any) -> Any:
    """Add up the threads' rows, and undo the renumbering."""
    entries, nodes = np.zeros(by_entry.shape[1]), np.zeros(len(order))
    for share in range(len(by_entry)):
        slot = 0
        for k in range(len(order)):
            nodes[order[k]] += by_place[share, k]
            for entry in range(rowptr[order[k]], rowptr[order[k] + 1]):
                entries[entry] += by_entry[share, slot]
                slot += 1
    return entries, nodes


@kernel
def address(array: np.ndarray) -> int:
    """``array.ctypes.data``, which from Python takes longer than walking a molecule."""
    return array.ctypes.data
