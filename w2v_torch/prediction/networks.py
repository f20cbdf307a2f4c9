"""The trainable parts that follow an encoder."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from ..graph.columns import all_names
from ..io.collection import texts
from ..nn.columns import Columns
from ..nn.scalers import Standardize
from .targets import Batches

CONSTANT = 1e-12  # a column whose spread is this share of its mean holds only rounding
INPUT_LIMIT = 8.0  # in spreads: a column that training rarely saw vary can lie thousands out
LEAST_VARIANCE = 0.01  # of a column of 0 and 1, so that a rare label is magnified at most 10 times
MAX_CATEGORIES = 256  # an integer column with more values than this is a number


class BatchNorm(nn.BatchNorm1d):
    """Falls back on its running statistics when a batch has a single row."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or len(x) > 1:
            return super().forward(x)
        statistics = [
            None if t is None else t.clone() for t in (self.running_mean, self.running_var)
        ]
        return batch_norm(x, statistics[0], statistics[1], self.weight, self.bias, eps=self.eps)


class Head(nn.Module):
    """A linear map, or with ``hidden_channels``, a perceptron, on standardised embeddings.

    Embeddings of similar graphs differ by far less than their size, so the fitted standardisation
    comes before anything that could run in half precision. Batch normalisation then follows the
    drift of an encoder that is being trained.

    Args:
        extra: The columns that come from a GNN.
        normalized: How many of those are batch normalised too.
    """

    limit: Tensor

    def __init__(
        self, in_channels: int, extra: int, normalized: int, hidden_channels: int, out_channels: int
    ) -> None:
        super().__init__()
        self.shape = in_channels, extra, normalized, hidden_channels, out_channels
        self.standardize = Standardize(in_channels, min_scale=1e-4)
        self.register_buffer("limit", torch.tensor(INPUT_LIMIT))
        width = in_channels + extra
        hidden = [nn.Linear(width, hidden_channels), nn.ReLU()] if hidden_channels else []
        last = nn.Linear(hidden_channels or width, out_channels)
        self.layers = nn.Sequential(BatchNorm(in_channels + normalized), *hidden, last)

    def forward(self, embedding: Tensor, *extra: Tensor) -> Tensor:
        norm, *layers = self.layers
        inputs = torch.cat([self.standardize(embedding), *extra], 1)
        normalized, plain = inputs.tensor_split([norm.num_features], 1)  # type: ignore[list-item]
        x = torch.cat([norm(normalized).clamp(-self.limit, self.limit), plain], 1)
        for layer in layers:
            x = layer(x)
        return x


class Features(nn.Module):
    """``x`` or ``edge_attr`` in the fitted columns, standardised; labels are not centred.

    Args:
        categories: For each column, the values that get a one-hot column each, or None if it
            holds numbers. Any other value gives zeros.
    """

    mean: Tensor
    scale: Tensor

    def __init__(
        self, attribute: str, width: int, categories: list[list[int] | None] | None = None
    ) -> None:
        super().__init__()
        self.columns, self.layout = Columns(attribute, width), (width, categories)
        self.out_channels = sum(len(own or [0]) for own in categories or [None] * width)
        self.register_buffer("mean", torch.zeros(self.out_channels))
        self.register_buffer("scale", torch.ones(self.out_channels))

    def fit(self, batches: list[Any]) -> None:
        if not self.columns.width:
            return
        key = f"{self.columns.attribute}_names"
        self.columns.names = all_names(n for batch in batches for n in texts(batch, key)) or None
        table = torch.cat([self._table(batch) for batch in batches]).double()
        if len(table):
            std, mean = torch.std_mean(table, 0, correction=0)
            is_binary = ((table == 0) | (table == 1)).all(0)
            self.mean.copy_(torch.where(is_binary, 0, mean))
            is_constant = std <= CONSTANT * mean.abs()
            spread = torch.where(is_binary, (std.square() + LEAST_VARIANCE).sqrt(), std)
            self.scale.copy_(torch.where(is_constant & ~(is_binary & (mean == 0)), 1, spread))

    def forward(self, data: Any) -> Tensor:
        # In the table's own precision, if that is higher: 1.7e9 + 10 is 1.7e9 in float32.
        return (self._table(data) - self.mean) / self.scale

    def _table(self, data: Any) -> Tensor:
        table, categories = self.columns(data), self.layout[1]
        if categories:
            columns = zip(table.split(1, 1), categories, strict=True)
            table = torch.cat([c == c.new_tensor(own) if own else c for c, own in columns], 1)
        return table if table.is_floating_point() else table.double()


def find_layout(batches: Batches, first: Any, attribute: str, width: int | None) -> list[Any]:
    """The ``width`` and ``categories`` of the training graphs' ``Features``."""
    table = getattr(first, attribute, None)
    if table is None or width == 0:
        return [width or 0]
    width = width or math.prod(table.shape[1:])
    if table.is_floating_point():
        return [width]
    columns = Columns(attribute, width)
    rows = torch.cat([columns(batch).long().unique(dim=0) for batch in batches()])
    found = [column.unique().tolist() for column in rows.T]
    # A column of 0 and 1 is one-hot already.
    return [
        width,
        [None if {*own} <= {0, 1} or len(own) > MAX_CATEGORIES else own for own in found],
    ]


class GIN(nn.Module):
    """The network in checkpoints of format versions 1 and 2: a residual GIN or GINE, summed."""

    def __init__(self, in_channels: int, edges: Features, width: int, num_layers: int) -> None:
        from torch_geometric.nn import GINConv, GINEConv  # a slow import

        super().__init__()
        edge_channels = edges.out_channels
        self.in_channels, self.edge_channels, self.out_channels = in_channels, edge_channels, width
        self.edge_features = edges
        self.embed = nn.Linear(in_channels, width)
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        for _ in range(num_layers):
            mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            self.convs.append(
                GINEConv(mlp, edge_dim=edge_channels) if edge_channels else GINConv(mlp)
            )
            self.norms.append(BatchNorm(width))

    def forward(self, x: Tensor, data: Any, sizes: Tensor) -> Tensor:
        """``x [N, in_channels] -> [G, width]`` for graphs of ``sizes`` nodes."""
        edges = [edge_index_of(data)]
        if self.edge_channels:
            edges.append(self.edge_features(data).to(x.dtype))
        x = self.embed(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, *edges)).relu()
        return sum_nodes(x, sizes)


def sum_nodes(x: Tensor, sizes: Tensor) -> Tensor:
    owner = torch.repeat_interleave(sizes, output_size=len(x))
    return x.new_zeros(len(sizes), x.shape[1]).scatter_add_(0, owner[:, None].expand_as(x), x)


def edge_index_of(data: Any) -> Tensor:
    if data.edge_index is not None:
        return data.edge_index
    if "adj_t" not in data:
        raise ValueError("with gnn_layers, graphs need an edge_index or an adj_t")
    from torch_geometric.utils import to_edge_index

    return to_edge_index(data.adj_t)[0].flip(0)
