"""Node features of any width and scale, as a bounded number of channels."""

import torch
from torch import Tensor, nn

MAX_CHANNELS = 32
MIXTURES = 8


class Channels(nn.Module):
    """A fitted linear map ``[*, in_channels] -> [*, min(in_channels, 32)]``.

    Columns are scaled to about unit spread. Past 32 of them, the 24 that are most often non-zero
    are kept, and the rest become their 8 principal components.
    """

    matrix: Tensor
    mean: Tensor
    kept: Tensor

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.out_channels = min(in_channels, MAX_CHANNELS)
        kept = in_channels if in_channels <= MAX_CHANNELS else MAX_CHANNELS - MIXTURES
        self.register_buffer("matrix", torch.eye(in_channels, self.out_channels))
        self.register_buffer("mean", torch.zeros(self.out_channels))
        self.register_buffer("kept", torch.arange(kept))

    def names(self) -> list[str]:
        mixtures = range(self.out_channels - len(self.kept))
        return [f"x{k}" for k in self.kept.tolist()] + [f"xmix{k}" for k in mixtures]

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        x = x.double()
        std, mean = torch.std_mean(x, 0, correction=0)
        # At unit spread, one node with a rare label would outweigh all else.
        is_label = ((x == 0) | (x == 1)).all(0)
        scale = std.maximum(torch.where(is_label, 0.125, 1e-3 * mean.abs()))
        scale = torch.where(scale > 0, scale, 1)
        order = (x != 0).sum(0).argsort(descending=True, stable=True)
        kept, rest = order[: len(self.kept)].sort().values, order[len(self.kept) :]
        matrix = x.new_zeros(self.matrix.shape)
        matrix[kept, torch.arange(len(kept))] = 1
        if len(rest):
            centred = ((x - mean) / scale)[:, rest]
            variance, axes = torch.linalg.eigh(centred.T @ centred / len(x))
            shrunk = axes[:, -MIXTURES:] / variance[-MIXTURES:].clamp(min=1).sqrt()
            matrix[rest, len(kept) :] = shrunk.flip(1)
        self.matrix.copy_(matrix / scale[:, None])
        self.mean.copy_(mean @ (matrix / scale[:, None]))
        self.kept.copy_(kept)

    def forward(self, x: Tensor) -> Tensor:
        """Not centred, so that the sum of a label's channel still counts its nodes."""
        return (x.double() @ self.matrix.double()).to(x.dtype)
