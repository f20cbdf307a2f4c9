"""Cuts a large graph into the overlapping patches that short walks cannot leave.

On a road network or a mesh, the walkers from a few dozen nearby nodes touch only a few hundred
others. Walking on those alone is exact, and makes the cost linear in the size of the graph.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from .segments import offsets, ranges
from .sparse import Pattern, SparseMatrix

LARGE_PART = 2048
MAX_SHARE = 1 / 16  # of its part, that one start may reach; past it, cutting costs too much
PROBES = 16
CELL_NODES = 32
MAX_ENTRIES = 2**21


class Patches(NamedTuple):
    """Disjoint copies of some neighbourhoods.

    Attributes:
        served: ``[S]`` which of the requested starts lie in them.
        starts: ``[S]`` the row of each of those.
        nodes, owner: For each row, the node that it copies and the patch that it is in.
    """

    served: Tensor
    starts: Tensor
    matrix: SparseMatrix
    nodes: Tensor
    owner: Tensor
    num_patches: int


class Cutter:
    """Finds the nodes that ``reach`` products with ``matrix`` can carry a walker to."""

    def __init__(self, matrix: SparseMatrix, reach: int) -> None:
        self.matrix, self.reach, self.size = matrix, reach, matrix.pattern.size

    @cached_property
    def links(self) -> csr_array:
        # Products would copy a broadcast array of ones every time.
        return self.matrix.T.pattern.to_scipy(bool).copy()

    def stays_local(self, starts: np.ndarray, part_size: int) -> bool:
        """Whether a few of ``starts`` each reach only a small share of their part."""
        # Scattered starts have a patch each, instead of sharing one.
        limit = MAX_SHARE * max(len(starts), part_size / CELL_NODES)
        probes = starts[:: -(-len(starts) // PROBES)]
        ball = self._marks(np.arange(len(probes)), probes)
        for _ in range(self.reach):
            ball = ball + ball @ self.links
            if np.diff(ball.indptr).max() > limit:
                return False
        return True

    def cut(self, starts: np.ndarray) -> Iterator[Patches]:
        """Patches for all of ``starts``, a bounded number of entries at a time."""
        patch = np.unique(self._cells()[starts], return_inverse=True)[1]
        order = patch.argsort(kind="stable")
        ends = np.append(0, np.bincount(patch).cumsum())
        for first, ball in self._grown(self._marks(patch, starts), 0, self.reach):
            served = order[ends[first] : ends[first + ball.shape[0]]]
            yield self._extract(ball, served, (patch[served] - first) * self.size + starts[served])

    def _cells(self) -> np.ndarray:
        """Each node's nearest random centre. Results do not depend on the choice; speed does."""
        centres = np.random.default_rng(0).integers(self.size, size=self.size // CELL_NODES)
        found = dijkstra(self.links, False, np.unique(centres), True, True, min_only=True)[2]
        return np.where(found < 0, self.size + np.arange(self.size) // CELL_NODES, found)

    def _marks(self, rows: np.ndarray, nodes: np.ndarray) -> csr_array:
        index = rows.astype(np.int32), nodes.astype(np.int32)
        return csr_array((np.ones(len(nodes), bool), index), (rows.max() + 1, self.size))

    def _grown(self, ball: csr_array, first: int, hops: int) -> Iterator[tuple[int, csr_array]]:
        """The rows of ``ball`` after ``hops`` more steps, halved whenever they grow too large."""
        indptr = self.links.indptr
        for left in range(hops, -1, -1):
            entries = (indptr[ball.indices + 1] - indptr[ball.indices]).sum() + ball.nnz
            if entries > MAX_ENTRIES and (half := ball.shape[0] // 2):
                yield from self._grown(ball[:half], first, left)
                yield from self._grown(ball[half:], first + half, left)
                return
            if left:
                ball = ball + ball @ self.links
        yield first, ball

    def _extract(self, ball: csr_array, served: np.ndarray, start_keys: np.ndarray) -> Patches:
        pattern, value = self.matrix.pattern, self.matrix.value
        ball.sort_indices()
        nodes, sizes, chosen, wanted = (
            torch.from_numpy(array).to(value.device, torch.long)
            for array in (ball.indices, np.diff(ball.indptr), served, start_keys)
        )
        owner, first = torch.repeat_interleave(sizes), pattern.rowptr[nodes]
        counts, keys = pattern.rowptr[nodes + 1] - first, owner * self.size + nodes
        entries = ranges(first, counts)
        targets = (owner * self.size).repeat_interleave(counts) + pattern.col[entries]
        col = torch.searchsorted(keys, targets).clamp_(max=len(keys) - 1)
        inside = keys[col] == targets
        own = Pattern(offsets(inside)[offsets(counts)], col[inside])
        matrix = SparseMatrix(own, value.index_select(0, entries[inside]), self.matrix.symmetric)
        return Patches(chosen, torch.searchsorted(keys, wanted), matrix, nodes, owner, len(sizes))
