"""Counts of walks over the types of nodes and edges, from a fitted vocabulary."""

from collections.abc import Sequence
from copy import copy
from itertools import islice
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..functional.categories import common_rows, informative_variables, row_numbers
from ..functional.vocabulary import common_arrivals, common_sequences, sequences_of
from ..graph import Graph
from ..ops import arrival_counts, sequence_counts
from .table import FittedSizes

LENGTH = 5  # the most steps in a sequence
ARRIVAL_STEPS = 16
ARRIVAL_TYPES = 32  # only the commonest types can be the ends of an arrival
SEARCH_BUDGET = 512  # edges tried from each node: 16 steps of a peptide, or 2 at degree 20
MAX_TYPES = 1024
MAX_PAIRED = 8  # variables that are each paired with the main one
SHARE = 1 / 8  # of the columns: for coarse sequences, for coarse arrivals, and for all pairs
FINE_ARRIVAL_SHARE = 3 / 16  # fine sequences get the rest


class Plan(NamedTuple):
    """A view's variables, its most steps, and its most columns of each kind."""

    nodes: list[int]
    edges: list[int]
    length: int
    sequences: int
    arrivals: int


class TypedGraph(NamedTuple):
    """``[N, V]`` and ``[E, W]``: the variables of the nodes and of the entries."""

    graph: Graph
    nodes: Tensor
    edges: Tensor


class View(FittedSizes):
    """The walks over the types that some of the variables make.

    Attributes:
        node_variables, edge_variables: Which codes make a type.
        node_types, edge_types: ``[T, *]`` the codes of each type.
        steps: ``[length]``; only its size matters.
        keys: ``[S]`` the trie of sequences; see ``ops.sequence_counts``.
        shown: ``[K]`` the states that have a column. An undirected sequence and its reverse have
            equal counts, and share one.
        arrivals: ``[A, 3]`` the first type, the steps less one, and the last type.
    """

    node_variables: Tensor
    edge_variables: Tensor
    node_types: Tensor
    edge_types: Tensor
    steps: Tensor
    keys: Tensor
    shown: Tensor
    arrivals: Tensor

    def __init__(self, directed: bool) -> None:
        vectors = ("node_variables", "edge_variables", "steps", "keys", "shown")
        tables = {"node_types": (0, 0), "edge_types": (0, 0), "arrivals": (0, 3)}
        super().__init__(**dict.fromkeys(vectors, (0,)), **tables)
        self.directed = directed

    @property
    def out_channels(self) -> int:
        return len(self.shown) + len(self.arrivals)

    def fit(self, typed: TypedGraph, plan: Plan) -> Self:
        self.node_variables = torch.tensor(plan.nodes, dtype=torch.long)
        self.edge_variables = torch.tensor(plan.edges, dtype=torch.long)
        self.node_types = common_rows(typed.nodes[:, plan.nodes], MAX_TYPES)[0]
        self.edge_types = common_rows(typed.edges[:, plan.edges], MAX_TYPES)[0]
        self.steps = torch.arange(plan.length)
        graph, (node, edge) = typed.graph, self.types(typed)
        states = plan.sequences if self.directed else 2 * plan.sequences
        symbols = self._symbols(graph, node, edge)
        self.keys, ranking = common_sequences(graph, node, symbols, plan.length, states)
        self.shown = torch.tensor(self._distinct(ranking)[: plan.sequences], dtype=torch.long)
        if plan.arrivals:
            kinds = torch.arange(min(len(self.node_types), ARRIVAL_TYPES) + 1)
            first, step, last = kinds[:, None, None], torch.arange(ARRIVAL_STEPS)[:, None], kinds
            # One step is a sequence already, and the last kind stands for all the rare types.
            is_wanted = (step > 0) & (first.maximum(last) < kinds[-1])
            is_wanted &= (first <= last) | self.directed
            ends = self._end_types(node)
            self.arrivals = common_arrivals(graph, ends, is_wanted, SEARCH_BUDGET, plan.arrivals)
        return self

    def types(self, typed: TypedGraph) -> tuple[Tensor, Tensor]:
        """``[N]`` and ``[E]``; -1 for a type that the fit did not keep."""
        return (
            row_numbers(typed.nodes.index_select(1, self.node_variables), self.node_types),
            row_numbers(typed.edges.index_select(1, self.edge_variables), self.edge_types),
        )

    def sequences(self) -> list[tuple[int, ...]]:
        """The types along each of the first ``len(shown)`` columns' walks."""
        every = sequences_of(self.keys, len(self.node_types))
        return [every[state] for state in self.shown.tolist()]

    def forward(self, typed: TypedGraph) -> list[Tensor]:
        """``[G, out_channels]`` counts, in blocks."""
        sequences, arrivals = len(self.shown), len(self.arrivals)
        numbers = torch.arange(max(sequences, arrivals), device=self.keys.device)
        columns = torch.full_like(self.keys, sequences).scatter(0, self.shown, numbers[:sequences])
        graph, (node, edge) = typed.graph, self.types(typed)
        rows = graph.batch, graph.num_graphs
        blocks = [self.count_sequences(graph, node, edge, *rows, columns, sequences)]
        if arrivals:
            blocks.append(self.count_arrivals(graph, node, *rows, numbers[:arrivals], arrivals))
        return blocks

    def folded(self, typed: TypedGraph, width: int, shift: int) -> Tensor:
        """``[N, width]``: each node's counts, the ``k``th in column ``(k + shift) % width``."""
        numbers = torch.arange(len(self.keys) + len(self.arrivals), device=self.keys.device)
        sequences, arrivals = ((numbers + shift) % width).tensor_split([len(self.keys)])
        graph, (node, edge) = typed.graph, self.types(typed)
        rows = torch.arange(graph.num_nodes, device=graph.device), graph.num_nodes
        counts = self.count_sequences(graph, node, edge, *rows, sequences, width)
        if len(arrivals):
            counts += self.count_arrivals(graph, node, *rows, arrivals, width)
        return counts

    def count_sequences(
        self,
        graph: Graph,
        node: Tensor,
        edge: Tensor,
        rows: Tensor,
        height: int,
        columns: Tensor,
        width: int,
    ) -> Tensor:
        """``[height, width]`` by the walks' last nodes, and ``columns [S]``; ``width`` is none."""
        walk = graph.reverse, node, self._symbols(graph, node, edge), self.keys, len(self.steps)
        counts = sequence_counts(graph.rowptr, graph.col, *walk, rows, columns, height, width + 1)
        return counts[:, :-1]

    def count_arrivals(
        self, graph: Graph, node: Tensor, rows: Tensor, height: int, columns: Tensor, width: int
    ) -> Tensor:
        """Likewise, by the walks' first nodes, with ``columns [A]``."""
        kinds = min(len(self.node_types), ARRIVAL_TYPES) + 1
        table = columns.new_full([kinds, ARRIVAL_STEPS, kinds], width)
        first, step, last = self.arrivals.unbind(1)
        table[first, step, last] = columns
        if not self.directed:
            table[last, step, first] = columns
        search = self._end_types(node), SEARCH_BUDGET
        counts = arrival_counts(graph.rowptr, graph.col, *search, rows, table, height, width + 1)
        return counts[:, :-1]

    def _end_types(self, node: Tensor) -> Tensor:
        other = min(len(self.node_types), ARRIVAL_TYPES)
        return node.where(node >= 0, other).clamp(max=other)

    def _symbols(self, graph: Graph, node: Tensor, edge: Tensor) -> Tensor:
        target = node.index_select(0, graph.col)
        return (edge * len(self.node_types) + target).where(target >= 0, -1)

    def _distinct(self, states: Tensor) -> list[int]:
        first: dict[tuple[int, ...], int] = {}
        every = sequences_of(self.keys, len(self.node_types))
        for state in states.tolist():
            types = every[state]
            first.setdefault(types if self.directed else min(types, types[::-1]), state)
        return list(first.values())


