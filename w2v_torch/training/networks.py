"""The trainable parts that follow an encoder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm
from torch_geometric.data import Data
from torch_geometric.nn import GINConv, GINEConv, global_add_pool

from .._checks import check_width
from ..nn.scalers import Standardize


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
        self.standardize = Standardize(in_channels, min_scale=1e-4)
        width = in_channels + extra
        hidden = [nn.Linear(width, hidden_channels), nn.ReLU()] if hidden_channels else []
        last = nn.Linear(hidden_channels or width, out_channels)
        self.layers = nn.Sequential(BatchNorm(width), *hidden, last)

    def forward(self, embedding: Tensor, *extra: Tensor) -> Tensor:
        return self.layers(torch.cat([self.standardize(embedding), *extra], 1))


class GNN(nn.Module):
    """A residual GIN, or GINE if edges have features, with sum pooling."""

    def __init__(self, in_channels: int, edge_channels: int, width: int, num_layers: int) -> None:
        super().__init__()
        self.edge_channels = edge_channels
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
        edges = [data.edge_index]
        if self.edge_channels:
            edges.append(columns(data, "edge_attr", self.edge_channels).to(x.dtype))
        x = self.embed(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, *edges)).relu()
        return global_add_pool(x, torch.repeat_interleave(sizes), len(sizes))


def columns(data: Data, name: str, count: int) -> Tensor:
    """``data[name]`` as a matrix, which must have ``count`` columns."""
    table = data.get(name)
    if table is not None and table.dim() == 1:
        table = table[:, None]
    check_width(name, None if table is None else table.shape[1], count)
    return table
