"""Runs a kernel over many starts on one stack of graphs, a cache-sized tile at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from .memory import check_memory
from .segments import ranges
from .sparse import Pattern, SparseMatrix

CPU_TILE_PER_THREAD = 2**19
GPU_TILE = 2**23
CPU_COLUMNS = 64  # the widest row that the sparse product keeps in registers
MIN_COLUMNS = 16
MAX_COPIED_ENTRIES = 2**24
LARGEST_KEPT = 31 << 20  # bytes; glibc reuses no larger block


@dataclass(frozen=True, eq=False)
class Tile:
    """``C`` walkers in each of ``g`` parts of ``n`` nodes.

    Attributes:
        matrix: Block-diagonal, of size ``g n``.
        degree: ``[g, n, 1]``; zero on padding.
        origin: Start vectors ``[g, n, C]``, or start nodes ``[g, 1, C]`` within each part.
    """

    matrix: SparseMatrix
    degree: Tensor
    origin: Tensor

    @cached_property
    def start(self) -> Tensor:
        """``[g, n, C]`` start vectors."""
        if self.origin.is_floating_point():
            return self.origin
        return self._zeros().scatter_(1, self.origin, 1)

    def first_step(self) -> Tensor:
        """``matrix @ start``, which from single nodes is a copy of some rows."""
        pattern = self.matrix.pattern
        if self.origin.is_floating_point() or not self.matrix.symmetric or pattern.is_thin:
            return self.matrix @ self.start
        parts, size, _ = self.degree.shape
        columns = self.origin.shape[2]
        base = torch.arange(parts, device=self.origin.device) * size
        nodes = (self.origin[:, 0] + base[:, None]).flatten()
        counts = pattern.rowptr[nodes + 1] - pattern.rowptr[nodes]
        entries = ranges(pattern.rowptr[nodes], counts)
        column = torch.arange(columns, device=nodes.device).repeat(parts).repeat_interleave(counts)
        place = column.add_(pattern.col.index_select(0, entries), alpha=columns)
        moved = (
            self._zeros().view(-1).scatter_(0, place, self.matrix.value.index_select(0, entries))
        )
        return moved.view(parts, size, columns)

    def _zeros(self) -> Tensor:
        return self.degree.new_zeros(*self.degree.shape[:2], self.origin.shape[2])


Kernel = Callable[[Tile], Tensor]
"""Walks a tile, and returns ``[g, C, F]``."""


def tile_size(device: torch.device) -> int:
    """How many numbers a tile's walkers should take up."""
    return CPU_TILE_PER_THREAD * torch.get_num_threads() if device.type == "cpu" else GPU_TILE


def inner(a: Tensor, b: Tensor) -> Tensor:
    """The inner products of two tiles' walkers: ``[g, n, C] -> [g, C]``."""
    if a.nbytes < LARGEST_KEPT or not a.is_cpu:
        return (a * b).sum(1)
    # A larger temporary would be mapped afresh every time, which costs more than filling it.
    pieces = a.numel() // tile_size(a.device) + 1
    pairs = zip(a.chunk(pieces, 1), b.chunk(pieces, 1), strict=True)
    return torch.stack([(x * y).sum(1) for x, y in pairs]).sum(0)


def keep_freed_memory() -> None:
    """Stop glibc from returning every tile's memory to the system and faulting it in again.

    That can cost as much as the walk itself. Freeing one large, untouched block raises its limits.
    """
    torch.empty(LARGEST_KEPT, dtype=torch.uint8)


