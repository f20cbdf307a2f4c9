"""The per-node and per-graph quantities behind ``WalkProfile``, on logarithm-like scales."""

import torch
from torch import Tensor

from ..graph import Graph
from ..ops import sum_by
from ._constants import columns_of
from .loops import loop_shares, tree_returns
from .metrics import safe_sqrt
from .pooling import extreme_pools
from .walks import landings

MAX_LOOP = 8
FAINT_SHARE = 1e-3  # loop shares count linearly below this, and by their logarithm above
SHARE_SPAN = 7  # about the logarithm that a share of 1 then has
DEGREE_NAMES = (
    "degree",
    "degree_after_1",
    "degree_after_2",
    "neighbour_degree_min",
    "neighbour_degree_max",
    "neighbour_degree_spread",
)
GRAPH_NAMES = (
    "nodes",
    "edges",
    "edges_per_node",
    "density",
    "components",
    "cycles",
    "connected_pairs",
)
SHAPE_NAMES = ("shape_dispersion", "shape_skew", "shape_triangles")
LEAST_VARIANCE = 0.02  # of the log degrees: a graph that is all but regular has no skew


def reported_steps(walk_length: int) -> tuple[list[int], list[int], list[int]]:
    """The steps for return probabilities, for their ratio to the stationary one, and for loops."""
    doubling = [2**k for k in range(2, walk_length.bit_length())]
    thinned = {*range(2, 9), 10, *doubling, *(3 * step // 2 for step in doubling), walk_length}
    returns = sorted(step for step in thinned if step <= walk_length)
    return returns, doubling, list(range(3, min(MAX_LOOP, walk_length) + 1))


def node_profile_names(walk_length: int) -> list[str]:
    returns, ratios, loops = reported_steps(walk_length)
    return [
        *DEGREE_NAMES[:3],
        *(f"return_{t}" for t in returns),
        *(f"loop_share_{t}" for t in loops),
        *(f"return_over_stationary_{t}" for t in ratios),
        *DEGREE_NAMES[3:],
    ]


def node_profiles(
    graph: Graph, returns: Tensor, degrees: Tensor, nodes: Tensor | None = None
) -> Tensor:
    """Rows named by ``node_profile_names``, for ``nodes``.

    Args:
        returns, degrees: Their return probabilities, and their rows of ``degree_profiles``.
    """
    steps, ratios, _ = reported_steps(returns.shape[1])
    own = slice(None) if nodes is None else nodes
    short = returns[:, :MAX_LOOP]
    tree = 0 * short if graph.directed else tree_returns(graph, short.shape[1])[own]
    columns = [
        degrees[:, :3],
        safe_sqrt(columns_of(returns, [t - 1 for t in steps])),
        (loop_shares(short, tree)[:, 2:] / FAINT_SHARE).log1p() / SHARE_SPAN,
        (columns_of(returns, [t - 1 for t in ratios]) / graph.stationary[own, None]).log1p(),
        degrees[:, 3:],
    ]
    return torch.cat(columns, 1)


def degree_profiles(graph: Graph) -> Tensor:
    """``[N, 6]``, named by ``DEGREE_NAMES``: the part of a profile that costs linear time."""
    degree = graph.safe_degree.log()
    after = torch.cat(landings(graph, graph.safe_degree[:, None], 2)[1:], 1).log()
    neighbours = degree.index_select(0, graph.col)[:, None]
    extremes = extreme_pools(neighbours, graph.rowptr)[..., 0]
    return torch.cat([degree[:, None], after, extremes, extremes.diff()], 1)


def graph_profiles(graph: Graph) -> Tensor:
    """``[G, 7]``, named by ``GRAPH_NAMES``."""
    nodes = graph.sizes.double()
    entries = graph.edge_ptr.diff().double()
    edges, size = entries if graph.directed else entries / 2, nodes.clamp(min=1)
    parts = sum_by(torch.ones_like(graph.component_reach), graph.component_batch, graph.num_graphs)
    counts = [nodes, edges, entries / size, 100 * entries / size**2, parts, edges - nodes + parts]
    connected = graph.sum_nodes(graph.reach) / size
    return torch.cat([torch.stack(counts, 1).log1p(), connected[:, None]], 1).to(graph.dtype)


def shape_profiles(graph: Graph, triangles: Tensor) -> Tensor:
    """``[G, 3]``: how a graph differs from G(n, p), whatever its size and mean degree.

    Each column has a range of about 1, and isolated nodes do not count. Degrees ignore weights.

    - Dispersion is ``r / (1 + r)``, where ``r`` is the variance of the degree at the end of an
      edge, over its binomial value: 0 if regular, 1/2 for G(n, p), and near 1 with hubs.
    - Skew is ``tanh(s) / 2``, where ``s`` is the skewness of the log degrees.
    - Triangles are the returns at step 3 beyond chance, on the scale of a clustering coefficient.

    Args:
        triangles: ``[N]`` the return probabilities at step 3; only each graph's sum matters.
    """
    degree = graph.rowptr.diff().double()
    is_linked, safe = degree.clamp(max=1), degree.clamp(min=1)
    log = safe.log()
    powers = torch.stack([degree] * 3 + [log] * 3, 1).view(-1, 2, 3).cumprod(2).flatten(1)
    others = torch.stack([is_linked, is_linked / safe, triangles], 1)
    sums = graph.sum_nodes(torch.cat([others, powers], 1))
    nodes, inverses, _, edge_ends = sums[:, :4].clamp(min=1).unbind(1)
    end_mean, end_square = (sums[:, 4:6] / edge_ends[:, None]).unbind(1)
    mean, square, cube = (sums[:, 6:] / nodes[:, None]).unbind(1)

    onward = end_mean - 1  # the further neighbours at the end of an edge
    binomial = onward.addcdiv(onward**2, nodes, value=-1).clamp(min=LEAST_VARIANCE)
    variance = end_square.addcmul(end_mean, end_mean, value=-1)
    spread = square.addcmul(mean, mean, value=-1)
    skew = (
        cube.addcmul(mean, square.add(spread, alpha=2), value=-1) / (spread + LEAST_VARIANCE) ** 1.5
    )
    excess = (sums[:, 2] - (1 - nodes / edge_ends) ** 3) / inverses
    columns = variance / (variance + binomial), skew.tanh() / 2, excess.tanh()
    return torch.stack(columns, 1).to(graph.dtype)
