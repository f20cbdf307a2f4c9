"""Tensors as arrays that a kernel can trust: kernels check no bounds."""

import numpy as np
import torch
from torch import Tensor

from .bodies import is_transformed
from .kernels import as_array, kernel

FLOATS = (torch.float32, torch.float64)


def is_readable(tensor: Tensor) -> bool:
    """Whether a torch body should check its arguments too: on a device, that means a wait."""
    return tensor.is_cpu and not is_transformed()


def numbers(name: str, tensor: Tensor, dtype: torch.dtype, *shape: int | None) -> np.ndarray:
    """A tensor of ``dtype`` and ``shape``, in which None stands for any size."""
    if tensor.dtype is not dtype or not tensor.is_cpu:
        found = f"{tensor.dtype} on {tensor.device}"
        raise ValueError(f"{name} must be {dtype} on the CPU, got {found}")
    array = as_array(tensor)
    fits = array.ndim == len(shape)
    for size, wanted in zip(array.shape, shape):  # noqa: B905
        fits = fits and (wanted is None or wanted == size)
    if not fits:
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(array.shape)}")
    return array


def floats(name: str, tensor: Tensor, *shape: int | None) -> np.ndarray:
    """Like ``numbers``, for float32 or float64."""
    return numbers(name, tensor, tensor.dtype if tensor.dtype in FLOATS else FLOATS[0], *shape)


def indices(name: str, tensor: Tensor, limit: int, *shape: int | None) -> np.ndarray:
    """Integers from 0 to ``limit - 1``."""
    array = numbers(name, tensor, torch.int64, *shape)
    if limit < 0 or not _is_below(array.reshape(-1), limit):
        raise ValueError(f"{name} holds an index that is out of range for {limit} items")
    return array


def pointers(name: str, tensor: Tensor, total: int, count: int | None = None) -> np.ndarray:
    """The boundaries ``[count + 1]`` of consecutive segments of ``total`` items."""
    array = numbers(name, tensor, torch.int64, None if count is None else count + 1)
    if not _rises_to(array, total):
        raise ValueError(f"{name} must rise from 0 to {total}")
    return array


def pattern(rowptr: Tensor, col: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Where a square CSR matrix has entries."""
    bounds = pointers("rowptr", rowptr, col.numel())
    return bounds, indices("col", col, len(bounds) - 1, col.numel())


@kernel
def _is_below(array: np.ndarray, limit: int) -> bool:
    signs = 0
    for k in range(len(array)):
        signs |= array[k] | (limit - 1 - array[k])
    return signs >= 0


@kernel
def _rises_to(array: np.ndarray, total: int) -> bool:
    falls = False
    for k in range(len(array) - 1):
        falls |= array[k + 1] < array[k]
    return len(array) > 0 and array[0] == 0 and array[-1] == total and not falls
