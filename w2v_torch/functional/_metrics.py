"""The kernels behind each distance.

Late distances are many orders of magnitude smaller than the distributions, so no kernel subtracts
two distributions. Each walks the *change* ``p_(t+1) - p_t``, which obeys the same recurrence, and
keeps removing the stationary part that rounding leaves in it.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ..graph import Graph, SparseMatrix
from ..graph.memory import check_memory
from ..graph.tiles import Tile, inner

MetricName: TypeAlias = Literal["l2", "tv", "kl", "cosine"]

KL_SMOOTHING = 1e-10
RESCALE_EVERY = 3  # three steps cannot shrink a surviving change enough to underflow its square


class Metric(NamedTuple):
    """``sums`` is a tile kernel that adds up over components; ``finish`` turns it to distances."""

    sums: Callable[[int, Tile], Tensor]
    finish: Callable[[int, Tensor], Tensor]


def choose_metric(name: MetricName, graph: Graph) -> tuple[Metric, SparseMatrix]:
    """The kernel for ``name`` on ``graph``, and the matrix that it walks with."""
    if name == "l2" and not graph.directed:
        return Metric(_change_norms, _l2_from_norms), graph.normalized
    return METRICS[name], graph.transition


def safe_sqrt(squared: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero."""
    if not squared.requires_grad:
        return squared.clamp(min=0).sqrt_()
    positive = squared > 0
    return torch.where(positive, squared, 1).sqrt() * positive


def _inverse(degree: Tensor) -> Tensor:
    return torch.where(degree > 0, degree, torch.inf).reciprocal()


def _survives(norm: Tensor, before: Tensor, dtype: torch.dtype) -> Tensor:
    """A vector that loses all but two of its digits in one step was zero, up to rounding."""
    return norm > 100 * torch.finfo(dtype).eps * before


def deflation(degree: Tensor) -> Callable[[Tensor], Tensor]:
    """A function that removes ``N``'s stationary mode from a tile's walkers, in place if it can."""
    stationary = safe_sqrt(degree / degree.sum(1, keepdim=True))

    def deflate(v: Tensor) -> Tensor:
        # A GPU's matrix product may round to TF32.
        overlap = stationary.mT @ v if v.is_cpu else (stationary * v).sum(1, keepdim=True)
        if v.requires_grad or stationary.requires_grad:
            return v.addcmul(stationary, overlap, value=-1)
        return v.addcmul_(stationary, overlap, value=-1)

    return deflate


def l2_from_modes(length: int, values: Tensor, shares: Tensor, degree: Tensor) -> Tensor:
    """What the ``"l2"`` kernel gives from each node, given eigenvalues and the nodes' shares."""
    single = (1 - values[:, None]).square() * values[:, None] ** (2 * torch.arange(length))
    paired = single[:, :-1] * (1 + values[:, None]).square()
    norms = shares @ torch.cat([single, paired], 1) / degree[:, None]
    return _l2_from_norms(length, norms).to(degree.dtype)


def _change_norms(length: int, tile: Tile) -> Tensor:
    """``|v_t|^2`` and ``|v_t + v_(t+1)|^2`` for ``v_t = q_(t+1) - q_t``: ``[g, C, 2T - 1]``.

    Because ``N`` is symmetric these determine every ``<v_s, v_t>``. Summing the vectors before
    squaring keeps the precision of nearly bipartite graphs, on which ``v_(t+1)`` is near ``-v_t``.
    """
    matrix, degree, start = tile.matrix, tile.degree, tile.start
    deflate = deflation(degree)

    def square(v: Tensor) -> Tensor:
        return inner(v, v)[:, None]

    tiny = torch.finfo(start.dtype).tiny
    root = safe_sqrt(_inverse(degree))
    if tile.origin.is_floating_point():
        q = start * root
        v = deflate(matrix @ q - q)
        size = square(q)
    else:
        root = root[..., 0].gather(1, tile.origin[:, 0])[:, None]
        v = deflate((tile.first_step() - start) * root)
        size = root.square()
    single, paired = [size, square(v)], []
    units = [torch.ones_like(single[0], dtype=torch.float64)] * 2
    for step in range(length - 1):
        unit = units[-1]
        if step % RESCALE_EVERY == 0:
            factor = single[-1].detach().clamp(min=tiny).rsqrt()
            v, unit = v * factor, unit / factor.double().square()
        # One product leaves no more of the stationary mode than of any other rounding error.
        previous, v = v, deflate(matrix @ v) if step % 2 else matrix @ v
        single.append(square(v))
        if v.requires_grad:
            paired.append(square(previous + v))
        else:
            paired.append(previous.add_(v).mul_(previous).sum(1, keepdim=True))
        units.append(unit)

    scale = torch.cat(units, 1)
    norms = torch.cat(single, 1) * scale
    lengths = norms.detach().sqrt()
    alive = _survives(lengths[:, 1:], lengths[:, :-1], start.dtype).cumprod(1)
    sums = [norms[:, 1:] * alive]
    if paired:
        sums.append(torch.cat(paired, 1) * scale[:, 2:] * alive[:, :-1])
    return torch.cat(sums, 1).mT


