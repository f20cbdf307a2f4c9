"""From one row per node to one row per graph. A graph without nodes gives zeros.

Graph ``g`` owns rows ``ptr[g]`` to ``ptr[g + 1] - 1``. Where the rows are a sample of the nodes,
``weight [N]`` says how many nodes each stands for.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..graph.segments import offsets, sum_by
from ._metrics import safe_sqrt

RUN = 32


def sum_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    rows = x if weight is None else x * weight[:, None]
    owner = torch.repeat_interleave(ptr.diff(), output_size=len(x))
    if x.numel() < 2**15 or not x.is_cpu:
        # A float32 sum over a large graph would depend on the order of its nodes.
        return sum_by(rows.double(), owner, len(ptr) - 1).to(x.dtype)
    # Short runs lose no more than their terms have, and leave little to add in float64.
    index = torch.arange(len(x), device=x.device)
    is_first = (index - ptr[owner]) % RUN == 0
    first = is_first.nonzero()[:, 0]
    if rows.requires_grad:  # the same sums, with second derivatives
        runs = sum_by(rows, is_first.cumsum(0) - 1, len(first))
    else:
        runs = embedding_bag(index, rows, first, mode="sum")
    return sum_by(runs.double(), owner[first], len(ptr) - 1).to(x.dtype)


def mean_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``."""
    count = ptr.diff()[:, None] if weight is None else sum_pool(weight[:, None], ptr)
    return sum_pool(x, ptr, weight) / count.clamp(min=1)


def max_pool(x: Tensor, ptr: Tensor) -> Tensor:
    """``[N, F] -> [G, F]``. One maximal row receives the whole gradient."""
    rows = torch.arange(len(x), device=x.device)
    return embedding_bag(rows, x, ptr, mode="max", include_last_offset=True)


def std_pool(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, F]``. Equal rows give a zero gradient."""
    centred = x - mean_pool(x, ptr, weight).repeat_interleave(ptr.diff(), 0, output_size=len(x))
    return safe_sqrt(mean_pool(centred.square(), ptr, weight))


def quantile_pool(
    x: Tensor, ptr: Tensor, levels: Sequence[float], weight: Tensor | None = None
) -> Tensor:
    """``[N, F] -> [G, len(levels), F]``: the values at the nearest ranks."""
    sizes = ptr.diff()
    if len(x) == 0:
        return x.new_zeros(len(sizes), len(levels), x.shape[1])
    # Each graph gets its own interval of keys, so that one sort orders all of them.
    keys = x.detach().T.double()
    span = 2 * keys.abs().amax(1, keepdim=True) + 1
    keys = (keys / span + torch.repeat_interleave(sizes, output_size=len(x))).contiguous()
    order = torch.from_numpy(keys.numpy().argsort()) if keys.is_cpu else keys.argsort()
    ends = ptr if weight is None else offsets(weight.double())[ptr].round().long()
    rank = ends[:-1, None] + ((ends.diff()[:, None] - 1) * keys.new_tensor(levels)).round().long()
    place = rank.flatten().expand(len(order), -1)
    if weight is not None:
        place = torch.searchsorted(weight.double()[order].cumsum(1), place.double() + 0.5)
    chosen = order.gather(1, place.clamp(0, len(x) - 1)).T
    return x.gather(0, chosen).unflatten(0, rank.shape) * (sizes > 0)[:, None, None]
