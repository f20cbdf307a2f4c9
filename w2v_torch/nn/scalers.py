"""Fitted affine maps. Both are the identity until fitted."""

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """``(x - mean) / max(std, min_scale)``; the floor keeps rounding noise from being magnified."""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, min_scale: float) -> None:
        super().__init__()
        self.min_scale = min_scale
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        if len(x):
            std, mean = torch.std_mean(x.double(), 0, correction=0)
            self.mean.copy_(mean)
            self.scale.copy_(std.clamp(min=self.min_scale))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale


class Whiten(nn.Module):
    """Standardise, decorrelate, and scale to unit mean norm.

    The decorrelation is symmetric (ZCA), with ``ridge`` times the largest variance added to all.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(self, channels: int, ridge: float) -> None:
        super().__init__()
        self.ridge = ridge
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("matrix", torch.eye(channels))

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        std, mean = torch.std_mean(x.double(), 0, correction=0)
        std = std.clamp(min=1e-2)
        standard = (x - mean) / std
        variance, axes = torch.linalg.eigh(standard.T @ standard / len(x))
        gain = (variance + self.ridge * variance[-1].clamp(min=1)).rsqrt()
        matrix = (axes * gain) @ axes.T
        norm = (standard @ matrix).norm(dim=1).mean().clamp(min=1)
        self.mean.copy_(mean)
        self.matrix.copy_(matrix / (std[:, None] * norm))

    def forward(self, x: Tensor) -> Tensor:
        # Large terms cancel in this product, which float32, let alone TF32, would not survive.
        return ((x - self.mean).double() @ self.matrix.double()).to(x.dtype)