def _l2_from_norms(length: int, norms: Tensor) -> Tensor:
    """``M[s, t]^2`` sums ``<v_a, v_b>`` over ``s <= a, b < t``, and that depends on ``a + b``."""
    s, t = torch.triu_indices(length + 1, length + 1, 1, device=norms.device)
    total = torch.arange(2 * length - 1, device=norms.device)[:, None]
    count = (t - s - (total - (s + t - 1)).abs()).clamp(min=0).to(norms.dtype)
    # <v_a, v_(a+1)> = (|v_a + v_(a+1)|^2 - |v_a|^2 - |v_(a+1)|^2) / 2
    on_single, on_paired = count[0::2].clone(), count[1::2] / 2
    on_single[:-1] -= on_paired
    on_single[1:] -= on_paired
    return safe_sqrt(norms @ torch.cat([on_single, on_paired]))


def _pairs(length: int, matrix: SparseMatrix, start: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """For each ``s``: ``p_s``, then ``p_t`` and ``p_t - p_s`` stacked over ``t > s``."""
    advice = "lower walk_length, or use metric='l2' on an undirected graph"
    check_memory(10 * length * start.nbytes, start.device, "keeping a walk's steps", advice)
    p = [start]
    changes: list[Tensor] = []
    size, alive = start.detach().abs().sum(1, keepdim=True), torch.tensor(True)
    for _ in range(length):
        p.append(matrix @ p[-1])
        change = matrix @ changes[-1] if changes else p[1] - p[0]
        mass = p[-1].detach().abs()
        mass = mass * _inverse(mass.sum(1, keepdim=True))
        change = change - mass * change.sum(1, keepdim=True)
        before, size = size, change.detach().abs().sum(1, keepdim=True)
        alive = alive & _survives(size, before, start.dtype)
        changes.append(change * alive)
    steps, differences = torch.stack(p), torch.stack(changes)
    for s in range(length):
        yield steps[s], steps[s + 1 :], differences[s:].cumsum(0)


def _over_pairs(*terms: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A kernel that sums each ``term(p_s, p_t, p_t - p_s, 1 / d)`` over the nodes."""

    def kernel(length: int, tile: Tile) -> Tensor:
        inverse = _inverse(tile.degree).double()
        rows = [
            torch.stack([term(*pair, inverse).sum(2) for term in terms])
            for pair in _pairs(length, tile.matrix, tile.start)
        ]
        return torch.cat(rows, 1).flatten(0, 1).permute(1, 2, 0).double()

    return kernel


def _squared(_a: Tensor, _b: Tensor, change: Tensor, inverse: Tensor) -> Tensor:
    return change * inverse * change


def _kl(a: Tensor, b: Tensor, change: Tensor, _inverse: Tensor) -> Tensor:
    size = change.abs().double()
    return size * torch.log1p(size / (torch.minimum(a, b) + KL_SMOOTHING))


def _cosine(_length: int, sums: Tensor) -> Tensor:
    """``1 - cos = (|b - a|^2 - (|b| - |a|)^2) / (2 |a| |b|)``, free of cancellation."""
    squared, growth, later = sums.chunk(3, -1)
    a, b = safe_sqrt(later - growth), safe_sqrt(later)
    return (squared - (growth * _inverse(a + b)).square()).clamp(min=0) * _inverse(2 * a * b)


METRICS = {
    "l2": Metric(_over_pairs(_squared), lambda _, sums: safe_sqrt(sums)),
    "tv": Metric(_over_pairs(lambda a, b, change, _: change.abs()), lambda _, sums: sums / 2),
    "kl": Metric(_over_pairs(_kl), lambda _, sums: sums),
    "cosine": Metric(
        _over_pairs(
            _squared,
            lambda a, b, change, inverse: change * inverse * (a + b),
            lambda a, b, change, inverse: b * inverse * b,
        ),
        _cosine,
    ),
}
