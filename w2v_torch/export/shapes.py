"""The calls that can be captured, and their results' shapes, found without reading any values."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .. import functional as F
from .. import nn
from .._checks import check_count
from ..graph.forms import INTEGERS, stored_weight
from ..prediction.forest import find_leaves
from .arguments import PackedModule


class Call:
    """A call's ``arguments`` by name, with defaults, and the ``fields`` wanted of its result.

    A count that only the values could tell is left open until the program runs.
    """

    def __init__(self, arguments: dict[str, Any], fields: list[str], exported: bool) -> None:
        self.arguments, self.fields, self.exported = arguments, fields, exported
        self.options = arguments.get("options", {})
        self.module: PackedModule | None = arguments.get("self")
        graph: Any = arguments.get("graph")
        self.store = graph.to_dict() if hasattr(graph, "to_dict") else {}
        self.edge_index: Any = self.store.get("edge_index")
        self.matrix: Any = self.store.get("adj_t") if self.edge_index is None else None
        if isinstance(graph, Tensor):
            is_index = graph.dtype in INTEGERS and graph.dim() == 2 and graph.shape[0] == 2
            self.edge_index, self.matrix = (graph, None) if is_index else (None, graph)

    @cached_property
    def nodes(self) -> Any:
        for source in (self.options, self.store):
            if source.get("num_nodes") is not None:
                return self._given(source["num_nodes"], least=0)
            for per_node in (source.get("batch"), source.get("x")):
                if per_node is not None:
                    return per_node.shape[0]
        return self.matrix.shape[0] if self.is_matrix else _open()

    @cached_property
    def graphs(self) -> Any:
        if self.options.get("num_graphs") is not None:
            return self._given(self.options["num_graphs"], least=1)
        if self.options.get("batch") is not None or not (self.matrix is None or self.is_matrix):
            return _open(least=1)  # batch normalisation must know that there are rows
        return self.store.get("num_graphs", 1)

    @property
    def is_matrix(self) -> bool:
        return self.matrix is not None and self.matrix.dim() == 2

    @property
    def edges(self) -> Any:
        return _open() if self.edge_index is None else self.edge_index.shape[1]

    @property
    def rows(self) -> Any:
        """One for each of the argument ``nodes``, or for all."""
        chosen = self.arguments["nodes"]
        if chosen is None:
            return self.nodes
        if isinstance(chosen, Tensor):
            return _open() if chosen.dtype == torch.bool else chosen.shape[0]
        return _open() if chosen and isinstance(chosen[0], bool) else len(chosen)

    @property
    def length(self) -> Any:
        if not isinstance(length := self.arguments["walk_length"], torch.SymInt):
            check_count("walk_length", length)
        return length

    @property
    def starts(self) -> Any:
        start = self.arguments["start"]
        return start.shape[1] if isinstance(start, Tensor) and start.dim() > 1 else 1

    @property
    def steps(self) -> Any:
        steps = self.arguments["steps"]
        if isinstance(steps, Tensor):
            return steps.numel()
        return len(steps) if isinstance(steps, list) else 1

    def _given(self, count: Any, least: int) -> Any:
        """``torch.export`` would forbid 1 for a varying count, unless it is a tensor's length."""
        is_safe = not self.exported or isinstance(count, int) or statically_known_true(count > 1)
        return count if is_safe else _open(least)

    def empty(self, *shape: Any, dtype: torch.dtype | None = None) -> Tensor:
        """In the precision of the input contract, and on the device that computes."""
        name, weight = self.options.get("weight", "weight"), self.options.get("edge_weight")
        if weight is None and name is not None:
            has_store = self.store and self.edge_index is not None
            weight = stored_weight(self.store, name, self.edge_index) if has_store else self.matrix
        state = {} if self.module is None else self.module.state
        like, parts = state.get("fitted"), [state[key] for key in state if key.endswith("fitted")]
        given = *parts, weight, self.arguments.get("start"), self.arguments.get("z")
        dtypes = [self.options.get("dtype"), *(getattr(value, "dtype", None) for value in given)]
        inputs = [t for t in (like, self.edge_index, weight, self.matrix) if isinstance(t, Tensor)]
        homes = [t.device for t in inputs if t is like or not t.is_cpu]
        return torch.empty(
            shape,
            dtype=dtype or (torch.float64 if torch.float64 in dtypes else torch.float32),
            device=self.options.get("device") or next(iter(homes), "cpu"),
        )


