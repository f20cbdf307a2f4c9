"""Keeps weight averaging away from what was fitted without gradients."""

from typing import Any

import torch
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor, nn


def protect_constants(module: Any) -> None:
    """Averaging equal values rounds them, which shifts a fitted scale and truncates an index."""
    for callback in module.trainer.callbacks:
        if isinstance(callback, WeightAveraging) and (average := callback._average_model):
            _copy_after_updates(average)
            average.module.record = module.record


def _copy_after_updates(average: Any) -> None:
    @torch.no_grad()
    def update_parameters(model: nn.Module) -> None:
        type(average).update_parameters(average, model)
        copies = dict([*average.module.named_parameters(), *average.module.named_buffers()])
        for name, constant in _constants(model).items():
            copies[name].copy_(constant)

    average.update_parameters = update_parameters


def _constants(model: nn.Module) -> dict[str, Tensor]:
    constants: dict[str, Tensor] = {
        k: p for k, p in model.named_parameters() if not p.requires_grad
    }
    for prefix, part in model.named_modules():
        if not getattr(part, "track_running_stats", False):
            constants |= dict(part.named_buffers(prefix, recurse=False))
    return constants
