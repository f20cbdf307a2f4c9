"""Sparse codes ``argmin_y |x - y D|^2 / 2 + alpha |y|_1`` for a dictionary ``D [K, F]``."""

import math
import warnings
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import softshrink

from ..graph import full_precision


def lasso_objective(x: Tensor, codes: Tensor, dictionary: Tensor, alpha: float) -> Tensor:
    """The objective of each row: ``[*, F], [*, K] -> [*]``."""
    return (x - codes @ dictionary).square().sum(-1) / 2 + alpha * codes.abs().sum(-1)


def fista_momentum(num_layers: int) -> Tensor:
    """Nesterov's momentum ``[num_layers]``, as applied before each iteration."""
    t, momentum = 1.0, [0.0]
    while len(momentum) < num_layers:
        previous, t = t, (1 + math.sqrt(1 + 4 * t * t)) / 2
        momentum.append((previous - 1) / t)
    return torch.tensor(momentum)


def unrolled_lasso(
    x: Tensor, dictionary: Tensor, alpha: float, step: Tensor, threshold: Tensor, momentum: Tensor
) -> Tensor:
    """One proximal gradient step per layer, from zero: ``[B, F] -> [B, K]``.

    With ``L`` the largest eigenvalue of ``D D^T`` and ``h = step[k] / L``, layer ``k`` computes::

        z = y_k + momentum[k] (y_k - y_(k-1))
        y_(k+1) = shrink(z + h (x - z D) D^T, alpha h threshold[k])

    This is FISTA when ``step`` and ``threshold`` are 1 and ``momentum`` is Nesterov's.

    Args:
        step, threshold: ``[layers, K]``.
        momentum: ``[layers]``.
    """
    return Layers.of(dictionary, step, threshold, momentum).solve(x, alpha)


class Layers(NamedTuple):
    """The part of ``unrolled_lasso`` that does not depend on the rows.

    Each layer counts its codes in units that make the threshold the same for all atoms, so that
    shrinking takes one pass. With many more atoms than channels, ``z D D^T`` is cheaper as two
    products than as one: they are ``factors``, and ``mixing`` keeps only its diagonal part.
    """

    dictionary: Tensor
    gain: Tensor
    echo: Tensor
    last_unit: Tensor
    mixing: Tensor
    factors: tuple[Tensor, Tensor] | None

    @classmethod
    def of(cls, dictionary: Tensor, step: Tensor, threshold: Tensor, momentum: Tensor) -> Self:
        is_narrow = 2 * dictionary.shape[1] < len(dictionary)
        gram = dictionary.T @ dictionary if is_narrow else dictionary @ dictionary.T
        step = step / _largest_eigenvalue(gram)
        unit, carry = step * threshold.clamp(min=1e-12), momentum[1:, None]
        lead = 1 + carry + 1e-6 * (carry == -1).to(carry.dtype)
        echo = -carry[1:] / lead[1:] * unit[:-2] / unit[1:-1]
        gain, ahead_unit = step / unit, lead * unit[:-1]
        if is_narrow:
            factors = ahead_unit[..., None] * dictionary, dictionary.T * gain[1:, None]
            return cls(dictionary, gain, echo, unit[-1], ahead_unit / unit[1:], factors)
        mixing = torch.eye(len(gram), dtype=gram.dtype, device=gram.device) - gram * step[1:, None]
        mixing = mixing * ahead_unit[..., None] / unit[1:, None]
        return cls(dictionary, gain, echo, unit[-1], mixing, None)

    def solve(self, x: Tensor, alpha: float) -> Tensor:
        drive = x @ self.dictionary.T
        previous = codes = softshrink(drive * self.gain[0], alpha)
        for layer, mixing in enumerate(self.mixing):
            ahead = codes.addcmul(previous, self.echo[layer - 1]) if layer else codes
            if self.factors is None:
                moved = (drive * self.gain[layer + 1]).addmm_(ahead, mixing)
            else:
                residual = x.addmm(ahead, self.factors[0][layer], alpha=-1)
                moved = (ahead * mixing).addmm_(residual, self.factors[1][layer])
            previous, codes = codes, softshrink(moved, alpha)
        return codes * self.last_unit


@full_precision
def solve_lasso(x: Tensor, dictionary: Tensor, alpha: float) -> Tensor:
    """Exact codes ``[B, F] -> [B, K]`` by an active-set method, batched and in float64.

    Unlike gradient steps it is unharmed by nearly parallel atoms. Gradients are those of the
    closed-form solution on the final support.
    """
    atoms = dictionary.double()
    gram = atoms @ atoms.T
    # The ridge keeps repeated atoms solvable.
    gram = gram + 1e-12 * torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    codes = []
    for drive in (x.double() @ atoms.T).split(2048):
        with torch.no_grad():
            sign = _optimal_signs(gram, drive, alpha)
        codes.append(_solve_on_support(gram, drive, sign, alpha))
    return torch.cat(codes).to(x.dtype)


def _largest_eigenvalue(gram: Tensor) -> Tensor:
    """A tight, smooth upper bound by repeated squaring, cheaper than an eigensolver."""
    power = gram / (scale := gram.norm())
    norms = [scale]
    for _ in range(3):  # a fourth power's norm is at least 1 / K^2, so nothing underflows
        power = power @ power
        norms.append((power := power @ power).norm())
        power = power / norms[-1]
    return scale * (norms[1] * (norms[2] * norms[3] ** 0.25) ** 0.25) ** 0.25


def _solve_on_support(gram: Tensor, drive: Tensor, sign: Tensor, alpha: float) -> Tensor:
    width = int(sign.abs().sum(1).max()) if len(sign) else 0
    used, index = sign.abs().topk(width)
    system = gram[index[:, :, None], index[:, None]] * (used[:, :, None] * used[:, None])
    target = (drive - alpha * sign).gather(1, index) * used
    solution = torch.linalg.solve(system + torch.diag_embed(1 - used), target[..., None])
    return torch.zeros_like(drive).scatter(1, index, solution[..., 0])


def _optimal_signs(gram: Tensor, drive: Tensor, alpha: float) -> Tensor:
    """Add the most violating atom, solve, and stop short wherever a code would change sign."""
    result = torch.zeros_like(drive)
    rows = torch.arange(len(drive), device=drive.device)
    sign, codes = torch.zeros_like(drive), torch.zeros_like(drive)
    solved = torch.ones_like(rows, dtype=torch.bool)
    for _ in range(20 * len(gram)):
        pull = (drive - codes @ gram) * (sign == 0)
        strongest, atom = pull.abs().max(1, keepdim=True)
        grows = solved & (strongest[:, 0] > alpha + 1e-10 * drive.abs().amax(1))
        sign.scatter_add_(1, atom, pull.gather(1, atom).sign() * grows[:, None])
        result[rows] = sign
        open_rows = grows | ~solved
        if not open_rows.any():
            return result
        rows, drive, sign, codes = (t[open_rows] for t in (rows, drive, sign, codes))

        target = _solve_on_support(gram, drive, sign, alpha)
        crossing = torch.where(target * sign < 0, codes / (codes - target), torch.inf)
        reach, atom = crossing.min(1, keepdim=True)
        solved = reach[:, 0] > 1
        sign.scatter_(1, atom, sign.gather(1, atom) * solved[:, None])
        codes = codes.lerp(target, reach.clamp(max=1)) * (sign != 0)
    warnings.warn(f"the LASSO did not converge on {len(rows)} rows; raise alpha", stacklevel=2)
    return result
