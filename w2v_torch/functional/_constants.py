"""Tables that depend on no graph."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..ops import is_transformed


def constant(make: Callable[..., np.ndarray], device: torch.device, *arguments: int) -> Tensor:
    """``make(*arguments)`` on ``device``, made and moved only once. Do not change it."""
    kept = _kept.__wrapped__ if is_transformed() else _kept
    return kept(make, device, *arguments)


@lru_cache(64)
def _kept(make: Callable[..., np.ndarray], device: torch.device, *arguments: int) -> Tensor:
    with torch.inference_mode(False):  # autograd refuses the tensors of that mode
        return torch.from_numpy(make(*arguments)).to(device)
