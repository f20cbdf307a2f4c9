"""What an encoder's walks found, before anything fitted is applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..graph.segments import offsets


@dataclass(frozen=True, eq=False)
class Measurements:
    """Walk statistics of ``G`` graphs. Encoders accept them, or a list of them, in place of graphs.

    Attributes:
        nodes: ``[N, F]`` one row per node, or per sampled node.
        graphs: ``[G, H]`` one row per graph.
        sizes: ``[G]`` how many rows of ``nodes`` each graph has.
        source: The settings that they were measured with.
        parts: The measurements of the encoders inside a composite one.
        weights: ``[N]`` how many nodes each row stands for, if any were sampled.
    """

    nodes: Tensor
    graphs: Tensor
    sizes: Tensor
    source: str
    parts: tuple["Measurements", ...] = ()
    weights: Tensor | None = None

    @property
    def is_sampled(self) -> bool:
        return self.weights is not None or any(part.is_sampled for part in self.parts)

    @property
    def ptr(self) -> Tensor:
        return offsets(self.sizes)

    @property
    def nbytes(self) -> int:
        return self.nodes.nbytes + self.graphs.nbytes + sum(part.nbytes for part in self.parts)

    def to(self, device: torch.device | str) -> "Measurements":
        nodes, graphs, sizes = (t.to(device) for t in (self.nodes, self.graphs, self.sizes))
        parts = tuple(part.to(device) for part in self.parts)
        weights = None if self.weights is None else self.weights.to(device)
        return Measurements(nodes, graphs, sizes, self.source, parts, weights)

    def unbind(self) -> list["Measurements"]:
        """One item per graph."""
        if not (sizes := self.sizes.tolist()):
            return []
        weights: list[Tensor | None] = [None] * len(sizes)
        if self.weights is not None:
            weights = [own if (own != 1).any() else None for own in self.weights.split(sizes)]
        pieces = self.nodes.split(sizes), self.graphs.split(1), self.sizes.split(1), weights
        rows = zip(*pieces, *(part.unbind() for part in self.parts), strict=True)
        return [Measurements(a, b, c, self.source, tuple(parts), w) for a, b, c, w, *parts in rows]

    @staticmethod
    def join(items: Sequence["Measurements"]) -> "Measurements":
        if any(item.source != items[0].source for item in items):
            raise ValueError("these measurements were made with different settings")
        weights = None
        if any(item.weights is not None for item in items):
            weights = torch.cat(
                [i.nodes.new_ones(len(i.nodes)) if i.weights is None else i.weights for i in items]
            )
        return replace(
            items[0],
            weights=weights,
            nodes=torch.cat([item.nodes for item in items]),
            graphs=torch.cat([item.graphs for item in items]),
            sizes=torch.cat([item.sizes for item in items]),
            parts=tuple(map(Measurements.join, zip(*(item.parts for item in items), strict=True))),
        )
