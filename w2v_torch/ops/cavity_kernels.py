"""The cavity sweep on the CPU: one pass over the links, with no temporaries.

A *link* is an edge between distinct nodes, taken once. Its state is what each of its two ends
receives. Each thread adds its links' new states into float64 sums of its own.
"""

from typing import Any

import numpy as np

from .kernels import inlined, kernel
from .lanes import AHEAD, prefetch


@kernel
def start(
    rowptr: Any, col: Any, value: Any, z: Any, is_open: Any, ptr: Any, links: Any, *sums: Any
) -> np.ndarray:
    """Fill in the links and their first totals; returns the boundaries of each graph's links."""
    ends, weight, state = links
    totals, leak = sums
    bounds, count = np.zeros(len(ptr), np.int64), 0
    for graph in range(len(ptr) - 1):
        for node in range(ptr[graph], ptr[graph + 1]):
            linked, looped = 0.0, 0.0
            for entry in range(np.uint64(rowptr[node]), np.uint64(rowptr[node + 1])):
                other = col[entry]
                linked += value[entry] if other != node else 0
                looped += value[entry] if other == node else 0
                if count < len(weight):  # written always and kept sometimes, which needs no branch
                    ends[count, 0], ends[count, 1], weight[count] = node, other, value[entry]
                    count += other > node
            for k in range(len(z)):
                totals[0, k, node] = linked * is_open[node, k]
                leak[k, node] = (1 - z[k]) * looped
        bounds[graph + 1] = count
    for link in range(count):
        for k in range(len(z)):
            state[k, link, 0] = state[k, link, 1] = weight[link] * is_open[ends[link, 0], k]
    return bounds


@inlined
def _share_of(bounds: np.ndarray, graph: int, share: int, shares: int) -> Any:
    """The part of a graph's range that falls into one thread's share of all."""
    begin = max(bounds[graph], bounds[-1] * share // shares)
    end = min(bounds[graph + 1], bounds[-1] * (share + 1) // shares)
    return range(np.uint64(begin), np.uint64(end))


@inlined
def _conductance(others: float, weight: float, fade: float) -> float:
    return weight * ((others + fade * weight) / (others + weight))


@kernel
def sweep(links: Any, bounds: Any, z: Any, tol: float, is_moving: Any, *own: Any) -> None:
    ends, weight, state = links
    totals, sums, is_restless, share, shares = own
    last = np.uint64(len(weight) - 1)
    for graph in range(len(is_moving)):
        restless = False
        for k in range(len(z) if is_moving[graph] else 0):
            fade, own_state, before, after = (
                z.dtype.type(1 - z[k] ** 2),
                state[k],
                totals[k],
                sums[k],
            )
            for link in _share_of(bounds, graph, share, shares):
                coming = ends[min(link + np.uint64(AHEAD), last), 1]
                prefetch(before, coming)
                prefetch(after, coming)
                i, j, w = ends[link, 0], ends[link, 1], weight[link]
                old_i, old_j = own_state[link, 0], own_state[link, 1]
                new_i = _conductance(before[j] - old_j, w, fade)
                new_j = _conductance(before[i] - old_i, w, fade)
                own_state[link, 0], own_state[link, 1] = new_i, new_j
                after[i] += new_i
                after[j] += new_j
                restless |= max(abs(new_i - old_i), abs(new_j - old_j)) > tol * w
        is_restless[graph] = restless


@kernel
def collect(totals: Any, sums: Any, leak: Any, ptr: Any, is_moving: Any, *own: int) -> None:
    """Add up the threads' sums, and clear them."""
    for graph in range(len(is_moving)):
        nodes = _share_of(ptr, graph, *own)
        for k in range(len(totals) if is_moving[graph] else 0):
            for thread in range(1, len(sums)):
                for node in nodes:
                    sums[0, k, node] += sums[thread, k, node]
                    sums[thread, k, node] = 0
            for node in nodes:
                totals[k, node], sums[0, k, node] = sums[0, k, node] + leak[k, node], 0


@kernel
def count(
    is_restless: Any, is_moving: Any, counts: Any, calm: Any, patience: int, stop: bool
) -> bool:
    """Record a sweep; returns whether any graph is still moving."""
    any_moving = False
    for graph in range(len(is_moving)):
        if is_moving[graph]:
            counts[graph], calm[graph] = counts[graph] + 1, calm[graph] + 1
            for thread in range(len(is_restless)):
                calm[graph] *= not is_restless[thread, graph]
            is_moving[graph] = calm[graph] < patience or not stop
            any_moving |= is_moving[graph]
    return any_moving
