"""The default encoder."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._checks import check_count, check_width
from ..functional._inputs import Nodes, at_nodes
from ..functional.pooling import extreme_pools, signed_pools
from ..functional.profiles import (
    GRAPH_NAMES,
    SHAPE_NAMES,
)
from ..functional.sampling import NodeSample
from ..functional.scaling import has_moved
from ..functional.structure import POOLS, QUANTILES, Structure, is_undirected
from ..graph import Graph, as_graph
from ..ops import owners
from .attributes import CODED_LABELS, NODE_COUNTS, Attributes, Reading
from .channels import MAX_CHANNELS
from .coder import SparseCoder
from .lista import LISTA
from .measurements import Measurements, has_features
from .sampled import EXACT_NODES, NUM_STARTS
from .scalers import EmbeddingScale, Whiten
from .table import Categories, checked_categories

STRUCTURE_WEIGHT = 0.3  # against node features, in the rows that are coded
CODE_POOLS = ("positive_sum", "negative_sum", "max", "min")
# A forest prefers columns of many values to counts, though they carry over less well to
# unfamiliar graphs. So beside counts of walks over types, only these pools are kept.
TYPED_POOLS, TYPED_CODE_POOLS = POOLS[:1], CODE_POOLS[2:]
# The least scale of a pooled column. One node can move an extreme by its whole size, and a
# quantile or a spread by a visible step, however alike the graphs of the fit were.
FLOORS = {"min": 0.5, "max": 0.5, "std": 0.05} | dict.fromkeys([*QUANTILES][1:-1], 0.05)
# The shape columns are not standardised. At this weight they set the distance between graphs of
# different kinds, over the thousand columns that follow size and density.
SHAPE_WEIGHT = 50
NODE_COUNT_WEIGHT = 0.25  # brings a node's counts to about the size of its codes


class WalkProfile(SparseCoder):
    """The best of what the walks give: ``forward(graph) -> [G, out_channels]``. Fit it first.

    Each node is described by its return probabilities, the share of them that needs a loop, the
    degrees that its walker meets and the features that it lands on. The output is the distribution
    of each of these over the nodes, and their pooled sparse codes. If ``x`` or ``edge_attr`` holds
    categories, the commonest walks over their types are counted too.

    Args:
        num_atoms, alpha, num_layers: See ``LISTA``.
        outliers: Add columns that detect weak blocks and small cliques. They are costly on graphs
            of mean degree above 4.
        shape: Add three heavily weighted columns that tell kinds of graphs apart at any size and
            density, so that distances do.
        use_x: Read features, if the graphs that it is fitted on have them. False reads neither
            ``x`` nor ``edge_attr``.
        use_edge_attr: False reads only ``x``.
        x_categories, edge_categories: The columns that are categories, by place or by name; the
            rest are numbers. By default they are found from the values.
        max_counts: The most columns that count labels and walks over types.
        x_channels: The width of ``x``. It fixes every width now, at the most that a fit could
            need; columns that stay unused are zeros. Otherwise the fit sets the widths.
        exact_nodes, num_starts, sample_seed: See ``SamplingEncoder``.
    """

    measure_params = ("walk_length", "outliers", "shape", "keeps")
    x_norm: Tensor
    standardize: EmbeddingScale

    def __init__(
        self,
        walk_length: int = 32,
        *,
        num_atoms: int = 192,
        alpha: float = 0.15,
        num_layers: int | None = 6,
        outliers: bool = True,
        shape: bool = True,
        use_x: bool = True,
        use_edge_attr: bool = True,
        x_categories: Categories = None,
        edge_categories: Categories = None,
        max_counts: int = 4096,
        x_channels: int | None = None,
        directed: bool = False,
        against_arrows: bool = True,
        weight: str | None = "weight",
        exact_nodes: int | None = EXACT_NODES,
        num_starts: int = NUM_STARTS,
        sample_seed: int = 0,
    ) -> None:
        super().__init__(directed, against_arrows, weight, exact_nodes, num_starts, sample_seed)
        check_count("walk_length", walk_length, 2)
        check_count("x_channels", x_channels or 0, 0)
        check_count("max_counts", max_counts, 64, 2**16)
        self.walk_length, self.outliers, self.shape = walk_length, outliers, shape
        self.num_atoms, self.alpha, self.num_layers = num_atoms, alpha, num_layers
        self.use_x, self.use_edge_attr, self.x_channels = use_x, use_edge_attr, x_channels
        self.x_categories = checked_categories("x_categories", x_categories)
        self.edge_categories = checked_categories("edge_categories", edge_categories)
        self.max_counts = max_counts
        self.node_names = self._structure.node_names()
        self.whiten = Whiten(len(self.node_names), ridge=1e-3)
        self.register_buffer("x_norm", torch.ones(()))
        self.attributes = Attributes(directed, self.walks_both_ways)
        self.standardize = EmbeddingScale(len(self._structure.names(POOLS)))
        self.lista = LISTA(len(self.node_names), num_atoms, alpha=alpha, num_layers=num_layers)
        self._resize()

    @property
    def keeps(self) -> tuple[str, ...]:
        return ("x", "edge_attr")[: 1 + self.use_edge_attr] if self.use_x else ()

    @property
    def out_channels(self) -> int:
        if self.x_channels is None:
            pooled = len(self.standardize.mean) + len(self._code_pools()) * self.num_atoms
            return pooled + self.attributes.count_channels
        pooled = len(self._structure.names(POOLS)) + len(CODE_POOLS) * self.num_atoms
        x, edges, _ = self._reserved()
        return pooled + self.attributes.summary_width(x, edges) + self.max_counts * self._counts

    @property
    def node_channels(self) -> int:
        return self.num_atoms + NODE_COUNTS * self._counts

    def feature_names(self) -> list[str]:
        codes = [f"{kind}_atom{k}" for kind in self._code_pools() for k in range(self.num_atoms)]
        names = self._summary_names() + codes + self.attributes.count_names()
        return _padded(names, self.out_channels)

    def coder_input_names(self) -> list[str]:
        return _padded(self.node_names + self.attributes.row_names(), self.lista.in_channels)

    def follow(self, state: Any, prefix: str) -> None:
        if prefix + "fitted" in state:
            self.attributes.follow(state, prefix + "attributes.")
            self._resize()

    @property
    def _structure(self) -> Structure:
        return Structure(self.walk_length, self.outliers, self.shape, self.walks_both_ways)

    @property
    def _counts(self) -> bool:
        """Whether there are columns for counts, or room is reserved for them."""
        if self.x_channels is None:
            return self.attributes.has_types
        _, edges, labels = self._reserved()
        return bool(labels or (edges and self.edge_categories != ()))

    def _reserved(self) -> tuple[int, int, int]:
        """The most channels that a fit can need: for ``x``'s numbers, the edges', and labels."""
        x = min(self.x_channels or 0, MAX_CHANNELS) * self.use_x
        edges = MAX_CHANNELS * ("edge_attr" in self.keeps)
        return x, edges, CODED_LABELS * (x > 0 and self.x_categories != ())

    def _resize(self) -> None:
        """Make room for what ``attributes`` gives."""
        width = len(self._structure.names(self._pools())) + self.attributes.summary_channels
        if width != len(self.standardize.mean):
            self.standardize = EmbeddingScale(width).to(self.fitted)
        width = self.attributes.row_channels
        if self.x_channels is not None:
            width = max(width, self.attributes.row_width(sum(self._reserved())))
        self.lista.resize(len(self.node_names) + width)

    def _pools(self) -> tuple[str, ...]:
        return TYPED_POOLS if self.attributes.has_types else POOLS

    def _code_pools(self) -> tuple[str, ...]:
        return TYPED_CODE_POOLS if self.attributes.has_types else CODE_POOLS

    def _summary_names(self) -> list[str]:
        return self._structure.names(self._pools()) + self.attributes.summary_names()

    def _walk(self, graph: Graph, sample: NodeSample | None) -> Measurements:
        own = slice(None) if sample is None else sample.nodes
        owner = graph.batch[own]
        rows, summary = self._structure.measure(graph, sample)
        if graph.directed and not self.against_arrows and (mutual := is_undirected(graph)).any():
            plain_rows, plain_summary = self._structure.measure(
                as_graph(graph, directed=False), sample
            )
            rows = torch.where(mutual[owner, None], plain_rows, rows)
            summary = torch.where(mutual[:, None], plain_summary, summary)
        measured = self.measured(graph, rows, summary, sample=sample)
        if graph.edge_attr is not None and not self.use_edge_attr:
            graph = replace(graph, edge_attr=None)
        # Without edges, it may be measured apart from graphs that have edge_attr, and joined later.
        if not self.use_x or (len(graph.col) and not has_features(graph)):
            return measured
        nodes = torch.arange(graph.num_nodes, device=graph.device)[own]
        # Features are read only once a fit has made them a few channels and types.
        return replace(measured, graph=graph, starts=nodes - graph.ptr[owner])

    def _read(self, measured: Measurements) -> Reading:
        """The measured rows and summaries, with the columns that come from features."""
        rows, summary, graph = measured.nodes, measured.graphs, measured.graph
        self.attributes.check(graph, len(rows))
        if self.attributes.has_types:
            kept = len(GRAPH_NAMES) + len(TYPED_POOLS) * len(self.node_names)
            after = len(GRAPH_NAMES) + len(POOLS) * len(self.node_names)
            summary = torch.cat([summary[:, :kept], summary[:, after:]], 1)
        if not self.attributes.is_used:
            return Reading(rows, summary, None)
        if graph is None:  # there are no nodes
            added = self.attributes.row_channels, self.attributes.summary_channels
            return Reading(pad(rows, (0, added[0])), pad(summary, (0, added[1])), None)
        found = self.attributes(graph, rows.dtype)
        own = found.rows.index_select(0, _start_nodes(measured))
        rows, summary = torch.cat([rows, own], 1), torch.cat([summary, found.summary], 1)
        return Reading(rows, summary, found.typed)

    def _rows(self, measured: Measurements) -> Tensor:
        return self._read(measured).rows

    def _node_rows(self, measured: Measurements, chosen: Nodes) -> Tensor:
        rows, _, typed = self._read(measured)
        codes = self.lista(self._condition(at_nodes(rows, chosen)))
        if typed is None:
            return _widened(codes, self.node_channels)
        counts = self.attributes.node_counts(typed)[at_nodes(_start_nodes(measured), chosen)]
        return torch.cat([codes, NODE_COUNT_WEIGHT * counts.log1p().to(codes.dtype)], 1)

    def _centred_x(self, rows: Tensor) -> Tensor:
        return rows[:, len(self.node_names) :] - self.attributes.mean_row()

    def _condition(self, rows: Tensor) -> Tensor:
        structure = self.whiten(rows[:, : len(self.node_names)])
        if self.attributes.row_channels:
            x = self._centred_x(rows) / self.x_norm
            structure = torch.cat([STRUCTURE_WEIGHT * structure, x], 1)
        return _widened(structure * has_moved(rows), self.lista.in_channels)

    def _readout(self, measured: Measurements) -> Tensor:
        rows, summary, typed = self._read(measured)
        codes, ptr = self.lista(self._condition(rows)), measured.ptr
        low, high = extreme_pools(codes, ptr).unbind(1)
        blocks = [self.standardize(summary), high, low]
        if not self.attributes.has_types:
            blocks.insert(1, signed_pools(codes, ptr, measured.weights).log1p().flatten(1))
        elif typed is not None:
            blocks += [counts.to(codes.dtype).log1p() for counts in self.attributes.counts(typed)]
        return _widened(torch.cat(blocks, 1), self.out_channels)

    def _fit(self, sample: Measurements, generator: torch.Generator) -> None:
        attributes = Attributes(self.directed, self.walks_both_ways).to("cpu", self.fitted.dtype)
        if (graph := sample.to("cpu").graph) is not None:
            graph = replace(graph, x=None) if self.x_channels == 0 else graph
            attributes.fit(graph, self.x_categories, self.edge_categories, self.max_counts)
        if self.x_channels is not None and self.use_x:
            check_width("x", attributes.x.width, self.x_channels)
        self.attributes = attributes.to(self.fitted)
        self._resize()
        super()._fit(sample, generator)

    def _fit_scales(self, rows: Tensor, sample: Measurements) -> None:
        self.whiten.fit(rows[:, : len(self.node_names)])
        if self.attributes.row_channels:
            self.x_norm.fill_(self._centred_x(rows).norm(dim=1).mean().clamp(min=1))
        kinds = [name.partition("_")[0] for name in self._summary_names()]
        floors = rows.new_tensor([FLOORS.get(kind, 0) for kind in kinds])
        self.standardize.fit(self._read(sample).summary, floors)
        if self.shape and not self.attributes.has_types:
            first = kinds.index("shape")
            self.standardize.scale[first : first + len(SHAPE_NAMES)] = 1 / SHAPE_WEIGHT


def _widened(table: Tensor, width: int) -> Tensor:
    return table if table.shape[1] == width else pad(table, (0, width - table.shape[1]))


def _padded(names: list[str], width: int) -> list[str]:
    return names + [f"unused_{k}" for k in range(width - len(names))]


def _start_nodes(measured: Measurements) -> Tensor:
    assert measured.graph is not None and measured.starts is not None
    return measured.starts + measured.graph.ptr[owners(measured.ptr, len(measured.nodes))]
