"""The trainable parts that follow an encoder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm
from torch_geometric.data import Data
from torch_geometric.nn import GINConv, GINEConv, global_add_pool
from torch_geometric.utils import to_edge_index

from ..graph.columns import all_names
from ..io.collection import texts
from ..nn.columns import Columns
from ..nn.scalers import Standardize

CONSTANT = 1e-12  # a column whose spread is this share of its mean holds only rounding
INPUT_LIMIT = 8.0  # in spreads: a column that training rarely saw vary can lie thousands out
LEAST_VARIANCE = 0.01  # of a column of 0 and 1, so that a rare label is magnified at most 10 times


class BatchNorm(nn.BatchNorm1d):
    """Falls back on its running statistics when a batch has a single row."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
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
    """``x`` or ``edge_attr`` in the fitted columns, standardised; labels are not centred."""

    mean: Tensor
    scale: Tensor

    def __init__(self, attribute: str, width: int) -> None:
        super().__init__()
        self.columns = Columns(attribute, width)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, batches: list[Data]) -> None:
        if not self.columns.width:
            return
        key = f"{self.columns.attribute}_names"
        self.columns.names = all_names(n for batch in batches for n in texts(batch, key)) or None
        table = torch.cat([self.columns(batch) for batch in batches]).double()
        if len(table):
            std, mean = torch.std_mean(table, 0, correction=0)
            is_binary = ((table == 0) | (table == 1)).all(0)
            self.mean.copy_(torch.where(is_binary, 0, mean))
            is_constant = std <= CONSTANT * mean.abs()
            spread = torch.where(is_binary, (std.square() + LEAST_VARIANCE).sqrt(), std)
            self.scale.copy_(torch.where(is_constant & ~(is_binary & (mean == 0)), 1, spread))

    def forward(self, data: Data) -> Tensor:
        # In the table's own precision, if that is higher: 1.7e9 + 10 is 1.7e9 in float32.
        table = self.columns(data)
        return ((table if table.is_floating_point() else table.double()) - self.mean) / self.scale


class GIN(nn.Module):
    """The network in checkpoints of format versions 1 and 2: a residual GIN or GINE, summed."""

    def __init__(self, in_channels: int, edge_channels: int, width: int, num_layers: int) -> None:
        super().__init__()
        self.in_channels, self.edge_channels, self.out_channels = in_channels, edge_channels, width
        self.edge_features = Features("edge_attr", edge_channels)
        self.embed = nn.Linear(in_channels, width)
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        for _ in range(num_layers):
            mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            self.convs.append(
                GINEConv(mlp, edge_dim=edge_channels) if edge_channels else GINConv(mlp)
            )
            self.norms.append(BatchNorm(width))

    def forward(self, x: Tensor, data: Data, sizes: Tensor) -> Tensor:
        """``x [N, in_channels] -> [G, width]`` for graphs of ``sizes`` nodes."""
        edges = [edge_index_of(data)]
        if self.edge_channels:
            edges.append(self.edge_features(data).to(x.dtype))
        x = self.embed(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, *edges)).relu()
        return global_add_pool(x, torch.repeat_interleave(sizes), len(sizes))


def edge_index_of(data: Data) -> Tensor:
    if data.edge_index is not None:
        return data.edge_index
    if "adj_t" not in data:
        raise ValueError("with gnn_layers, graphs need an edge_index or an adj_t")
    return to_edge_index(data.adj_t)[0].flip(0)
