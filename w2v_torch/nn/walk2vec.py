"""Walk2Vec: distances along a few invariant walks, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn

from .._checks import check_choice, check_count
from ..functional import degree_starts, start_distribution
from ..functional.distances import (
    MetricName,
    check_walk,
    pair_names,
    vector_walk_features,
    walk_features,
)
from ..functional.pooling import mean_pool
from ..functional.scaling import has_moved, log_distances, noise_floor
from ..functional.starts import DEGREE_STARTS, DISTRIBUTIONS, Start
from ..graph import Graph
from ..ops import boundaries
from .measurements import Measurements
from .sampled import EXACT_NODES, NUM_STARTS, SamplingEncoder
from .scalers import EmbeddingScale


class Walk2Vec(SamplingEncoder):
    """Walk2Vec (Li, Campbell and Caceres 2017): ``forward(graph) -> [G, S T (T + 1) / 2]``.

    For each of ``S`` starts, the distances between all pairs of the walk's steps. The encoder
    works unfitted; ``fit`` standardises its columns.

    Args:
        starts: Any of ``"max_degree"``, ``"min_degree"``, ``"median_degree"`` and
            ``"mean_degree"``, which average over the nodes that tie, and anything that
            ``start_distribution`` accepts.
        metric: See ``walk_distances``.
        max_ties: See ``degree_starts``.
        rescale: Take logarithms and standardise. Raw late distances are too small for a forest.
        exact_nodes, num_starts, sample_seed: See ``SamplingEncoder``.
    """

    measure_params = ("walk_length", "starts", "metric", "max_ties", "rescale")
    at_rest: Tensor

    def __init__(
        self,
        walk_length: int = 15,
        *,
        starts: Sequence[Start] = DEGREE_STARTS,
        metric: MetricName = "l2",
        max_ties: int | None = 100,
        rescale: bool = True,
        directed: bool = False,
        against_arrows: bool = True,
        weight: str | None = "weight",
        exact_nodes: int | None = EXACT_NODES,
        num_starts: int = NUM_STARTS,
        sample_seed: int = 0,
    ) -> None:
        super().__init__(directed, against_arrows, weight, exact_nodes, num_starts, sample_seed)
        check_walk(walk_length, metric)
        self.starts = (starts,) if isinstance(starts, str) or callable(starts) else tuple(starts)
        check_count("the number of starts", len(self.starts))
        for start in self.starts:
            if not callable(start):
                check_choice("starts", start, (*DEGREE_STARTS, *DISTRIBUTIONS))
        self.walk_length, self.metric = walk_length, metric
        self.max_ties, self.rescale = max_ties, rescale
        self.learned_starts = nn.ModuleList(s for s in self.starts if isinstance(s, nn.Module))
        self.standardize = EmbeddingScale(self.out_channels)
        self.register_buffer("at_rest", torch.zeros(self.out_channels))

    @classmethod
    def paper(cls, walk_length: int = 15) -> Self:
        """The paper's recipe: raw distances from one node for each degree statistic."""
        return cls(walk_length, max_ties=1, rescale=False)

    def feature_names(self) -> list[str]:
        labels = [s if isinstance(s, str) else f"start{k}" for k, s in enumerate(self.starts)]
        pairs = pair_names(self.walk_length)
        return self._in_each_direction([f"{label}_{pair}" for label in labels for pair in pairs])

    @property
    def has_fixed_walks(self) -> bool:
        return not any(map(callable, self.starts))

    @property
    def keeps(self) -> tuple[str, ...]:
        return () if self.has_fixed_walks else ("x",)

    def walk_parameters(self) -> list[nn.Parameter]:
        return list(self.learned_starts.parameters())

    def _measure(self, graph: Graph) -> Measurements:
        if graph.x is not None and graph.x.dtype != graph.dtype:  # as start functions expect it
            graph = replace(graph, x=graph.x.to(graph.dtype))
        distances = [self._distances(direction) for direction in self._directions(graph)]
        return self.measured(graph, graphs=torch.cat(distances, 1))

    def _distances(self, graph: Graph) -> Tensor:
        tied = degree_starts(graph, max_ties=self.max_ties)
        # The walks from the least degree also set the noise floor, so they are always made.
        tied &= tied.new_tensor([s in self.starts or s == "min_degree" for s in DEGREE_STARTS])
        for column in tied.unbind(1):  # in a symmetric graph, even PageRank leaves many ties
            if (sample := self._draw_starts(graph, column)) is not None:
                column.fill_(False).index_fill_(0, sample.nodes, True)
        nodes = tied.any(1).nonzero()[:, 0]
        walks = walk_features(graph, self.walk_length, "node", nodes, self.metric)
        ptr, tied = boundaries(graph.batch[nodes], graph.num_graphs), tied[nodes].to(walks.dtype)

        spread = [start for start in self.starts if start not in DEGREE_STARTS]
        if spread:
            masses = torch.stack([start_distribution(graph, s) for s in spread], 1).to(graph.dtype)
            others = iter(
                vector_walk_features(graph, masses, self.walk_length, self.metric).unbind(1)
            )

        def features_of(start: Start) -> Tensor:
            if start not in DEGREE_STARTS:
                return next(others)
            return mean_pool(walks, ptr, tied[:, DEGREE_STARTS.index(start)])

        features = torch.stack([features_of(start) for start in self.starts], 1)
        if self.rescale:
            features = log_distances(features, noise_floor(walks, ptr)[:, None])
        return features.flatten(1)

    def _readout(self, measured: Measurements) -> Tensor:
        features = measured.graphs
        return self.standardize(features + self.at_rest * ~self._has_moved(features))

    def _fit(self, sample: Measurements, generator: torch.Generator) -> None:
        if not self.rescale:
            return
        # A walk that cannot move, such as an isolated node's, has zeros in place of logarithms.
        # They would lie hundreds of spreads away, so they are put one spread below the rest.
        features, moved = sample.graphs.double(), self._has_moved(sample.graphs)
        count = moved.sum(0).clamp(min=1)
        mean = features.sum(0) / count
        spread = (((features - mean) * moved).square().sum(0) / count).sqrt()
        self.at_rest.copy_(mean - spread)
        self.standardize.fit(features + self.at_rest * ~moved)

    def _has_moved(self, features: Tensor) -> Tensor:
        """For each entry of ``features [G, F]``, whether the walk that it belongs to moved."""
        pairs = self.walk_length * (self.walk_length + 1) // 2
        walks = features.unflatten(1, (features.shape[1] // pairs, pairs))
        return has_moved(walks).expand_as(walks).flatten(1)
