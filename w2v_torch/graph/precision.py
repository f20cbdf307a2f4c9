"""Keeps walks out of reach of autocast and of the compiler."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")


def full_precision(function: Callable[P, T]) -> Callable[P, T]:
    """Run ``function`` eagerly, with autocast off.

    Half precision erases the small distances that carry the signal, and work whose shapes
    depend on the graph would be recompiled for every batch.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        # Asking only now keeps the compiler's slow import out of eager programs.
        if torch.compiler.is_compiling():
            return torch.compiler.disable(wrapper)(*args, **kwargs)
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                with torch.autocast(device, enabled=False):
                    return wrapper(*args, **kwargs)
        return function(*args, **kwargs)

    return wrapper
