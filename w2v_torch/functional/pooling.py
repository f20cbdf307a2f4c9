"""From one row per node to one row per graph. A graph without nodes gives zeros.

Graph ``g`` owns rows ``ptr[g]`` to ``ptr[g + 1] - 1``. Where the rows are a sample of the nodes,
``weight [N]`` says how many nodes each stands for.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..ops import offsets, owners, segment_argsort, segment_extremes, signed_sums, sum_by
from ._constants import constant
from .metrics import safe_sqrt


def sum_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    return sum_by(_weighted(x, weight), owners(ptr, len(x)), len(ptr) - 1)


def signed_pools(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, 2, F]``: the sums of ``relu(x)`` and of ``relu(-x)``."""
    return signed_sums(_weighted(x, weight), ptr)


def mean_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    return sum_pool(x, ptr, weight) / _count(ptr, weight)


def moment_pools(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, 2, F]``: the mean and the spread. Equal rows give a zero gradient."""
    owner, count = owners(ptr, len(x)), _count(ptr, weight)
    mean = sum_by(_weighted(x, weight), owner, len(count)) / count
    squares = _weighted((x - mean.index_select(0, owner)).square(), weight)
    return torch.stack([mean, safe_sqrt(sum_by(squares, owner, len(count)) / count)], 1)


def std_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    return moment_pools(x, ptr, weight)[:, 1]


def extreme_pools(x: Tensor, ptr: Tensor) -> Tensor:
    """``[N, F] -> [G, 2, F]``: the minimum and maximum. One row receives each one's gradient."""
    return segment_extremes(x if x.dtype == torch.float64 else x.float(), ptr).to(x.dtype)


def max_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """``[N, F] -> [G, F]``."""
    return extreme_pools(x, ptr)[:, 1]


def quantile_pool(
    x: Tensor, ptr: Tensor, levels: Sequence[float], weight: Tensor | None = None
) -> Tensor:
    """``[N, F] -> [G, len(levels), F]``: the values at the nearest ranks."""
    if len(x) == 0:
        return x.new_zeros(len(ptr) - 1, len(levels), x.shape[1])
    order = segment_argsort(x, ptr)
    ends = ptr if weight is None else offsets(weight.double())[ptr].round().long()
    shares = constant(_as_row, x.device, *levels)
    rank = ends[:-1, None] + ((ends.diff() - 1)[:, None] * shares).round().long()
    place = rank.view(-1, 1).expand(-1, x.shape[1])
    if weight is not None:
        passed = weight.double()[order.T].cumsum(1).contiguous()
        place = torch.searchsorted(passed, place.T.double().contiguous() + 0.5).T
    chosen = order.gather(0, place.clamp(0, len(x) - 1))
    found = x.gather(0, chosen).view(*rank.shape, x.shape[1])
    return found.masked_fill((ptr.diff() == 0).view(-1, 1, 1), 0)


def _as_row(*numbers: float) -> np.ndarray:
    return np.array(numbers, float)


def _weighted(x: Tensor, weight: Tensor | None) -> Tensor:
    return x if weight is None else x * weight[:, None].to(x.dtype)


def _count(ptr: Tensor, weight: Tensor | None) -> Tensor:
    return (ptr.diff()[:, None] if weight is None else sum_pool(weight[:, None], ptr)).clamp(min=1)
