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
        nodes: ``[N, F]`` one row per node.
        graphs: ``[G, H]`` one row per graph.
        sizes: ``[G]`` how many rows of ``nodes`` each graph has.
        source: The settings that they were measured with.
        parts: The measurements of the encoders inside a composite one.
    """

    nodes: Tensor
    graphs: Tensor
    sizes: Tensor
    source: str
    parts: tuple["Measurements", ...] = ()

    @property
    def ptr(self) -> Tensor:
        return offsets(self.sizes)

    @property
    def nbytes(self) -> int:
        return self.nodes.nbytes + self.graphs.nbytes + sum(part.nbytes for part in self.parts)

    def to(self, device: torch.device | str) -> "Measurements":
        nodes, graphs, sizes = (t.to(device) for t in (self.nodes, self.graphs, self.sizes))
        return Measurements(
            nodes, graphs, sizes, self.source, tuple(p.to(device) for p in self.parts)
        )

    def unbind(self) -> list["Measurements"]:
        """One item per graph."""
        if len(self.sizes) == 0:
            return []
        pieces = self.nodes.split(self.sizes.tolist()), self.graphs.split(1), self.sizes.split(1)
        rows = zip(*pieces, *(part.unbind() for part in self.parts), strict=True)
        return [Measurements(a, b, c, self.source, tuple(parts)) for a, b, c, *parts in rows]

    @staticmethod
    def join(items: Sequence["Measurements"]) -> "Measurements":
        if any(item.source != items[0].source for item in items):
            raise ValueError("these measurements were made with different settings")
        return replace(
            items[0],
            nodes=torch.cat([item.nodes for item in items]),
            graphs=torch.cat([item.graphs for item in items]),
            sizes=torch.cat([item.sizes for item in items]),
            parts=tuple(map(Measurements.join, zip(*(item.parts for item in items), strict=True))),
        )
