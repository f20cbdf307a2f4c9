"""Walks that are computed once per graph, however many epochs there are."""

import hashlib
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from ..functional.nonbacktracking import loop_features
from ..graph import Graph, GraphLike
from ..nn import Concat, Encoder, Measurements


class WalkCache:
    """Measurements and loop features, filed under the graph's content and the encoder's settings.

    So an entry cannot be stale: a changed graph or setting is a different key. Entries are held
    on the CPU, and none are added past ``max_bytes``.
    """

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes, self.used = max_bytes, 0
        self.entries: dict[bytes, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return WalkCache, (self.max_bytes,)

    def measure(self, encoder: Encoder, data: GraphLike) -> Measurements:
        graph = encoder.convert(data)
        if isinstance(encoder, Concat):
            return encoder.measured(
                graph, parts=tuple(self.measure(e, graph) for e in encoder.encoders)
            )
        inputs = [t for t in (graph.weight, graph.x, graph.edge_attr) if t is not None]
        if not encoder.has_fixed_walks or any(t.requires_grad for t in inputs):
            return encoder.measure(graph)

        def compute(new: Graph) -> tuple[list[Any], int]:
            measured = encoder.measure(new)
            return measured.to("cpu").unbind(), measured.nbytes

        source = f"{encoder.source} {graph.x_names} {graph.edge_attr_names}"
        return encoder.measure(self._look_up(graph, source, compute))

    def loop_features(self, graph: Graph, walk_length: int) -> tuple[Tensor, Tensor]:
        if graph.weight.requires_grad:
            return loop_features(graph, walk_length)

        def compute(new: Graph) -> tuple[list[Any], int]:
            nodes, entries = (table.cpu() for table in loop_features(new, walk_length))
            pieces = nodes.split(new.sizes.tolist()), entries.split(new.edge_ptr.diff().tolist())
            return list(zip(*pieces, strict=True)), nodes.nbytes + entries.nbytes

        found = self._look_up(graph, f"loops {walk_length} {graph.result_dtype}", compute)
        nodes, entries = (torch.cat(table).to(graph.device) for table in zip(*found, strict=True))
        return nodes, entries

    def _look_up(
        self, graph: Graph, source: str, compute: Callable[[Graph], tuple[list[Any], int]]
    ) -> list[Any]:
        """An item for each graph; ``compute`` gives those of new graphs, and their size."""
        keys = _fingerprints(graph, source)
        missing = {key: k for k, key in enumerate(keys) if key not in self.entries}
        fresh = {}
        if missing:
            items, size = compute(graph.select(graph.ptr.new_tensor([*missing.values()])))
            fresh = dict(zip(missing, items, strict=True))
            if self.used + size <= self.max_bytes:
                self.entries |= fresh
                self.used += size
        return [fresh.get(key) or self.entries[key] for key in keys]


def _fingerprints(graph: Graph, source: str) -> list[bytes]:
    local = (graph.col - graph.ptr[graph.batch].index_select(0, graph.row)).int()
    by_node = [graph.rowptr.diff(), graph.x]
    by_edge = [local, graph.weight, graph.edge_attr]
    totals = [hashlib.sha256(f"{source} {n}".encode()) for n in graph.sizes.tolist()]
    for tensors, ends in ((by_node, graph.ptr), (by_edge, graph.edge_ptr)):
        spans = list(pairwise(ends.tolist()))
        for array in (t.detach().cpu().contiguous().numpy() for t in tensors if torch.is_tensor(t)):
            for total, (begin, end) in zip(totals, spans, strict=True):
                total.update(array[begin:end].data)
    return [total.digest() for total in totals]