def _open(least: int = 0) -> Any:
    return torch.library.get_ctx().new_dynamic_size(min=least)


def _solution(call: Call) -> list[Tensor]:
    z: Any = call.arguments.get("z")
    if call.module is not None:
        z = call.module.widths[1:]
    else:
        z = z.shape if isinstance(z, Tensor) else [len(z)] if isinstance(z, list) else []
    if call.fields == ["variance"]:
        return [call.empty(call.nodes, *z)]
    if call.fields == ["edge_index"]:
        return [call.empty(2, _open(), dtype=torch.long)]
    if call.fields == ["messages"]:
        return [call.empty(_open(), *z)]
    flags = [call.empty(call.graphs, dtype=dtype) for dtype in (torch.bool, torch.long)]
    return [call.empty(call.graphs, *z), call.empty(call.nodes, *z), *flags]


def _coverage(call: Call) -> list[Tensor]:
    shape = call.graphs, call.steps
    return [call.empty(*shape), call.empty(*shape), call.empty(*shape, dtype=torch.bool)]


def _focus(call: Call) -> list[Tensor]:
    channels = call.arguments["gain"].shape[0]
    shape = call.graphs, channels, call.arguments["steps"]
    return [call.empty(call.nodes, channels), call.empty(*shape), call.empty(*shape)]


def _codes(call: Call) -> Tensor:
    x = call.arguments["x"]
    if call.module is None:
        return x.new_empty(x.shape[0], call.arguments["dictionary"].shape[0])
    atoms = call.module.state["atoms"]
    dtype = torch.float64 if torch.float64 in (x.dtype, atoms.dtype) else torch.float32
    return x.new_empty(*x.shape[:-1], atoms.shape[0], dtype=dtype)


def _leaves(call: Call) -> Tensor:
    roots = call.arguments["roots"]
    return roots.new_empty(call.arguments["x"].shape[0], roots.shape[0])


def _node_features(call: Any) -> Tensor:
    return call.empty(call.rows, call.module.widths[1])


SHAPES: dict[Callable[..., Any], Callable[[Any], Any]] = {
    F.return_probabilities: lambda c: c.empty(c.rows, c.length),
    F.tree_return_probabilities: lambda c: c.empty(c.nodes, c.length),
    F.edge_loops: lambda c: c.empty(c.edges, c.length),
    F.transition_probabilities: lambda c: c.empty(c.arguments["pairs"].shape[-1], c.length),
    F.walk_distributions: lambda c: c.empty(c.length + 1, c.nodes, c.starts),
    F.walk_distances: lambda c: c.empty(c.graphs, c.starts, c.length + 1, c.length + 1),
    F.node_walk_features: lambda c: c.empty(c.rows, c.length * (c.length + 1) // 2),
    F.pagerank: lambda c: c.empty(c.nodes),
    F.clustering: lambda c: c.empty(c.nodes),
    F.start_distribution: lambda c: c.empty(c.nodes),
    F.degree_starts: lambda c: c.empty(c.nodes, 4, dtype=torch.bool),
    F.visit_probabilities: lambda c: c.empty(c.rows, c.steps),
    F.predict_coverage: _coverage,
    F.focusing_walk: _focus,
    F.cavity: _solution,
    F.solve_lasso: _codes,
    nn.LISTA.forward: _codes,
    nn.Cavity.solve: _solution,
    nn.Encoder.forward: lambda c: c.empty(c.graphs, c.module.widths[0]),
    nn.SparseCoder.node_features: _node_features,
    nn.Cavity.node_features: _node_features,
    nn.LearnedWalk.node_features: _node_features,
    nn.Concat.node_features: _node_features,
    nn.Reweighted.node_features: _node_features,
    find_leaves: _leaves,
}
FUNCTIONS = {function.__qualname__: function for function in SHAPES}
