"""A short embedding for comparing graphs of one size.

A test on a hundred simulations cannot use a thousand columns, so this keeps the walk quantities
that tell models apart, and pools them in few ways.
"""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from ..functional import return_probabilities, tree_return_probabilities
from ..functional.modes import extreme_modes
from ..functional.pooling import max_pool, mean_pool, quantile_pool, std_pool, sum_pool
from ..functional.sampling import NodeSample, sample_nodes
from ..functional.spectrum import GAINS, quick_focus
from ..functional.triangles import shared_neighbours
from ..functional.walks import landings
from ..graph import Graph

WALK_LENGTH = 16
LOOP_STEPS = (3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16)
LOCAL_STEPS = (3, 4, 8)
UPPER_MODES, LOWER_MODES = 7, 1
MODE_RANKS = (1, 2, 3, 5)
SETTLED_FOCUS = 4  # the focusing walk's earlier steps mostly show the degrees
MAX_STARTS = 512


def _local_loops(t: int) -> list[str]:
    return [f"{kind} one node's loops at step {t}" for kind in ("spread of", "most of")]


ASPECTS = {
    "degrees": [
        *(f"{kind} degree" for kind in ("least", "lower-quartile", "upper-quartile", "greatest")),
        *("degree spread", "degree skew", "log-degree spread"),
    ],
    "clustering": ["clustering coefficient", "transitivity", "returns by loops at step 3"],
    "longer loops": [
        *(f"returns by loops at step {t}" for t in LOOP_STEPS[1:]),
        *(f"returns at step {t}" for t in (4, 8, 16)),
        *_local_loops(4),
        *_local_loops(8),
    ],
    "communities": [
        *(f"community mode {rank}" for rank in MODE_RANKS),
        *("two-sided mode", "disconnected pairs"),
    ],
    "dense cores": [
        *("degree assortativity", "spread of neighbours' degrees", "returns at step 2"),
        *("edges in many triangles", "most such edges at one node", *_local_loops(3)),
        *(
            f"focusing walk's {kind}, gain {g}"
            for kind in ("energy", "concentration")
            for g in GAINS
        ),
    ],
}
"""The summaries' names, under the aspect of a network that each describes."""

NAMES = [name for names in ASPECTS.values() for name in names]


@torch.no_grad()
def summarise(graph: Graph, seed: int) -> Tensor:
    """``[G, len(NAMES)]`` for simple unweighted graphs with equally many nodes."""
    mean_degree = graph.degree.mean()
    counts = torch.full_like(graph.sizes, MAX_STARTS)
    sample = sample_nodes(graph, graph.degree + mean_degree, counts, seed)
    columns = (
        _degrees(graph)
        | _loops(graph, sample)
        | _triangles(graph, sample)
        | _communities(graph, seed)
        | _focus(graph)
    )
    return torch.stack([columns[name].flatten().double() for name in NAMES], 1)


def with_mode_gaps(summaries: np.ndarray) -> np.ndarray:
    """Appends to ``[G, F]`` how far each mode stands from each other one.

    The bulk of the spectrum moves with the degrees. A forest cannot subtract, so without these it
    would miss a mode that stands just outside it.
    """
    modes = [k for k, name in enumerate(NAMES) if "mode" in name]
    gaps = [summaries[:, a] - summaries[:, b] for a, b in combinations(modes, 2)]
    return np.column_stack([summaries, *gaps])


def _degrees(graph: Graph) -> dict[str, Tensor]:
    ptr, degree = graph.ptr, graph.degree[:, None]
    mean, spread = mean_pool(degree, ptr), std_pool(degree, ptr)
    z = (degree - mean[graph.batch]) / spread.clamp(min=1e-3)[graph.batch]
    neighbours = landings(graph, z, 1)[1]
    quantiles = quantile_pool(degree.log1p(), ptr, (0, 0.25, 0.75, 1)).unbind(1)
    return dict(zip(ASPECTS["degrees"], quantiles, strict=False)) | {
        "degree spread": spread.log1p(),
        "degree skew": mean_pool(z**3, ptr).asinh(),
        "log-degree spread": std_pool(degree.log1p(), ptr),
        "degree assortativity": mean_pool(z * neighbours * degree, ptr).div(mean).asinh(),
        "spread of neighbours' degrees": std_pool(neighbours, ptr),
    }


def _loops(graph: Graph, sample: NodeSample) -> dict[str, Tensor]:
    (nodes, weight), ptr = sample, sample.ptr(graph)
    mean_degree = graph.edge_ptr.diff() / graph.sizes
    returns = return_probabilities(graph, WALK_LENGTH, nodes=nodes).double()
    loops = returns - tree_return_probabilities(graph, WALK_LENGTH)[nodes]
    # Summed over the nodes these are traces. The stationary mode gives each a 1, and what is
    # left shrinks with the step as the bulk of the spectrum does.
    steps = torch.arange(1, WALK_LENGTH + 1, device=graph.device)
    bulk = (2 / mean_degree.sqrt()).clamp(max=1).double()[:, None] ** steps / steps
    excess = ((sum_pool(loops, ptr, weight) - 1) / (4 * bulk + 1e-6)).asinh()
    traces = sum_pool(returns, ptr, weight).log1p()
    columns = {f"returns by loops at step {t}": excess[:, t - 1] for t in LOOP_STEPS}
    columns |= {f"returns at step {t}": traces[:, t - 1] for t in (2, 4, 8, 16)}
    walks_per_return = graph.degree[nodes] * mean_degree[graph.batch[nodes]] ** 2
    for t in LOCAL_STEPS:
        local, (spread, most) = (loops[:, t - 1] * walks_per_return)[:, None], _local_loops(t)
        columns |= {spread: std_pool(local, ptr).asinh(), most: max_pool(local, ptr).asinh()}
    return columns


def _triangles(graph: Graph, sample: NodeSample) -> dict[str, Tensor]:
    (nodes, weight), ptr = sample, sample.ptr(graph)
    shared, node_ptr = shared_neighbours(graph, nodes)
    degree, closed = graph.degree[nodes, None], sum_pool(shared, node_ptr)
    pairs = (degree * (degree - 1)).clamp(min=1)
    # Ordered triples of neighbours that both ends of an edge share: cliques have many.
    triples = sum_pool(shared * (shared - 1) * (shared - 2), node_ptr)
    return {
        "clustering coefficient": mean_pool(closed / pairs, ptr, weight).sqrt(),
        "transitivity": (sum_pool(closed, ptr, weight) / sum_pool(pairs, ptr, weight)).sqrt(),
        "edges in many triangles": sum_pool(triples, ptr, weight).log1p(),
        "most such edges at one node": max_pool(triples, ptr).log1p(),
    }


def _communities(graph: Graph, seed: int) -> dict[str, Tensor]:
    values = extreme_modes(graph, UPPER_MODES, LOWER_MODES, seed)[0]
    return {f"community mode {rank}": values[:, rank - 1] for rank in MODE_RANKS} | {
        "two-sided mode": -values[:, -1],
        "disconnected pairs": graph.sum_nodes(1 - graph.reach).log1p(),
    }


def _focus(graph: Graph) -> dict[str, Tensor]:
    focus = quick_focus(graph)[..., SETTLED_FOCUS:].mean(3)
    return {
        f"focusing walk's {kind}, gain {gain}": focus[:, channel, read_out]
        for channel, gain in enumerate(GAINS)
        for read_out, kind in enumerate(("energy", "concentration"))
    }