def moved_to_host(views: Sequence[View], typed: TypedGraph) -> tuple[Sequence[View], TypedGraph]:
    """Both, on the CPU after one transfer. Counting on a device would wait for it at every step."""
    if typed.nodes.is_cpu:
        return views, typed
    graph = typed.graph
    tensors = [graph.rowptr, graph.col, graph.ptr, typed.nodes, typed.edges]
    tensors += [table for view in views for _, table in view.named_buffers(remove_duplicate=False)]
    pieces = torch.cat([t.flatten() for t in tensors]).cpu().split([t.numel() for t in tensors])
    moved = (piece.view(tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True))
    rowptr, col, ptr, nodes, edges = islice(moved, 5)
    copies = [copy(view) for view in views]
    for view in copies:
        view._buffers = {name: next(moved) for name in view._buffers}
    return copies, TypedGraph(Graph(rowptr, col, None, ptr, graph.directed), nodes, edges)


def fit_views(typed: TypedGraph, room: int, directed: bool) -> list[View]:
    """Coarse types, of the main variable; those paired with each other one; and fine types.

    Coarse types carry over to unfamiliar graphs, and fine ones tell similar graphs apart.
    """
    nodes, edges = informative_variables(typed.nodes), informative_variables(typed.edges)
    kinds = [len(common_rows(typed.nodes[:, [0, v]], MAX_TYPES)[0]) for v in nodes]
    paired = [v for v, count in zip(nodes, kinds, strict=True) if count > kinds[0]][:MAX_PAIRED]
    share, plans = int(SHARE * room), []
    if len(nodes) > 1 or len(edges) > 1:
        plans.append(Plan(nodes[:1], edges[:1], LENGTH, share, share))
    if len(paired) > 1:
        plans += [Plan([0, v], edges[:1], 1, share // MAX_PAIRED, 0) for v in paired]
    views = [View(directed).fit(typed, plan) for plan in plans]
    arrivals = int(FINE_ARRIVAL_SHARE * room)
    rest = room - arrivals - sum(view.out_channels for view in views)
    return [*views, View(directed).fit(typed, Plan(nodes, edges, LENGTH, rest, arrivals))]
