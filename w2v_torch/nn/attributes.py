"""All that ``WalkProfile`` takes from ``x`` and ``edge_attr``."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from .._checks import check_width
from ..functional.pooling import extreme_pools, mean_pool, moment_pools, sum_pool
from ..functional.walks import landings
from ..graph import Graph
from ..ops import sum_by
from .channels import Channels
from .table import Categories, FeatureTable
from .typed_walks import TypedGraph, View, fit_views, moved_to_host

STEPS = 3
POOLED_STEPS = (0, 1, 3)
POOLS = ("mean", "std", "min", "max")
MANY_NEIGHBOURS = 8  # as a type, this stands for any more as well
LABEL_SHARE = 1 / 32  # of the counts, for the nodes' labels, and again for the edges'
CODED_LABELS = 16  # the commonest labels of the nodes are inputs to the sparse coder too
NODE_COUNTS = 64  # a node's counts are folded into this many features
IGNORED = (
    "these graphs have {0} features {1}, but this WalkProfile was fitted without any and ignores "
    "them: fit it on graphs with {1}, or set use_{1}=False"
)


class Reading(NamedTuple):
    """``rows [N, F]`` for the sparse coder, ``summary [G, H]``, and any categories."""

    rows: Tensor
    summary: Tensor
    typed: TypedGraph | None


class Attributes(nn.Module):
    """Numbers are averaged where a walker lands, and pooled. Categories make types, and the walks
    over those are counted. A node has the mean of its edges' numbers among its own."""

    def __init__(self, directed: bool, both_ways: bool) -> None:
        super().__init__()
        self.directed, self.both_ways = directed, both_ways
        self.x, self.edges = FeatureTable("x"), FeatureTable("edge_attr")
        self.label_channels = Channels(0)
        self.views: Any = nn.ModuleList()

    @property
    def is_used(self) -> bool:
        return bool(self.x.width or self.edges.width)

    @property
    def has_types(self) -> bool:
        return len(self.views) > 0

    @property
    def row_channels(self) -> int:
        return self.row_width(sum(part.out_channels for part in self._channels()))

    @property
    def summary_channels(self) -> int:
        return self.summary_width(self.x.channels.out_channels, self.edges.channels.out_channels)

    @property
    def count_channels(self) -> int:
        return len(self.x.labels) + len(self.edges.labels) + sum(v.out_channels for v in self.views)

    def row_width(self, channels: int) -> int:
        return len(self._suffixes()) * channels

    def summary_width(self, x_channels: int, edge_channels: int) -> int:
        each = 1 + len(POOLS) * len(self._pooled_steps())
        return each * (x_channels + edge_channels) + len(POOLS) * edge_channels

    def mean_row(self) -> Tensor:
        return torch.cat([part.mean for part in self._channels()]).repeat(len(self._suffixes()))

    def fit(self, graph: Graph, x: Categories, edges: Categories, room: int) -> Self:
        """On the CPU, and only once; ``room`` is the most columns that the counts may take."""
        self.x.fit(graph, x, int(LABEL_SHARE * room))
        self.edges.fit(graph, edges, int(LABEL_SHARE * room))
        if variables := len(self.x.usual) + len(self.edges.usual):
            # Thousands of counts of one label would crowd many numbers out of a forest's splits.
            numbers = self.x.channels.out_channels + self.edges.channels.out_channels
            room = (room - self.count_channels) * variables // (variables + numbers)
            typed = _typed(graph, self.x(graph).codes, self.edges(graph).codes)
            self.views.extend(fit_views(typed, room, self.directed))
            self.label_channels = Channels(min(len(self.x.labels), CODED_LABELS))
            self.label_channels.to(self.x.channels.mean)
            if len(self.x.labels):
                self.label_channels.fit(self._one_hot(typed.nodes))
        return self

    def follow(self, state: Any, prefix: str) -> None:
        """Take on the shapes of ``state``."""
        like = self.label_channels.mean
        self.x.follow(state, prefix + "x.")
        self.edges.follow(state, prefix + "edges.")
        self.label_channels = Channels(min(len(self.x.labels), CODED_LABELS)).to(like)
        self.views = nn.ModuleList()
        while (own := f"{prefix}views.{len(self.views)}.") + "keys" in state:
            self.views.append(View(self.directed).to(like))
            self.views[-1].follow(state, own)

    def check(self, graph: Graph | None, nodes: int) -> None:
        """Refuse graphs that lack features of the fit, and say if they have others."""
        for kind, table, rows in (
            ("node", self.x, nodes),
            ("edge", self.edges, nodes if graph is None else len(graph.col)),
        ):
            if getattr(graph, table.attribute, None) is None:
                check_width(table.attribute, 0, table.width if rows else 0)
            elif not table.width:
                warnings.warn(IGNORED.format(kind, table.attribute), stacklevel=1)

    def forward(self, graph: Graph, dtype: torch.dtype) -> Reading:
        x, edges = self.x(graph), self.edges(graph)
        numbers, on_edges, ptr = x.numbers.to(dtype), edges.numbers.to(dtype), graph.ptr
        if on_edges.shape[1]:
            numbers = torch.cat([numbers, mean_pool(on_edges, graph.rowptr)], 1)
        steps = [numbers]
        if len(self.x.labels):
            steps = [torch.cat([numbers, self.label_channels(self._one_hot(x.codes)).to(dtype)], 1)]
        for way in [graph, graph.reversed()] if self.both_ways else [graph]:
            steps += landings(way, steps[0], STEPS)[1:]
        summary = [sum_pool(numbers, ptr).asinh()]
        if count := numbers.shape[1]:
            landed = torch.cat([steps[t][:, :count] for t in self._pooled_steps()], 1)
            summary.append(_pools(landed, ptr))
        if on_edges.shape[1]:
            summary.append(_pools(on_edges, graph.edge_ptr))
        typed = _typed(graph, x.codes, edges.codes) if self.has_types else None
        return Reading(torch.cat(steps, 1), torch.cat(summary, 1), typed)

    def counts(self, typed: TypedGraph) -> Iterator[Tensor]:
        """``[G, count_channels]`` in blocks: of the labels, and of each view's walks."""
        graph = typed.graph
        for labels, nodes, width in self._labels(typed):
            yield _tally(labels, graph.batch[nodes], graph.num_graphs, width)
        views, on_host = moved_to_host(self.views, typed)
        blocks = (block for view in views for block in view(on_host))
        yield from blocks if typed.nodes.is_cpu else [torch.cat([*blocks], 1).to(graph.device)]

    def node_counts(self, typed: TypedGraph) -> Tensor:
        """``[N, NODE_COUNTS]``: the same counts for each node, with several added in a column."""
        graph = typed.graph
        total = graph.col.new_zeros(graph.num_nodes, NODE_COUNTS, dtype=torch.float64)
        shift = 0  # so that the commonest of each kind fall in different columns
        for labels, nodes, width in self._labels(typed):
            folded = ((labels + shift) % NODE_COUNTS).where(labels >= 0, -1)
            total += _tally(folded, nodes, graph.num_nodes, NODE_COUNTS)
            shift += width
        views, on_host = moved_to_host(self.views, typed)
        walks = torch.zeros_like(total, device="cpu")
        for view in views:
            walks += view.folded(on_host, NODE_COUNTS, shift)
            shift += len(view.node_types)
        return total + walks.to(graph.device)

    def row_names(self) -> list[str]:
        labels = self.x.label_names(self.x.labels[:CODED_LABELS].tolist())
        return [name + end for end in self._suffixes() for name in self._number_names() + labels]

    def summary_names(self) -> list[str]:
        numbers, suffixes = self._number_names(), self._suffixes()
        landed = [name + suffixes[t] for t in self._pooled_steps() for name in numbers]
        return [
            *(f"sum_{name}" for name in numbers),
            *(f"{kind}_{name}" for kind in POOLS for name in landed),
            *(f"{kind}_{name}" for kind in POOLS for name in self.edges.number_names()),
        ]

    def count_names(self) -> list[str]:
        tables = {"nodes": self.x, "edges": self.edges}
        return [
            *(f"{k}_with_{n}" for k, t in tables.items() for n in t.label_names(t.labels.tolist())),
            *(name for view in self.views for name in self.view_names(view)),
        ]

    def view_names(self, view: View) -> list[str]:
        """Such as ``walk_(element=6)-bond=2-(element=8)``, for each of the view's columns."""
        is_fine = view is self.views[-1]
        nodes = _type_names(self.x, view.node_variables, view.node_types, is_fine)
        edges = _type_names(self.edges, view.edge_variables, view.edge_types, is_fine)
        parts = [f"({name})" for name in nodes], [f"-{name}-" if name else "-" for name in edges]
        names = [
            "walk_" + "".join(parts[k % 2][kind] for k, kind in enumerate(types))
            for types in view.sequences()
        ]
        for first, step, last in view.arrivals.tolist():
            names.append(f"arrival_{step + 1}_({nodes[first]})_({nodes[last]})")
        return ["fine_" * is_fine + name for name in names]

    def _channels(self) -> tuple[Channels, ...]:
        return self.x.channels, self.edges.channels, self.label_channels

    def _labels(self, typed: TypedGraph) -> Iterator[tuple[Tensor, Tensor, int]]:
        """For ``x`` and then the edges: each row's labels, its node, and the number of labels."""
        graph = typed.graph
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        yield self.x.label_numbers(typed.nodes[:, :-1]), nodes, len(self.x.labels)
        yield self.edges.label_numbers(typed.edges), graph.col, len(self.edges.labels)

    def _one_hot(self, codes: Tensor) -> Tensor:
        variable, code = self.x.labels[:CODED_LABELS].unbind(1)
        return (codes.gather(1, variable.expand(len(codes), -1)) == code).double()

    def _number_names(self) -> list[str]:
        return self.x.number_names() + [f"node_{name}" for name in self.edges.number_names()]

    def _suffixes(self) -> list[str]:
        """Where the rows are read: at the node, and after each step in each direction."""
        after = [f"_after_{t}" for t in range(1, STEPS + 1)]
        return ["", *after, *(f"{name}_reversed" for name in after if self.both_ways)]

    def _pooled_steps(self) -> list[int]:
        return [*POOLED_STEPS, *(STEPS + t for t in POOLED_STEPS if t and self.both_ways)]


