"""PyG transforms. They work on ``Data`` and ``Batch``, and compute no gradients."""

import copy
from collections.abc import Iterable
from itertools import islice, tee
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from ._checks import check_count
from .functional.loops import loop_shares, tree_return_probabilities
from .functional.nonbacktracking import SHORTEST_RING, at_edges, loop_features, stored_edges
from .functional.pairs import all_transitions
from .functional.walks import returns_along_edges
from .graph import Graph, GraphOptions, as_graph, full_precision, iter_batches
from .graph.forms import read_edges
from .nn import Encoder
from .nn.config import digest
from .ops import offsets, small_graph_returns


class Table(NamedTuple):
    """An attribute of a batch; graph ``g`` has the rows ``ptr[g]`` to ``ptr[g + 1] - 1``."""

    values: Tensor
    ptr: Tensor
    is_index: bool = False  # then it is [2, P], and holds node numbers


Tables: TypeAlias = dict[str | None, Table]
"""By attribute name; None appends to ``x``."""


class WalkTransform(BaseTransform):
    """Stores what walks find in attributes that survive batching and unbatching."""

    directed = False
    weight: str | None

    def forward(self, data: Data) -> Data:
        graph = as_graph(data, **self._options())
        for name, table in self._tables(graph, [data]).items():
            name = _store(data, name, table.values)
            if isinstance(data, Batch) and hasattr(data, "_slice_dict"):
                # PyG splits a batch by these tables, which are shared with the caller's batch.
                data._slice_dict = {**data._slice_dict, name: table.ptr.cpu()}
                data._inc_dict = {**data._inc_dict, name: graph.ptr[:-1].cpu() * table.is_index}
        return data

    def apply_to(self, dataset: Iterable[Data]) -> list[Data]:
        """``[self(data) for data in dataset]``, many times faster, because it works in batches."""
        inputs, originals = tee(dataset)
        results = []
        for graph in iter_batches(inputs, **self._options()):
            items = [copy.copy(data) for data in islice(originals, graph.num_graphs)]
            if any(isinstance(data, Batch) for data in items):
                raise TypeError("apply_to takes single graphs; call the transform on a Batch")
            for name, (values, ptr, is_index) in self._tables(graph, items).items():
                if is_index:
                    values = values - graph.ptr[graph.batch[values[0]]]
                pieces = values.split(ptr.diff().tolist(), 1 if is_index else 0)
                for data, piece in zip(items, pieces, strict=True):
                    _store(data, name, piece.clone())
            results += items
        return results

    def __repr__(self) -> str:
        """PyG compares this with the ``pre_transform`` that made a cached dataset."""
        settings = []
        for name, value in vars(self).items():
            settings.append(f"{name}={value!r}")
            if isinstance(value, Encoder):
                settings.append(f"weights={digest('', value.state_dict())[:16]}")
        return f"{type(self).__name__}({', '.join(settings)})"

    def _options(self) -> GraphOptions:
        return {"directed": self.directed, "weight": self.weight}

    def _compute(self, graph: Graph, inputs: list[Data]) -> Tables:
        raise NotImplementedError

    @full_precision
    @torch.no_grad()
    def _tables(self, graph: Graph, inputs: list[Data]) -> Tables:
        tables = self._compute(graph, inputs)
        for name, table in tables.items():
            if table.values.is_floating_point():
                tables[name] = table._replace(values=table.values.to(graph.result_dtype))
        return tables


class AddRandomWalkPE(WalkTransform):
    """A drop-in for PyG's transform: return probabilities ``[N, walk_length]``.

    It follows arrows, and a sink gets zeros. Unlike PyG's it honours ``edge_weight``, counts
    repeated edges once, and promotes an integer ``x`` instead of truncating the encoding.
    """

    def __init__(
        self,
        walk_length: int,
        attr_name: str | None = "random_walk_pe",
        *,
        directed: bool = True,
        weight: str | None = "edge_weight",
    ) -> None:
        check_count("walk_length", walk_length)
        self.walk_length, self.attr_name = walk_length, attr_name
        self.directed, self.weight = directed, weight

    def forward(self, data: Data) -> Data:
        """For one molecule, the general route would spend most of its time on checks."""
        if not isinstance(data, Batch) and (edges := read_edges(data, self.weight)).weight is None:
            returns = small_graph_returns(edges.edge_index, edges.sizes[0], self.walk_length)
            if returns is not None:
                _store(data, self.attr_name, returns)
                return data
        return super().forward(data)

    def _compute(self, graph: Graph, inputs: list[Data]) -> Tables:
        return {self.attr_name: Table(returns_along_edges(graph, self.walk_length), graph.ptr)}


class AddLoopFeatures(WalkTransform):
    """Stores ``edge_loops [E, T - 2]`` and ``node_loops [N, 2 T - 3]``, ready for a GNN.

    An edge has ``log(1 + L_t)`` for the counts ``L_3 .. L_T`` of ``functional.edge_loops``. A node
    has the same for the loops through it, and then its return probabilities for steps ``2 .. T``.
    """

    def __init__(
        self, walk_length: int = 12, *, directed: bool = False, weight: str | None = "weight"
    ) -> None:
        check_count("walk_length", walk_length, SHORTEST_RING)
        self.walk_length, self.directed, self.weight = walk_length, directed, weight

    @property
    def node_channels(self) -> int:
        return self.edge_channels + self.walk_length - 1

    @property
    def edge_channels(self) -> int:
        return self.walk_length - SHORTEST_RING + 1

    def _compute(self, graph: Graph, inputs: list[Data]) -> Tables:
        nodes, entries = loop_features(graph, self.walk_length)
        edges = stored_edges(inputs).to(graph.device)
        ptr = offsets(torch.bincount(graph.batch[edges[0]], minlength=graph.num_graphs))
        return {
            "node_loops": Table(nodes, graph.ptr),
            "edge_loops": Table(at_edges(graph, entries, edges), ptr),
        }


