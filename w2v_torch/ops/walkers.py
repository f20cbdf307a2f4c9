"""Simulated walkers. Their steps follow one another, so there is no torch body, and no gradient."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from . import validation
from .kernels import in_threads, inlined, kernel, scrambled, thread_count
from .product import SparseMatrix

GROUP = 8  # walkers that step in turn, so that their cache misses overlap; one bit of a mark each
CHUNK = 2**20  # steps between looks at the stop flag


def count_sites(
    matrix: SparseMatrix, steps: Iterable[int], starts: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each walker's count of nodes seen besides its start, after each of the rising ``steps``.

    A walker leaves along its row's entries, in proportion to their values, or else stays.
    """
    rowptr, col = validation.pattern(matrix.rowptr.cpu(), matrix.col.cpu())
    weight = validation.floats("value", matrix.value.double().cpu(), len(col))
    if ((starts < 0) | (starts >= matrix.size)).any():
        raise ValueError("starts holds an index that is out of range")
    is_even = len(weight) == 0 or (weight == weight[0]).all()
    graph = rowptr, col.astype(np.uint32), weight[:0] if is_even else _running_sums(rowptr, weight)

    groups = -(-len(starts) // GROUP)
    nodes = np.resize(starts, (groups, GROUP)).astype(np.uint64)
    seeds = rng.integers(2**64, size=nodes.shape, dtype=np.uint64)
    marks, counts = np.zeros((groups, matrix.size), np.uint8), np.zeros(nodes.shape, np.int64)
    np.bitwise_or.at(marks, (np.arange(groups)[:, None], nodes), 1 << np.arange(GROUP, dtype="u1"))
    done = 0
    for target in steps:
        _advance(graph, (nodes, seeds, marks, counts), target - done)
        done = target
        yield counts.ravel()[: len(starts)].copy()


def _advance(graph: Any, walkers: Any, steps: int) -> None:
    groups = len(walkers[0])
    threads = min(thread_count(work := 4 * GROUP * groups * steps), groups)

    def task(share: int, stop: np.ndarray) -> None:
        for group in range(share, groups, threads):
            for begin in range(0, steps, CHUNK):
                if stop[0]:
                    return
                _step(*graph, *(table[group] for table in walkers), min(CHUNK, steps - begin))

    in_threads(work, threads, task)


@kernel
def _running_sums(rowptr: np.ndarray, weight: np.ndarray) -> np.ndarray:
    sums = weight.copy()
    for row in range(len(rowptr) - 1):
        for entry in range(rowptr[row] + 1, rowptr[row + 1]):
            sums[entry] += sums[entry - 1]
    return sums


@inlined
def _uniform(seeds: np.ndarray, k: int) -> float:
    """SplitMix64, as the 53 bits of a float in ``[0, 1)``."""
    seeds[k] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(scrambled(seeds[k]) >> np.uint64(11)) * 2.0**-53


@kernel
def _step(
    rowptr: Any, col: Any, sums: Any, nodes: Any, seeds: Any, marks: Any, counts: Any, steps: int
) -> None:
    # Copies, because the neighbouring rows belong to another thread.
    at, state, found = nodes.copy(), seeds.copy(), counts.copy()
    for _ in range(steps):
        for k in range(GROUP):
            entry, draw = rowptr[at[k]], _uniform(state, k)
            choices = rowptr[at[k] + np.uint64(1)] - entry
            if choices == 0:
                continue
            if len(sums) == 0:
                entry += min(int(draw * choices), choices - 1)
            else:
                level = draw * sums[entry + choices - 1]
                while choices > 1:
                    half = choices // 2
                    entry, choices = (
                        entry + half * (sums[entry + half - 1] <= level),
                        choices - half,
                    )
            at[k] = node = col[np.uint64(entry)]
            found[k] += 1 - (marks[node] >> k & 1)
            marks[node] |= 1 << k
    for k in range(GROUP):
        nodes[k], seeds[k], counts[k] = at[k], state[k], found[k]
