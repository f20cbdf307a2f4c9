"""Logarithms of walk distances that rounding noise cannot move."""

import math

import torch
from torch import Tensor

from .pooling import mean_pool

RELATIVE_FLOOR = 1e-3
ABSOLUTE_FLOOR = 1e-30


def noise_floor(features: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """The squared floor ``[G, F]`` for each graph: from the mean square over its nodes' walks.

    Rounding excites slow modes even in a walk that symmetry should keep out of them. The walks
    from other nodes show how large those modes are.
    """
    return RELATIVE_FLOOR**2 * mean_pool(features.double().square(), ptr, weight)


def log_distances(features: Tensor, floor: Tensor) -> Tensor:
    """``log sqrt(M[s, t]^2 + floor + (M[s, s + 1] / 1000)^2)`` for features ``[*, T(T+1)/2]``.

    The last term covers walks on bipartite graphs, which return exactly to an earlier step.
    A walk that never moves gives zeros.
    """
    steps = (math.isqrt(8 * features.shape[-1] + 1) + 1) // 2
    s = torch.triu_indices(steps, steps, 1, device=features.device)[0]
    squared = features.double().square()
    next_step = squared.index_select(-1, s * steps - s * (s + 1) // 2)
    total = (squared + (floor + ABSOLUTE_FLOOR**2)).add(next_step, alpha=RELATIVE_FLOOR**2)
    return (total.log() / 2).to(features.dtype) * has_moved(features)


def has_moved(features: Tensor) -> Tensor:
    """``[*, 1]``: whether a row of distances, or of their logarithms, is not all zero."""
    return features.detach().abs().amax(-1, keepdim=True) > 0
