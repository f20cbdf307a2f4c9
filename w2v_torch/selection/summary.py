"""A short embedding for comparing graphs of one size.

A test on a hundred simulations cannot use a thousand columns, so this keeps the walk quantities
that tell models apart, and pools them in few ways.
"""

import torch

from ..functional import tree_return_probabilities
from ..functional.pooling import max_pool, mean_pool, quantile_pool, std_pool, sum_pool
from ..functional.sampling import sample_nodes
from ..functional.spectrum import GAINS, quick_focus
from ..functional.walks import landings, returns_along_edges
from ..graph import Graph
from ..ops import offsets, ranges, sum_by, walk_entries

WALK_LENGTH = 16
LOOP_STEPS = (3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16)
RETURN_STEPS = (2, 4, 8, 16)
LOCAL_STEPS = (3, 4, 8)
UNSAMPLED_NODES, SAMPLED_NODES = 2000, 512

NAMES = [
    *(f"{kind} degree" for kind in ("least", "lower-quartile", "upper-quartile", "greatest")),
    *("degree spread", "degree skew", "log-degree spread", "degree assortativity"),
    *("spread of neighbours' degrees", "connected pairs"),
    *(f"returns by loops at step {t}" for t in LOOP_STEPS),
    *(f"returns at step {t}" for t in RETURN_STEPS),
    *(
        f"{kind} one node's loops at step {t}"
        for kind in ("spread of", "most of")
        for t in LOCAL_STEPS
    ),
    *(f"focusing walk's {kind}, gain {g}" for kind in ("energy", "concentration") for g in GAINS),
    *("edges in many triangles", "most such edges at one node", "slowest mode"),
]


@torch.no_grad()
def summarise(graph: Graph, seed: int) -> torch.Tensor:
    """``[G, len(NAMES)]`` for simple unweighted graphs."""
    ptr, degree = graph.ptr, graph.degree[:, None]
    mean, spread = mean_pool(degree, ptr), std_pool(degree, ptr)
    z = (degree - mean[graph.batch]) / spread.clamp(min=1e-3)[graph.batch]
    neighbours = landings(graph, z, 1)[1]
    columns = [
        quantile_pool(degree.log1p(), ptr, (0, 0.25, 0.75, 1)).flatten(1),
        spread.log1p(),
        mean_pool(z**3, ptr).asinh(),
        std_pool(degree.log1p(), ptr),
        mean_pool(z * neighbours * degree, ptr).div(mean).asinh(),
        std_pool(neighbours, ptr),
        mean_pool(graph.reach.to(graph.dtype)[:, None], ptr),
    ]

    counts = torch.where(graph.sizes > UNSAMPLED_NODES, SAMPLED_NODES, UNSAMPLED_NODES)
    sample = sample_nodes(graph, (degree + mean[graph.batch])[:, 0], counts, seed)
    nodes, ptr, weight = sample.nodes, sample.ptr(graph), sample.weight[:, None]
    returns = returns_along_edges(graph, WALK_LENGTH, nodes).double()
    loops = returns - tree_return_probabilities(graph, WALK_LENGTH)[nodes]
    # Summed over the nodes these are traces. The stationary mode gives each a 1, and what is
    # left shrinks with the step as the bulk of the spectrum does.
    steps = torch.tensor(LOOP_STEPS, device=graph.device)
    bulk = (2 / mean.sqrt()).clamp(max=1).double() ** steps / steps
    columns.append(((sum_pool(loops[:, steps - 1] * weight, ptr) - 1) / (4 * bulk + 1e-6)).asinh())
    columns.append(sum_pool(returns[:, [t - 1 for t in RETURN_STEPS]] * weight, ptr).log1p())
    local = loops[:, [t - 1 for t in LOCAL_STEPS]] * degree[nodes] * mean[graph.batch[nodes]] ** 2
    columns += [std_pool(local, ptr).asinh(), max_pool(local, ptr).asinh()]

    columns += quick_focus(graph)[..., 4:].mean(3).unbind(2)
    shared = _shared_neighbours(graph, nodes)
    columns += [sum_pool(shared * weight, ptr).log1p(), max_pool(shared, ptr).log1p()]
    columns.append(_slowest_mode(graph, mean, seed))
    return torch.cat([column.double() for column in columns], 1)


def _shared_neighbours(graph: Graph, nodes: torch.Tensor) -> torch.Tensor:
    """Ordered triples of neighbours that each node shares with one neighbour: cliques have many."""
    counts = graph.rowptr.diff()[nodes]
    entries = ranges(graph.rowptr[nodes], counts)
    shared = walk_entries(graph.adjacency, graph.ptr, graph.row[entries], graph.col[entries], 2)[
        :, 1:
    ]
    return sum_pool(shared * (shared - 1) * (shared - 2), offsets(counts))


def _slowest_mode(graph: Graph, mean_degree: torch.Tensor, seed: int) -> torch.Tensor:
    """``[G, 1]`` the largest eigenvalue of ``N`` below 1, which blocks lift out of the bulk.

    A Chebyshev iteration damps everything up to just inside the bulk's edge.
    """
    component, count = graph.components
    top = (graph.stationary / graph.reach).sqrt().to(graph.dtype)[:, None]
    radius = ((1.7 * (mean_degree - 1).clamp(min=1).sqrt() / mean_degree).clamp(max=0.9) + 1) / 2
    radius = radius[graph.batch]
    noise = torch.randn(graph.num_nodes, 2, generator=torch.Generator().manual_seed(seed))
    x = noise.to(top)
    previous = torch.zeros_like(x)
    for _ in range(24):
        x, previous = 2 * ((graph.normalized @ x + x) / radius - x) - previous, x
        x = x - top * sum_by(top * x, component, count)[component]
        scale = graph.sum_nodes(x * x).clamp(min=1e-30).rsqrt()[graph.batch]
        x, previous = x * scale, previous * scale
    return graph.sum_nodes(x * (graph.normalized @ x)).amax(1, keepdim=True)
