"""Runs a walk from many starts on many graphs at once.

A *part* is a set of nodes that no walker leaves: a graph or a connected component. Parts of
similar size are padded to ``n`` nodes and stacked ``g`` deep, so that one column of a tile
``[g, n, C]`` carries a walker in every part, and a large graph never pads a small one.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .patches import LARGE_PART, Cutter
from .segments import interleave, offsets, ranges, rank_within
from .sparse import Pattern, SparseMatrix
from .tiles import Kernel, Tile, tile_size, walk_in_tiles

PADDING = 1.15


class Stack(NamedTuple):
    """Equally padded parts: their numbers ``[g]``, matrix, and degrees ``[g, n, 1]``."""

    parts: np.ndarray
    matrix: SparseMatrix
    degree: Tensor

    def walk(self, kernel: Kernel, steps: int, origin: Tensor) -> Tensor:
        return walk_in_tiles(kernel, steps, Tile(self.matrix, self.degree, origin))


def walk_from_nodes(
    kernel: Kernel,
    steps: int,
    matrix: SparseMatrix,
    degree: Tensor,
    parts: tuple[Tensor, int],
    nodes: Tensor | None,
    *,
    local: bool = True,
) -> Tensor:
    """Apply ``kernel`` to a unit mass on each of ``nodes`` (default: all) -> ``[len(nodes), F]``.

    Args:
        steps: How far the kernel moves its walkers.
        parts: The part of each node, and the number of parts.
        local: Whether the kernel's result depends only on the nodes within ``steps`` of the start.
    """
    part, count = parts
    walk = partial(_walk_on_parts, kernel, steps)
    if not local or len(part) < LARGE_PART:
        return walk(matrix, degree, parts, nodes)
    sizes, cutter = torch.bincount(part, minlength=count), Cutter(matrix, steps)
    starts = torch.arange(len(part), device=part.device) if nodes is None else nodes
    owner, is_near = part[starts], torch.zeros_like(starts, dtype=torch.bool)
    for large in (sizes >= LARGE_PART).nonzero()[:, 0].tolist():
        own = owner == large
        if own.any() and cutter.stays_local(starts[own].cpu().numpy(), int(sizes[large])):
            is_near |= own
    if not is_near.any():
        return walk(matrix, degree, parts, nodes)

    near, far = is_near.nonzero()[:, 0], (~is_near).nonzero()[:, 0]
    results, places = [walk(matrix, degree, parts, starts[far])], [far]
    for cut in cutter.cut(starts[near].cpu().numpy()):
        patches = cut.owner, cut.num_patches
        results.append(walk(cut.matrix, degree[cut.nodes], patches, cut.starts))
        places.append(near[cut.served])
    return interleave(results, places)


def _walk_on_parts(
    kernel: Kernel,
    steps: int,
    matrix: SparseMatrix,
    degree: Tensor,
    parts: tuple[Tensor, int],
    nodes: Tensor | None,
) -> Tensor:
    part, count = parts
    rank, sizes = rank_within(part, count)
    if nodes is None:
        owner, position, column, columns = part, rank, rank, sizes
    else:
        owner, position = part[nodes], rank[nodes]
        column, columns = rank_within(owner, count)
    if len(owner) == 0:
        return _no_results(kernel, matrix)[0]

    wanted = columns.cpu().numpy()
    stacks, _ = _stack_parts(matrix, degree, part, rank, sizes, wanted)
    widths = [int(wanted[stack.parts].max()) for stack in stacks]
    first, lengths = _lay_out([stack.parts for stack in stacks], widths, count)
    slot = torch.from_numpy(first).to(part.device)[owner] + column
    # Spare columns repeat their part's first node, and their results are dropped.
    starts = position.new_zeros(sum(lengths)).index_copy_(0, slot, position).split(lengths)
    results = [
        stack.walk(kernel, steps, start.view(len(stack.parts), 1, -1)).flatten(0, 1)
        for stack, start in zip(stacks, starts, strict=True)
    ]
    return torch.cat(results).index_select(0, slot)


def walk_from_vectors(
    kernel: Kernel,
    steps: int,
    matrix: SparseMatrix,
    degree: Tensor,
    parts: tuple[Tensor, int],
    start: Tensor,
) -> Tensor:
    """Apply ``kernel`` to each part's rows of ``start [N, S]`` -> ``[parts, S, F]``."""
    part, count = parts
    if start.numel() == 0:
        empty = _no_results(kernel, matrix)
        return empty.new_zeros(count, start.shape[1], empty.shape[2])
    rank, sizes = rank_within(part, count)
    stacks, slot = _stack_parts(matrix, degree, part, rank, sizes, np.full(count, start.shape[1]))
    lengths = [stack.degree.numel() for stack in stacks]
    starts = start.new_zeros(sum(lengths), start.shape[1]).index_copy(0, slot, start)
    results = [
        stack.walk(kernel, steps, rows.unflatten(0, stack.degree.shape[:2]))
        for stack, rows in zip(stacks, starts.split(lengths), strict=True)
    ]
    order = np.concatenate([stack.parts for stack in stacks]).argsort()
    return torch.cat(results)[torch.from_numpy(order)]