def _typed(graph: Graph, x: Tensor, edges: Tensor) -> TypedGraph:
    """The number of neighbours is the nodes' last variable."""
    neighbours = graph.rowptr.diff().clamp(max=MANY_NEIGHBOURS)
    return TypedGraph(graph, torch.cat([x, neighbours[:, None]], 1), edges)


def _pools(values: Tensor, ptr: Tensor) -> Tensor:
    return torch.cat([moment_pools(values, ptr), extreme_pools(values, ptr)], 1).flatten(1)


def _tally(labels: Tensor, rows: Tensor, height: int, width: int) -> Tensor:
    """``[height, width]``: how often each label of ``labels [R, V]`` occurs in ``rows [R]``."""
    places = (rows[:, None] * (width + 1) + labels + 1).flatten()
    ones = places.new_ones(len(places), dtype=torch.float64)
    return sum_by(ones, places, height * (width + 1)).view(height, width + 1)[:, 1:]


def _type_names(table: FeatureTable, variables: Tensor, types: Tensor, is_brief: bool) -> list[str]:
    """A brief name leaves out each variable, but the main one, that has its commonest value."""
    usual, order = table.usual.tolist(), variables.tolist()
    labels = list({label for codes in types.tolist() for label in zip(order, codes, strict=True)})
    own = [label for label in labels if label[0] < len(usual)]
    names = {(v, n): f"neighbours={n}" + "+" * (n == MANY_NEIGHBOURS) for v, n in labels}
    names |= zip(own, table.label_names(own), strict=True)
    hidden = set(list(enumerate(usual))[1:]) if is_brief else set()
    rows = (zip(order, codes, strict=True) for codes in types.tolist())
    return [" ".join(names[label] for label in row if label not in hidden) for row in rows]
