"""Graph-level pooling of node features."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor, nn

from .._checks import check_count
from ..functional.pooling import max_pool, mean_pool

Pooling: TypeAlias = str | nn.Module | Sequence[str | nn.Module]


class Pool(nn.Module):
    """Concatenated poolings: ``(x [N, F], ptr [G + 1]) -> [G, len(names)]``.

    ``"mean"`` averages. ``"max"`` takes the largest magnitude, because the sign of an atom is
    arbitrary. Any other name, or a module, is a PyG aggregation.
    """

    def __init__(self, pooling: Pooling, channels: list[str]) -> None:
        super().__init__()
        kinds = [pooling] if isinstance(pooling, str | nn.Module) else list(pooling)
        check_count("the number of poolings", len(kinds))
        self.parts = nn.ModuleList(_resolve(kind) for kind in kinds)
        self.names: list[str] = []
        for kind, part in zip(kinds, self.parts, strict=True):
            label = kind if isinstance(kind, str) else type(kind).__name__
            with torch.no_grad():
                width = _apply(part, torch.zeros(2, len(channels)), torch.tensor([0, 2])).shape[1]
            columns = channels if width == len(channels) else range(width)
            self.names += [f"{label}_{column}" for column in columns]

    @property
    def takes_weights(self) -> bool:
        """Whether it can pool a sample of the nodes; PyG's aggregations need all of them."""
        return all(isinstance(part, _Mean | _Max) for part in self.parts)

    def forward(self, x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
        return torch.cat([_apply(part, x, ptr, weight) for part in self.parts], 1)


class _Mean(nn.Module):
    def forward(self, x: Tensor, ptr: Tensor, weight: Tensor | None) -> Tensor:
        return mean_pool(x, ptr, weight)


class _Max(nn.Module):
    def forward(self, x: Tensor, ptr: Tensor, weight: Tensor | None) -> Tensor:
        return max_pool(x.abs(), ptr)


def _resolve(kind: str | nn.Module) -> nn.Module:
    if isinstance(kind, nn.Module):
        return kind
    if kind in ("mean", "max"):
        return _Mean() if kind == "mean" else _Max()
    from torch_geometric.nn.resolver import aggregation_resolver  # a slow import

    try:
        return aggregation_resolver(kind)
    except (TypeError, ValueError):
        raise ValueError(
            f"pooling must be 'mean', 'max', or a PyG aggregation or its name, got {kind!r}"
        ) from None


def _apply(part: nn.Module, x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    if isinstance(part, _Mean | _Max):
        return part(x, ptr, weight)
    index = torch.repeat_interleave(ptr.diff(), output_size=len(x))
    return part(x, index, dim_size=len(ptr) - 1)
