"""The default encoder."""

import warnings
from dataclasses import replace
from itertools import repeat
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._checks import check_count, check_width
from ..functional.pooling import extreme_pools, moment_pools, quantile_pool, signed_pools, sum_pool
from ..functional.profiles import (
    DEGREE_NAMES,
    GRAPH_NAMES,
    degree_profiles,
    graph_profiles,
    node_profile_names,
    node_profiles,
)
from ..functional.sampling import NodeSample
from ..functional.scaling import has_moved
from ..functional.spectrum import OUTLIER_NAMES, returns_and_outliers
from ..functional.walks import landings, returns_along_edges
from ..graph import Graph, as_graph
from ..ops import owners, sum_by
from .channels import Channels
from .coder import SparseCoder
from .columns import Columns
from .lista import LISTA
from .measurements import Measurements
from .sampled import EXACT_NODES, NUM_STARTS
from .scalers import EmbeddingScale, Whiten

QUANTILES = {"min": 0, "q10": 0.1, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "max": 1}
POOLS = ("mean", "std", *QUANTILES)
X_STEPS = 3
X_POOLED_STEPS = (0, 1, 3)
STRUCTURE_WEIGHT = 0.3  # against node features, in the rows that are coded
CODE_POOLS = ("positive_sum", "negative_sum", "max", "min")
# The least scale of a pooled column. One node can move an extreme by its whole size, and a
# quantile or a spread by a visible step, however alike the graphs of the fit were.
FLOORS = {"min": 0.5, "max": 0.5, "std": 0.05} | dict.fromkeys([*QUANTILES][1:-1], 0.05)
IGNORED_X = (
    "these graphs have node features x, but this WalkProfile was fitted without any and ignores "
    "them: fit it on graphs with x, or set use_x=False"
)


