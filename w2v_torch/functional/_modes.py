"""The route for dense graphs, where one eigendecomposition costs less than a walk's products."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..graph import Graph
from ..graph.segments import interleave

MIN_NODES = 512
COST = 4  # of an eigendecomposition, in multiples of n^3 operations of the sparse product
MAX_EIGENVALUE = 0.9  # nearer to 1, only a walk keeps the small differences between steps

Modes = tuple[Tensor, Tensor]
"""Eigenvalues ``[K]`` of ``N`` without its stationary mode, and each node's share ``[n, K]``."""


def by_modes_or_walk(
    graph: Graph,
    nodes: Tensor | None,
    products: int,
    spectral: Callable[[int, Modes], Tensor],
    walk: Callable[[Tensor | None], Tensor],
) -> Tensor:
    """``walk(nodes)``; on dense graphs, rows of ``spectral(graph's number, its modes)`` instead."""
    is_possible = graph.weight.is_cpu and not graph.directed and not graph.is_tracked
    if not is_possible or products * len(graph.col) < COST * MIN_NODES**2:
        return walk(nodes)
    starts = torch.arange(graph.num_nodes) if nodes is None else nodes
    owner, sizes = graph.batch[starts], graph.sizes.double()
    work = products * graph.edge_ptr.diff() * owner.bincount(minlength=len(sizes))
    results, places, rest = [], [], torch.ones_like(starts, dtype=torch.bool)
    for number in ((sizes >= MIN_NODES) & (work >= COST * sizes**3)).nonzero()[:, 0].tolist():
        if modes := graph.remember(("modes", number), partial(_decompose, graph, number)):
            places.append((owner == number).nonzero()[:, 0])
            results.append(spectral(number, modes)[starts[places[-1]] - graph.ptr[number]])
            rest[places[-1]] = False
    if not results:
        return walk(nodes)
    return interleave([*results, walk(starts[rest])], [*places, rest.nonzero()[:, 0]])


def _decompose(graph: Graph, number: int) -> Modes | None:
    first, last = graph.ptr[number : number + 2].tolist()
    entries, size = slice(*graph.edge_ptr[number : number + 2].tolist()), last - first
    degree = graph.degree[first:last].double()
    limit = degree / degree.sum()
    root = limit.sqrt().to(graph.dtype)
    place = graph.col[entries].add(graph.row[entries], alpha=size).sub_(first * (size + 1))
    matrix = root.outer(-root).view(-1).scatter_add_(0, place, graph.normalized.value[entries])
    values, vectors = torch.linalg.eigh(matrix.view(size, size))
    if values.abs().max() > MAX_EIGENVALUE:
        return None
    values = values * (values.abs() > 100 * torch.finfo(graph.dtype).eps)
    # Removing the stationary mode moved it to zero; a negative share there cancels it.
    shares = torch.cat([vectors.square().double(), -limit[:, None]], 1)
    return torch.cat([values, values.new_zeros(1)]).double(), shares * (limit > 0)[:, None]
