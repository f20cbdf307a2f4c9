"""PyG transforms. They work on ``Data`` and ``Batch``, and compute no gradients."""

import copy
from collections.abc import Iterable
from itertools import tee
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from ._checks import check_count
from .functional.loops import loop_shares, tree_return_probabilities
from .functional.walks import returns_along_edges
from .graph import Graph, GraphOptions, as_graph, full_precision, iter_batches
from .nn import Encoder
from .nn.config import digest


class WalkTransform(BaseTransform):
    """Stores features of a graph under ``attr_name``, or appends them to ``x`` if that is None."""

    attr_name: str | None
    per_node = True

    def forward(self, data: Data) -> Data:
        graph = as_graph(data, **self._options())
        values = self._features(graph)
        name = self._store(data, values)
        if isinstance(data, Batch) and hasattr(data, "_slice_dict"):
            # PyG splits a batch by these tables, which are shared with the caller's batch.
            ends = graph.ptr.cpu() if self.per_node else torch.arange(graph.num_graphs + 1)
            data._slice_dict = {**data._slice_dict, name: ends}
            data._inc_dict = {**data._inc_dict, name: torch.zeros_like(ends[1:])}
        return data

    def apply_to(self, dataset: Iterable[Data]) -> list[Data]:
        """``[self(data) for data in dataset]``, many times faster, because it works in batches."""
        inputs, originals = tee(dataset)
        results = []
        for graph in iter_batches(inputs, **self._options()):
            pieces = self._features(graph).split(graph.sizes.tolist() if self.per_node else 1)
            for values, data in zip(pieces, originals, strict=False):
                self._store(data := copy.copy(data), values.clone())
                results.append(data)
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
        return {}

    def _compute(self, graph: Graph) -> Tensor:
        raise NotImplementedError

    @full_precision
    @torch.no_grad()
    def _features(self, graph: Graph) -> Tensor:
        return self._compute(graph).to(graph.result_dtype)

    def _store(self, data: Data, values: Tensor) -> str:
        home = next((t.device for t in data.stores[0].values() if isinstance(t, Tensor)), "cpu")
        values = values.to(home)
        if self.attr_name is None and data.x is not None:
            if names := data.get("x_names"):
                data.x_names = _extended(names, values.shape[1])
            x = data.x[:, None] if data.x.dim() == 1 else data.x
            values = torch.cat([x, values.to(x.dtype) if x.is_floating_point() else values], 1)
        data[name := self.attr_name or "x"] = values
        return name


class AddRandomWalkPE(WalkTransform):
    """A drop-in for PyG's transform: return probabilities ``[N, walk_length]``.

    It follows arrows, and a sink gets zeros. Unlike PyG's it honours ``edge_weight``, counts
    repeated edges once, and promotes an integer ``x`` instead of truncating the encoding.
    """

    def __init__(self, walk_length: int, attr_name: str | None = "random_walk_pe") -> None:
        check_count("walk_length", walk_length)
        self.walk_length, self.attr_name = walk_length, attr_name

    def _options(self) -> GraphOptions:
        return {"directed": True, "weight": "edge_weight"}

    def _compute(self, graph: Graph) -> Tensor:
        return returns_along_edges(graph, self.walk_length)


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
    ) -> None:
        check_count("walk_length", walk_length)
        self.walk_length, self.attr_name = walk_length, attr_name
        self.encoder = None if encoder is None else _snapshot(encoder)

    @property
    def out_channels(self) -> int:
        return 2 * self.walk_length + 1 if self.encoder is None else self.encoder.node_channels

    def _options(self) -> GraphOptions:
        return {} if self.encoder is None else self.encoder.graph_options

    def _compute(self, graph: Graph) -> Tensor:
        if self.encoder is not None:
            return self.encoder.node_features(graph)
        # In float64, rounding stays far below the faint returns round a long ring.
        exact = as_graph(graph, dtype=torch.float64)
        returns = returns_along_edges(exact, self.walk_length)
        shares = loop_shares(returns, tree_return_probabilities(exact, self.walk_length))
        steps = torch.arange(1, self.walk_length + 1, device=graph.device)
        columns = exact.degree.log1p()[:, None], returns * steps.sqrt(), (1e5 * shares).log1p() / 6
        return torch.cat(columns, 1)


class AddGraphEmbedding(WalkTransform):
    """Stores the output of a copy of ``encoder`` as ``[1, F]``, which collates to ``[G, F]``."""

    per_node = False

    def __init__(self, encoder: Encoder, attr_name: str = "graph_embedding") -> None:
        if not attr_name or "index" in attr_name or "batch" in attr_name:
            raise ValueError(
                f"attr_name must be a name without 'index' or 'batch', which PyG treats as node "
                f"numbers, got {attr_name!r}"
            )
        self.encoder, self.attr_name = _snapshot(encoder), attr_name

    def _options(self) -> GraphOptions:
        return self.encoder.graph_options

    def _compute(self, graph: Graph) -> Tensor:
        return self.encoder(graph)


def _extended(names: Any, count: int) -> Any:
    """A graph's ``x_names``, or each of a batch's, with ``count`` more columns of numbers."""
    if not isinstance(names, str):
        return [_extended(own, count) for own in names]
    numbers = sum("=" not in name for name in names.split(","))
    return ",".join([names, *(f"walk{numbers + k}" for k in range(count))])


def _snapshot(encoder: Encoder) -> Encoder:
    encoder.check_fitted()
    return copy.deepcopy(encoder).eval()