class WalkProfile(SparseCoder):
    """The best of what the walks give: ``forward(graph) -> [G, out_channels]``. Fit it first.

    Each node is described by its return probabilities, the share of them that needs a loop, the
    degrees that its walker meets and, if there is ``x``, the features that it lands on. The output
    is the distribution of each of these over the nodes, and their pooled sparse codes.

    Args:
        num_atoms, alpha, num_layers: See :class:`LISTA`.
        outliers: Add :func:`~w2v_torch.functional.spectrum.returns_and_outliers`, which detect weak
            blocks and small cliques. They are costly on graphs of mean degree above 4.
        use_x: Read node features, if the graphs that it is fitted on have them.
        x_channels: The width of ``x``, which fixes ``out_channels`` now. Otherwise :meth:`fit`
            sets both.
        exact_nodes, num_starts, sample_seed: See :class:`SamplingEncoder`.
    """

    measure_params = ("walk_length", "outliers", "use_x")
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
        use_x: bool = True,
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
        self.walk_length, self.outliers, self.use_x = walk_length, outliers, use_x
        self.num_atoms, self.alpha, self.num_layers = num_atoms, alpha, num_layers
        names = node_profile_names(walk_length) + ["has_way_out"] * self.walks_both_ways
        self.node_names = self._in_each_direction(names)
        self.whiten = Whiten(len(self.node_names), ridge=1e-3)
        self.register_buffer("x_norm", torch.ones(()))
        self._build(x_channels)

    @property
    def keeps(self) -> tuple[str, ...]:
        return ("x",) if self.use_x else ()

    @property
    def out_channels(self) -> int:
        return len(self.standardize.mean) + len(CODE_POOLS) * self.num_atoms

    def feature_names(self) -> list[str]:
        atoms = range(self.num_atoms)
        return self._summary_names() + [f"{kind}_atom{k}" for kind in CODE_POOLS for k in atoms]

    def coder_input_names(self) -> list[str]:
        return self.node_names + self._landed_names(list(range(len(self._step_names()))))

    def size_for(self, x_channels: int) -> None:
        """Take on the shapes for ``x`` of this width, unless one was given or fitted."""
        if self.x_channels is None:
            trainable = self.lista.atoms.requires_grad
            self._build(x_channels if self.use_x else 0)
            self.to(self.fitted).requires_grad_(trainable)

    def _load_from_state_dict(self, state_dict: Any, prefix: Any, *rest: Any, **named: Any) -> None:
        if state_dict.get(prefix + "fitted") and prefix + "channels.matrix" in state_dict:
            self.size_for(len(state_dict[prefix + "channels.matrix"]))
            self.x_columns.names = None  # unless the state has some
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def _build(self, x_channels: int | None) -> None:
        self.x_channels = x_channels
        self.x_columns = Columns("x", x_channels or 0)
        self.channels = Channels(x_channels or 0)
        self.standardize = EmbeddingScale(len(self._summary_names()))
        width = len(self.coder_input_names())
        self.lista = LISTA(width, self.num_atoms, alpha=self.alpha, num_layers=self.num_layers)

    def _step_names(self) -> list[str]:
        """Where ``x`` is read: at the node, and after each step in each direction."""
        return ["", *self._in_each_direction([f"_after_{t}" for t in range(1, X_STEPS + 1)])]

    def _pooled_steps(self) -> list[int]:
        against = [X_STEPS + t for t in X_POOLED_STEPS if t and self.walks_both_ways]
        return [*X_POOLED_STEPS, *against]

    def _landed_names(self, steps: list[int]) -> list[str]:
        suffixes = self._step_names()
        return [name + suffixes[t] for t in steps for name in self.channels.names()]

    def _summary_names(self) -> list[str]:
        x, landed = self.channels.names(), self._landed_names(self._pooled_steps())
        return [
            *GRAPH_NAMES,
            *(f"{kind}_{name}" for kind in POOLS for name in self.node_names),
            *(OUTLIER_NAMES if self.outliers else ()),
            *(f"sum_{name}" for name in x),
            *(f"{kind}_{name}" for kind in ("mean", "std", "min", "max") for name in landed),
        ]

    def _walk(self, graph: Graph, sample: NodeSample | None) -> Measurements:
        own = slice(None) if sample is None else sample.nodes
        owner = graph.batch[own]
        rows, summary = self._structure(graph, sample)
        if graph.directed and not self.against_arrows and (mutual := _is_undirected(graph)).any():
            plain_rows, plain_summary = self._structure(as_graph(graph, directed=False), sample)
            rows = torch.where(mutual[owner, None], plain_rows, rows)
            summary = torch.where(mutual[:, None], plain_summary, summary)
        measured = self.measured(graph, rows, summary, sample=sample)
        if not self.use_x or (graph.x is None and graph.num_nodes):
            return measured
        nodes = torch.arange(graph.num_nodes, device=graph.device)[own]
        # x is spread only once its fitted scales and names have made it a few channels.
        return replace(measured, graph=graph, starts=nodes - graph.ptr[owner])

    def _structure(self, graph: Graph, sample: NodeSample | None) -> tuple[Tensor, Tensor]:
        """A row for each start, and one for each graph."""
        nodes, directions = None if sample is None else sample.nodes, self._directions(graph)
        scores: list[Tensor] = []
        if self.outliers and not self.walks_both_ways:
            found = returns_and_outliers(graph, self.walk_length, sample)
            returns, scores = [found[0]], [found[1]]
        else:
            returns = [returns_along_edges(g, self.walk_length, nodes) for g in directions]
        if self.outliers and self.walks_both_ways:
            scores = [returns_and_outliers(as_graph(graph, directed=False, keep=()), 1, sample)[1]]
        rows, pooled = zip(*map(self._profile, directions, returns, repeat(sample)), strict=True)
        summary = [graph_profiles(graph), torch.cat(pooled, 2).flatten(1), *scores]
        return torch.cat(rows, 1), torch.cat(summary, 1)

    def _profile(
        self, graph: Graph, returns: Tensor, sample: NodeSample | None
    ) -> tuple[Tensor, Tensor]:
        """One direction's rows ``[N, F]``, and their distribution ``[G, len(POOLS), F]``."""
        degrees = degree_profiles(graph)
        if sample is None:
            rows = node_profiles(graph, returns, degrees)
            pooled = _distribution(rows, graph.ptr)
        else:
            rows = node_profiles(graph, returns, degrees[sample.nodes], sample.nodes)
            pooled = _distribution(rows, sample.ptr(graph), sample.weight)
            columns = graph.ptr.new_tensor([self.node_names.index(name) for name in DEGREE_NAMES])
            pooled = pooled.index_copy(2, columns, _distribution(degrees, graph.ptr))
        if not self.walks_both_ways:
            return rows, pooled
        # A sink counts as of degree 1, and would otherwise look like a link in a chain.
        way_out = (graph.degree > 0).to(graph.dtype)[:, None]
        rows = torch.cat([rows, way_out if sample is None else way_out[sample.nodes]], 1)
        return rows, torch.cat([pooled, _distribution(way_out, graph.ptr)], 2)

    def _rows_and_summary(self, measured: Measurements) -> tuple[Tensor, Tensor]:
        """The measured rows and summaries, with the columns that come from ``x``."""
        graph, rows = measured.graph, measured.nodes
        if not self.x_channels:
            if graph is not None and graph.x is not None:
                warnings.warn(IGNORED_X, stacklevel=1)
            return rows, measured.graphs
        if len(rows) == 0:
            added = len(self.standardize.mean) - measured.graphs.shape[1]
            return rows.new_zeros(0, self.lista.in_channels), pad(measured.graphs, (0, added))
        if graph is None or measured.starts is None:
            raise ValueError(f"this WalkProfile expects x with {self.x_channels} columns, got 0")
        x = self.channels(self.x_columns(graph)).to(rows.dtype)
        steps = [x, *(t for g in self._directions(graph) for t in landings(g, x, X_STEPS)[1:])]
        starts = measured.starts + graph.ptr[owners(measured.ptr, len(rows))]
        rows = torch.cat([rows, *(step[starts] for step in steps)], 1)
        landed, ptr = torch.cat([steps[t] for t in self._pooled_steps()], 1), graph.ptr
        pooled = torch.cat([moment_pools(landed, ptr), extreme_pools(landed, ptr)], 1).flatten(1)
        return rows, torch.cat([measured.graphs, sum_pool(x, ptr).asinh(), pooled], 1)

    def _rows(self, measured: Measurements) -> Tensor:
        return self._rows_and_summary(measured)[0]

    def _centred_x(self, rows: Tensor) -> Tensor:
        return rows[:, len(self.node_names) :] - self.channels.mean.repeat(len(self._step_names()))

    def _condition(self, rows: Tensor) -> Tensor:
        structure = self.whiten(rows[:, : len(self.node_names)])
        if self.x_channels:
            x = self._centred_x(rows) / self.x_norm
            structure = torch.cat([STRUCTURE_WEIGHT * structure, x], 1)
        return structure * has_moved(rows)

    def _readout(self, measured: Measurements) -> Tensor:
        rows, summary = self._rows_and_summary(measured)
        codes, ptr = self.lista(self._condition(rows)), measured.ptr
        sums = signed_pools(codes, ptr, measured.weights).log1p().flatten(1)
        low, high = extreme_pools(codes, ptr).unbind(1)
        return torch.cat([self.standardize(summary), sums, high, low], 1)

    def _fit(self, sample: Measurements, generator: torch.Generator) -> None:
        graph = sample.graph
        x = None if graph is None else graph.x
        self.size_for(0 if x is None else x.shape[1])
        if self.x_channels and x is not None:
            check_width("x", x.shape[1], self.x_channels)
            self.x_columns.fit([graph])
            self.channels.fit(x)
        super()._fit(sample, generator)

    def _fit_scales(self, rows: Tensor, sample: Measurements) -> None:
        self.whiten.fit(rows[:, : len(self.node_names)])
        if self.x_channels:
            self.x_norm.fill_(self._centred_x(rows).norm(dim=1).mean().clamp(min=1))
        floors = [FLOORS.get(name.partition("_")[0], 0) for name in self._summary_names()]
        self.standardize.fit(self._rows_and_summary(sample)[1], rows.new_tensor(floors))


def _distribution(rows: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    """``[N, F] -> [G, len(POOLS), F]``."""
    quantiles = quantile_pool(rows, ptr, list(QUANTILES.values()), weight)
    return torch.cat([moment_pools(rows, ptr, weight), quantiles], 1)


def _is_undirected(graph: Graph) -> Tensor:
    """``[G]``: whether a graph has no weights, and all its arrows are mutual."""
    turned = graph.reversed()
    differs = (turned.row != graph.row) | (turned.col != graph.col) | (graph.weight != 1)
    return sum_by(differs.long(), graph.batch[graph.row], graph.num_graphs) == 0
