"""What the readers are asked for, and what they hand back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

MAX_FILE_NODES = 50_000_000
MAX_UNLISTED_NAMES = 1_000_000  # a few bytes can declare more nodes than is worth naming
SEVERAL = "[...]"  # an attribute that is a list or a block, and so no id, weight or feature

Fields: TypeAlias = dict[str, Any]
"""The attributes of one PyG ``Data``. Readers give these, since PyG takes seconds to import."""


@dataclass(frozen=True)
class ReadOptions:
    """See ``read_graphs``."""

    weight: str | int | None = "auto"
    columns: Sequence[str | int] | None = None
    header: bool | None = None
    delimiter: str | None = None
    comments: str | None = None
    encoding: str = "utf-8"
    directed: bool = False
    smiles_column: str | int | None = None
    id_column: str | int | None = None
    targets: Sequence[str | int] | None = None
    split_column: str | int | None = None
    skip_invalid: bool = False
    node_features: Sequence[str] | None = None
    edge_features: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("targets", "node_features", "edge_features"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, [value] if isinstance(value, str) else list(value))

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        usual = vars(ReadOptions())
        return {name: value for name, value in vars(self).items() if value != usual[name]}


Attributed: TypeAlias = list[tuple[str, dict[str, str]]]
"""For each node or each edge, where the file has it, and its attributes."""


@dataclass
class Parsed:
    """One graph as its file stores it; ``notes`` says how the file was understood."""

    edges: np.ndarray
    num_nodes: int
    weight: np.ndarray | None = None
    node_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    symmetric: bool = False  # whether the file says that its matrix is
    two_way: np.ndarray | None = None  # which of its edges the file marks as undirected
    node_attributes: Attributed | None = None
    edge_attributes: Attributed | None = None


def check_declared_nodes(count: int) -> None:
    if count > MAX_FILE_NODES:
        raise ValueError(f"it declares {count:,} nodes, past the limit of {MAX_FILE_NODES:,}")


def numbered_names(count: int, text: str) -> list[str] | None:
    """Names for nodes that the file ``text`` counts from 1."""
    return list(map(str, range(1, count + 1))) if count <= len(text) + MAX_UNLISTED_NAMES else None
