"""From one row per node to one row per graph. A graph without nodes gives zeros."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..graph.segments import sum_by
from ._metrics import safe_sqrt


def mean_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """``[N, F] -> [G, F]``, where graph ``g`` owns rows ``ptr[g]`` to ``ptr[g + 1] - 1``."""
    sizes = ptr.diff()
    owner = torch.repeat_interleave(sizes, output_size=len(x))
    # A float32 sum over a large graph would depend on the order of its nodes.
    return (sum_by(x.double(), owner, len(sizes)) / sizes.clamp(min=1)[:, None]).to(x.dtype)


def max_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """Like :func:`mean_pool`, for the maximum. One maximal row receives the whole gradient."""
    rows = torch.arange(len(x), device=x.device)
    return embedding_bag(rows, x, ptr, mode="max", include_last_offset=True)


def std_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """Like :func:`mean_pool`, for the standard deviation; equal rows give a zero gradient."""
    centred = x - mean_pool(x, ptr).repeat_interleave(ptr.diff(), 0, output_size=len(x))
    return safe_sqrt(mean_pool(centred.square(), ptr))
