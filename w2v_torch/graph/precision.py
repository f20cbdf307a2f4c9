"""Keeps walks out of reach of autocast and of the compiler."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch

from ..ops import is_captured

P = ParamSpec("P")
T = TypeVar("T")


def full_precision(function: Callable[P, T]) -> Callable[P, T]:
    """Run ``function`` eagerly, with autocast off.

    Half precision erases the small distances that carry the signal. The work branches on the
    graph, so a compiler gets the whole call as one operator: see ``w2v_torch.export``.
    """
    name = function.__qualname__

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_captured():
            from ..export import capture, uncaptured  # imports the compiler, which is slow

            result = capture(name, args, kwargs)
            return uncaptured(wrapper, args, kwargs) if result is None else result
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                with torch.autocast(device, enabled=False):
                    return wrapper(*args, **kwargs)
        return function(*args, **kwargs)

    # The compiler allows each code object only a few versions, so the wrappers must not share one.
    own: Any = wrapper
    own.__code__ = own.__code__.replace(co_name=function.__name__)
    return wrapper
