"""Evidence of structure that is too faint to show in any one node's walk.

A random graph's spectrum fills a semicircle. Weak blocks push one eigenvalue just past its upper or
lower end, and a small dense set draws a focusing walk.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import Graph
from ..ops import CHEBYSHEV, boundaries, sum_by, walk_products
from ._constants import constant
from ._inputs import check_rows
from .focusing import focusing_walk
from .pooling import sum_pool
from .sampling import NodeSample
from .walks import returns_along_edges

MIN_NEIGHBOURS = 4  # with no more, the semicircle reaches 1 and nothing can stand outside it
MIN_RADIUS = 0.01
MAX_ORDER = 128  # beyond it, a polynomial of 1 / MIN_RADIUS overflows float64
ROUNDING = 16  # this many rounding errors of an even return probability may hide in the next one
ORDER = 24
DECAYS = (1, 0.75, 0.5, 0.25)
# Many similar columns, because a forest sees only a few at each split.
SCORES = [("upper", order, decay) for order in range(14, ORDER + 1, 2) for decay in DECAYS]
SCORES += [("lower", ORDER, decay) for decay in DECAYS]
GAINS, FOCUS_STEPS, FIRST_STEP = (1.0, 1.6), 8, 3
FOCUS_BIAS = -3.0  # about one node in twenty is in focus

OUTLIER_NAMES = [f"{side}_edge_order{order}_decay{decay}" for side, order, decay in SCORES] + [
    f"focus_gain{gain}_{kind}_step{step}"
    for gain in GAINS
    for kind in ("energy", "concentration")
    for step in range(FIRST_STEP, FOCUS_STEPS + 1)
]


class Spectrum(NamedTuple):
    """What one Chebyshev walk gives.

    Attributes:
        returns: ``[nodes, walk_length]`` return probabilities.
        moments: ``[G, ORDER + 1]``: ``sum T_k(lambda / r)`` over the non-stationary eigenvalues of
            ``N``. ``r`` is twice their root mean square, the semicircle's radius. In a random
            graph the moments are independent counts of signed cycles, with variance ``k / 2``.
    """

    returns: Tensor
    moments: Tensor


def returns_and_outliers(
    graph: Graph, walk_length: int, sample: NodeSample | None = None
) -> tuple[Tensor, Tensor]:
    """Return probabilities ``[nodes, T]`` and scores ``[G, len(OUTLIER_NAMES)]``, from one walk.

    The scores are zero if a graph is directed, or has too few edges per node.
    """
    nodes = None if sample is None else sample.nodes
    scores = graph.degree.new_zeros(graph.num_graphs, len(OUTLIER_NAMES))
    is_dense = graph.edge_ptr.diff() > MIN_NEIGHBOURS * graph.sizes
    inside = is_dense[graph.batch if nodes is None else graph.batch[nodes]]
    graphs, rows = torch.stack([is_dense.sum(), inside.sum()]).tolist()
    if graph.directed or graphs == 0:
        return returns_along_edges(graph, walk_length, nodes), scores

    if graphs == graph.num_graphs:
        chosen, dense = torch.arange(graphs, device=graph.device), graph
        returns, moments = spectrum(graph, walk_length, sample)
    else:
        chosen, order = (~is_dense).argsort(stable=True)[:graphs], (~inside).argsort(stable=True)
        starts, dense = order if nodes is None else nodes[order], graph.select(chosen)
        weight = graph.degree.new_ones(rows) if sample is None else sample.weight[order[:rows]]
        returns, moments = spectrum(graph, walk_length, NodeSample(starts[:rows], weight))
        others = returns_along_edges(graph, walk_length, starts[rows:])
        returns, moments = torch.cat([returns, others])[order.argsort()], moments[chosen]
    ends = (2 * moments @ constant(_score_weights, graph.device)).asinh().to(graph.dtype)
    focus = quick_focus(dense)[..., FIRST_STEP - 1 :].flatten(1)
    return returns, scores.index_copy(0, chosen, torch.cat([ends, focus], 1))


def quick_focus(graph: Graph) -> Tensor:
    """``[G, len(GAINS), 2, FOCUS_STEPS]``: an untrained focusing walk's two read-outs."""
    gain = torch.linspace(*GAINS, len(GAINS), dtype=graph.dtype, device=graph.device)
    bias, memory = torch.full_like(gain, FOCUS_BIAS), torch.ones_like(gain)
    focus = focusing_walk(graph, FOCUS_STEPS, gain, bias, memory)
    return torch.stack([focus.energy.asinh(), focus.concentration], 2)


