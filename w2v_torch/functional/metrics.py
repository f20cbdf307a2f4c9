"""The formulas behind each distance.

Late distances are many orders of magnitude smaller than the distributions, so no formula subtracts
two distributions. Each walks the *change* ``p_(t+1) - p_t``, which obeys the same recurrence, and
keeps removing the stationary part that rounding leaves in it.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._memory import check_memory
from ..ops import Parts, SparseMatrix, is_transformed, sum_by
from ._constants import constant

MetricName: TypeAlias = Literal["l2", "tv", "kl", "cosine"]

KL_SMOOTHING = 1e-10
NOISE = 100  # a vector that one step shrinks to this many rounding errors was zero


class Metric(NamedTuple):
    """Each ``term(p_s, p_t, p_t - p_s, 1 / d)`` is summed over nodes; ``finish`` takes the sums."""

    terms: tuple[Callable[..., Tensor], ...]
    finish: Callable[..., Tensor]


def safe_sqrt(squared: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero."""
    if not (squared.requires_grad or is_transformed()):
        return squared.clamp(min=0).sqrt_()
    positive = squared > 0
    return torch.where(positive, squared, 1).sqrt() * positive


def _inverse(values: Tensor) -> Tensor:
    return torch.where(values > 0, values, torch.inf).reciprocal()


def surviving_norms(products: Tensor, dtype: torch.dtype) -> Tensor:
    """``|v_0|^2, |v_0 + v_1|^2, |v_1|^2, ...``, from the CHANGES walk's ``products [*, 2 T + 1]``.

    The first of those is the start's squared length. Once a change is noise in ``dtype``, it and
    all later ones are zero.
    """
    squares = products.detach()[..., ::2]
    limit = (NOISE * torch.finfo(dtype).eps) ** 2
    is_alive = (squares[..., 1:] > limit * squares[..., :-1]).cumprod(-1, dtype=torch.int8)
    return products[..., 2:] * is_alive.repeat_interleave(2, -1)[..., :-1]


def l2_from_norms(norms: Tensor) -> Tensor:
    """``[*, 2 T - 1]`` ``surviving_norms`` to the distances ``[*, T (T + 1) / 2]``."""
    return safe_sqrt(norms @ constant(_norm_weights, norms.device, (norms.shape[-1] + 1) // 2))


def _norm_weights(length: int) -> np.ndarray:
    """``M[s, t]^2`` sums ``<v_a, v_b>``, a function of ``a + b``, over ``s <= a, b < t``."""
    s, t = np.triu_indices(length + 1, 1)
    total = np.arange(2 * length - 1)[:, None]
    weights = (t - s - abs(total - (s + t - 1))).clip(min=0).astype(float)
    # <v_a, v_(a+1)> = (|v_a + v_(a+1)|^2 - |v_a|^2 - |v_(a+1)|^2) / 2
    weights[1::2] /= 2
    weights[:-1:2] -= weights[1::2]
    weights[2::2] -= weights[1::2]
    return weights


def summed_terms(
    metric: Metric,
    transition: SparseMatrix,
    parts: Parts,
    degree: Tensor,
    start: Tensor,
    length: int,
) -> Tensor:
    """``[parts, C, terms, T (T + 1) / 2]`` for the walks from ``start [n, C]``."""
    inverse = (1 / degree.double())[:, None, None]
    rows = [
        torch.stack([sum_by(term(*pair, inverse), *parts).double() for term in metric.terms], 2)
        for pair in _pairs(transition, parts, start, length)
    ]
    by_row = constant(_row_order, start.device, length)
    return torch.cat(rows, 1).index_select(1, by_row).permute(0, 3, 2, 1)


def _row_order(length: int) -> np.ndarray:
    """For each pair ``(s, t)``, row by row, its place when they are listed by ``t - s``."""
    s, t = np.triu_indices(length + 1, 1)
    return np.lexsort((s, t - s)).argsort()


def _pairs(
    transition: SparseMatrix, parts: Parts, start: Tensor, length: int
) -> Iterator[tuple[Tensor, ...]]:
    """For each ``t - s``: ``p_s``, ``p_t`` and ``p_t - p_s``, all ``[n, pairs, C]``."""
    advice = "lower walk_length, or use metric='l2' on an undirected graph"
    check_memory(10 * length * start.nbytes, start.device, "keeping a walk's steps", advice)

    def total(values: Tensor) -> Tensor:
        return sum_by(values, *parts).index_select(0, parts[0])

    p = [start]
    changes: list[Tensor] = []
    size, is_alive = total(start.detach().abs()), torch.ones_like(start, dtype=torch.bool)
    for _ in range(length):
        p.append(transition @ p[-1])
        change = transition @ changes[-1] if changes else p[1] - p[0]
        mass = p[-1].detach().abs()
        change = change - mass * _inverse(total(mass)) * total(change)
        before, size = size, total(change.detach().abs())
        is_alive = is_alive & (size > NOISE * torch.finfo(start.dtype).eps * before)
        changes.append(change * is_alive)
    steps, differences = torch.stack(p, 1), torch.stack(changes, 1)
    across = differences
    for gap in range(1, length + 1):
        yield steps[:, :-gap], steps[:, gap:], across
        across = across[:, :-1] + differences[:, gap:]


def _squared(_a: Tensor, _b: Tensor, change: Tensor, inverse: Tensor) -> Tensor:
    return change * inverse * change


def _kl(a: Tensor, b: Tensor, change: Tensor, _inverse: Tensor) -> Tensor:
    size = change.abs().double()
    return size * torch.log1p(size / (torch.minimum(a, b) + KL_SMOOTHING))


def _cosine(squared: Tensor, growth: Tensor, later: Tensor) -> Tensor:
    """``1 - cos = (|b - a|^2 - (|b| - |a|)^2) / (2 |a| |b|)``, free of cancellation."""
    a, b = safe_sqrt(later - growth), safe_sqrt(later)
    return (squared - (growth * _inverse(a + b)).square()).clamp(min=0) * _inverse(2 * a * b)


METRICS = {
    "l2": Metric((_squared,), safe_sqrt),
    "tv": Metric((lambda a, b, change, _: change.abs(),), lambda total: total / 2),
    "kl": Metric((_kl,), lambda total: total),
    "cosine": Metric(
        (
            _squared,
            lambda a, b, change, inverse: change * inverse * (a + b),
            lambda a, b, change, inverse: b * inverse * b,
        ),
        _cosine,
    ),
}
