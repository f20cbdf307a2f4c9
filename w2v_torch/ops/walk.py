"""The one walk: ``x_(t+1) = M x_t - echo * x_(t-1)``, from single nodes.

What is read from it is either inner products of consecutive steps, or chosen entries.

- ``POWERS``: ``x_0 = e`` and ``x_1 = M e``. With ``echo = d - 1``, walks that never turn back.
- ``CHEBYSHEV``: ``x_0 = e - <u, e> u``, ``x_1 = M x_0 / 2`` and ``echo = 1``. With ``M = 2 N``,
  ``x_t = T_t(N) x_0``.
- ``CHANGES``: ``x_0 = e`` and ``x_1 = M e - e``, so that ``x_t = (M^t - M^(t-1)) e``.
- ``EGO_CHANGES``: ``x_1 = sqrt(d_start / d)`` on the start and its neighbours; then its changes.

``u`` is the stationary mode, ``sqrt(degree)`` at unit length in each component. The last three
kinds are free of it, and are kept so: what rounding leaves of it would outgrow everything else.
"""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import Any

import torch
from torch import Tensor

from . import validation, walk_compiled
from .blocks import Block, in_blocks
from .bodies import operator
from .components import Parts, components
from .product import SparseMatrix, normalized
from .segments import owners, sum_by
from .walk_kernels import CHANGES, CHEBYSHEV, EGO_CHANGES, POWERS


def walk_products(
    matrix: SparseMatrix,
    ptr: Tensor,
    starts: Tensor | None,
    length: int,
    kind: int = POWERS,
    degree: Tensor | None = None,
    parts: Parts | tuple[None, int] = (None, 0),
) -> Tensor:
    """``<x_0, x_1>, <x_1, x_1>, <x_1, x_2>, ...`` for a symmetric matrix: ``[starts, length]``.

    For POWERS that is the diagonal of ``M^t``, ``t = 1 .. length``, in half as many steps. CHANGES
    gives ``|x_t + x_(t+1)|^2`` for ``<x_t, x_(t+1)>``, which keeps its digits on nearly bipartite
    graphs. All but POWERS span so many orders of magnitude that their result is in float64.

    Args:
        ptr: ``[G + 1]`` the boundaries of the matrix's diagonal blocks.
        starts: Node numbers; None stands for all.
        degree: ``[n]``, positive. With POWERS it is optional, and says that ``M`` is
            ``D^-1/2 A D^-1/2``, so that a walk may stop once it has mixed.
        parts: The components, if they are at hand; finding them makes a device wait.
    """
    component, count = parts
    return walk(*matrix, degree, None, ptr, component, count, starts, None, length, kind)[0]


def unweighted_returns(
    rowptr: Tensor, col: Tensor, ptr: Tensor, starts: Tensor | None, length: int
) -> Tensor:
    """``walk_products`` of a symmetric pattern's ``D^-1/2 A D^-1/2``, in float32.

    The walk normalises the pattern itself: on a small graph, a call for that costs as much.
    """
    return walk(rowptr, col, None, True, None, None, ptr, None, 0, starts, None, length, POWERS)[0]


def walk_entries(
    matrix: SparseMatrix,
    ptr: Tensor,
    starts: Tensor | None,
    targets: Tensor,
    length: int,
    echo: Tensor | None = None,
) -> Tensor:
    """``x_t[target]`` of the POWERS walk from each start, ``t = 1 .. length``: ``[pairs, length]``.

    Pairs with one start share their walk. ``echo [n]`` is a constant.
    """
    echo = None if echo is None else echo.detach()
    return walk(*matrix, None, echo, ptr, None, 0, starts, targets, length, POWERS)[0]


def steps_from(
    matrix: SparseMatrix,
    start: Tensor,
    kind: int = POWERS,
    degree: Tensor | None = None,
    parts: Parts | None = None,
    echo: Tensor | None = None,
) -> Iterator[Tensor]:
    """``x_0, x_1, ...`` in float64, with any ``start [n, C]`` in the place of ``e``."""
    matrix, previous = matrix._replace(value=matrix.value.double()), start.double()
    without_mode = _mode_remover(degree, parts) if degree is not None and parts else torch.clone
    if kind == CHEBYSHEV:
        previous = without_mode(previous)
    yield previous
    if kind == EGO_CHANGES and degree is not None and parts:
        root, is_member = degree.double().sqrt()[:, None], previous + matrix @ previous != 0
        yield (previous := is_member * sum_by(previous * root, *parts)[parts[0]] / root)
    current = matrix @ previous
    if kind != POWERS:
        current = current / 2 if kind == CHEBYSHEV else without_mode(current - previous)
    while True:
        for _ in range(2):  # one product leaves no more of the mode than of any rounding error
            yield current
            following = matrix @ current
            if kind == CHEBYSHEV:
                following = following - previous
            elif echo is not None:
                following = following.addcmul(echo[:, None], previous, value=-1)
            previous, current = current, following
        if kind == CHEBYSHEV:
            previous = without_mode(previous)
        if kind != POWERS:
            current = without_mode(current)


