"""Tables that depend on no graph."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..ops import is_transformed


def constant(make: Callable[..., np.ndarray], device: torch.device, *arguments: float) -> Tensor:
    """``make(*arguments)`` on ``device``, made and moved only once. Do not change it."""
    kept = _kept.__wrapped__ if is_transformed() else _kept
    return kept(make, device, *arguments)


def columns_of(table: Tensor, numbers: Sequence[int]) -> Tensor:
    """``table[:, numbers]``, several times faster."""
    return table.gather(1, constant(_indices, table.device, *numbers).expand(len(table), -1))


def _indices(*numbers: int) -> np.ndarray:
    return np.array(numbers, np.int64)


@lru_cache(64)
def _kept(make: Callable[..., np.ndarray], device: torch.device, *arguments: float) -> Tensor:
    with torch.inference_mode(False):  # autograd refuses the tensors of that mode
        return torch.from_numpy(make(*arguments)).to(device)
