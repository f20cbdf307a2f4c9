"""Fitted scales. Both are the identity until fitted."""

from typing import Any

import torch
from torch import Tensor, nn

MIN_SCALE = 1e-2
MAX_WHITENED = 5050  # the distances of a walk of 100 steps; fitting costs the cube of this
ENOUGH_GRAPHS = 16  # from this many, a column's mean and spread are taken as they are found
ENOUGH_ROWS = 5  # for each column, to tell its correlations from chance
ROUNDING = 1e-5  # a column of order 1 whose spread is below this has not varied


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


class EmbeddingScale(Standardize):
    """Standardises columns of order 1, as far as the graphs that it is fitted on can tell how.

    A few graphs say little about the mean and spread of others, so one graph leaves the columns
    as they are, and ``ENOUGH_GRAPHS`` distinct ones standardise them fully. A column that never
    varied keeps its unit.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels, MIN_SCALE)

    @torch.no_grad()
    def fit(self, x: Tensor, floor: Tensor | None = None) -> None:
        """``floor [F]`` is the least scale of each column."""
        std, mean = torch.std_mean(x.double(), 0, correction=0)
        doubt = _doubt(len(x.unique(dim=0)), ENOUGH_GRAPHS)
        scale = torch.where(std > ROUNDING, std, 1).clamp(min=max(doubt, self.min_scale))
        self.mean.copy_((1 - doubt) * mean)
        self.scale.copy_(scale if floor is None else scale.maximum(floor))


class Whiten(nn.Module):
    """Standardise, decorrelate, and scale to unit mean norm.

    The decorrelation is symmetric (ZCA), with ``ridge`` times the largest variance added to all,
    or more if there are few rows. Past ``MAX_WHITENED`` channels it holds no matrix to fit.

    A row that comes out ``e`` times as long as the longest one of the fit is shortened to
    ``1 + log e`` times: columns that hardly varied would magnify an unusual node hundredfold.
    """

    mean: Tensor
    matrix: Tensor
    inverse_longest: Tensor

    def __init__(self, channels: int, ridge: float) -> None:
        super().__init__()
        self.ridge = ridge
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("matrix", torch.eye(channels if channels <= MAX_WHITENED else 0))
        self.register_buffer("inverse_longest", torch.zeros(()))

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        std, mean = torch.std_mean(x.double(), 0, correction=0)
        std = torch.where(std > ROUNDING, std, 1).clamp(min=MIN_SCALE)
        standard = (x - mean) / std
        variance, axes = torch.linalg.eigh(standard.T @ standard / len(x))
        ridge = max(self.ridge, _doubt(len(x), ENOUGH_ROWS * x.shape[1]))
        gain = (variance + ridge * variance[-1].clamp(min=1)).rsqrt()
        matrix = (axes * gain) @ axes.T
        lengths = (standard @ matrix).norm(dim=1)
        norm = lengths.mean().clamp(min=1)
        self.inverse_longest.copy_(norm / lengths.max().clamp(min=1))
        self.mean.copy_(mean)
        self.matrix.copy_(matrix / (std[:, None] * norm))

    def forward(self, x: Tensor) -> Tensor:
        if len(self.matrix) == 0:
            return x
        # Large terms cancel in this product, which float32, let alone TF32, would not survive.
        rows = ((x - self.mean).double() @ self.matrix.double()).to(x.dtype)
        excess = (rows.norm(dim=-1, keepdim=True) * self.inverse_longest).clamp(min=1)
        return rows * ((1 + excess.log()) / excess)

    def _load_from_state_dict(self, state_dict: Any, prefix: Any, *rest: Any, **named: Any) -> None:
        if len(self.matrix) == 0 and prefix + "matrix" in state_dict:
            self.matrix = self.matrix.new_empty(state_dict[prefix + "matrix"].shape)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)


def _doubt(count: int, enough: int) -> float:
    """How little a sample of ``count`` can be trusted: 1 for a single item, 0 from ``enough``."""
    return max((enough - count) / (enough - 1), 0) ** 2
