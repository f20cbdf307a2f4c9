"""Walks from many nodes as dense blocks of bounded size, in torch.

A *part* is a set of nodes that no walker leaves, such as a graph or a component. One column of a
block carries a walker in every part, so a batch is as wide as its largest part, not as all of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .bodies import is_transformed
from .components import Parts, components
from .product import SparseMatrix
from .segments import boundaries, offsets, ranges, sum_by

CPU_BLOCK = 2**19  # numbers: they stay in the cache
DEVICE_BLOCK = 2**23  # enough to keep a GPU busy
MIN_WIDTH = 16


class Block(NamedTuple):
    """Some of the requested starts, on the ``n`` nodes that matter to them.

    Attributes:
        nodes: ``[n]`` their numbers in the whole matrix, rising.
        parts: ``[n]`` the part of each, and the number of parts.
        requests: ``[R]`` positions in the list of starts.
        row, column: ``[R]`` where each of those walkers begins.
        width: The number of columns.
    """

    matrix: SparseMatrix
    nodes: Tensor
    parts: Parts
    requests: Tensor
    row: Tensor
    column: Tensor
    width: int

    def start(self) -> Tensor:
        """``[n, width]`` unit masses."""
        empty = self.matrix.value.new_zeros(self.matrix.size, self.width)
        return empty.index_put((self.row, self.column), empty.new_ones(()))

    def per_request(self, values: Tensor) -> Tensor:
        """``[count, width, F] -> [R, F]``."""
        return values[self.parts[0][self.row], self.column]


def block_width(rows: int, device: torch.device) -> int:
    """How many walkers to move at a time."""
    return max(_budget(device) // max(rows, 1), MIN_WIDTH)


def in_blocks(
    walk: Callable[[Block], Tensor],
    matrix: SparseMatrix,
    parts: Parts,
    starts: Tensor | None,
    hops: int | None,
) -> Tensor:
    """``[len(starts), F]``, from ``walk(block) -> [R, F]`` on blocks that share out the starts.

    The backward pass walks each block again, so only one trajectory is ever held.

    Args:
        starts: None stands for all nodes.
        hops: How many products a walker makes, if nothing beyond their reach matters to it.
    """
    nodes = requests = torch.arange(matrix.size, device=matrix.col.device)
    if starts is not None:
        requests = torch.arange(len(starts), device=starts.device)
    pending = [_lay_out(matrix, nodes, *parts, requests, nodes if starts is None else starts)]
    results: list[Tensor] = []
    served: list[Tensor] = []
    may_recompute = torch.is_grad_enabled() and not is_transformed()
    while pending:
        block = pending.pop()
        if not _fits(block):
            pending += [_restrict(block, half, hops) for half in _halves(block) if half.any()]
        elif not (pending or results):
            return walk(block)
        else:
            recompute = may_recompute and matrix.value.requires_grad
            results.append(
                checkpoint(walk, block, use_reentrant=False) if recompute else walk(block)
            )
            served.append(block.requests)
    return torch.cat(results)[torch.cat(served).argsort()]


def _budget(device: torch.device) -> int:
    return CPU_BLOCK if device.type == "cpu" else DEVICE_BLOCK


def _fits(block: Block) -> bool:
    if block.parts[1] == 1:
        return block.width <= block_width(block.matrix.size, block.row.device)
    return block.matrix.size * block.width <= _budget(block.row.device) or block.width == 1


def _lay_out(
    matrix: SparseMatrix, nodes: Tensor, part: Tensor, count: int, requests: Tensor, row: Tensor
) -> Block:
    """Give the distinct starts of each part the columns 0, 1, ..."""
    ordered, order = part.sort(stable=True)
    earlier = offsets(torch.zeros_like(part).index_fill(0, row, 1)[order])
    first = earlier[boundaries(ordered, count)]
    column = torch.empty_like(part).scatter(0, order, earlier[:-1] - first[ordered])
    width = int(first.diff().max()) if count else 0
    return Block(matrix, nodes, (part, count), requests, row, column[row], width)


def _halves(block: Block) -> tuple[Tensor, Tensor]:
    """Masks of the requests. Parts with equally many starts stay together, to fill the columns."""
    starts = block.row.unique()
    owner = block.parts[0][starts]
    crowd = sum_by(torch.ones_like(owner), owner, block.parts[1])[owner]
    starts = starts[(crowd * block.parts[1] + owner).argsort(stable=True)]
    is_early = torch.isin(block.row, starts[: len(starts) // 2])
    return is_early, ~is_early


def _restrict(block: Block, chosen: Tensor, hops: int | None) -> Block:
    """The ``chosen`` requests, on the nodes within their reach. On roads, that is very few."""
    matrix, row = block.matrix, block.row[chosen]
    if hops is None:
        kept = torch.isin(block.parts[0], block.parts[0][row].unique())
    else:
        links = matrix._replace(value=torch.ones_like(matrix.col, dtype=torch.float32))
        kept = torch.zeros_like(block.parts[0], dtype=torch.bool).index_fill(0, row, True)
        for _ in range(hops):
            kept, before = kept | ((links @ kept[:, None].float())[:, 0] > 0), kept
            if torch.equal(kept, before):
                break
    nodes, number = kept.nonzero()[:, 0], kept.cumsum(0) - 1
    if len(nodes) < matrix.size:
        sizes = matrix.rowptr.diff()[nodes]
        entries = ranges(matrix.rowptr[nodes], sizes)
        inside = kept[matrix.col[entries]]
        rowptr, entries = offsets(inside)[offsets(sizes)], entries[inside]
        col, value = number[matrix.col[entries]], matrix.value[entries]
        matrix = SparseMatrix(rowptr, col, value, matrix.symmetric)
    parts = components(matrix.rowptr, matrix.col, matrix.symmetric)
    return _lay_out(matrix, block.nodes[nodes], *parts, block.requests[chosen], number[row])
