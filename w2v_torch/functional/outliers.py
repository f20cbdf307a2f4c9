"""Evidence of structure that is too faint to show in any one node's walk.

A random graph's spectrum fills a semicircle. Weak blocks push one eigenvalue just past its edge,
and a small dense set draws a focusing walk.
"""

from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from ..graph import Graph, SparseMatrix
from ..graph.stacks import walk_from_nodes
from ._chebyshev import return_moments
from ._modes import Modes, by_modes_or_walk
from .focusing import focusing_walk
from .pooling import sum_pool
from .sampling import NodeSample

MIN_NEIGHBOURS = 4  # with no more, the semicircle reaches 1 and nothing can stand outside it
MIN_RADIUS = 0.01
ORDER = 24
DECAYS = (1, 0.75, 0.5, 0.25)
# Many similar columns, because a forest sees only a few at each split.
SCORES = [("upper", order, decay) for order in range(14, ORDER + 1, 2) for decay in DECAYS]
SCORES += [("lower", ORDER, decay) for decay in DECAYS]
GAINS, FOCUS_STEPS, FIRST_STEP = (1.0, 1.6), 8, 3

OUTLIER_NAMES = [f"{side}_edge_order{order}_decay{decay}" for side, order, decay in SCORES] + [
    f"focus_gain{gain}_{kind}_step{step}"
    for gain in GAINS
    for kind in ("energy", "concentration")
    for step in range(FIRST_STEP, FOCUS_STEPS + 1)
]


def outlier_profiles(graph: Graph, sample: NodeSample | None = None) -> Tensor:
    """``[G, len(OUTLIER_NAMES)]``; zeros if a graph is directed, or has too few edges per node."""
    out = graph.weight.new_zeros(graph.num_graphs, len(OUTLIER_NAMES))
    is_dense = graph.edge_ptr.diff() > MIN_NEIGHBOURS * graph.sizes
    chosen = is_dense.nonzero()[:, 0]
    if graph.directed or len(chosen) == 0:
        return out
    if len(chosen) < graph.num_graphs:
        if sample is not None:
            kept = is_dense[graph.batch]
            inside = kept[sample.nodes]
            sample = NodeSample((kept.cumsum(0) - 1)[sample.nodes[inside]], sample.weight[inside])
        graph = graph.select(chosen)
    moments = spectral_moments(graph, ORDER, sample)
    scores = (2 * moments @ moments.new_tensor(_score_weights())).asinh()
    focus = quick_focus(graph)[..., FIRST_STEP - 1 :]
    return out.index_copy(0, chosen, torch.cat([scores.to(graph.dtype), focus.flatten(1)], 1))


def quick_focus(graph: Graph) -> Tensor:
    """``[G, len(GAINS), 2, FOCUS_STEPS]``: an untrained focusing walk's two read-outs."""
    gain = graph.weight.new_tensor(GAINS)
    focus = focusing_walk(
        graph, FOCUS_STEPS, gain, torch.full_like(gain, -3), torch.ones_like(gain)
    )
    return torch.stack([focus.energy.asinh(), focus.concentration], 2)


def spectral_moments(graph: Graph, order: int, sample: NodeSample | None = None) -> Tensor:
    """``[G, order + 1]``: ``sum T_k(lambda / r)`` over the non-stationary eigenvalues of ``N``.

    ``r`` is twice their root mean square, the semicircle's radius. In a random graph the moments
    are independent counts of signed cycles, with variance ``k / 2``.
    """
    normalized, edge_ptr = graph.normalized, graph.edge_ptr
    component, count = graph.components
    stationary = graph.sum_nodes((graph.degree > 0) / component.bincount()[component].double())
    squares = sum_pool(normalized.value.double().square()[:, None], edge_ptr)[:, 0] - stationary
    modes = graph.sizes - graph.component_batch.bincount(minlength=graph.num_graphs)
    radius = (4 * squares / modes.clamp(min=1)).clamp(min=MIN_RADIUS**2).sqrt()

    def spectral(number: int, modes: Modes) -> Tensor:
        values, shares = modes
        scaled = values[:, None] / radius[number]
        return shares @ torch.special.chebyshev_polynomial_t(scaled, torch.arange(order + 1))

    def walk(nodes: Tensor | None) -> Tensor:
        scale = radius.to(graph.dtype).repeat_interleave(
            edge_ptr.diff(), output_size=len(graph.col)
        )
        matrix = SparseMatrix(graph.pattern, normalized.value / scale, symmetric=True)
        kernel = partial(return_moments, order + 1, magnified=True)
        parts = component, count
        return walk_from_nodes(
            kernel, order // 2, matrix, graph.safe_degree, parts, nodes, local=False
        )

    nodes, weight = sample or (None, None)
    moments = by_modes_or_walk(graph, nodes, order // 2, spectral, walk)
    return sum_pool(moments, graph.ptr if sample is None else sample.ptr(graph), weight)


@cache
def _score_weights() -> np.ndarray:
    """``[ORDER + 1, len(SCORES)]``. With decay 1 and no taper, the best test at the threshold."""
    k = np.arange(ORDER + 1)
    columns = []
    for side, order, decay in SCORES:
        taper = np.cos(np.pi / 2 * k / (order + 1)) * ((k >= 3) & (k <= order))
        columns.append(taper * (1 if side == "upper" else -1) ** k / k.clip(1) ** decay)
    return np.stack(columns, 1)
