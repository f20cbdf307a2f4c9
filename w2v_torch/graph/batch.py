"""A batch of graphs as one block-diagonal CSR adjacency matrix."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from ..ops import (
    Parts,
    SparseMatrix,
    boundaries,
    components,
    find_entries,
    is_transformed,
    normalized,
    offsets,
    owners,
    ranges,
    sum_by,
)

T = TypeVar("T")


class derived(Generic[T]):
    """A property that is computed once, if every later caller would get the same."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, graph: Any, _: object = None) -> T:
        if graph is None:
            return self  # type: ignore[return-value]
        if is_transformed():  # these tensors would outlive torch.func's call
            return self.compute(graph)
        if torch.is_inference_mode_enabled():  # autograd refuses the tensors of that mode
            with torch.inference_mode(False):
                return self.__get__(graph)
        found = graph.__dict__[self.compute.__name__] = self.compute(graph)
        return found


class derived_from_weights(derived[T]):
    """Each caller that differentiates the weights needs an autograd history of its own."""

    def __get__(self, graph: Any, _: object = None) -> T:
        if graph is not None and graph.value is not None and graph.value.requires_grad:
            return self.compute(graph)
        return super().__get__(graph)


@dataclass(frozen=True, eq=False)
class Graph:
    """``G`` disjoint graphs with ``N`` nodes and ``E`` stored entries; built by ``as_graph``.

    Attributes:
        rowptr, col: ``[N + 1]`` and ``[E]``; each row's columns rise, without repeats.
        value: ``[E]`` positive weights, or None if all are 1. Read them as ``weight``.
        ptr: ``[G + 1]``; graph ``g`` owns nodes ``ptr[g]`` to ``ptr[g + 1] - 1``.
        directed: If false, every edge is stored both ways with the same weight.
        result_dtype: The precision that was asked for. ``dtype`` may be higher.
        x, edge_attr: ``[N, F]`` and ``[E, H]`` features, where they were asked for and present.
            Integer and float64 features are held in float64.
        x_names, edge_attr_names: Their columns' names, joined by commas, if the input had any.
        origin: The input as it was read, from which ``as_graph`` recovers the arrows, features
            or digits that a later caller asks for. A changed copy has none.
    """

    rowptr: Tensor
    col: Tensor
    value: Tensor | None
    ptr: Tensor
    directed: bool = False
    result_dtype: torch.dtype = torch.float32
    x: Tensor | None = None
    edge_attr: Tensor | None = None
    x_names: str | None = None
    edge_attr_names: str | None = None
    origin: Any = field(default=None, init=False, repr=False)

    @property
    def num_nodes(self) -> int:
        return self.rowptr.shape[0] - 1

    @property
    def num_graphs(self) -> int:
        return self.ptr.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self.col.device

    @property
    def dtype(self) -> torch.dtype:
        """The precision of the walks: float64 also for weights beyond float32's range."""
        return self.result_dtype if self.value is None else self.value.dtype

    @property
    def weight(self) -> Tensor:
        """``[E]``."""
        return torch.ones_like(self.col, dtype=self.dtype) if self.value is None else self.value

    @property
    def adjacency(self) -> SparseMatrix:
        return SparseMatrix(self.rowptr, self.col, self.weight, not self.directed)

    @derived
    def row(self) -> Tensor:
        """``[E]`` the row of each entry."""
        return owners(self.rowptr, self.col.shape[0])

    @derived
    def reverse(self) -> Tensor:
        """``[E]`` the entry ``(j, i)`` for each entry ``(i, j)``; ``E`` where there is none."""
        return find_entries(self.rowptr, self.col, torch.stack([self.col, self.row]))

    @derived
    def sizes(self) -> Tensor:
        """``[G]`` node counts."""
        return self.ptr.diff()

    @derived
    def batch(self) -> Tensor:
        """``[N]`` the graph of each node."""
        return owners(self.ptr, self.num_nodes)

    @derived
    def edge_ptr(self) -> Tensor:
        """``[G + 1]``: like ``ptr``, for the stored entries."""
        return self.rowptr[self.ptr]

    @derived_from_weights
    def degree(self) -> Tensor:
        """``[N]`` weighted out-degrees."""
        if self.value is None:
            return self.rowptr.diff().to(self.dtype)
        return (self.adjacency @ self.value.new_ones(self.num_nodes, 1))[:, 0]

    @derived_from_weights
    def safe_degree(self) -> Tensor:
        """``degree``, with 1 for a node that has no way out."""
        degree = self.degree
        return degree.clamp(min=1) if self.value is None else degree.where(degree > 0, 1)

    @derived_from_weights
    def normalized(self) -> SparseMatrix:
        """``N = D^-1/2 A D^-1/2``."""
        return normalized(self.rowptr, self.col, self.value, self.safe_degree, not self.directed)

    @derived_from_weights
    def transition(self) -> SparseMatrix:
        """``(D^-1 A)^T``, which moves distributions; a walker with no way out stays put."""
        back = (looped := self.with_sink_loops()).adjacency.T
        return SparseMatrix(back.rowptr, back.col, back.value / looped.degree[back.col])

    @derived
    def components(self) -> Parts:
        """``[N]`` the weakly connected component of each node, and how many there are."""
        return components(self.rowptr, self.col, not self.directed)

    @derived
    def component_batch(self) -> Tensor:
        """The graph of each component."""
        component, count = self.components
        return component.new_empty(count).scatter(0, component, self.batch)

    @derived
    def component_reach(self) -> Tensor:
        """The share of its graph's nodes in each component, in float64."""
        sizes = sum_by(self.col.new_ones(self.num_nodes, dtype=torch.float64), *self.components)
        return sizes / self.sizes[self.component_batch]

    @derived
    def reach(self) -> Tensor:
        """``[N]`` ``component_reach`` at each node."""
        return self.component_reach.index_select(0, self.components[0])

    @derived_from_weights
    def stationary(self) -> Tensor:
        """``[N]`` where a walker that starts uniformly spends its time, if undirected."""
        degree, (component, count) = self.safe_degree, self.components
        per_degree = self.component_reach.to(self.dtype) / sum_by(degree, component, count)
        return degree * per_degree.index_select(0, component)

    def sum_nodes(self, values: Tensor) -> Tensor:
        """Sum over each graph's nodes: ``[N, *] -> [G, *]``."""
        return sum_by(values, self.batch, self.num_graphs)

    def select(self, graphs: Tensor) -> "Graph":
        """The batch of the graphs numbered ``graphs``, in that order."""
        first, sizes = self.ptr[graphs], self.sizes[graphs]
        counts, ptr = self.edge_ptr.diff()[graphs], offsets(sizes)
        size, entries = torch.stack([ptr[-1], counts.sum()]).tolist()
        nodes, edges = ranges(first, sizes, size), ranges(self.edge_ptr[graphs], counts, entries)
        shift = (ptr[:-1] - first).repeat_interleave(counts, output_size=entries)
        chosen = replace(
            self,
            rowptr=offsets(self.rowptr[nodes + 1] - self.rowptr[nodes]),
            col=self.col[edges] + shift,
            ptr=ptr,
            x=None if self.x is None else self.x[nodes],
            **self._at_entries(edges),
        )
        return chosen if self.origin is None else chosen.with_origin(self.origin.select(graphs))

    def unbind(self) -> list["Graph"]:
        """One item per graph."""
        sizes, counts = self.sizes.tolist(), self.edge_ptr.diff().tolist()
        ends = self.rowptr[ranges(self.ptr[:-1], self.sizes + 1)]
        fields = {
            "rowptr": (
                ends - self.edge_ptr[:-1].repeat_interleave(self.sizes + 1),
                [n + 1 for n in sizes],
            ),
            "col": (self.col - self.ptr[self.batch[self.row]], counts),
            "ptr": (torch.stack([0 * self.sizes, self.sizes], 1).flatten(), [2] * len(sizes)),
            "value": (self.value, counts),
            "edge_attr": (self.edge_attr, counts),
            "x": (self.x, sizes),
        }
        pieces: Any = {name: t.split(n) for name, (t, n) in fields.items() if t is not None and n}
        graphs = [
            replace(self, **{name: pieces[name][k] for name in pieces}) for k in range(len(sizes))
        ]
        if self.origin is not None:
            for graph, number in zip(graphs, torch.arange(len(sizes)), strict=True):
                graph.with_origin(self.origin.select(number[None]))
        return graphs

    def reversed(self) -> "Graph":
        """This graph with every arrow turned round."""
        back, order = self.adjacency.transposed()
        return replace(self, rowptr=back.rowptr, col=back.col, **self._at_entries(order))

    def with_origin(self, origin: Any) -> "Graph":
        """For a graph that has just been built."""
        object.__setattr__(self, "origin", origin)
        return self

    def with_sink_loops(self) -> "Graph":
        """This graph with a self-loop on every node that has no way out."""
        nodes = (self.rowptr.diff() == 0).nonzero()[:, 0]
        if len(nodes) == 0:
            return self
        row, order = torch.cat([self.row, nodes]).sort(stable=True)
        value = torch.nn.functional.pad(self.weight, (0, len(nodes)), value=1)[order]
        rowptr, col = boundaries(row, self.num_nodes), torch.cat([self.col, nodes])[order]
        return replace(self, rowptr=rowptr, col=col, value=value, edge_attr=None)

    def _at_entries(self, entries: Tensor) -> dict[str, Any]:
        tables = {"value": self.value, "edge_attr": self.edge_attr}
        return {name: None if table is None else table[entries] for name, table in tables.items()}
