"""The one conversion from any accepted input to a validated ``Graph``."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from inspect import Parameter, Signature, signature
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack

import torch
from torch import Tensor

from .._checks import check_count
from .batch import Graph
from .build import build
from .forms import Edges, GraphLike, is_graph, read_edges
from .precision import full_precision

Method = TypeVar("Method", bound=Callable[..., Any])

FEATURES = ("x", "edge_attr")
FOR_ONE_INPUT = ("edge_weight", "batch", "num_nodes", "num_graphs", *FEATURES)
BATCH_SIZE = 2**19
NODE_COST = 32  # a node's features take about as much memory as this many edges


class GraphOptions(TypedDict, total=False):
    """How to read an input; every function that takes a graph accepts these keywords.

    Attributes:
        edge_weight: ``[E]`` weights for the stored edges, replacing the input's own.
        batch: ``[N]`` the graph of each node, sorted, to split a bare ``edge_index`` or matrix.
        num_nodes: The node count of a bare ``edge_index``; by default, the rows of ``batch`` or
            ``x``, or else the highest index plus one.
        num_graphs: The graph count, with ``batch``; by default its last entry plus one.
        x, edge_attr: ``[N, F]`` and ``[E, H]`` features, replacing the input's own.
        directed: Follow the arrows. By default an edge stored one way counts both ways.
        weight: The edge attribute that holds weights; None ignores any input's weights.
        dtype: Pass ``torch.float64`` to compute in it whatever the weights are.
        device: Where to compute. By default, where the input is.
        keep: Which of ``"x"`` and ``"edge_attr"`` to put in the result.
    """

    edge_weight: Tensor | None
    batch: Tensor | None
    num_nodes: int | None
    num_graphs: int | None
    x: Tensor | None
    edge_attr: Tensor | None
    directed: bool
    weight: str | None
    dtype: torch.dtype | None
    device: torch.device | str | None
    keep: tuple[str, ...]


def with_named_options(forward: Method) -> Method:
    """Spell out ``**options``: ``torch.export`` varies only keywords that a signature names."""
    leading = [*signature(forward).parameters.values()][:-1]
    keys = GraphOptions.__annotations__
    named = [Parameter(key, Parameter.KEYWORD_ONLY, default=...) for key in keys]
    forward.__signature__ = Signature(leading + named)  # type: ignore[attr-defined]
    return forward


class Origin(NamedTuple):
    """What a ``Graph`` was built from, with ``options``; it holds the graphs ``chosen``, or all."""

    parts: list[Edges]
    options: GraphOptions
    chosen: Tensor | None = None

    def select(self, graphs: Tensor) -> "Origin":
        return self._replace(chosen=graphs if self.chosen is None else self.chosen[graphs])


@full_precision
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
        return as_graph(graphs, **options).unbind()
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
    if options.get("dtype") == torch.float64 != graph.result_dtype:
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
        and options.get("dtype") in (None, torch.float32, graph.result_dtype)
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
    for name in FOR_ONE_INPUT:
        if options.get(name) is not None:
            raise ValueError(f"{name}= goes with one input, not a collection")
    extra = 0  # graphs beyond the first in the items that are batches
    for number, item in enumerate(graphs) if order is None else ((k, graphs[k]) for k in order):
        try:
            item = _recovered(item, options) if isinstance(item, Graph) else item
            edges = read_edges(item, options.get("weight", "weight"))
        except (TypeError, ValueError) as error:
            raise type(error)(f"graph {number + extra}: {error}") from None
        edges.first = number + extra
        yield edges
        extra += len(edges.sizes) - 1


def _read_one(graph: GraphLike, options: GraphOptions) -> Edges:
    batch, x, num_nodes = options.get("batch"), options.get("x"), options.get("num_nodes")
    if num_nodes is None and (per_node := x if batch is None else batch) is not None:
        num_nodes = len(per_node)
    edges = read_edges(graph, options.get("weight", "weight"), num_nodes)
    if num_nodes is not None and not 0 <= num_nodes == sum(edges.sizes):
        raise ValueError(f"num_nodes, batch or x gives {num_nodes} nodes, not {sum(edges.sizes)}")
    if options.get("edge_weight") is not None:
        edges.set_weight(options["edge_weight"])
    if x is not None:
        edges.x, edges.x_names = x, None
    if (edge_attr := options.get("edge_attr")) is not None:
        edges.edge_attr, edges.edge_attr_names = edge_attr, None
    if (num_graphs := options.get("num_graphs")) is not None:
        check_count("num_graphs", num_graphs, 0)
    if batch is not None:
        if batch.shape != (num_nodes,) or (batch.diff() < 0).any() or (batch < 0).any():
            raise ValueError("batch must give each node's graph, counted from 0, in sorted order")
        edges.sizes, edges.ptr = torch.bincount(batch, minlength=num_graphs or 0).tolist(), None
    if num_graphs not in (None, len(edges.sizes)):
        raise ValueError(f"num_graphs is {num_graphs}, but the input holds {len(edges.sizes)}")
    return edges


def _build(parts: list[Edges], options: GraphOptions) -> Graph:
    directed, keep = options.get("directed", False), options.get("keep", ())
    graph = build(parts, directed, options.get("dtype"), options.get("device"), keep)
    if options.keys() >= {"directed", "dtype", "keep"}:  # nothing was left to a default
        return graph
    return graph.with_origin(Origin(parts, options))