class AddRRWP(WalkTransform):
    """GRIT's relative random-walk probabilities, for the steps ``0 .. T - 1``, in its layout.

    ``rrwp_index [2, P]`` lists, as (to, from), the pairs that a walk joins, and ``rrwp_val [P, T]``
    has their probabilities. ``rrwp [N, T]`` is the diagonal; ``deg`` and ``log_deg`` are ``[N]``.
    As in GRIT, it follows arrows, and a walker is lost at a sink.
    """

    def __init__(
        self, walk_length: int, *, directed: bool = True, weight: str | None = "edge_weight"
    ) -> None:
        check_count("walk_length", walk_length)
        self.walk_length, self.directed, self.weight = walk_length, directed, weight

    def _compute(self, graph: Graph, inputs: list[Data]) -> Tables:
        pairs, values = all_transitions(graph, self.walk_length)
        diagonal = values[pairs[0] == pairs[1]]
        if not (is_joined := values.sum(1) > 0).all():
            kept = is_joined.nonzero()[:, 0]
            pairs, values = pairs.index_select(1, kept), values.index_select(0, kept)
        ptr = torch.searchsorted(pairs[0], graph.ptr)
        return {
            "rrwp": Table(diagonal, graph.ptr),
            "rrwp_index": Table(pairs.flip(0), ptr, is_index=True),
            "rrwp_val": Table(values, ptr),
            "deg": Table(graph.degree.long(), graph.ptr),
            "log_deg": Table(graph.degree.log1p(), graph.ptr),
        }


class AddWalkFeatures(WalkTransform):
    """Node features ``[N, out_channels]`` of order 1, ready for a GNN without any fitting.

    They are the log degree; the return probabilities times ``sqrt(t)``; and for each step, the
    share of returns that need a loop, which marks the nodes on and near rings of each size.

    Args:
        encoder: Store a copy of this encoder's ``node_features`` instead.
    """

    def __init__(
        self,
        walk_length: int = 16,
        attr_name: str | None = "walk_features",
        *,
        encoder: Encoder | None = None,
        weight: str | None = "weight",
    ) -> None:
        check_count("walk_length", walk_length)
        if encoder is not None and weight != "weight":
            raise ValueError("with an encoder, pass weight when making the encoder")
        self.walk_length, self.attr_name = walk_length, attr_name
        self.encoder = None if encoder is None else _snapshot(encoder)
        self.weight = weight

    @property
    def out_channels(self) -> int:
        return 2 * self.walk_length + 1 if self.encoder is None else self.encoder.node_channels

    def _options(self) -> GraphOptions:
        return super()._options() if self.encoder is None else self.encoder.graph_options

    def _compute(self, graph: Graph, inputs: list[Data]) -> Tables:
        values = self._own(graph) if self.encoder is None else self.encoder.node_features(graph)
        return {self.attr_name: Table(values, graph.ptr)}

    def _own(self, graph: Graph) -> Tensor:
        # In float64, rounding stays far below the faint returns round a long ring.
        exact = as_graph(graph, dtype=torch.float64)
        returns = returns_along_edges(exact, self.walk_length)
        shares = loop_shares(returns, tree_return_probabilities(exact, self.walk_length))
        steps = torch.arange(1, self.walk_length + 1, device=graph.device)
        columns = exact.degree.log1p()[:, None], returns * steps.sqrt(), (1e5 * shares).log1p() / 6
        return torch.cat(columns, 1)


class AddGraphEmbedding(WalkTransform):
    """Stores the output of a copy of ``encoder`` as ``[1, F]``, which collates to ``[G, F]``."""

    def __init__(self, encoder: Encoder, attr_name: str = "graph_embedding") -> None:
        if not attr_name or "index" in attr_name or "batch" in attr_name:
            raise ValueError(
                f"attr_name must be a name without 'index' or 'batch', which PyG treats as node "
                f"numbers, got {attr_name!r}"
            )
        self.encoder, self.attr_name = _snapshot(encoder), attr_name

    def _options(self) -> GraphOptions:
        return self.encoder.graph_options

    def _compute(self, graph: Graph, inputs: list[Data]) -> Tables:
        return {self.attr_name: Table(self.encoder(graph), torch.arange(graph.num_graphs + 1))}


def _store(data: Data, name: str | None, values: Tensor) -> str:
    stored = data._store._mapping.values()  # PyG's own view takes longer than a molecule's walk
    values = values.to(next((t.device for t in stored if isinstance(t, Tensor)), "cpu"))
    if name is None and data.x is not None:
        if names := data.get("x_names"):
            data.x_names = _extended(names, values.shape[1])
        x = data.x[:, None] if data.x.dim() == 1 else data.x
        values = torch.cat([x, values.to(x.dtype) if x.is_floating_point() else values], 1)
    data[name := name or "x"] = values
    return name


def _extended(names: Any, count: int) -> Any:
    """A graph's ``x_names``, or each of a batch's, with ``count`` more columns of numbers."""
    if not isinstance(names, str):
        return [_extended(own, count) for own in names]
    numbers = sum("=" not in name for name in names.split(","))
    return ",".join([names, *(f"walk{numbers + k}" for k in range(count))])


def _snapshot(encoder: Encoder) -> Encoder:
    encoder.check_fitted()
    return copy.deepcopy(encoder).eval()
