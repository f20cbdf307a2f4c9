"""Recognises a graph by its content, wherever its file lies and whatever else that holds."""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.utils.data import Subset

from ..graph import as_graph
from .collection import class_names

if TYPE_CHECKING:
    from torch_geometric.data import Data

CONTENT, EDGES, SHAPE = range(3)
SHAPE_ROUNDS = 3


def identify(graphs: Any, indices: Iterable[int] | None = None) -> list[str]:
    """A key ``"content:edges:shape:label"`` for each of ``graphs``, or for those at ``indices``.

    Each part is a hash. The content covers edges, weights and features. The edges alone outlast
    new features. The shape outlasts new node numbers too, but different graphs may share it.
    """
    from torch_geometric.data import Dataset  # slow imports, which prediction does without

    from ..generators import GeneratedGraphs

    indices = range(len(graphs)) if indices is None else indices
    if type(graphs) is Subset:
        return identify(graphs.dataset, [int(graphs.indices[k]) for k in indices])
    if not isinstance(graphs, Dataset):
        return [_key(graphs[k]) for k in indices]
    numbers = map(int, map(graphs.indices().__getitem__, indices))
    if isinstance(graphs, GeneratedGraphs):  # each family's first graph stands for its recipe
        recipes = [_key(graphs.get(k)) for k in range(len(graphs.families))]
        return [f"{_digest(recipes[k % len(recipes)], k)}:::" for k in numbers]
    return [_key(graphs.get(k)) for k in numbers]  # before a transform, which may be random


def hashes(keys: Iterable[str], level: int = CONTENT) -> list[str]:
    return [key.split(":")[level] for key in keys]


def _key(graph: "Data") -> str:
    """Blind to the order of edges, and of nodes that have names."""
    index, weight = graph.edge_index, graph.get("edge_weight", graph.get("weight"))
    if index is None:
        converted = as_graph(graph, directed=True)
        index, weight = torch.stack([converted.row, converted.col]), converted.weight
    source, target = index.cpu().numpy().astype(np.int64)
    if names := graph.get("node_names"):
        rank = np.argsort(np.argsort(names))
        source, target = rank[source], rank[target]
    edges = source * graph.num_nodes + target
    order = edges.argsort()
    tables = [_used(graph.x), _used(graph.edge_attr, order), _used(weight, order)]
    content = _digest(graph.num_nodes, edges[order], *tables)
    if "smiles_atom" in graph:  # in canonical order; and a molecule is not its skeleton
        return f"{content}:{content}:{content}:{_label(graph)}"
    return f"{content}:{_digest(edges[order])}:{_shape(source, target)}:{_label(graph)}"


def _shape(source: np.ndarray, target: np.ndarray) -> str:
    """Weisfeiler-Lehman colours, without arrows, loops, repeats or isolated nodes."""
    size = max(source.max(initial=0), target.max(initial=0)) + 1
    pairs = np.minimum(source, target) * size + np.maximum(source, target)
    ends = np.stack(np.divmod(np.unique(pairs[source != target]), size))
    degrees = np.bincount(ends.ravel())
    colours = degrees.astype(np.uint64)
    for _ in range(SHAPE_ROUNDS):
        sent = _scramble(colours)
        np.add.at(colours, ends.ravel(), sent[ends[::-1].ravel()])
    return _digest(np.sort(colours[degrees > 0]))


def _scramble(values: np.ndarray) -> np.ndarray:
    """A step of the SplitMix64 hash, so that different sets of colours have different sums."""
    values = values * np.uint64(0xBF58476D1CE4E5B9)
    return values ^ (values >> np.uint64(27))


def _used(table: Any, order: np.ndarray | None = None) -> np.ndarray | None:
    """Without the columns that are zero here, which only other graphs' labels brought."""
    if not torch.is_tensor(table) or table.numel() == 0:
        return None
    values = table.detach().to_dense().cpu().float().reshape(len(table), -1).numpy()
    values = values[order] if order is not None and len(order) == len(values) else values
    return values[:, values.any(0)]


def _label(graph: "Data") -> str:
    if not torch.is_tensor(graph.y):
        return ""
    return _digest(class_names(graph) or graph.y.flatten().tolist())


def _digest(*parts: Any) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return total.hexdigest()[:16]
