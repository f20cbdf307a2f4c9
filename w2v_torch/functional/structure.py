"""What ``WalkProfile`` measures from the edges alone."""

from itertools import repeat
from typing import NamedTuple

import torch
from torch import Tensor

from ..graph import Graph, as_graph
from ..ops import sum_by
from .pooling import moment_pools, quantile_pool
from .profiles import (
    DEGREE_NAMES,
    GRAPH_NAMES,
    SHAPE_NAMES,
    degree_profiles,
    graph_profiles,
    node_profile_names,
    node_profiles,
    shape_profiles,
)
from .sampling import NodeSample
from .spectrum import OUTLIER_NAMES, returns_and_outliers
from .walks import returns_along_edges

QUANTILES = {"min": 0, "q10": 0.1, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "max": 1}
POOLS = ("mean", "std", *QUANTILES)


class Structure(NamedTuple):
    """The settings of the walks; see ``WalkProfile``."""

    walk_length: int
    outliers: bool
    shape: bool
    both_ways: bool

    def node_names(self) -> list[str]:
        """The columns of a start's row."""
        names = node_profile_names(self.walk_length) + ["has_way_out"] * self.both_ways
        return names + [f"{name}_reversed" for name in names if self.both_ways]

    def names(self, pools: tuple[str, ...]) -> list[str]:
        """The columns of a graph's row, if only ``pools`` are kept."""
        pooled = [f"{kind}_{name}" for kind in pools for name in self.node_names()]
        return [*GRAPH_NAMES, *pooled, *OUTLIER_NAMES * self.outliers, *SHAPE_NAMES * self.shape]

    def measure(self, graph: Graph, sample: NodeSample | None) -> tuple[Tensor, Tensor]:
        """A row for each start, and one for each graph."""
        nodes = None if sample is None else sample.nodes
        directions = [graph, graph.reversed()] if self.both_ways else [graph]
        scores: list[Tensor] = []
        if self.outliers and not self.both_ways:
            found = returns_and_outliers(graph, self.walk_length, sample)
            returns, scores = [found[0]], [found[1]]
        else:
            returns = [returns_along_edges(g, self.walk_length, nodes) for g in directions]
        if self.outliers and self.both_ways:
            scores = [returns_and_outliers(as_graph(graph, directed=False, keep=()), 1, sample)[1]]
        if self.shape:
            third = returns[0][:, 2] if self.walk_length > 2 else 0 * returns[0][:, 0]
            if sample is not None:
                third = sum_by(third * sample.weight, sample.nodes, graph.num_nodes)
            scores.append(shape_profiles(graph, third))
        rows, pooled = zip(*map(self._profile, directions, returns, repeat(sample)), strict=True)
        summary = [graph_profiles(graph), torch.cat(pooled, 2).flatten(1), *scores]
        return torch.cat(rows, 1), torch.cat(summary, 1)

    def _profile(
        self, graph: Graph, returns: Tensor, sample: NodeSample | None
    ) -> tuple[Tensor, Tensor]:
        """One direction's rows ``[N, F]``, and their distribution ``[G, len(POOLS), F]``."""
        degrees = degree_profiles(graph)
        if sample is None:
            rows = node_profiles(graph, returns, degrees)
            pooled = distributions(rows, graph.ptr)
        else:
            rows = node_profiles(graph, returns, degrees[sample.nodes], sample.nodes)
            pooled = distributions(rows, sample.ptr(graph), sample.weight)
            columns = graph.ptr.new_tensor([*map(self.node_names().index, DEGREE_NAMES)])
            pooled = pooled.index_copy(2, columns, distributions(degrees, graph.ptr))
        if not self.both_ways:
            return rows, pooled
        # A sink counts as of degree 1, and would otherwise look like a link in a chain.
        way_out = (graph.degree > 0).to(graph.dtype)[:, None]
        rows = torch.cat([rows, way_out if sample is None else way_out[sample.nodes]], 1)
        return rows, torch.cat([pooled, distributions(way_out, graph.ptr)], 2)


def distributions(rows: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, len(POOLS), F]``."""
    quantiles = quantile_pool(rows, ptr, list(QUANTILES.values()), weight)
    return torch.cat([moment_pools(rows, ptr, weight), quantiles], 1)


def is_undirected(graph: Graph) -> Tensor:
    """``[G]``: whether a graph has no weights, and all its arrows are mutual."""
    turned = graph.reversed()
    differs = (turned.row != graph.row) | (turned.col != graph.col) | (graph.weight != 1)
    return sum_by(differs.long(), graph.batch[graph.row], graph.num_graphs) == 0
