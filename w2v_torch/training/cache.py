"""Walks that are computed once per graph, however many epochs there are."""

import hashlib
from itertools import pairwise
from typing import Any

import torch

from ..graph import Graph, GraphLike
from ..nn import Concat, Encoder, Measurements


class WalkCache:
    """Measurements, filed under the graph's content and the encoder's settings.

    So an entry cannot be stale: a changed graph or setting is a different key. Entries are held
    on the CPU, and none are added past ``max_bytes``.
    """

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes, self.used = max_bytes, 0
        self.entries: dict[bytes, Measurements] = {}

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
        keys = _fingerprints(graph, f"{encoder.source} {graph.x_names} {graph.edge_attr_names}")
        missing = {key: k for k, key in enumerate(keys) if key not in self.entries}
        fresh: dict[bytes, Measurements] = {}
        if missing:
            measured = encoder.measure(graph.select(graph.ptr.new_tensor([*missing.values()])))
            fresh = dict(zip(missing, measured.to("cpu").unbind(), strict=True))
            if self.used + measured.nbytes <= self.max_bytes:
                self.entries |= fresh
                self.used += measured.nbytes
        return encoder.measure([fresh.get(key) or self.entries[key] for key in keys])


def _fingerprints(graph: Graph, source: str) -> list[bytes]:
    local = (graph.col - graph.ptr[graph.batch].index_select(0, graph.row)).int()
    by_node = [graph.rowptr.diff(), graph.x]
    by_edge = [local, graph.weight, graph.edge_attr]
    totals = [hashlib.sha256(f"{source} {n}".encode()) for n in graph.sizes.tolist()]
    for tensors, ends in ((by_node, graph.ptr), (by_edge, graph.edge_ptr)):
        spans = list(pairwise(ends.tolist()))
        for array in (t.cpu().contiguous().numpy() for t in tensors if torch.is_tensor(t)):
            for total, (begin, end) in zip(totals, spans, strict=True):
                total.update(array[begin:end].data)
    return [total.digest() for total in totals]
