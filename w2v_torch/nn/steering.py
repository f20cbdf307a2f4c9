"""Modules that learn where walks start and which edges they prefer."""

from dataclasses import replace
from typing import Self, Unpack

import torch
from torch import Tensor, nn

from .._checks import check_count
from ..functional._inputs import Nodes
from ..graph import Graph, GraphLike, GraphOptions, full_precision
from .columns import WalkColumns
from .config import Configured
from .encoder import Encoder, is_measured
from .measurements import Measurements

LOG_RANGE = 4.0


class LearnedStart(Configured):
    """A start for ``Walk2Vec``, scored by a small network from each node's degree and ``x``.

    Args:
        x_channels: The width of ``x``; with 0, only degrees are used.
    """

    def __init__(self, x_channels: int = 0, hidden_channels: int = 16) -> None:
        super().__init__()
        self.x_channels, self.hidden_channels = x_channels, hidden_channels
        self.x_columns = WalkColumns("x", x_channels)
        self.score = _scorer(x_channels + 1, hidden_channels)

    def forward(self, graph: Graph) -> Tensor:
        """Positive scores ``[N]``."""
        return _positive(self.score, _node_inputs(graph, self.x_columns))


class Reweighted(Encoder):
    """``encoder`` on a graph whose weights are multiplied by learned factors.

    A small network reads the two ends' degrees and ``x``, and the edge's ``edge_attr``. Factors
    start near 1 and stay within ``e^-4`` to ``e^4``.

    Args:
        x_channels, edge_channels: The widths of ``x`` and ``edge_attr``; 0 ignores them.
    """

    def __init__(
        self,
        encoder: Encoder,
        x_channels: int = 0,
        edge_channels: int = 0,
        hidden_channels: int = 16,
    ) -> None:
        super().__init__(encoder.directed, encoder.weight)
        if encoder.weight is None:
            raise ValueError("the encoder has weight=None, so it would ignore the learned weights")
        self.encoder, self.hidden_channels = encoder, hidden_channels
        self.x_channels, self.edge_channels = x_channels, edge_channels
        self.x_columns = WalkColumns("x", x_channels)
        self.edge_columns = WalkColumns("edge_attr", edge_channels)
        self.score = _scorer(2 * (x_channels + 1) + edge_channels, hidden_channels)

    @property
    def is_fitted(self) -> bool:
        return self.encoder.is_fitted

    @property
    def walks_both_ways(self) -> bool:
        return self.encoder.walks_both_ways

    @property
    def keeps(self) -> tuple[str, ...]:
        return (
            ("x",) * (self.x_channels > 0)
            + ("edge_attr",) * (self.edge_channels > 0)
            + self.encoder.keeps
        )

    @property
    def source(self) -> str:
        return f"{super().source} of {self.encoder.source}"

    @property
    def out_channels(self) -> int:
        return self.encoder.out_channels

    @property
    def node_channels(self) -> int:
        return self.encoder.node_channels

    def feature_names(self) -> list[str]:
        return self.encoder.feature_names()

    def walk_parameters(self) -> list[nn.Parameter]:
        return list(self.score.parameters())

    def check_fitted(self) -> None:
        self.encoder.check_fitted()

    def fit(self, graphs: GraphLike, *, seed: int = 0) -> Self:
        self.name_columns(graphs := self.as_sequence(graphs))
        with torch.no_grad():
            sample = self.sample(graphs, torch.Generator().manual_seed(seed))
        self.encoder.fit(sample.parts[0], seed=seed)
        return self

    def reweight(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Graph:
        """The graph that the encoder sees; read its ``row``, ``col`` and ``weight``."""
        batch = self.convert(graph, **options)
        nodes = _node_inputs(batch, self.x_columns)
        source, target = nodes.index_select(0, batch.row), nodes.index_select(0, batch.col)
        inputs = [source, target] if batch.directed else [source + target, source * target]
        inputs.append(_read(self.edge_columns, batch, len(source)))
        return replace(batch, value=batch.weight * _positive(self.score, torch.cat(inputs, 1)))

    @full_precision
    def node_features(
        self, graph: GraphLike, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
    ) -> Tensor:
        if is_measured(graph):
            return self.encoder.node_features(self.measure(graph).parts[0], nodes=nodes)
        return self.encoder.node_features(self.reweight(graph, **options), nodes=nodes)

    def _measure(self, graph: Graph) -> Measurements:
        return self.measured(graph, parts=(self.encoder.measure(self.reweight(graph)),))

    def _readout(self, measured: Measurements) -> Tensor:
        return self.encoder(measured.parts[0])


def _scorer(in_channels: int, hidden_channels: int) -> nn.Sequential:
    check_count("the number of input channels", in_channels)
    check_count("hidden_channels", hidden_channels)
    first, last = nn.Linear(in_channels, hidden_channels), nn.Linear(hidden_channels, 1, bias=False)
    nn.init.normal_(last.weight, std=0.1 / hidden_channels**0.5)
    return nn.Sequential(first, nn.SiLU(), last)


def _positive(score: nn.Sequential, inputs: Tensor) -> Tensor:
    logits = score(inputs.to(next(score.parameters()).dtype))[:, 0].to(inputs.dtype)
    return (LOG_RANGE * (logits / LOG_RANGE).tanh()).exp()


def _node_inputs(graph: Graph, columns: WalkColumns) -> Tensor:
    return torch.cat([graph.degree.log1p()[:, None], _read(columns, graph, graph.num_nodes)], 1)


def _read(columns: WalkColumns, graph: Graph, rows: int) -> Tensor:
    if rows == 0 or columns.width == 0:
        return graph.weight.new_zeros(rows, columns.width)
    return columns(graph).to(graph.dtype)
