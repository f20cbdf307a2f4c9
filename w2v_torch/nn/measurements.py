"""What an encoder's walks found, before anything fitted is applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..graph import Graph, as_graph
from ..graph.convert import FEATURES
from ..ops import offsets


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
        graph: The graphs themselves, where their features are still to be read.
        starts: ``[N]`` with ``graph``, each row's node, counted within its own graph.
        read_as: The column names of the features that steered the walks, if any did.
    """

    nodes: Tensor
    graphs: Tensor
    sizes: Tensor
    source: str
    parts: tuple["Measurements", ...] = ()
    weights: Tensor | None = None
    graph: Graph | None = None
    starts: Tensor | None = None
    read_as: tuple[str | None, ...] = ()

    @property
    def is_sampled(self) -> bool:
        return self.weights is not None or any(part.is_sampled for part in self.parts)

    @property
    def ptr(self) -> Tensor:
        return offsets(self.sizes)

    @property
    def nbytes(self) -> int:
        held = [self.nodes, self.graphs, self.starts]
        if (graph := self.graph) is not None:
            held += [graph.rowptr, graph.col, graph.value, graph.x, graph.edge_attr]
        own = sum(tensor.nbytes for tensor in held if tensor is not None)
        return own + sum(part.nbytes for part in self.parts)

    @property
    def num_nodes(self) -> int:
        """How many nodes take up memory."""
        own = len(self.nodes) if self.graph is None else self.graph.num_nodes
        return max([own, *(part.num_nodes for part in self.parts)])

    def to(self, device: torch.device | str) -> "Measurements":
        if self.nodes.device == device:
            return self
        moved: dict[str, Any] = {
            name: value.to(device) for name, value in vars(self).items() if torch.is_tensor(value)
        }
        if self.graph is not None:
            moved["graph"] = _joined(self.graph, moved["nodes"])
        return replace(self, parts=tuple(part.to(device) for part in self.parts), **moved)

    def unbind(self) -> list["Measurements"]:
        """One item per graph."""
        if not (sizes := self.sizes.tolist()):
            return []
        absent: Any = [None] * len(sizes)
        weights = absent
        if self.weights is not None:
            weights = [own if (own != 1).any() else None for own in self.weights.split(sizes)]
        rows = zip(
            self.nodes.split(sizes),
            self.graphs.split(1),
            self.sizes.split(1),
            weights,
            absent if self.graph is None else self.graph.unbind(),
            absent if self.starts is None else self.starts.split(sizes),
            *(part.unbind() for part in self.parts),
            strict=True,
        )
        return [
            Measurements(nodes, row, size, self.source, tuple(parts), w, graph, own, self.read_as)
            for nodes, row, size, w, graph, own, *parts in rows
        ]

    @staticmethod
    def join(items: Sequence["Measurements"]) -> "Measurements":
        first = items[0]
        if any((item.source, item.read_as) != (first.source, first.read_as) for item in items):
            raise ValueError("these measurements were made with different settings or columns")
        weights = None
        if any(item.weights is not None for item in items):
            weights = torch.cat(
                [i.nodes.new_ones(len(i.nodes)) if i.weights is None else i.weights for i in items]
            )
        graph = starts = None
        if any(item.graph is None for item in items):
            if any(has_features(item.graph) for item in items):
                raise ValueError("some of these graphs have x or edge_attr, and others have none")
        else:
            graph = _joined([item.graph for item in items], first.nodes)
            starts = torch.cat([item.starts for item in items if item.starts is not None])
        return replace(
            first,
            weights=weights,
            graph=graph,
            starts=starts,
            nodes=torch.cat([item.nodes for item in items]),
            graphs=torch.cat([item.graphs for item in items]),
            sizes=torch.cat([item.sizes for item in items]),
            parts=tuple(map(Measurements.join, zip(*(item.parts for item in items), strict=True))),
        )


def has_features(graph: Graph | None) -> bool:
    return graph is not None and not (graph.x is None and graph.edge_attr is None)


def _joined(graphs: Any, like: Tensor) -> Graph:
    # Their edges are already stored both ways where they should be, so none need mirroring.
    return as_graph(graphs, directed=True, keep=FEATURES, dtype=like.dtype, device=like.device)
