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
    """

    def __init__(
        self, in_channels: int, extra: int, hidden_channels: int, out_channels: int
    ) -> None:
        super().__init__()
        self.shape = in_channels, out_channels
        self.standardize = Standardize(in_channels, min_scale=1e-4)
        width = in_channels + extra
        hidden = [nn.Linear(width, hidden_channels), nn.ReLU()] if hidden_channels else []
        last = nn.Linear(hidden_channels or width, out_channels)
        self.layers = nn.Sequential(BatchNorm(width), *hidden, last)

    def forward(self, embedding: Tensor, *extra: Tensor) -> Tensor:
        return self.layers(torch.cat([self.standardize(embedding), *extra], 1))


class Features(nn.Module):
    """``x`` or ``edge_attr`` in the fitted columns, standardised unless they are 0 or 1."""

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
            self.scale.copy_(torch.where(is_binary | (std <= CONSTANT * mean.abs()), 1, std))

    def forward(self, data: Data) -> Tensor:
        # In the table's own precision, if that is higher: 1.7e9 + 10 is 1.7e9 in float32.
        table = self.columns(data)
        return ((table if table.is_floating_point() else table.double()) - self.mean) / self.scale


class GNN(nn.Module):
    """A residual GIN, or GINE if edges have features, with sum pooling."""

    def __init__(self, in_channels: int, edge_channels: int, width: int, num_layers: int) -> None:
        super().__init__()
        self.edge_channels = edge_channels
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
        edges = [_edge_index(data)]
        if self.edge_channels:
            edges.append(self.edge_features(data).to(x.dtype))
        x = self.embed(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, *edges)).relu()
        return global_add_pool(x, torch.repeat_interleave(sizes), len(sizes))


def _edge_index(data: Data) -> Tensor:
    if data.edge_index is not None:
        return data.edge_index
    if "adj_t" not in data:
        raise ValueError("with gnn_layers, graphs need an edge_index or an adj_t")
    return to_edge_index(data.adj_t)[0].flip(0)
