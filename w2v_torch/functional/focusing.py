"""A walk that sharpens its distribution after every step (approximate message passing)."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..graph import Graph, SparseMatrix
from ..graph.segments import sort_within, sum_by
from ._metrics import safe_sqrt

TIE_WIDTH = 0.01


class Focus(NamedTuple):
    """The last distributions ``q [N, C]``, and two read-outs ``[G, C, steps]``.

    Attributes:
        energy: ``<q, u> / (|q|^2 sqrt(n))``: how much denser than chance the focus is.
        concentration: ``log(n |q|^2)``: zero while ``q`` is uniform.
    """

    q: Tensor
    energy: Tensor
    concentration: Tensor


def focusing_walk(
    graph: Graph,
    steps: int,
    gain: Tensor,
    bias: Tensor,
    memory: Tensor,
    region: Tensor | None = None,
) -> Focus:
    """Walk ``C`` channels from the uniform ``q``; ``gain``, ``bias`` and ``memory`` are ``[C]``.

    With ``rho`` and ``var`` the mean and variance of ``A``'s off-diagonal entries::

        u     = (A q - rho (1 - q)) / sqrt(var)           one centred step
        h     = (u - memory slope q_previous) / |q|       without the echo of the step before
        r     = sigmoid(gain (h - mean(h)) + bias)
        slope = gain sum(r (1 - r)) / sum(r) / |q|
        q     = r / sum(r)

    Args:
        region: ``[N, C]`` values from 0 to 1 that confine each channel to some nodes.
    """
    batch, total = graph.batch, graph.sum_nodes
    size = graph.sizes.clamp(min=1).double()[:, None]
    weight = graph.weight.double() * (graph.row != graph.col)
    adjacency = SparseMatrix(graph.pattern, weight, symmetric=not graph.directed).T
    rho, scale = (value[batch, None] for value in _edge_moments(graph, weight))
    if region is None:
        region = weight.new_ones(graph.num_nodes, len(gain))

    def rounded(state: Tensor) -> Tensor:
        # The walk magnifies any difference between two equivalent nodes until it picks one. Taking
        # each step in float64 and rounding its result leaves none, however the nodes are numbered.
        return state.to(graph.dtype).double()

    def normalize(r: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mass = total(r).clamp(min=1e-30)
        q = rounded(r / mass.index_select(0, batch))
        return q, mass, total(q * q).clamp(min=1 / size).sqrt()

    uniform, _, length = normalize(region.double())
    q, echo = uniform, torch.zeros_like(uniform)
    energies, concentrations = [], []
    for _step in range(steps):
        u = (adjacency @ q - rho * (1 - q)) * scale
        energies.append(total(q * u) / (length.square() * size.sqrt()))
        h = (u - echo) * (gain / length).index_select(0, batch)
        chance = (h + (bias - total(uniform * h)).index_select(0, batch)).clamp(min=-30).sigmoid()
        r = region * chance
        previous, slope = q, memory * gain * total(r * (1 - chance)) / length
        q, mass, length = normalize(r)
        echo = rounded((slope / mass).index_select(0, batch) * previous)
        concentrations.append((size * length.square()).log())
    results = q, torch.stack(energies, 2), torch.stack(concentrations, 2)
    return Focus(*(result.to(graph.dtype) for result in results))


def leading_neighbourhoods(graph: Graph, score: Tensor, count: int) -> Tensor:
    """``[N, count]``: column ``c`` marks the ``c``-th best node by ``score``, and its neighbours.

    Nodes whose scores are within about ``TIE_WIDTH`` share a place, so numbering cannot matter.
    """
    rank = torch.arange(count, device=graph.device).minimum(graph.sizes[graph.batch, None] - 1)
    leaders = score[sort_within(-score, graph.batch)][graph.ptr[graph.batch, None] + rank]
    share = torch.exp(-((score[:, None] - leaders) / TIE_WIDTH).double().square().clamp(max=50))
    share = share / graph.sum_nodes(share)[graph.batch]
    links = SparseMatrix(graph.pattern, (graph.row != graph.col).double(), not graph.directed)
    return (links.T @ share + share).to(graph.dtype)


def _edge_moments(graph: Graph, weight: Tensor) -> tuple[Tensor, Tensor]:
    """``rho`` and ``1 / sqrt(var)`` of each graph; the second is zero if all pairs are alike."""
    pairs = (graph.sizes * (graph.sizes - 1)).clamp(min=1)
    mean, square = (
        graph.sum_nodes(sum_by(values, graph.row, graph.num_nodes)) / pairs
        for values in (weight, weight * weight)
    )
    varies = square - mean.square() > 1e-10 * square
    spread = safe_sqrt(torch.where(varies, square - mean.square(), 1))
    return mean, varies / spread
