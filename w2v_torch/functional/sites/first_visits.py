"""The chance that a walk has found node ``j`` within ``n`` steps, having started elsewhere.

Its generating function is exactly ``(visits(z) / returns(z) - 1 / V) / (1 - z)``, the paper's
relation (15) averaged over starts. A contour integral turns that back into values.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from ...graph import Graph
from ...ops import is_transformed, sum_by
from .resolvents import ChebyshevSeries, factored_resolvents

SHORT = 127  # up to here a circle gives the exact coefficients
TOLERANCE = 3e-3
MAX_MOMENTS = 2**15


def found_by_series(
    graph: Graph, nodes: Tensor, steps: Tensor, importance: Tensor, max_moments: int = MAX_MOMENTS
) -> tuple[Tensor, Tensor]:
    """Chances ``[len(nodes), S]``, and whether they have converged, ``[G, S]``.

    Each graph gets more moments until its sum, weighted by ``importance``, stops changing.
    """
    longest, owner = int(steps.max()), graph.batch[nodes]
    enough = math.ceil(6 * math.sqrt(longest))
    # With fewer, a bottleneck between two well-mixed halves could pass for convergence.
    count = min(max(SHORT + 1, enough // 64), longest + 1, MAX_MOMENTS)
    found = torch.zeros(len(nodes), len(steps), dtype=torch.float64, device=graph.device)
    settled = torch.zeros(graph.num_graphs, len(steps), dtype=torch.bool, device=graph.device)
    while True:
        rows = (~settled.all(1))[owner].nonzero()[:, 0]
        series = ChebyshevSeries(graph, nodes[rows], count)
        invert = partial(_invert, steps, graph.sizes[owner[rows]], series)
        fine = invert(partial(series, taper=count))
        with torch.no_grad():
            change = (fine - invert(partial(series, taper=0.7 * count))).abs()
            excess = (change - TOLERANCE * fine.abs()) * importance[rows, None]
        found = found.index_copy(0, rows, fine)
        settled = (sum_by(excess, owner[rows], graph.num_graphs) <= 0) | (steps <= SHORT)
        if settled.all() or count >= max_moments:
            return found, settled
        count = min(4 * count, max(enough, 2 * count), max_moments)


def found_by_factoring(graph: Graph, nodes: Tensor, steps: Tensor) -> Tensor:
    """Chances ``[len(nodes), S]``, without a gradient."""
    if is_transformed() or (graph.weight.requires_grad and torch.is_grad_enabled()):
        raise ValueError("method='factor' has no gradient; use method='resolvent'")
    short = ChebyshevSeries(graph, nodes, int((steps * (steps <= SHORT)).max()) + 1)
    long = partial(factored_resolvents, graph, nodes)
    return _invert(steps, graph.sizes[graph.batch[nodes]], short, long)


def _invert(
    steps: Tensor,
    sizes: Tensor,
    short: Callable[[Tensor], Tensor],
    long: Callable[[Tensor], Tensor],
) -> Tensor:
    """Values at the sorted ``steps``, from the generating functions ``short`` and ``long``."""
    columns = []
    few = steps[steps <= SHORT].double()
    contours = [(short, *_circle(few))] if len(few) else []
    contours += [(long, *c) for c in _parabolas(steps[steps > SHORT].double())]
    for resolvents, z, weights in contours:
        returns, visits = resolvents(z)
        columns.append(
            (((visits / returns - 1 / sizes[:, None].double()) / (1 - z)) @ weights).real
        )
    return torch.cat(columns, 1)


def _circle(steps: Tensor) -> tuple[Tensor, Tensor]:
    """Points ``[P]`` on the upper half of a circle, and the weights ``[P, S]`` of Cauchy's sum."""
    count = int(steps.max()) + 1
    angle = math.pi * (torch.arange(count).to(steps) + 0.5) / count
    log_z = math.log(1e-12) / (2 * count) + 1j * angle
    return log_z.exp(), (-log_z[:, None] * steps).exp() / count


def _parabolas(steps: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Contours round ``z = 1`` (Weideman and Trefethen 2007), each for steps within a factor 8.

    The error is near ``exp(-4 pi)``. They miss only the alternation of odd and even
    steps on bipartite graphs, which is a fraction of one site.
    """
    while len(steps):
        served, steps = steps[steps <= 8 * steps[0]], steps[steps > 8 * steps[0]]
        extent = math.sqrt(8 * served[-1] / served[0] + 1)
        count = math.ceil(2 * extent)
        scale = math.pi * count / (4 * extent * served[-1])
        u = 1 + 1j * extent * (torch.arange(count).to(served) + 0.5) / count
        s = scale * u * u
        weights = (2 * scale * extent / (math.pi * count) * u)[:, None] * (
            s[:, None] * served
        ).exp()
        yield (-s).exp(), weights
