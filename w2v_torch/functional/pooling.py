"""From one row per node to one row per graph. A graph without nodes gives zeros."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..graph.segments import sum_by
from ._metrics import safe_sqrt


def sum_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """``[N, F] -> [G, F]``, where graph ``g`` owns rows ``ptr[g]`` to ``ptr[g + 1] - 1``."""
    owner = torch.repeat_interleave(ptr.diff(), output_size=len(x))
    # A float32 sum over a large graph would depend on the order of its nodes.
    return sum_by(x.double(), owner, len(ptr) - 1).to(x.dtype)


def mean_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """Like :func:`sum_pool`, for the mean."""
    return sum_pool(x, ptr) / ptr.diff().clamp(min=1)[:, None]


def max_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """Like :func:`sum_pool`, for the maximum. One maximal row receives the whole gradient."""
    rows = torch.arange(len(x), device=x.device)
    return embedding_bag(rows, x, ptr, mode="max", include_last_offset=True)


def std_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """Like :func:`sum_pool`, for the standard deviation; equal rows give a zero gradient."""
    centred = x - mean_pool(x, ptr).repeat_interleave(ptr.diff(), 0, output_size=len(x))
    return safe_sqrt(mean_pool(centred.square(), ptr))


def quantile_pool(x: Tensor, ptr: Tensor, levels: Sequence[float]) -> Tensor:
    """``[N, F] -> [G, len(levels), F]``: the values at the nearest ranks."""
    sizes = ptr.diff()
    if len(x) == 0:
        return x.new_zeros(len(sizes), len(levels), x.shape[1])
    # Each graph gets its own interval of keys, so that one sort orders all of them.
    keys = x.detach().T.double()
    span = 2 * keys.abs().amax(1, keepdim=True) + 1
    keys = (keys / span + torch.repeat_interleave(sizes, output_size=len(x))).contiguous()
    order = torch.from_numpy(keys.numpy().argsort()) if keys.is_cpu else keys.argsort()
    rank = ((sizes[:, None] - 1) * keys.new_tensor(levels)).round().long()
    chosen = order.T[(ptr[:-1, None] + rank).clamp(0, len(x) - 1).flatten()]
    return x.gather(0, chosen).unflatten(0, rank.shape) * (sizes > 0)[:, None, None]
