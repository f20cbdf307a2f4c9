"""Reads the edges, as they are stored, out of each accepted kind of object.

Third-party types are recognised by their attributes, so that none of them has to be imported.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..ops import boundaries
from .batch import Graph

GraphLike: TypeAlias = Any
"""Anything ``as_graph`` accepts."""

INTEGERS = {getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)}
OTHER_EDGE_KEYS = {"adj", "face", "src"}  # PyG's dense, mesh and temporal data


@dataclass(slots=True)
class Edges:
    """Unchecked ``edge_index [2, E]`` of graphs with ``sizes`` nodes each."""

    edge_index: Tensor
    weight: Tensor | None
    sizes: list[int]
    x: Tensor | None = None
    edge_attr: Tensor | None = None
    double: bool = False  # only float64 weights from torch select float64
    first: int = 0  # where it stood in the caller's collection, for error messages
    x_names: list[str] | None = None  # one string for each graph
    edge_attr_names: list[str] | None = None
    ptr: Tensor | None = None  # the boundaries of sizes, if they are on the device already

    @property
    def batch(self) -> Tensor:
        """``[N]`` the graph of each node."""
        return torch.repeat_interleave(self.edge_index.new_tensor(self.sizes))

    def set_weight(self, weight: Any) -> None:
        """Give each stored edge a weight."""
        self.double = isinstance(weight, Tensor) and weight.dtype is torch.float64
        weight = weight if isinstance(weight, Tensor) else torch.tensor(np.asarray(weight))
        count = self.edge_index.shape[1]
        if weight.shape not in ((count,), (count, 1)) or weight.is_complex():
            raise ValueError(
                f"edge_weight must hold one real number for each of the {count} edges, "
                f"got shape {tuple(weight.shape)} of {weight.dtype}"
            )
        self.weight = weight.reshape(count)

    def set_names(self, *names: Any) -> None:
        """A ``Data`` names its columns in one string, and a ``Batch`` has one for each graph."""
        count = len(self.sizes)
        x_names, edge_names = [[own] * count if isinstance(own, str) else own for own in names]
        if (x_names and len(x_names) != count) or (edge_names and len(edge_names) != count):
            raise ValueError("x_names and edge_attr_names must each be one comma-joined string")
        self.x_names, self.edge_attr_names = x_names, edge_names


def is_graph(item: object) -> bool:
    """Whether ``item`` is one graph or one ready batch, as opposed to a collection."""
    if isinstance(item, np.ndarray | Tensor):
        return item.ndim != 3 and item.dtype != object
    return (
        isinstance(item, Graph | Edges)
        or _is_pyg(item)
        or hasattr(type(item), "is_multigraph")
        or hasattr(type(item), "sparse_sizes")
        or scipy.sparse.issparse(item)
    )


def read_edges(item: GraphLike, weight: str | None, num_nodes: int | None = None) -> Edges:
    """The edges of one object; ``weight`` names an edge attribute, and None drops weights."""
    if _is_pyg(item):
        edges = _from_pyg(item, weight)
    elif isinstance(item, Edges):
        edges = replace(item)
    elif isinstance(item, Graph):
        index = torch.stack([item.row, item.col])
        edges = Edges(index, item.value, item.sizes.tolist(), item.x, item.edge_attr)
        edges.double = item.result_dtype is torch.float64
        edges.set_names(item.x_names, item.edge_attr_names)
    elif hasattr(type(item), "is_multigraph"):
        edges = _from_networkx(item, weight)
    elif not is_graph(item):
        raise TypeError(
            "expected a PyG Data, an edge_index, an adjacency matrix or a networkx graph, "
            f"got {type(item).__name__}"
        )
    elif _is_edge_index(item):
        index = torch.as_tensor(item).long()
        if num_nodes is None:
            num_nodes = max(int(index.max()) + 1, 0) if index.numel() else 0
        edges = Edges(index, None, [num_nodes])
    else:
        edges = _from_matrix(item)
    if weight is None and edges.weight is not None:
        kept = edges.weight != 0
        edges.edge_attr = None if edges.edge_attr is None else edges.edge_attr[kept]
        edges.edge_index, edges.weight, edges.double = edges.edge_index[:, kept], None, False
    return edges


@cache  # a failed look-up of an attribute is slow, and this is asked of every graph
def _has(kind: type, attribute: str) -> bool:
    return hasattr(kind, attribute)


def _is_pyg(item: object) -> bool:
    return _has(type(item), "edge_stores")  # type: ignore[arg-type]


def _is_edge_index(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.dtype.kind in "iu" and item.ndim == 2 and len(item) == 2 != item.shape[1]
    return _is_index_tensor(item)


def _is_index_tensor(item: Any) -> bool:
    return (
        isinstance(item, Tensor)
        and item.dtype in INTEGERS
        and item.shape[:-1] == (2,)
        and item.layout is torch.strided
    )


def _from_pyg(data: Any, name: str | None) -> Edges:
    if _has(type(data), "to_homogeneous"):  # type: ignore[arg-type]
        raise TypeError("heterogeneous graphs are not supported; call to_homogeneous() first")
    store = data.stores[0]._mapping  # to_dict() would take longer than the walk
    index = store.get("edge_index")
    if index is None and "adj_t" in store:
        edges = _from_matrix(store["adj_t"])
        edges.edge_index, edges.x = edges.edge_index.flip(0), store.get("x")
    else:
        if index is None:
            if others := store.keys() & OTHER_EDGE_KEYS:
                raise ValueError(
                    f"this Data holds its edges in {min(others)!r}, which is not read: pass it "
                    "with an edge_index, as it was before any ToDense"
                )
            index = torch.empty(2, 0, dtype=torch.long)
        if type(index) is not Tensor or index.dtype is not torch.long or index.is_sparse:
            index = index.as_subclass(Tensor).long() if _is_index_tensor(index) else None
        if index is None or len(shape := index.shape) != 2 or shape[0] != 2:
            raise ValueError("edge_index must be an integer tensor of shape [2, num_edges]")
        size = store.get("num_nodes") or data.num_nodes or 0
        edges = Edges(index, None, [int(size)], store.get("x"), store.get("edge_attr"))
    if "ptr" in store:
        _read_batch(edges, data)
    if (weight := stored_weight(store, name, edges.edge_index)) is not None:
        edges.set_weight(weight)
    if "x_names" in store or "edge_attr_names" in store:
        edges.set_names(store.get("x_names"), store.get("edge_attr_names"))
    return edges


def stored_weight(store: Any, name: str | None, edge_index: Tensor) -> Any:
    """The weights among a ``Data``'s attributes, or None."""
    weight, named = store.get("edge_weight"), store.get(name)
    # from_networkx keeps the attribute's name, under which a Data may also hold other things.
    if named is not None and (weight is None or name != "weight") and isinstance(named, Tensor):
        return named if named.shape[:1] == edge_index.shape[1:] else weight
    return weight