def _mode_remover(degree: Tensor, parts: Parts) -> Callable[[Tensor], Tensor]:
    part, degree = parts[0], degree.double()
    mode = (degree / sum_by(degree, *parts)[part]).sqrt()[:, None]
    return lambda x: x.addcmul(mode, sum_by(mode * x, *parts).index_select(0, part), value=-1)


def products_from(
    matrix: SparseMatrix, parts: Parts, start: Tensor, length: int, kind: int, degree: Tensor | None
) -> Tensor:
    """``walk_products`` from each part's rows of ``start [n, C]``: ``[parts, C, length]``."""
    found = []
    steps = islice(steps_from(matrix, start, kind, degree, parts), (length + 1) // 2 + 1)
    for previous, current in pairwise(steps):
        mixed = (previous + current).square() if kind >= CHANGES else previous * current
        found += [sum_by(mixed, *parts), sum_by(current.square(), *parts)]
    return torch.stack(found[:length], 2)


def _walk(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    symmetric: bool,
    degree: Tensor | None,
    echo: Tensor | None,
    ptr: Tensor,
    component: Tensor | None,
    count: int,
    starts: Tensor | None,
    targets: Tensor | None,
    length: int,
    kind: int,
) -> tuple[Tensor, Tensor]:
    """The read-out, and on the host, how many steps the gradient must follow."""
    steps = walk_compiled.count_steps(symmetric, degree, targets, length, kind)
    if validation.is_readable(rowptr):
        walk_compiled.check(
            rowptr, col, value, symmetric, degree, echo, ptr, component, count, starts, targets
        )
        validation.pointers("ptr", ptr, len(rowptr) - 1)
        if component is not None:
            validation.indices("component", component, count, len(rowptr) - 1)
    if value is None:
        matrix = normalized(rowptr, col, None, rowptr.diff().double(), symmetric)
    else:
        matrix = SparseMatrix(rowptr, col, value.double(), symmetric)

    def products(block: Block) -> Tensor:
        own = None if kind == POWERS or degree is None else degree[block.nodes]
        return block.per_request(
            products_from(block.matrix, block.parts, block.start(), length, kind, own)
        )

    def entries(block: Block) -> Tensor:
        assert targets is not None
        wanted, part = targets[block.requests], block.parts[0]
        row = torch.searchsorted(block.nodes, wanted).clamp(max=block.matrix.size - 1)
        is_near = (block.nodes[row] == wanted) & (part[row] == part[block.row])
        own = None if echo is None else echo[block.nodes]
        path = steps_from(block.matrix, block.start(), echo=own)
        found = [x[row, block.column] for x in islice(path, 1, length + 1)]
        return torch.stack(found, 1).where(is_near[:, None], 0)

    read, hops = products if targets is None else entries, None if kind == CHEBYSHEV else steps
    if kind == POWERS:
        parts = owners(ptr, matrix.size), len(ptr) - 1
    else:
        parts = components(rowptr, col, symmetric) if component is None else (component, count)
    found = in_blocks(read, matrix, parts, starts, hops)
    return found.to(_result_dtype(value, kind)), torch.tensor(steps)


def _result_dtype(value: Tensor | None, kind: int) -> torch.dtype:
    return torch.float64 if kind != POWERS else torch.float32 if value is None else value.dtype


def _walk_shapes(*arguments: Any) -> tuple[Tensor, Tensor]:
    rowptr, _, value, *_, starts, _, length, kind = arguments
    rows = rowptr.shape[0] - 1 if starts is None else starts.shape[0]
    found = rowptr.new_empty(rows, length, dtype=_result_dtype(value, kind))
    return found, rowptr.new_empty((), device="cpu")


def _walk_backward(
    grad: Tensor,
    steps: Tensor,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    symmetric: bool,
    degree: Tensor | None,
    echo: Tensor | None,
    ptr: Tensor,
    component: Tensor | None,
    count: int,
    starts: Tensor | None,
    targets: Tensor | None,
    length: int,
    kind: int,
) -> tuple[Tensor, Tensor]:
    """The gradients of ``value`` and ``degree``. If symmetric, ``[i, j]`` and ``[j, i]`` share."""

    def read(value: Tensor, degree: Tensor) -> Tensor:
        settings = echo, ptr, component, count, starts, targets, length, kind
        return _walk(rowptr, col, value, symmetric, degree, *settings)[0]

    given = value.new_ones(len(rowptr) - 1) if degree is None else degree
    return torch.func.vjp(read, value, given)[1](grad)


def _walk_gradient(grad: Tensor, _: Any, outputs: list[Tensor], *arguments: Any) -> Any:
    for_value, for_degree = walk_backward(grad, outputs[0], *arguments)
    return None, None, for_value, None, for_degree if arguments[-1] != POWERS else None


walk = operator(_walk, walk_compiled.forward, _walk_shapes, _walk_gradient)
walk_backward = operator(
    _walk_backward,
    walk_compiled.backward,
    lambda grad, steps, rowptr, col, value, *_: (
        value.new_empty(value.shape),
        value.new_empty(rowptr.shape[0] - 1),
    ),
)
