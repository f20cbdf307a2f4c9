"""Puts an edge list into CSR order, without repeats.

Each edge is packed into one integer key. On the CPU the keys are NumPy arrays, whose sort and whose
calls on small inputs are several times faster than torch's. The operators are the same for both.
"""

from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .segments import sum_by

Keys: TypeAlias = Any


def canonical(
    index: Tensor, weight: Tensor | None, num_nodes: int, directed: bool
) -> tuple[Tensor, Tensor, Tensor | None, bool]:
    """Sort, merge repeats, mirror unless directed, and drop zero weights."""
    bits = max(num_nodes - 1, 1).bit_length()
    low = (1 << bits) - 1
    ends: Keys = index
    if index.is_cpu:
        ends = index.numpy().astype(np.int32 if bits <= 15 else np.int64, "C", copy=False)
    keys = ends[0] << bits | ends[1]
    is_given = not (keys[1:] <= keys[:-1]).any()
    if not is_given:
        keys, weight = _merge(keys, weight, average=False)
    mirrored = (keys & low) << bits | keys >> bits
    if weight is None and (_sorted(mirrored) == keys).all():
        directed = False
    elif not directed:
        both = None if weight is None else weight.repeat(2)
        joined = (np.concatenate if index.is_cpu else torch.cat)([keys, mirrored])
        (keys, weight), is_given = _merge(joined, both, average=True), False
    row, col = index.contiguous().unbind() if is_given else map(_long, (keys >> bits, keys & low))
    if weight is not None and not (positive := weight > 0).all():
        row, col, weight = row[positive], col[positive], weight[positive]
    return row, col, weight, directed


def _long(values: Keys) -> Tensor:
    if isinstance(values, Tensor):
        return values
    return torch.from_numpy(values.astype(np.int64, copy=False))


def _sorted(keys: Keys) -> Keys:
    return keys.sort().values if isinstance(keys, Tensor) else np.sort(keys)


def _merge(keys: Keys, weight: Tensor | None, average: bool) -> tuple[Keys, Tensor | None]:
    """Sort ``keys`` and join equal ones, adding or averaging their weights."""
    if weight is None:
        keys = _sorted(keys)
        if not (keys[1:] == keys[:-1]).any():
            return keys, None
        keys = torch.as_tensor(keys).unique_consecutive()
    else:
        keys, inverse, repeats = torch.as_tensor(keys).unique(True, True, True)
        weight = sum_by(weight, inverse, len(keys))
        weight = weight / repeats if average else weight
    return keys.numpy() if keys.is_cpu else keys, weight
