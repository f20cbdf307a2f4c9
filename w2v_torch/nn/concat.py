"""Several encoders as one."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

import torch
from torch import Tensor, nn

from .._checks import check_count
from ..functional._inputs import Nodes
from ..graph import Graph, GraphLike, GraphOptions, full_precision
from .encoder import Encoder, is_measured
from .measurements import Measurements


class Concat(Encoder):
    """The outputs of ``encoders`` side by side. Fitting leaves alone those already fitted."""

    def __init__(self, encoders: Sequence[Encoder]) -> None:
        check_count("the number of encoders", len(encoders))
        directed = any(encoder.directed for encoder in encoders)
        names = {encoder.weight for encoder in encoders} - {None}
        if len(names) > 1:
            raise ValueError(f"the encoders must read weights from one attribute, not {names}")
        super().__init__(directed, next(iter(names), None))
        self.encoders = tuple(encoders)
        self.parts = nn.ModuleList(encoders)

    @property
    def is_fitted(self) -> bool:
        return all(encoder.is_fitted for encoder in self.encoders)

    @property
    def walks_both_ways(self) -> bool:
        return any(encoder.walks_both_ways for encoder in self.encoders)

    @property
    def keeps(self) -> tuple[str, ...]:
        return tuple({name for encoder in self.encoders for name in encoder.keeps})

    @property
    def has_fixed_walks(self) -> bool:
        return all(encoder.has_fixed_walks for encoder in self.encoders)

    @property
    def source(self) -> str:
        return ", ".join(encoder.source for encoder in self.encoders)

    @property
    def out_channels(self) -> int:
        return sum(encoder.out_channels for encoder in self.encoders)

    @property
    def node_channels(self) -> int:
        return sum(encoder.node_channels for encoder in self.encoders)

    def feature_names(self) -> list[str]:
        return [f"{k}_{name}" for k, e in enumerate(self.encoders) for name in e.feature_names()]

    def fit(self, graphs: GraphLike, *, seed: int = 0) -> Self:
        self.name_columns(graphs := self.as_sequence(graphs))
        for k, encoder in enumerate(self.encoders):
            if not encoder.is_fitted:
                own = [item.parts[k] for item in graphs] if is_measured(graphs) else graphs
                encoder.fit(own, seed=seed)
        return self

    def check_fitted(self) -> None:
        for encoder in self.encoders:
            encoder.check_fitted()

    @full_precision
    def node_features(
        self, graph: GraphLike, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
    ) -> Tensor:
        if is_measured(graph):
            parts: Sequence[GraphLike] = self.measure(graph).parts
        else:
            parts = [self.convert(graph, **options)] * len(self.encoders)
        pairs = zip(self.encoders, parts, strict=True)
        chosen: Any = {} if nodes is None else {"nodes": nodes}  # a user's encoder may not know it
        return torch.cat(
            [e.node_features(part, **chosen) for e, part in pairs if e.node_channels], 1
        )

    def _measure(self, graph: Graph) -> Measurements:
        return self.measured(graph, parts=tuple(e.measure(graph) for e in self.encoders))

    def _readout(self, measured: Measurements) -> Tensor:
        return torch.cat(
            [e(part) for e, part in zip(self.encoders, measured.parts, strict=True)], 1
        )
