"""A walk that sharpens its distribution after every step (approximate message passing)."""

from typing import NamedTuple, Unpack

import torch
from torch import Tensor

from .._checks import check_count
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..ops import SparseMatrix, segment_argsort
from .metrics import safe_sqrt
from .pooling import max_pool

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


@full_precision
def focusing_walk(
    graph: GraphLike,
    steps: int,
    gain: Tensor,
    bias: Tensor,
    memory: Tensor,
    region: Tensor | None = None,
    **options: Unpack[GraphOptions],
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
    check_count("steps", steps)
    graph = as_graph(graph, **options)
    batch, total = graph.batch, graph.sum_nodes
    size = graph.sizes.clamp(min=1).double()[:, None]
    links = _links(graph)
    rho, scale = (value.index_select(0, batch) for value in _edge_moments(graph, links))
    links = links._replace(value=links.value * scale[:, 0].index_select(0, links.col))
    gain, bias, memory = (setting.to(size) for setting in (gain, bias, memory))
    expected, least_square = rho * scale, 1 / size

    def normalize(r: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mass = total(r).clamp(min=1e-30)
        # The walk magnifies any difference between two equivalent nodes until it picks one. Taking
        # each step in float64 and rounding its result leaves none, however the nodes are numbered.
        q = (r / mass.index_select(0, batch)).to(graph.dtype).double()
        return q, mass, total(q * q).clamp(min=least_square)

    start = size.new_ones(graph.num_nodes, len(gain)) if region is None else region.double()
    uniform, _, square = normalize(start)
    q, echo = uniform, torch.zeros_like(uniform)
    overlaps, squares = [], [square]
    for _step in range(steps):
        u = (links @ q).addcmul(expected, q - 1)
        overlaps.append(total(q * u))
        pace = gain / square.sqrt()
        h = (u - echo) * pace.index_select(0, batch)
        chance = (h + (bias - total(uniform * h)).index_select(0, batch)).clamp(min=-30).sigmoid()
        r = chance if region is None else start * chance
        previous, slope = q, memory * pace * total(r.addcmul(r, chance, value=-1))
        q, mass, square = normalize(r)
        echo = ((slope / mass).index_select(0, batch) * previous).to(graph.dtype)
        squares.append(square)
    square, size = torch.stack(squares, 2), size[..., None]
    energy = torch.stack(overlaps, 2) / (square[..., :-1] * size.sqrt())
    results = q, energy, (size * square[..., 1:]).log()
    return Focus(*(result.to(graph.result_dtype) for result in results))


def leading_neighbourhoods(graph: Graph, score: Tensor, count: int) -> Tensor:
    """``[N, count]``: column ``c`` marks the ``c``-th best node by ``score``, and its neighbours.

    Nodes whose scores are within about ``TIE_WIDTH`` share a place, so numbering cannot matter.
    """
    rank = torch.arange(count, device=graph.device).minimum(graph.sizes[graph.batch, None] - 1)
    ordered = score[segment_argsort(-score[:, None], graph.ptr)[:, 0]]
    leaders = ordered[graph.ptr[graph.batch, None] + rank]
    share = torch.exp(-((score[:, None] - leaders) / TIE_WIDTH).double().square().clamp(max=50))
    share = share / graph.sum_nodes(share)[graph.batch]
    links = graph.adjacency._replace(value=(graph.row != graph.col).double())
    return (links.T @ share + share).to(graph.dtype)


def _links(graph: Graph) -> SparseMatrix:
    """``A^T`` in float64, without self-loops, and in a unit whose squares cannot overflow."""
    weight = (graph.row != graph.col).double()
    if graph.value is not None:
        weight = weight * graph.value
        heaviest = max_pool(graph.degree.detach()[:, None], graph.ptr)[:, 0]
        weight = weight / heaviest[graph.batch].index_select(0, graph.row)
    return graph.adjacency._replace(value=weight).T


def _edge_moments(graph: Graph, links: SparseMatrix) -> tuple[Tensor, Tensor]:
    """``rho`` and ``1 / sqrt(var)``, both ``[G, 1]``; the second is zero if all pairs are alike."""
    pairs = (graph.sizes * (graph.sizes - 1)).clamp(min=1)[:, None]
    ones = links.value.new_ones(graph.num_nodes, 1)
    mean = square = graph.sum_nodes(links @ ones) / pairs
    if graph.value is not None:
        square = graph.sum_nodes(links._replace(value=links.value.square()) @ ones) / pairs
    varies = square - mean.square() > 1e-10 * square
    spread = safe_sqrt(torch.where(varies, square - mean.square(), 1))
    return mean, varies / spread
