"""The one conversion from any accepted input to a validated :class:`Graph`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from .batch import Graph
from .canonical import canonical
from .features import align_edge_features, join_features
from .forms import Edges, GraphLike, is_graph, read_edges, with_weight
from .memory import check_memory

FEATURES = ("x", "edge_attr")
MAX_NODES = 2**31 - 1
BATCH_SIZE = 2**19
NODE_COST = 32  # a node's features take about as much memory as this many edges
BYTES_PER_NODE, BYTES_PER_EDGE = 48, 32  # the least that any walk takes


class GraphOptions(TypedDict, total=False):
    """How to read an input; every function that takes a graph accepts these keywords.

    Attributes:
        edge_weight: ``[E]`` weights for the stored edges, replacing the input's own.
        batch: ``[N]`` the graph of each node, sorted, to split a bare ``edge_index`` or matrix.
        num_nodes: The node count of a bare ``edge_index``.
        directed: Follow the arrows. By default an edge stored one way counts both ways.
        weight: The edge attribute that holds weights; None ignores any input's weights.
        dtype: Pass ``torch.float64`` to compute in it whatever the weights are.
        device: Where to compute. By default, where the input is.
        keep: Which of ``"x"`` and ``"edge_attr"`` to put in the result.
    """

    edge_weight: Tensor | None
    batch: Tensor | None
    num_nodes: int | None
    directed: bool
    weight: str | None
    dtype: torch.dtype | None
    device: torch.device | str | None
    keep: tuple[str, ...]


class Origin(NamedTuple):
    """What a ``Graph`` was built from, with ``options``; it holds the graphs ``chosen``, or all."""

    parts: list[Edges]
    options: GraphOptions
    chosen: Tensor | None = None

    def select(self, graphs: Tensor) -> "Origin":
        return self._replace(chosen=graphs if self.chosen is None else self.chosen[graphs])


def as_graph(graph: GraphLike, **options: Unpack[GraphOptions]) -> Graph:
    """Convert a graph, a batch or a collection of graphs to one validated batch."""
    if isinstance(graph, Graph):
        graph = _recovered(graph, options)
        if _satisfies(graph, options):
            return graph
        options = {"directed": graph.directed, "keep": FEATURES, **options}
    return _build(list(_read_all(graph, options)), options)


def iter_batches(
    graphs: GraphLike, order: Iterable[int] | None = None, **options: Unpack[GraphOptions]
) -> Iterator[Graph]:
    """Convert a collection lazily, in batches of bounded size; ``order`` picks its items."""
    pending: list[Edges] = []
    load = 0
    for edges in _read_all(graphs, options, order):
        cost = edges.edge_index.shape[1] + NODE_COST * (sum(edges.sizes) + 1)
        if pending and load + cost > BATCH_SIZE:
            yield _build(pending, options)
            pending, load = [], 0
        pending.append(edges)
        load += cost
    if pending:
        yield _build(pending, options)


def as_sequence(graphs: GraphLike, **options: Unpack[GraphOptions]) -> Sequence[GraphLike]:
    """A view of ``graphs`` with a length, in which every item is one graph."""
    if is_graph(graphs):
        batch = as_graph(graphs, **options)
        if batch.origin is None:
            return batch.unbind()
        return [batch.select(number[None]) for number in torch.arange(batch.num_graphs)]
    _check_collection(graphs)
    is_indexed = hasattr(graphs, "__len__") and hasattr(graphs, "__getitem__")
    return graphs if is_indexed and not hasattr(graphs, "iloc") else list(graphs)


def _recovered(graph: Graph, options: GraphOptions) -> Graph:
    """``graph``, built again if ``options`` ask for what its conversion left out by default."""
    if graph.origin is None:
        return graph
    parts, first, chosen = graph.origin
    if (name := options.get("weight")) not in (None, "weight", first.get("weight")):
        raise ValueError(f"this Graph was converted without weight={name!r}; pass it to as_graph")
    more: GraphOptions = {}
    if options.get("directed") and "directed" not in first:
        more["directed"] = True
    if options.get("dtype") == torch.float64 != graph.dtype:
        more["dtype"] = torch.float64
    lacking = [feature for feature in options.get("keep", ()) if getattr(graph, feature) is None]
    if any(getattr(part, feature) is not None for feature in lacking for part in parts):
        more["keep"] = (*first.get("keep", ()), *lacking)
    if not more:
        return graph
    whole = _build(parts, first | more)
    return whole if chosen is None else whole.select(chosen)


def _satisfies(graph: Graph, options: GraphOptions) -> bool:
    return (
        options.keys() <= {"directed", "weight", "dtype", "device", "keep"}
        and options.get("weight", "weight") is not None
        and (options.get("directed", True) or not graph.directed)
        and options.get("dtype") in (None, torch.float32, graph.dtype)
        and options.get("device") in (None, graph.device)
    )


def _check_collection(graphs: object) -> None:
    is_iterable = isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__")
    if not is_iterable or isinstance(graphs, str | bytes | Mapping):
        hint = "; read files with w2v_torch.read_graphs" if isinstance(graphs, str) else ""
        raise TypeError(f"expected a graph or a list of graphs, got {type(graphs).__name__}{hint}")


def _read_all(
    graphs: GraphLike, options: GraphOptions, order: Iterable[int] | None = None
) -> Iterator[Edges]:
    if unknown := options.keys() - GraphOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if is_graph(graphs):
        graph = _recovered(graphs, options) if isinstance(graphs, Graph) else graphs
        yield _read_one(graph, options)
        return
    _check_collection(graphs)
    if any(options.get(name) is not None for name in ("edge_weight", "batch", "num_nodes")):
        raise ValueError("edge_weight, batch and num_nodes go with one input, not a collection")
    extra = 0  # graphs beyond the first in the items that are batches
    for number, item in enumerate(graphs) if order is None else ((k, graphs[k]) for k in order):
        try:
            item = _recovered(item, options) if isinstance(item, Graph) else item
            edges = read_edges(item, options.get("weight", "weight"))
        except (TypeError, ValueError) as error:
            raise type(error)(f"graph {number + extra}: {error}") from None
        yield edges._replace(first=number + extra)
        extra += len(edges.sizes) - 1


def _read_one(graph: GraphLike, options: GraphOptions) -> Edges:
    batch, num_nodes = options.get("batch"), options.get("num_nodes")
    if num_nodes is None and batch is not None:
        num_nodes = len(batch)
    edges = read_edges(graph, options.get("weight", "weight"), num_nodes)
    if num_nodes is not None and not 0 <= num_nodes == sum(edges.sizes):
        raise ValueError(f"num_nodes or batch gives {num_nodes} nodes, not {sum(edges.sizes)}")
    if options.get("edge_weight") is not None:
        edges = with_weight(edges, options["edge_weight"])
    if batch is not None:
        if batch.shape != (num_nodes,) or (batch.diff() < 0).any() or (batch < 0).any():
            raise ValueError("batch must give each node's graph, counted from 0, in sorted order")
        edges = edges._replace(sizes=torch.bincount(batch).tolist())
    return edges


def _build(parts: list[Edges], options: GraphOptions) -> Graph:
    parts = parts or [Edges(torch.empty(2, 0, dtype=torch.long), None, [])]
    device = options.get("device") or _home(parts[0])
    double = options.get("dtype") == torch.float64 or any(part.double for part in parts)
    dtype = torch.float64 if double else torch.float32
    sizes = list(accumulate((size for part in parts for size in part.sizes), initial=0))
    if sizes[-1] > MAX_NODES:
        raise ValueError(f"{sizes[-1]:,} nodes exceed the limit of {MAX_NODES:,}; renumber them")
    entries = sum(part.edge_index.shape[1] for part in parts)
    check_memory(
        BYTES_PER_NODE * sizes[-1] + BYTES_PER_EDGE * entries,
        device,
        f"{sizes[-1]:,} nodes and {entries:,} edges",
        "pass fewer graphs at a time, or renumber the nodes if their ids have gaps",
    )
    ptr = torch.from_numpy(np.array(sizes, np.int64)).to(device)

    stored, weight = parts, None
    if any(part.weight is not None for part in parts):
        parts = [_with_unit_weights(part) if part.weight is None else part for part in parts]
        weight = _cat([part.weight.to(dtype) for part in parts if part.weight is not None], device)
    index = _join_indices(parts, ptr)
    if weight is not None:
        _check_weights(weight, index[0], parts)

    row, col, weight, directed = canonical(index, weight, sizes[-1], options.get("directed", False))
    if weight is None:
        weight = torch.ones(len(row), dtype=dtype, device=device)
    graph = Graph(row, col, weight, ptr, sizes[-1], directed)
    if any(len(part.sizes) > 1 for part in parts):
        _check_disjoint(graph, parts)
    if "x" in options.get("keep", ()):
        x, names = join_features(stored, "x", graph)
        graph = replace(graph, x=x, x_names=names)
    if "edge_attr" in options.get("keep", ()):
        features, names = join_features(stored, "edge_attr", graph)
        if features is not None:
            aligned = align_edge_features(graph, _join_indices(stored, ptr), features)
            graph = replace(graph, edge_attr=aligned, edge_attr_names=names)
    if options.keys() >= {"directed", "dtype", "keep"}:  # nothing was left to a default
        return graph
    return graph.with_origin(Origin(stored, options))


def _home(part: Edges) -> torch.device:
    """Where the input is. networkx and SciPy hold their edges on the CPU, so weights count too."""
    if part.edge_index.is_cpu and part.weight is not None:
        return part.weight.device
    return part.edge_index.device


def _cat(tensors: list[Tensor], device: torch.device | str, dim: int = 0) -> Tensor:
    """Joins first and moves after, so that a GPU gets one transfer; unless the devices differ."""
    if len({tensor.device for tensor in tensors}) > 1:
        tensors = [tensor.to(device) for tensor in tensors]
    return (tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)).to(device)


def _with_unit_weights(part: Edges) -> Edges:
    index = part.edge_index.unique(dim=1) if part.edge_index.numel() else part.edge_index
    return part._replace(edge_index=index, weight=torch.ones(index.shape[1]))


def _join_indices(parts: list[Edges], ptr: Tensor) -> Tensor:
    index = _cat([part.edge_index for part in parts], ptr.device, 1)
    if index.numel() == 0:
        return index
    counts = [sum(part.sizes) for part in parts]
    low, high = map(int, index.aminmax())
    if len(parts) == 1:
        if low >= 0 and high < counts[0]:
            return index
    else:
        owner = torch.repeat_interleave(
            ptr.new_tensor([part.edge_index.shape[1] for part in parts])
        )
        limit = ptr.new_tensor(counts)
        if low >= 0 and (index < limit.index_select(0, owner)).all():
            return index + (limit.cumsum(0) - limit).index_select(0, owner)
    for part, count in zip(parts, counts, strict=True):
        outside = part.edge_index[(part.edge_index < 0) | (part.edge_index >= count)]
        if len(outside):
            where = f"graph {part.first}" if len(part.sizes) == 1 else "the batch"
            raise ValueError(f"{where}: node index {outside[0]} is out of range for {count} nodes")
    raise AssertionError("an index was out of range")


def _graph_of(node: Tensor, parts: list[Edges]) -> int:
    """The caller's number for the graph that holds ``node`` of the joined batch."""
    numbers = [part.first + k for part in parts for k in range(len(part.sizes))]
    ends = np.cumsum([size for part in parts for size in part.sizes])
    return numbers[ends.searchsorted(int(node), "right")]


def _check_weights(weight: Tensor, row: Tensor, parts: list[Edges]) -> None:
    valid = (weight >= 0) & (weight < torch.inf)
    if not valid.all():
        edge = (~valid).nonzero()[0, 0]
        raise ValueError(
            f"graph {_graph_of(row[edge], parts)}: edge weights must be finite and not "
            f"negative, got {weight[edge].item():g}"
        )


def _check_disjoint(graph: Graph, parts: list[Edges]) -> None:
    rowptr = graph.pattern.rowptr
    nodes = rowptr.diff().nonzero()[:, 0]
    ends = graph.col[torch.stack([rowptr[nodes], rowptr[nodes + 1] - 1])]
    crossing = nodes[(graph.batch[ends] != graph.batch[nodes]).any(0)]
    if len(crossing):
        number = _graph_of(crossing[0], parts)
        raise ValueError(f"graph {number}: a node index is out of range and joins another graph")
