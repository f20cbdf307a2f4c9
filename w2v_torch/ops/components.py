"""Connected components, ignoring directions."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from . import validation
from .bodies import operator
from .kernels import inlined, kernel
from .lanes import AHEAD, prefetch

Parts = tuple[Tensor, int]
"""``[n]`` the graph or component of each node, and how many there are."""


def components(rowptr: Tensor, col: Tensor, symmetric: bool) -> Parts:
    """``[n]`` each node's component, numbered in order of their first nodes, and their count."""
    label, count = label_components(rowptr, col, symmetric)
    return label, int(count)


def _label_components(rowptr: Tensor, col: Tensor, symmetric: bool) -> tuple[Tensor, Tensor]:
    """On the host: spreading labels on a device would make the host wait once for every hop."""
    from scipy.sparse.csgraph import connected_components  # a slow import

    both = torch.cat([rowptr, col]).cpu()
    bounds, ends = validation.pattern(both[: len(rowptr)], both[len(rowptr) :])
    matrix = csr_array((np.ones(len(ends)), ends, bounds), (len(bounds) - 1,) * 2)
    count, label = connected_components(matrix, directed=False)
    return torch.from_numpy(label).to(col.device, torch.long), torch.tensor(count)


def _compiled_components(rowptr: Tensor, col: Tensor, symmetric: bool) -> tuple[Tensor, Tensor]:
    bounds, ends = validation.pattern(rowptr, col)
    parent = np.arange(len(bounds) - 1, dtype=np.int32 if len(bounds) < 2**31 else np.int64)
    count = _unite(bounds, ends, symmetric, parent)
    return torch.from_numpy(parent.astype(np.int64)), torch.tensor(count)


label_components = operator(
    _label_components,
    _compiled_components,
    lambda rowptr, *_: (rowptr.new_empty(rowptr.shape[0] - 1), rowptr.new_empty((), device="cpu")),
)


@inlined
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _unite(rowptr: np.ndarray, col: np.ndarray, symmetric: bool, parent: np.ndarray) -> int:
    """Union-find, in which a parent is never a later node; ``parent`` ends up as the labels."""
    for node in range(len(parent)):
        own = _root(parent, node)
        for entry in range(rowptr[node], rowptr[node + 1]):
            prefetch(parent, col[min(entry + AHEAD, len(col) - 1)])
            if symmetric and col[entry] > node:
                continue
            other = _root(parent, col[entry])
            parent[max(own, other)] = min(own, other)
            own = min(own, other)
    count = 0
    for node in range(len(parent)):
        if parent[node] == node:
            parent[node], count = count, count + 1
        else:
            parent[node] = parent[parent[node]]
    return count
