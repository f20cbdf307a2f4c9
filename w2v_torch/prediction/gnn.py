"""The built-in graph neural network."""

from typing import Any

import torch
from torch import Tensor, nn

from ..nn import CavityConv
from .networks import Features, edge_index_of, sum_nodes

LOOP_LENGTH = 12
EDGE_LOOPS, NODE_LOOPS = LOOP_LENGTH - 2, 2 * LOOP_LENGTH - 3  # the widths of loop_features


class GNN(nn.Module):
    """Residual ``CavityConv`` layers on nodes and edges that also carry loop features.

    The output is ``[G, 2 width]``: the sum of each graph's nodes, in units of the mean number of
    nodes, and their mean.
    """

    mean_size: Tensor
    loop_scale: Tensor

    def __init__(self, in_channels: int, edges: Features, width: int, num_layers: int) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, 2 * width
        self.edge_features = edges
        self.embed = nn.Linear(in_channels + NODE_LOOPS, width)
        self.convs = nn.ModuleList(
            CavityConv(width, width, edges.out_channels + EDGE_LOOPS) for _ in range(num_layers)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(num_layers))
        self.register_buffer("mean_size", torch.ones(()))
        self.register_buffer("loop_scale", torch.ones(()))

    def fit(self, batches: list[Any], edge_loops: Tensor, sizes: Tensor) -> None:
        """Fit the scales. Even the logarithms of a dense graph's loop counts are far above 1."""
        self.edge_features.fit(batches)
        self.mean_size.copy_(sizes.float().mean().clamp(min=1))
        self.loop_scale.copy_(edge_loops.square().mean().sqrt().nan_to_num().clamp(min=1))

    def square_weights(self) -> list[nn.Parameter]:
        """The matrices from one hidden state to the next."""
        layers = [(conv.from_neighbours, conv.output) for conv in self.convs]
        return [linear.weight for pair in layers for linear in pair]  # type: ignore[union-attr, misc]

    def forward(
        self, inputs: list[Tensor], data: Any, sizes: Tensor, loops: tuple[Tensor, Tensor]
    ) -> Tensor:
        """``inputs`` has ``in_channels`` columns in all; ``loops`` is for nodes, then for edges."""
        dtype, edge_index = self.mean_size.dtype, edge_index_of(data)
        edges = [self.edge_features(data)] if self.edge_features.out_channels else []
        edge_attr = torch.cat([*edges, loops[1] / self.loop_scale], 1).to(dtype)
        x = self.embed(torch.cat([*inputs, loops[0] / self.loop_scale], 1).to(dtype))
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, edge_index, edge_attr))
        total = sum_nodes(x.to(torch.promote_types(dtype, torch.float32)), sizes)
        return torch.cat([total / self.mean_size, total / sizes.clamp(min=1)[:, None]], 1).to(dtype)