def _no_results(kernel: Kernel, matrix: SparseMatrix) -> Tensor:
    """``[1, 0, F]``: the kernel on one isolated node and no start."""
    rowptr = matrix.pattern.rowptr.new_zeros(2)
    lone = SparseMatrix(Pattern(rowptr, rowptr[:0]), matrix.value[:0], matrix.symmetric)
    return kernel(Tile(lone, matrix.value.new_ones(1, 1, 1), rowptr.new_zeros(1, 1, 1)))[:, :0]


def _group_by_size(sizes: np.ndarray, columns: np.ndarray, tile: int) -> Iterator[np.ndarray]:
    """Runs of similarly sized parts that together fill at most one tile."""
    order = np.flatnonzero(columns)
    order = order[sizes[order].argsort(kind="stable")]
    sizes, columns = sizes[order], columns[order]
    begin = 0
    while begin < len(order):
        end = min(len(order), begin + tile // int(sizes[begin]) + 1)
        size, width = sizes[begin:end], np.maximum.accumulate(columns[begin:end])
        padded = size * width * np.arange(1, len(size) + 1)
        # A small tile costs the same as an empty one, so there any padding is free.
        fits = (padded <= tile) & ((size <= PADDING * size[0]) | (padded <= tile // 8))
        end = begin + max(1, int(fits.sum()))
        yield order[begin:end]
        begin = end


def _lay_out(
    groups: list[np.ndarray], widths: list[int], count: int
) -> tuple[np.ndarray, list[int]]:
    """Give each grouped part its group's width: its first slot, and each group's length."""
    lengths = [len(group) * width for group, width in zip(groups, widths, strict=True)]
    width = np.repeat(widths, [len(group) for group in groups])
    first = np.full(count, -1)
    first[np.concatenate(groups)] = width.cumsum() - width
    return first, lengths


def _stack_parts(
    matrix: SparseMatrix,
    degree: Tensor,
    part: Tensor,
    rank: Tensor,
    sizes: Tensor,
    columns: np.ndarray,
) -> tuple[list[Stack], Tensor]:
    """Stack the parts that have starts; also returns the row given to each of their nodes."""
    if len(sizes) == 1:
        return [Stack(np.zeros(1, int), matrix, degree.view(1, -1, 1))], rank
    size = sizes.cpu().numpy()
    groups = list(_group_by_size(size, columns, tile_size(part.device)))
    first, lengths = _lay_out(groups, [int(size[group[-1]]) for group in groups], len(size))
    is_aligned = len(groups[0]) == len(size) and size.min() == size.max()
    if is_aligned and (part.diff() >= 0).all():  # equal parts, already in their places
        whole = Stack(groups[0], matrix, degree.view(len(size), -1, 1))
        return [whole], torch.arange(len(part), device=part.device)
    first_row = torch.from_numpy(first).to(part.device)[part]
    nodes = (first_row >= 0).nonzero()[:, 0]
    slot = first_row + rank
    node_slot = slot[nodes]

    def spread(values: Tensor) -> Tensor:
        return values.new_zeros(sum(lengths)).index_copy(0, node_slot, values[nodes])

    old_rowptr = matrix.pattern.rowptr
    row_sizes = spread(old_rowptr.diff())
    rowptr, entries = offsets(row_sizes), ranges(spread(old_rowptr[:-1]), row_sizes)
    col = slot.index_select(0, matrix.pattern.col.index_select(0, entries))
    row_ends = np.cumsum([0, *lengths]).tolist()
    entry_ends = rowptr[row_ends].tolist()
    values = matrix.value.index_select(0, entries).split(np.diff(entry_ends).tolist())
    degrees = spread(degree).split(lengths)

    stacks = []
    for k, group in enumerate(groups):
        pattern = Pattern(
            rowptr[row_ends[k] : row_ends[k + 1] + 1] - entry_ends[k],
            col[entry_ends[k] : entry_ends[k + 1]] - row_ends[k],
        )
        block = SparseMatrix(pattern, values[k], matrix.symmetric)
        stacks.append(Stack(group, block, degrees[k].view(len(group), -1, 1)))
    return stacks, node_slot
