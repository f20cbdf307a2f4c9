"""Carries node and edge features through the conversion."""

import torch
from torch import Tensor

from .batch import Graph
from .forms import Edges
from .segments import reduce_by


def join_features(parts: list[Edges], name: str, graph: Graph) -> Tensor | None:
    """The parts' ``"x"`` or ``"edge_attr"`` as one checked matrix, or None if none has any."""
    if all(getattr(part, name) is None for part in parts):
        return None
    tables: list[tuple[Edges, Tensor]] = []
    for part in parts:
        table = getattr(part, name)
        count = sum(part.sizes) if name == "x" else part.edge_index.shape[1]
        if count == 0:
            continue
        if table is None or len(table) != count:
            raise ValueError(f"graph {part.first}: {name} must have {count} rows")
        tables.append((part, torch.as_tensor(table).to_dense().reshape(count, -1)))
        if (width := tables[-1][1].shape[1]) != (usual := tables[0][1].shape[1]):
            raise ValueError(f"graph {part.first}: {name} has {width} columns, not {usual}")
    if not tables:
        return None
    joined = torch.cat([table for _, table in tables]).to(graph.device, graph.dtype)
    if not joined.isfinite().all():
        bad = next(part for part, table in tables if not table.to(graph.dtype).isfinite().all())
        raise ValueError(f"graph {bad.first}: {name} holds NaN or infinite values")
    return joined


def align_edge_features(graph: Graph, index: Tensor, features: Tensor) -> Tensor:
    """One row for each entry of ``graph``: the mean over the stored edges ``index`` behind it."""
    if len(graph.col) == 0:
        return features[:0]
    if not graph.directed:
        index, features = torch.cat([index, index.flip(0)], 1), features.repeat(2, 1)
    keys, stored = graph.row * graph.num_nodes + graph.col, index[0] * graph.num_nodes + index[1]
    entry = torch.searchsorted(keys, stored).clamp(max=len(keys) - 1)
    kept = keys[entry] == stored
    return reduce_by(features[kept], entry[kept], len(keys), "mean")
