"""From one row per node to one row per graph. A graph without nodes gives zeros.

Graph ``g`` owns rows ``ptr[g]`` to ``ptr[g + 1] - 1``. Where the rows are a sample of the nodes,
``weight [N]`` says how many nodes each stands for.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..ops import offsets, owners, segment_argmax, segment_argsort, sum_by
from .metrics import safe_sqrt


def sum_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    rows = x if weight is None else x * weight[:, None].to(x.dtype)
    return sum_by(rows, owners(ptr, len(x)), len(ptr) - 1)


def mean_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    count = ptr.diff()[:, None] if weight is None else sum_pool(weight[:, None], ptr)
    return sum_pool(x, ptr, weight) / count.clamp(min=1)


def max_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """``[N, F] -> [G, F]``. One maximal row receives the whole gradient."""
    if len(x) == 0:
        return sum_pool(x, ptr)
    rows = segment_argmax(x if x.dtype == torch.float64 else x.float(), ptr)
    return x.gather(0, rows).where(ptr.diff()[:, None] > 0, 0)


def std_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``. Equal rows give a zero gradient."""
    centred = x - mean_pool(x, ptr, weight).index_select(0, owners(ptr, len(x)))
    return safe_sqrt(mean_pool(centred.square(), ptr, weight))


def quantile_pool(
    x: Tensor, ptr: Tensor, levels: Sequence[float], weight: Tensor | None = None
) -> Tensor:
    """``[N, F] -> [G, len(levels), F]``: the values at the nearest ranks."""
    if len(x) == 0:
        return x.new_zeros(len(ptr) - 1, len(levels), x.shape[1])
    order = segment_argsort(x, ptr)
    ends = ptr if weight is None else offsets(weight.double())[ptr].round().long()
    last = (ends.diff() - 1).double()
    rank = ends[:-1, None] + torch.stack([last * level for level in levels], 1).round().long()
    place = rank.view(-1, 1).expand(-1, x.shape[1])
    if weight is not None:
        passed = weight.double()[order.T].cumsum(1).contiguous()
        place = torch.searchsorted(passed, place.T.double().contiguous() + 0.5).T
    chosen = order.gather(0, place.clamp(0, len(x) - 1))
    return x.gather(0, chosen).unflatten(0, rank.shape) * (ptr.diff() > 0)[:, None, None]
