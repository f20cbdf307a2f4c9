"""Return probabilities, by the cheapest route for each graph."""

import math

import torch
from torch import Tensor

from ..graph import Graph
from ..graph.segments import interleave, ranges
from ..graph.stacks import walk_from_nodes
from ..graph.tiles import Tile, inner
from ._inputs import check_rows
from ._powers import MAX_NODES, returns_of_many, returns_of_one

TOLERANCE = 64  # a walk has mixed once it is this many rounding errors from stationary


def returns_along_edges(graph: Graph, walk_length: int, nodes: Tensor | None = None) -> Tensor:
    """Return probabilities of a walker that is lost at a sink: the diagonals of ``N^t``."""
    # A GPU's dense product may round to TF32.
    if graph.weight.is_cpu and graph.num_nodes <= MAX_NODES and not graph.is_tracked:
        returns = returns_of_one(graph, walk_length)
        return returns if nodes is None else returns[nodes]
    check_rows(graph, nodes, walk_length)
    if graph.weight.is_cpu and graph.num_nodes and nodes is None:
        is_small = graph.sizes <= MAX_NODES
        if is_small.all():
            return returns_of_many(graph, walk_length)
        if (is_small & (graph.sizes > 0)).any():
            halves = [mask.nonzero()[:, 0] for mask in (is_small, ~is_small)]
            return interleave(
                [returns_along_edges(graph.select(half), walk_length) for half in halves],
                [ranges(graph.ptr[half], graph.sizes[half]) for half in halves],
            )
    if nodes is None and not graph.directed and graph.pattern.is_thin:
        return _without_walking_from_leaves(graph, walk_length)
    return _walk(graph, walk_length, nodes)


def _without_walking_from_leaves(graph: Graph, length: int) -> Tensor:
    """A leaf's walk is its neighbour's, with one step before it and one after."""
    rowptr, counts = graph.pattern.rowptr, graph.pattern.rowptr.diff()
    leaves = (counts == 1).nonzero()[:, 0]
    leaves = leaves[counts[graph.col[rowptr[leaves]]] > 1]
    if len(leaves) == 0:
        return _walk(graph, length, None)
    is_start = torch.ones_like(counts, dtype=torch.bool).index_fill_(0, leaves, False)
    starts, entries = is_start.nonzero()[:, 0], rowptr[leaves]
    walked, neighbours = _walk(graph, length, starts), graph.col[entries]
    delayed = torch.cat([walked.new_tensor([0, 1]).expand(len(starts), 2), walked], 1)[:, :length]
    back = (graph.weight[entries] / graph.degree[neighbours])[:, None]
    derived = delayed[is_start.cumsum(0)[neighbours] - 1] * back
    return interleave([walked, derived], [starts, leaves])


def _walk(graph: Graph, walk_length: int, nodes: Tensor | None) -> Tensor:
    kernel, parts = _Returns(walk_length, nodes is None), (graph.batch, graph.num_graphs)
    steps = walk_length if graph.directed else (walk_length + 1) // 2
    return walk_from_nodes(kernel, steps, graph.normalized, graph.degree, parts, nodes)


class _Returns:
    """The tile kernel. A walk that has mixed stops, and later steps get the stationary value.

    An even return probability's excess over that value bounds every later deviation. It bounds the
    gradient's only once all of a graph's walks have mixed, which proves a spectral gap.
    """

    def __init__(self, length: int, all_nodes: bool) -> None:
        self.length = length
        self.mixed_by = 0 if all_nodes else length  # over the tiles of the forward pass

    def __call__(self, tile: Tile) -> Tensor:
        volume = tile.degree.sum(1).clamp(min=torch.finfo(tile.degree.dtype).tiny)
        stationary = tile.degree[..., 0].gather(1, tile.origin[:, 0]) / volume
        if torch.is_grad_enabled():
            returns = _returns(self.mixed_by or self.length, tile, None)
        else:
            # Thin graphs mix too slowly to repay the checks, and a GPU would stall on them.
            may_stop = tile.matrix.symmetric and not tile.matrix.pattern.is_thin and volume.is_cpu
            mixed = (
                stationary * (1 + TOLERANCE * torch.finfo(volume.dtype).eps) if may_stop else None
            )
            returns = _returns(self.length, tile, mixed)
            self.mixed_by = max(self.mixed_by, len(returns))
        returns += [stationary] * (self.length - len(returns))
        return torch.stack(returns).permute(1, 2, 0)


def _returns(length: int, tile: Tile, mixed: Tensor | None) -> list[Tensor]:
    """Up to ``length`` steps' return probabilities; fewer if an even one falls to ``mixed``.

    If ``N`` is symmetric, ``(N^(s+t))_ii = <N^s e_i, N^t e_i>``, which halves the products.
    """
    steps = (length + 1) // 2 if tile.matrix.symmetric else length
    sure = steps  # the steps that will be taken, whose returns need no inner product
    if mixed is not None:  # the excess shrinks by about the degree with each step, at best
        size, pattern = tile.degree.shape[1], tile.matrix.pattern
        excess = TOLERANCE * torch.finfo(mixed.dtype).eps / size
        sure = min(steps, round(math.log(excess, pattern.size / len(pattern.col))))
    returns: dict[int, Tensor] = {}
    previous = q = tile.first_step()
    for step in range(1, steps + 1):
        if step > 1:
            previous, q = q, tile.matrix @ q
        if step <= sure:
            returns[step] = q.gather(1, tile.origin)[:, 0]
        if sure < 2 * step - 1 <= length:
            returns[2 * step - 1] = inner(previous, q)
        if sure < 2 * step <= length:
            returns[2 * step] = inner(q, q)
            if mixed is not None and step >= sure and (returns[2 * step] <= mixed).all():
                break
    return [returns[step] for step in range(1, len(returns) + 1)]