def _read_batch(edges: Edges, data: Any) -> None:
    """From ``batch``, because PyG leaves ``ptr`` as it was when it removes nodes."""
    batch = data.batch.cpu()
    if len(batch) != sum(edges.sizes) or (batch.diff() < 0).any():
        raise ValueError("this Batch's batch vector must give each node's graph, in sorted order")
    edges.sizes = torch.bincount(batch, minlength=data.num_graphs).tolist()
    edges.ptr = boundaries(data.batch, len(edges.sizes))


def _from_matrix(matrix: Any) -> Edges:
    shape = tuple(matrix.sparse_sizes() if hasattr(matrix, "sparse_sizes") else matrix.shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"an adjacency matrix must be square and an edge_index must be integers of shape "
            f"[2, num_edges], got shape {shape}"
        )
    if hasattr(matrix, "sparse_sizes"):
        row, col, value = matrix.coo()
        index = torch.stack([row, col])
    elif not isinstance(matrix, Tensor):
        matrix = scipy.sparse.coo_array(matrix)
        index, value = torch.from_numpy(np.stack(matrix.coords)).long(), matrix.data
    elif matrix.layout == torch.strided:
        index = matrix.nonzero().T
        value = matrix[index[0], index[1]]
    else:
        matrix = matrix.to_sparse_coo().coalesce()
        index, value = matrix.indices(), matrix.values()
    edges = Edges(index, None, [shape[0]])
    if value is not None:
        edges.set_weight(value)
    return edges


def _from_networkx(graph: Any, weight: str | None) -> Edges:
    number = {node: position for position, node in enumerate(graph)}
    adjacency = dict(graph.adjacency())
    neighbours = [adjacency[node] for node in graph]
    row = np.repeat(np.arange(len(number)), np.fromiter(map(len, neighbours), int))
    col = np.fromiter(map(number.__getitem__, chain.from_iterable(neighbours)), int, len(row))
    index = np.stack([row, col])
    attributes = list(chain.from_iterable(map(methodcaller("values"), neighbours)))
    if graph.is_multigraph():
        index = index.repeat(np.fromiter(map(len, attributes), int), axis=1)
        attributes = [edge for parallel in attributes for edge in parallel.values()]
    features = [x for _, x in graph.nodes(data="x")]
    edges = Edges(torch.from_numpy(index), None, [len(number)], _stack_features(features))
    if attributes and "edge_attr" in attributes[0]:
        edges.edge_attr = _stack_features([edge.get("edge_attr") for edge in attributes])
    if weight is None or not any(weight in edge for edge in filter(None, attributes)):
        return edges
    try:
        values = np.fromiter((edge.get(weight, 1) for edge in attributes), float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"edge attribute {weight!r} must be a number: {error}") from None
    edges.set_weight(values)
    return edges


def _stack_features(features: list[Any]) -> Tensor | None:
    """Only vectors are features: a scalar ``x`` is a drawing coordinate."""
    if not features or not all(isinstance(x, list | tuple | np.ndarray | Tensor) for x in features):
        return None
    return torch.from_numpy(np.array([np.asarray(x, dtype=float) for x in features]))
