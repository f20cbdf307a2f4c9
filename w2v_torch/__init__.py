"""Random walks as differentiable features for graph learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators import GraphEmbedder
    from .io.models import load_encoder, save_encoder
    from .io.molecules import from_smiles
    from .io.read import read_graphs
    from .selection import select_model

__version__ = "0.3.0"
__all__ = [
    "GraphEmbedder",
    "from_smiles",
    "load_encoder",
    "read_graphs",
    "save_encoder",
    "select_model",
]

# Loaded on first use, so that the command line answers before torch is imported.
_HOMES = {
    "GraphEmbedder": "estimators",
    "from_smiles": "io.molecules",
    "load_encoder": "io.models",
    "read_graphs": "io.read",
    "save_encoder": "io.models",
    "select_model": "selection",
}
_SUBMODULES = ("explain", "functional", "generators", "nn", "splits", "training", "transforms")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
