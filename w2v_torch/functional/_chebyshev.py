"""Walks by the Chebyshev recurrence, which resolves a spectrum with the fewest products."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from itertools import count as naturals

import torch
from torch import Tensor

from ..graph import SparseMatrix
from ..graph.tiles import Tile, inner
from ._metrics import deflation

DAMPING = 1 / 8


def chebyshev(matrix: SparseMatrix, start: Tensor) -> Iterator[Tensor]:
    """``T_k(matrix) @ start`` for ``k = 0, 1, ...``."""
    yield start
    yield from _recurrence(matrix, start, matrix @ start, 1)


def return_moments(count: int, tile: Tile, magnified: bool = False) -> Tensor:
    """``T_k(matrix)_ii`` for ``k < count``, without the stationary mode: ``[g, C, count]``.

    ``2 T_a T_b = T_(a+b) + T_(a-b)`` gives two moments for each product.

    Args:
        magnified: The matrix is a multiple of ``N`` with eigenvalues beyond 1. Its walk is damped
            so that it cannot overflow, and the stationary mode is kept from growing back.
    """
    deflate, damping = deflation(tile.degree), DAMPING if magnified else 1
    first = deflate(tile.first_step() * damping)
    start = deflate(tile.start.clone())
    later = _recurrence(tile.matrix, start, first, damping, deflate if magnified else None)
    dots = [inner(start, start)]
    for k, (previous, current) in enumerate(islice(pairwise(chain([start], later)), count // 2)):
        dots.append(inner(previous, current))
        if 2 * k + 2 < count:
            dots.append(inner(current, current))
    order = torch.arange(count, device=start.device)
    products = torch.stack(dots, 2).double() / damping ** order.double()
    return 2 * products - products[..., order % 2]


def _recurrence(
    matrix: SparseMatrix,
    previous: Tensor,
    current: Tensor,
    damping: float,
    deflate: Callable[[Tensor], Tensor] | None = None,
) -> Iterator[Tensor]:
    """``damping^k T_k(matrix) @ previous`` from ``k = 1``, which is ``current``."""
    twice = SparseMatrix(matrix.pattern, 2 * damping * matrix.value, matrix.symmetric)
    for k in naturals():
        yield current
        following = twice @ current
        subtract = following.sub if following.requires_grad else following.sub_
        previous, current = current, subtract(previous, alpha=damping**2)
        if deflate is not None and k % 2:
            current = deflate(current)
