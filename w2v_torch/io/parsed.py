"""What the readers are asked for, and what they hand back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class ReadOptions:
    """See :func:`~w2v_torch.read_graphs`."""

    weight: str | int | None = "auto"
    columns: Sequence[str | int] | None = None
    header: bool | None = None
    delimiter: str | None = None
    comments: str | None = None
    encoding: str = "utf-8"
    directed: bool = False


@dataclass
class Parsed:
    """One graph as its file stores it; ``notes`` says how the file was understood."""

    edges: np.ndarray
    num_nodes: int
    weight: np.ndarray | None = None
    node_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    undirected: bool = False  # whether the file says so
