"""What all graph encoders share."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from typing import Any, ClassVar, Self, Unpack

import torch
from torch import Tensor, nn

from .._memory import check_memory
from ..functional._inputs import Nodes
from ..functional.sampling import NodeSample
from ..graph import (
    Graph,
    GraphLike,
    GraphOptions,
    as_graph,
    as_sequence,
    full_precision,
    iter_batches,
    with_named_options,
)
from ..io.migrations import migrate_encoder
from .columns import WalkColumns
from .config import Configured
from .measurements import Measurements, has_features

MAX_SAMPLE = 4096
MEASURED_ROWS_PER_BATCH = 2**14
BYTES_PER_NODE, BYTES_PER_EDGE = 256, 48  # for the whole graph, however few starts are sampled


class NotFittedError(ValueError, RuntimeError):
    """An encoder was used before it was fitted."""


class Encoder(Configured):
    """Maps graphs to vectors in two stages: ``forward = readout(measure(graph))``.

    ``measure`` does the walks, which is nearly all the work, and uses nothing that is fitted.
    Its result can stand in for the graphs, so epochs, folds and searches need to walk only once.

    Args:
        directed: Follow the arrows.
        against_arrows: With ``directed``, walk against them too, in columns named ``*_reversed``.
        weight: The edge attribute that holds weights; None ignores any input's weights.
    """

    needs_fit: ClassVar[bool] = False
    measure_params: ClassVar[tuple[str, ...]] = ()
    fitted: Tensor
    _seen_fitted = False  # reading the buffer on every call would wait for its device

    def __init__(
        self, directed: bool = False, weight: str | None = "weight", against_arrows: bool = False
    ) -> None:
        super().__init__()
        self.directed, self.weight, self.against_arrows = directed, weight, against_arrows
        # A float, so that it also tracks the module's device and precision.
        self.register_buffer("fitted", torch.zeros(()))

    @property
    def is_fitted(self) -> bool:
        if not self._seen_fitted:
            self._seen_fitted = bool(self.fitted)
        return self._seen_fitted

    @property
    def walks_both_ways(self) -> bool:
        return self.directed and self.against_arrows

    @property
    def out_channels(self) -> int:
        return len(self.feature_names())

    @property
    def node_channels(self) -> int:
        """The width of ``node_features``; zero if there are none."""
        return 0

    def feature_names(self) -> list[str]:
        """A readable name for each output column."""
        raise NotImplementedError

    @with_named_options
    @full_precision
    def forward(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """``[G, out_channels]`` for any input that ``as_graph`` accepts."""
        self.check_fitted()
        return self._readout(self.measure(graph, **options))

    @full_precision
    def measure(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Measurements:
        """Walk ``graph``; measurements that were made with the same settings pass through."""
        if is_measured(graph):
            measured = graph if isinstance(graph, Measurements) else Measurements.join(graph)
            if measured.source != self.source:
                raise ValueError(f"these are measurements of {measured.source}, not {self.source}")
            for columns, names in zip(self._walk_columns(), measured.read_as, strict=True):
                if names and columns.names and names != columns.names:
                    raise ValueError(
                        f"these walks were steered by other columns of {columns.attribute} than "
                        "the encoder was fitted on; pass the graphs themselves"
                    )
            return measured.to(self.fitted.device)
        batch = self.convert(graph, **options)
        check_memory(
            BYTES_PER_NODE * batch.num_nodes + BYTES_PER_EDGE * len(batch.col),
            batch.device,
            f"encoding {batch.num_nodes:,} nodes",
            "pass fewer graphs at a time, or a subgraph, such as the largest component",
        )
        return self._measure(batch)

    def measured(
        self,
        graph: Graph,
        nodes: Tensor | None = None,
        graphs: Tensor | None = None,
        parts: tuple[Measurements, ...] = (),
        sample: NodeSample | None = None,
    ) -> Measurements:
        """Package what was found on ``graph``; ``nodes`` has rows for ``sample``, if any."""
        dtype = graph.result_dtype
        return Measurements(
            (graph.col.new_empty(graph.num_nodes, 0) if nodes is None else nodes).to(dtype),
            (graph.col.new_empty(graph.num_graphs, 0) if graphs is None else graphs).to(dtype),
            graph.sizes if sample is None else sample.ptr(graph).diff(),
            self.source,
            parts,
            None if sample is None else sample.weight.to(dtype),
            read_as=tuple(
                columns.names or getattr(graph, f"{columns.attribute}_names")
                for columns in self._walk_columns()
            ),
        )

    def measure_batches(
        self, graphs: GraphLike, order: Iterable[int] | None = None
    ) -> Iterator[Measurements]:
        """Measure a collection lazily, in batches of bounded size; ``order`` picks its items."""
        return map(self.measure, self.batches(graphs, order))

    def batches(
        self, graphs: GraphLike, order: Iterable[int] | None = None
    ) -> Iterator[Graph | Measurements]:
        """Like ``measure_batches``, but graphs are only converted."""
        if not is_measured(graphs):
            yield from iter_batches(graphs, order, **self.graph_options)
            return
        items = self.as_sequence(graphs)
        pending: list[Measurements] = []
        rows = 0
        for item in items if order is None else map(items.__getitem__, order):
            pending.append(item)
            rows += item.num_nodes + 1
            if rows >= MEASURED_ROWS_PER_BATCH:
                yield self.measure(pending)
                pending, rows = [], 0
        if pending:
            yield self.measure(pending)

    @full_precision
    @torch.no_grad()
    def fit(self, graphs: GraphLike, *, seed: int = 0) -> Self:
        """Fit, without labels, on a random sample of ``graphs`` whose size is bounded."""
        if self._walk_columns():
            self.name_columns(graphs := self.as_sequence(graphs))
        if type(self)._fit is not Encoder._fit:
            generator = torch.Generator().manual_seed(seed)
            self._fit(self.sample(graphs, generator), generator)
        self.fitted.fill_(1)
        return self

    def name_columns(self, graphs: Any) -> None:
        """Tie learned starts and weights to the column names of a sequence of graphs.

        Fitting does this. Names that are known already stay, since parameters were trained on them.
        """
        for k, columns in enumerate(self._walk_columns()):
            if columns.names is None and is_measured(graphs):
                columns.names = graphs[0].read_as[k]
            elif columns.names is None:
                columns.fit(islice(graphs, MAX_SAMPLE))

    def sample(self, graphs: GraphLike, generator: torch.Generator) -> Measurements:
        """Measure enough random graphs to estimate scales and a dictionary, and no more."""
        graphs = self.as_sequence(graphs)
        if len(graphs) == 0:
            raise ValueError(f"{type(self).__name__} cannot be fitted on no graphs")
        order = torch.randperm(len(graphs), generator=generator).tolist()
        taken: list[Measurements] = []
        nodes = 0
        for item in (
            one for batch in self.measure_batches(graphs, order) for one in batch.unbind()
        ):
            taken.append(item)
            nodes += item.num_nodes
            enough = 50_000 if has_features(item.graph) else 20_000  # rare types need more
            if (
                (len(taken) >= 64 and nodes >= enough)
                or len(taken) >= MAX_SAMPLE
                or nodes >= 100_000
            ):
                break
        return Measurements.join(taken)

    def node_features(
        self, graph: GraphLike, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
    ) -> Tensor:
        """``[N, node_channels]``, for use inside a GNN; ``nodes`` are indices or a mask."""
        raise ValueError(f"{type(self).__name__} does not work node by node")

    def check_fitted(self) -> None:
        if self.needs_fit and not self.is_fitted:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted: call fit(graphs) before using it")

    def walk_parameters(self) -> list[nn.Parameter]:
        """The parameters that steer the walks themselves; with any, measurements soon go stale."""
        return []

    @property
    def has_fixed_walks(self) -> bool:
        """Whether measurements stay valid while the encoder is trained."""
        return not self.walk_parameters()

    @property
    def keeps(self) -> tuple[str, ...]:
        """Which of ``"x"`` and ``"edge_attr"`` the encoder reads."""
        return ()

    @property
    def source(self) -> str:
        """Every setting that ``measure`` depends on."""
        names = (*self.measure_params, "directed", "against_arrows", "weight")
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        if parameters := self.walk_parameters():
            values = torch.cat([parameter.detach().flatten() for parameter in parameters])
            # tolist(), because the tensors of torch.func have no memory to read.
            settings += f", {sha256(array('d', values.tolist())).hexdigest()[:16]}"
        return f"{type(self).__name__}({settings}) in {self.graph_options['dtype']}"

    @property
    def graph_options(self) -> GraphOptions:
        like = self.fitted
        return {
            "directed": self.directed,
            "weight": self.weight,
            "keep": self.keeps,
            "device": like.device,
            "dtype": torch.float64 if like.dtype == torch.float64 else torch.float32,
        }

    def convert(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Graph:
        """``graph`` as this encoder reads it."""
        if options.get("directed") and not self.directed:
            raise ValueError("directed=True changes the columns: pass it when making the encoder")
        if self.fitted.dtype == torch.float64:  # dtype= can only raise the precision
            options["dtype"] = torch.float64
        batch = as_graph(graph, **(self.graph_options | options))
        # A batch whose arrows are all mutual comes as undirected, but must be read like any other.
        is_unmarked = self.walks_both_ways and not batch.directed
        return replace(batch, directed=True) if is_unmarked else batch

    def as_sequence(self, graphs: GraphLike) -> Any:
        """``graphs``, or their measurements, with one item per graph."""
        if isinstance(graphs, Measurements):
            return graphs.unbind()
        return as_sequence(graphs, **self.graph_options)

    def follow(self, state: Any, prefix: str) -> None:
        """Take on any shapes that the fit behind ``state`` decided, before it is loaded."""

    def _directions(self, graph: Graph) -> list[Graph]:
        """The graphs to walk on: ``graph``, and perhaps its reverse."""
        return [graph, graph.reversed()] if self.walks_both_ways else [graph]

    def _in_each_direction(self, names: list[str]) -> list[str]:
        return names + [f"{name}_reversed" for name in names if self.walks_both_ways]

    def _walk_columns(self) -> list[WalkColumns]:
        parts = () if self.has_fixed_walks else self.modules()
        return [part for part in parts if isinstance(part, WalkColumns) and part.width]

    def _save_to_state_dict(self, destination: Any, prefix: Any, keep_vars: Any) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[prefix + "against_arrows"] = torch.tensor(self.against_arrows)

    def _load_from_state_dict(self, state_dict: Any, prefix: Any, *rest: Any, **named: Any) -> None:
        self._seen_fitted = False
        migrate_encoder(self, state_dict, prefix)
        self.follow(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def _measure(self, graph: Graph) -> Measurements:
        raise NotImplementedError

    def _readout(self, measured: Measurements) -> Tensor:
        raise NotImplementedError

    def _fit(self, sample: Measurements, generator: torch.Generator) -> None:
        pass


def is_measured(graph: object) -> bool:
    """Whether ``graph`` is ``Measurements``, or a list of them."""
    first = graph[0] if isinstance(graph, list | tuple) and graph else graph
    return isinstance(first, Measurements)