def spectrum(graph: Graph, walk_length: int, sample: NodeSample | None = None) -> Spectrum:
    """From all nodes, or from ``sample``, which then estimates the moments."""
    nodes, weight = sample or (None, None)
    check_rows(graph, nodes, 4 * max(walk_length, ORDER))
    own, radius = slice(None) if nodes is None else nodes, _radius(graph)
    # Past 1, powers of the radius would magnify the rounding in the moments.
    unit, length = radius.clamp(max=1), walk_length if walk_length <= MAX_ORDER else 0
    moments = chebyshev_moments(graph, nodes, max(length, ORDER) + 1, unit)
    owner, limit = graph.batch[own], (graph.stationary / graph.reach)[own, None]

    powers = constant(_powers_as_chebyshev, graph.device, length)
    steps = torch.arange(1, length + 1, device=graph.device)
    returns = limit + moments[:, : length + 1] @ powers * (unit[:, None] ** steps)[owner]
    # Where no odd walk closes, that sum cancels to rounding noise, which should be zero.
    before = torch.nn.functional.pad(returns.detach(), (1, 0), value=1)[:, :-1]
    is_real = (returns > ROUNDING * torch.finfo(graph.dtype).eps * before) | (steps % 2 == 0)
    returns = (returns * (is_real & (graph.degree[own, None] > 0))).to(graph.dtype)
    if length != walk_length:
        returns = returns_along_edges(graph, walk_length, nodes)

    totals = sum_pool(moments[:, : ORDER + 1], boundaries(owner, graph.num_graphs), weight)
    return Spectrum(returns, _stretched(totals, unit / radius).where(radius[:, None] > 1, totals))


def chebyshev_moments(
    graph: Graph, nodes: Tensor | None, count: int, unit: Tensor | None = None
) -> Tensor:
    """``[nodes, count]`` in float64: ``T_k(N / unit)_ii`` without the stationary mode.

    ``2 T_a T_b = T_(a+b) + T_(a-b)`` gives two moments for each step. ``unit`` is ``[G]``.
    """
    normalized, degree = graph.normalized, graph.safe_degree
    factor = (
        2 if unit is None else (2 / unit).to(graph.dtype)[graph.batch].index_select(0, graph.row)
    )
    twice = normalized._replace(value=normalized.value * factor)
    length = max(count - 1, 1)
    products = walk_products(twice, graph.ptr, nodes, length, CHEBYSHEV, degree, graph.components)
    component, parts = graph.components
    zeroth = 1 - degree.double() / sum_by(degree.double(), component, parts)[component]
    products = torch.cat([(zeroth if nodes is None else zeroth[nodes])[:, None], products], 1)
    return 2 * products[:, :count] - products[:, torch.arange(count, device=graph.device) % 2]


def _radius(graph: Graph) -> Tensor:
    """``[G]``: twice the root mean square of the non-stationary eigenvalues."""
    component, count = graph.components
    normalized = graph.normalized
    squares = normalized._replace(value=normalized.value.square())
    trace = graph.sum_nodes((squares @ squares.value.new_ones(graph.num_nodes, 1))[:, 0].double())
    has_edges = sum_by(graph.rowptr.diff(), component, count) > 0
    stationary, parts = (
        sum_by(flag.long(), graph.component_batch, graph.num_graphs)
        for flag in (has_edges, torch.ones_like(has_edges))
    )
    mean_square = (trace - stationary) / (graph.sizes - parts).clamp(min=1)
    return (4 * mean_square).clamp(min=MIN_RADIUS**2).sqrt()


def _stretched(moments: Tensor, factor: Tensor) -> Tensor:
    """The moments ``[G, K]`` of ``factor [G] <= 1`` times the eigenvalues, by Gauss quadrature."""
    count = moments.shape[1]
    order = torch.arange(count, dtype=moments.dtype, device=moments.device)
    angle = torch.pi * (order + 0.5) / count
    masses = (moments * (1 + order.sign())) @ (order[:, None] * angle).cos() / count
    moved = (factor[:, None] * angle.cos()).acos()
    return (masses[..., None] * (moved[..., None] * order).cos()).sum(1)


def _powers_as_chebyshev(length: int) -> np.ndarray:
    """``[length + 1, length]``: column ``t - 1`` holds ``x^t`` as a sum of ``T_k(x)``."""
    table = np.zeros((length + 1, length))
    for t in range(1, length + 1):
        table[: t + 1, t - 1] = np.polynomial.chebyshev.poly2cheb([0] * t + [1])
    return table


def _score_weights() -> np.ndarray:
    """``[ORDER + 1, len(SCORES)]``. With decay 1 and no taper, the best test at the threshold."""
    k = np.arange(ORDER + 1)
    columns = []
    for side, order, decay in SCORES:
        taper = np.cos(np.pi / 2 * k / (order + 1)) * ((k >= 3) & (k <= order))
        columns.append(taper * (1 if side == "upper" else -1) ** k / k.clip(1) ** decay)
    return np.stack(columns, 1)
