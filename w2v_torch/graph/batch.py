"""A batch of graphs as one block-diagonal CSR adjacency matrix."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from .segments import boundaries, offsets, ranges, sum_by
from .sparse import Pattern, SparseMatrix

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Graph:
    """``G`` disjoint graphs with ``N`` nodes and ``E`` stored entries; built by ``as_graph``.

    Attributes:
        row, col: ``[E]`` end nodes, sorted by row and then column, without repeats.
        weight: ``[E]`` positive weights. Their dtype is the precision of every walk.
        ptr: ``[G + 1]``; graph ``g`` owns nodes ``ptr[g]`` to ``ptr[g + 1] - 1``.
        num_nodes: ``N``.
        directed: If false, every edge is stored both ways with the same weight.
        x, edge_attr: ``[N, F]`` and ``[E, H]`` features, where they were asked for and present.
            Integer and float64 features are held in float64.
        x_names, edge_attr_names: Their columns' names, joined by commas, if the input had any.
        origin: The input as it was read, from which ``as_graph`` recovers the arrows, features
            or digits that a later caller asks for. A changed copy has none.
    """

    row: Tensor
    col: Tensor
    weight: Tensor
    ptr: Tensor
    num_nodes: int
    directed: bool = False
    x: Tensor | None = None
    edge_attr: Tensor | None = None
    x_names: str | None = None
    edge_attr_names: str | None = None
    origin: Any = field(default=None, init=False, repr=False)

    @property
    def num_graphs(self) -> int:
        return len(self.ptr) - 1

    @property
    def device(self) -> torch.device:
        return self.weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self.weight.dtype

    @property
    def is_tracked(self) -> bool:
        """Whether autograd follows the weights, in either mode, which rules out some short cuts."""
        return self.weight.requires_grad or unpack_dual(self.weight).tangent is not None

    @cached_property
    def sizes(self) -> Tensor:
        """``[G]`` node counts."""
        return self.ptr.diff()

    @cached_property
    def batch(self) -> Tensor:
        """``[N]`` the graph of each node."""
        return torch.repeat_interleave(self.sizes, output_size=self.num_nodes)

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(boundaries(self.row, self.num_nodes), self.col)

    @cached_property
    def edge_ptr(self) -> Tensor:
        """``[G + 1]``: like ``ptr``, for the stored entries."""
        return self.pattern.rowptr[self.ptr]

    @cached_property
    def adjacency(self) -> SparseMatrix:
        return SparseMatrix(self.pattern, self.weight, symmetric=not self.directed)

    @cached_property
    def degree(self) -> Tensor:
        """``[N]`` weighted out-degrees, summed in float64 so that edge order cannot matter."""
        if self.weight.is_cpu and not self.is_tracked and (self.weight == 1).all():
            return self.pattern.rowptr.diff().to(self.dtype)
        return sum_by(self.weight.double(), self.row, self.num_nodes).to(self.dtype)

    @cached_property
    def safe_degree(self) -> Tensor:
        """:attr:`degree`, with 1 for a node that has no way out."""
        return torch.where(self.degree > 0, self.degree, 1)

    @cached_property
    def normalized(self) -> SparseMatrix:
        """``N = D^-1/2 A D^-1/2``."""
        scale = self.safe_degree.rsqrt()
        value = self.weight * (scale.index_select(0, self.row) * scale.index_select(0, self.col))
        return SparseMatrix(self.pattern, value, symmetric=not self.directed)

    @cached_property
    def transition(self) -> SparseMatrix:
        """``(D^-1 A)^T``, which moves distributions; a walker with no way out stays put."""
        if (looped := self.with_sink_loops()) is not self:
            return looped.transition
        if self.directed:
            return SparseMatrix(self.pattern, self.weight / self.degree[self.row]).T
        return SparseMatrix(self.pattern, self.weight / self.degree[self.col])

    @cached_property
    def components(self) -> tuple[Tensor, int]:
        """``[N]`` the weakly connected component of each node, and how many there are."""
        matrix = self.pattern.to_scipy(float)
        if self.directed or self.num_graphs != 1 or self.num_nodes == 0:
            # With both directions stored, strong components are the same and need no transpose.
            kind = "weak" if self.directed else "strong"
            count, label = connected_components(matrix, connection=kind)
        else:
            count, label = _components_around_giant(matrix)
        return torch.from_numpy(label).to(self.device, torch.long), count

    @cached_property
    def component_batch(self) -> Tensor:
        """The graph of each component."""
        component, count = self.components
        return component.new_empty(count).scatter_(0, component, self.batch)

    @cached_property
    def reach(self) -> Tensor:
        """``[N]`` the share of its graph's nodes in each node's component, in float64."""
        component, count = self.components
        return (
            torch.bincount(component, minlength=count)[component].double() / self.sizes[self.batch]
        )

    @cached_property
    def stationary(self) -> Tensor:
        """``[N]`` where a walker that starts uniformly spends its time, if undirected."""
        component, count = self.components
        volume = sum_by(self.safe_degree.double(), component, count)[component]
        return (self.safe_degree / volume * self.reach).to(self.dtype)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """``compute()``, once for each ``key``: encoders that are given one graph share walks."""
        if self.is_tracked:
            return compute()
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}

    def sum_nodes(self, values: Tensor) -> Tensor:
        """Sum over each graph's nodes: ``[N, *] -> [G, *]``."""
        return sum_by(values, self.batch, self.num_graphs)

    def select(self, graphs: Tensor) -> "Graph":
        """The batch of the graphs numbered ``graphs``, in that order."""
        first, sizes = self.ptr[graphs], self.sizes[graphs]
        edge_counts = self.edge_ptr.diff()[graphs]
        edges, nodes = ranges(self.edge_ptr[graphs], edge_counts), ranges(first, sizes)
        ptr = offsets(sizes)
        shift = (ptr[:-1] - first).repeat_interleave(edge_counts)
        row, col = self.row[edges] + shift, self.col[edges] + shift
        x = None if self.x is None else self.x[nodes]
        edge_attr = None if self.edge_attr is None else self.edge_attr[edges]
        chosen = self._with(row, col, self.weight[edges], ptr, len(nodes), x, edge_attr)
        return chosen if self.origin is None else chosen.with_origin(self.origin.select(graphs))

    def unbind(self) -> list["Graph"]:
        """One item per graph, without an origin."""
        if self.num_graphs == 0:
            return []
        sizes, counts = self.sizes.tolist(), self.edge_ptr.diff().tolist()
        shift = self.ptr[self.batch[self.row]]

        def split(values: Tensor | None, lengths: list[int]) -> Any:
            return [None] * len(lengths) if values is None else values.split(lengths)

        pieces = zip(
            *(split(t, counts) for t in (self.row - shift, self.col - shift, self.weight)),
            torch.stack([torch.zeros_like(self.sizes), self.sizes], 1),
            sizes,
            split(self.x, sizes),
            split(self.edge_attr, counts),
            strict=True,
        )
        return [self._with(*piece) for piece in pieces]

    def reversed(self) -> "Graph":
        """This graph with every arrow turned round."""
        row, order = self.col.sort(stable=True)
        edge_attr = None if self.edge_attr is None else self.edge_attr[order]
        weight = self.weight[order]
        return replace(self, row=row, col=self.row[order], weight=weight, edge_attr=edge_attr)

    def with_origin(self, origin: Any) -> "Graph":
        """For a graph that has just been built."""
        object.__setattr__(self, "origin", origin)
        return self

    def _with(
        self, row: Tensor, col: Tensor, weight: Tensor, ptr: Tensor, size: int, *features: Any
    ) -> "Graph":
        x, edge_attr = features
        names = self.x_names, self.edge_attr_names
        return Graph(row, col, weight, ptr, size, self.directed, x, edge_attr, *names)

    def with_sink_loops(self) -> "Graph":
        """This graph with a self-loop on every node that has no way out."""
        nodes = (self.degree == 0).nonzero()[:, 0]
        if len(nodes) == 0:
            return self
        row, order = torch.cat([self.row, nodes]).sort(stable=True)
        weight = torch.cat([self.weight, self.weight.new_ones(len(nodes))])
        col = torch.cat([self.col, nodes])[order]
        return replace(self, row=row, col=col, weight=weight[order], edge_attr=None)


def _components_around_giant(matrix: csr_array) -> tuple[int, np.ndarray]:
    """One search removes the giant component five times faster than SciPy can label it."""
    label = np.ones(matrix.shape[0], np.int32)
    label[breadth_first_order(matrix, np.diff(matrix.indptr).argmax(), True, False)] = 0
    rest = np.flatnonzero(label)
    if len(rest) == 0:
        return 1, label
    count, others = connected_components(matrix[rest][:, rest], connection="strong")
    label[rest] += others
    return count + 1, label
