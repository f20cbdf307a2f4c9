"""Checks on the tensors that go with a graph."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._memory import check_memory
from ..graph import Graph, GraphOptions

Nodes: TypeAlias = Tensor | Sequence[int] | None


def node_indices(graph: Graph, nodes: Nodes) -> Tensor | None:
    """``nodes``, given as indices or as a mask, as checked indices; None stands for all."""
    if nodes is None:
        return None
    return _checked_nodes(torch.as_tensor(nodes, device=graph.device), graph.num_nodes)


def at_nodes(table: Tensor, nodes: Nodes) -> Tensor:
    """The rows of ``table [N, F]`` for ``nodes``."""
    if nodes is None:
        return table
    return table[_checked_nodes(torch.as_tensor(nodes, device=table.device), len(table))]


def _checked_nodes(index: Tensor, count: int) -> Tensor:
    if index.dtype == torch.bool and index.shape == (count,):
        return index.nonzero()[:, 0]
    if index.dim() != 1 or (
        len(index) and (index.is_floating_point() or index.dtype == torch.bool)
    ):
        raise ValueError("nodes must be a list of node indices, or a mask with one entry per node")
    outside = index[(index < 0) | (index >= count)]
    if len(outside):
        raise ValueError(f"nodes: index {outside[0]} is out of range for {count} nodes")
    return index.long()


def check_rows(graph: Graph, nodes: Tensor | None, width: int) -> None:
    """Require room for ``width`` results for each of ``nodes``, and for the copies on the way."""
    rows = graph.num_nodes if nodes is None else nodes.shape[0]
    check_memory(
        3 * rows * width * graph.dtype.itemsize + 64 * graph.num_nodes,
        graph.device,
        f"{width:,} features for each of {rows:,} nodes",
        "lower walk_length, or take fewer nodes at a time (nodes=, or an encoder's exact_nodes)",
    )


def start_columns(graph: Graph, start: Tensor) -> Tensor:
    """``start`` as a checked ``[N, S]`` tensor in the graph's precision."""
    start = torch.as_tensor(start).to(graph.device, graph.dtype)
    if start.dim() not in (1, 2) or len(start) != graph.num_nodes:
        raise ValueError(
            f"start must have shape [{graph.num_nodes}, S], one row per node, "
            f"got {list(start.shape)}"
        )
    if not start.isfinite().all():
        raise ValueError("start holds NaN or infinite values")
    return start[:, None] if start.dim() == 1 else start


def promoted_by(tensor: object, options: GraphOptions) -> GraphOptions:
    """``options``, asking for float64 if ``tensor`` is a float64 tensor."""
    if isinstance(tensor, Tensor) and tensor.dtype == torch.float64:
        return {**options, "dtype": torch.float64}
    return options


def step_counts(steps: int | Sequence[int] | Tensor) -> Tensor:
    """``steps`` as a checked vector of integers."""
    counts = (steps if isinstance(steps, Tensor) else torch.tensor(np.asarray(steps))).reshape(-1)
    if len(counts) == 0 or not ((counts >= 0) & (counts <= 1e15) & (counts % 1 == 0)).all():
        raise ValueError(f"steps must be one or more whole numbers from 0 to 1e15, got {steps}")
    return counts.long()
