"""Modules that can be described by plain values, and rebuilt from them."""

import copy
import hashlib
import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn


class Configured(nn.Module):
    """A module that keeps each constructor argument in an attribute of the same name."""

    registry: ClassVar[dict[str, type["Configured"]]] = {}

    def __init_subclass__(cls) -> None:
        # A file may name only this package's classes, so that loading it runs no other code.
        if cls.__module__.startswith("w2v_torch."):
            Configured.registry[cls.__name__] = cls

    def __setattr__(self, name: str, value: Any) -> None:
        # A search over np.arange passes NumPy's numbers, which torch.compile takes for tensors.
        super().__setattr__(name, value.item() if isinstance(value, np.generic) else value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as scikit-learn's searches expect."""
        arguments = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in arguments}

    def set_params(self, **params: Any) -> Self:
        """Become a new, unfitted module with ``params`` changed."""
        self.__dict__ = type(self)(**{**self.get_params(), **params}).__dict__
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"


def describe(value: Any) -> Any:
    """``value`` in JSON's types; a module becomes ``{"class_path": ..., "init_args": ...}``."""
    if type(value) in Configured.registry.values():
        arguments = {name: describe(item) for name, item in value.get_params().items()}
        return {"class_path": f"w2v_torch.nn.{type(value).__name__}", "init_args": arguments}
    if isinstance(value, list | tuple | nn.ModuleList):
        return [describe(item) for item in value]
    if isinstance(value, (np.generic, np.ndarray, Tensor)):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(
        f"{value!r} is your own code, which a model file cannot hold; pass a name in its place, "
        "or save the state_dict() and build the model again before loading it"
    )


def rebuild(description: Any) -> Any:
    """The inverse of ``describe``. Modules come back unfitted."""
    if isinstance(description, Mapping):
        name = str(description.get("class_path")).removeprefix("w2v_torch.nn.")
        if name not in Configured.registry:
            raise ValueError(f"class_path {name} is not one of w2v_torch's modules")
        arguments = description.get("init_args", {})
        known = {
            "class_path",
            "init_args",
            *inspect.signature(Configured.registry[name]).parameters,
        }
        if unknown := ({*description} - {"class_path", "init_args"}) | ({*arguments} - known):
            raise ValueError(f"{name} does not take the key {min(unknown)!r}")
        return Configured.registry[name](**{key: rebuild(item) for key, item in arguments.items()})
    if isinstance(description, list):
        return tuple(rebuild(item) for item in description)
    return description


def digest(description: str, state: Mapping[str, Tensor]) -> str:
    """The SHA-256 of a description and of the tensors' names and bytes."""
    total = hashlib.sha256(description.encode())
    for name in sorted(state):
        total.update(name.encode())
        total.update(state[name].detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()