def walk_in_tiles(kernel: Kernel, steps: int, whole: Tile) -> Tensor:
    """``kernel(whole)``, which takes ``steps`` steps, in bounded memory."""
    matrix, degree, origin = whole.matrix, whole.degree, whole.origin
    parts, _, columns = origin.shape
    has_gradient = torch.is_grad_enabled() and (matrix.value.requires_grad or origin.requires_grad)
    # The backward pass keeps every step of a tile.
    copies, rounds, width = _plan(whole, tile_size(origin.device) // (2 if has_gradient else 1))
    check_memory(
        degree.nbytes * copies * width * (8 + 4 * steps * has_gradient),
        degree.device,
        f"a walk on {degree.numel():,} nodes",
        "lower walk_length, or work under torch.no_grad()" if has_gradient else "use a subgraph",
    )
    if copies > 1:
        # Threads that share walkers also share cache lines, which halves their speed. So the
        # graph is copied, and the columns are dealt out among the copies.
        origin = torch.nn.functional.pad(origin, (0, copies * rounds * width - columns))
        origin = origin.unflatten(2, (copies, -1)).movedim(2, 0).flatten(0, 1)
        matrix, degree = matrix.repeat(copies), degree.repeat(copies, 1, 1)

    if origin.is_cpu:
        keep_freed_memory()
    walk = partial(_walk_tile, kernel, matrix.pattern, matrix.symmetric)
    out = _Recomputed.apply(walk, width, matrix.value, degree, origin)
    return out.unflatten(0, (copies, parts)).transpose(0, 1).flatten(1, 2)[:, :columns]


def _plan(whole: Tile, size: int) -> tuple[int, int, int]:
    """How many copies of the graph, how many tiles, and how many columns in each."""
    rows, columns = whole.degree.numel(), whole.origin.shape[2]
    room = size // rows
    threads = torch.get_num_threads()
    if not whole.origin.is_cpu or columns <= min(room, 2 * CPU_COLUMNS) or columns <= MIN_COLUMNS:
        width = min(columns, max(room, MIN_COLUMNS))
        return 1, -(-columns // width), width
    unit = threads if len(whole.degree) < threads else 1
    width = min(CPU_COLUMNS, max(room // unit // MIN_COLUMNS, 1) * MIN_COLUMNS)
    entries = len(whole.matrix.value) + 1
    copies = max(1, min(room // width, size // (2 * entries)) // unit) * unit
    copies = max(1, min(copies, MAX_COPIED_ENTRIES // entries))
    rounds = -(-columns // (copies * width))
    copies = min(copies, -(-columns // (rounds * width * unit)) * unit)
    return copies, rounds, -(-columns // (copies * rounds * 8)) * 8


def _walk_tile(
    kernel: Kernel, pattern: Pattern, symmetric: bool, value: Tensor, degree: Tensor, origin: Tensor
) -> Tensor:
    return kernel(Tile(SparseMatrix(pattern, value, symmetric), degree, origin))


class _Recomputed(torch.autograd.Function):
    """Walks tile by tile, and again in the backward pass, so only one trajectory is ever held."""

    @staticmethod
    def forward(
        ctx: Any,
        walk: Callable[..., Tensor],
        width: int,
        value: Tensor,
        degree: Tensor,
        start: Tensor,
    ) -> Tensor:
        ctx.save_for_backward(value, degree, start)
        ctx.walk, ctx.width = walk, width
        first = walk(value, degree, start[..., :width])
        if width >= start.shape[2]:
            return first
        # One allocation: small results kept between the tiles' large ones fragment the heap.
        out = first.new_empty(len(first), start.shape[2], first.shape[2])
        out[:, :width] = first
        for begin in range(width, start.shape[2], width):
            out[:, begin : begin + width] = walk(value, degree, start[..., begin : begin + width])
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        wanted = [k for k in range(3) if ctx.needs_input_grad[2 + k]]
        totals: list[Any] = [None] * 3
        twice = torch.is_grad_enabled()
        with torch.enable_grad(), torch.autocast(grad.device.type, enabled=False):
            # Views, because value was itself computed from degree and must not be followed back.
            value, degree, start = inputs = [saved.view_as(saved) for saved in ctx.saved_tensors]
            for begin in range(0, start.shape[2], ctx.width):
                block = slice(begin, begin + ctx.width)
                found = torch.autograd.grad(
                    ctx.walk(value, degree, start[..., block]),
                    [inputs[k] for k in wanted],
                    grad[:, block],
                    create_graph=twice,
                    materialize_grads=True,
                )
                for k, term in zip(wanted, found, strict=True):
                    totals[k] = term if totals[k] is None else totals[k] + term
        return None, None, *totals
