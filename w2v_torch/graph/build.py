"""Joins the edges that were read into one validated ``Graph``."""

from dataclasses import replace
from itertools import accumulate
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from .._memory import check_memory
from ..ops import coalesce, find_entries, is_transformed, joined, offsets, sum_by
from .batch import Graph
from .features import join_features
from .forms import Edges

MAX_NODES = 2**31 - 1
BYTES_PER_NODE, BYTES_PER_EDGE = 48, 32  # the least that any walk takes
FLOAT32_WEIGHTS = 1e-12, 1e12  # within these, squares and ratios of degrees fit float32
FLOAT64_WEIGHTS = 1e-300, 1e300


def build(
    parts: list[Edges],
    directed: bool,
    dtype: torch.dtype | None,
    device: torch.device | str | None,
    keep: tuple[str, ...],
) -> Graph:
    """The batch of all ``parts``; see ``GraphOptions`` for the rest."""
    parts = parts or [Edges(torch.empty(2, 0, dtype=torch.long), None, [])]
    if is_transformed() and any(_is_mapped(t) for p in parts for t in (p.edge_index, p.weight)):
        raise NotImplementedError("vmap cannot map over graphs or weights; pass them as one batch")
    device = device or _home(parts[0])
    is_double = dtype is torch.float64 or any([part.double for part in parts])  # noqa: C419
    dtype = torch.float64 if is_double else torch.float32
    stored, weight, has_zeros = parts, None, False
    if any([part.weight is not None for part in parts]):  # noqa: C419
        parts = [_with_unit_weights(part) if part.weight is None else part for part in parts]
        weight, has_zeros = _join_weights(parts, dtype, device)

    index, pieces, ptr, size = _join_indices(parts, device)
    try:
        rowptr, col, is_symmetric = coalesce(index, pieces, ptr, size, not directed)
    except IndexError:
        _refuse_indices(parts)
    if weight is None:
        graph = Graph(rowptr, col, None, ptr, directed and not is_symmetric, dtype)
    else:
        graph = Graph(rowptr, col, None, ptr, directed, dtype)
        graph = _weighted(graph, joined(index, pieces), weight, has_zeros)

    if "x" in keep:
        x, names = join_features(stored, "x", graph)
        graph = graph if x is None else replace(graph, x=x, x_names=names)
    if "edge_attr" in keep:
        features, names = join_features(stored, "edge_attr", graph)
        if features is not None:
            means = _entry_means(graph, joined(*_join_indices(stored, device)[:2]), features)
            graph = replace(graph, edge_attr=means, edge_attr_names=names)
    return graph


def _home(part: Edges) -> torch.device:
    """Where the input is. networkx and SciPy hold their edges on the CPU, so weights count too."""
    if part.weight is not None and part.edge_index.is_cpu:
        return part.weight.device
    return part.edge_index.device


def _is_mapped(tensor: Tensor | None) -> bool:
    return tensor is not None and torch.func.debug_unwrap(tensor).dim() > tensor.dim()


def _cat(tensors: list[Tensor], device: torch.device | str, dim: int = 0) -> Tensor:
    """Joins first and moves after, so that a GPU gets one transfer; unless the devices differ."""
    if len(tensors) == 1:
        return tensors[0].to(device)
    if len({tensor.is_cpu or tensor.device for tensor in tensors}) > 1:
        tensors = [tensor.to(device) for tensor in tensors]
    return torch.cat(tensors, dim).to(device)


def _join_indices(
    parts: list[Edges], device: torch.device | str
) -> tuple[Tensor, Tensor | None, Tensor, int]:
    """The arguments of ``coalesce``."""
    ends = list(accumulate([size for part in parts for size in part.sizes], initial=0))
    if ends[-1] > MAX_NODES:
        raise ValueError(f"{ends[-1]:,} nodes exceed the limit of {MAX_NODES:,}; renumber them")
    counts = [part.edge_index.shape[1] for part in parts]
    check_memory(
        BYTES_PER_NODE * ends[-1] + BYTES_PER_EDGE * sum(counts),
        device,
        f"{ends[-1]:,} nodes and {sum(counts):,} edges",
        "pass fewer graphs at a time, or renumber the nodes if their ids have gaps",
    )
    index = _cat([part.edge_index for part in parts], device, 1)
    if len(parts) == 1:
        ptr = torch.from_numpy(np.array(ends, np.int64)) if parts[0].ptr is None else parts[0].ptr
        return index, None, ptr.to(device), ends[-1]
    nodes = accumulate([sum(part.sizes) for part in parts], initial=0)
    table = np.array([*ends, *accumulate(counts, initial=0), *nodes], np.int64)
    ptr, pieces = torch.from_numpy(table).to(device).tensor_split([len(ends)])
    return index, pieces.view(2, -1), ptr, ends[-1]


def _with_unit_weights(part: Edges) -> Edges:
    index = part.edge_index.unique(dim=1) if part.edge_index.numel() else part.edge_index
    return replace(part, edge_index=index, weight=torch.ones_like(index[0], dtype=torch.float32))


def _join_weights(
    parts: list[Edges], dtype: torch.dtype, device: torch.device | str
) -> tuple[Tensor, bool]:
    """Checked weights, in float64 if ``dtype`` is too narrow for them; and whether any is zero."""
    weight = _cat([part.weight.double() for part in parts if part.weight is not None], device)
    if len(weight) == 0:
        return weight.to(dtype), False
    values = weight.detach()
    least, most, faintest = torch.stack(
        [*values.aminmax(), values.where(values > 0, 1).min()]
    ).tolist()
    if not (least >= 0 and FLOAT64_WEIGHTS[0] <= faintest and most <= FLOAT64_WEIGHTS[1]):
        _refuse_weights(parts)
    fits = FLOAT32_WEIGHTS[0] <= faintest and most <= FLOAT32_WEIGHTS[1]
    return weight.to(dtype) if fits else weight, least == 0


def _weighted(graph: Graph, index: Tensor, weight: Tensor, has_zeros: bool) -> Graph:
    """Repeats add, the two stored ways of an undirected edge give their mean, and zeros go."""
    entry, count = find_entries(graph.rowptr, graph.col, index), graph.col.shape[0]
    value = sum_by(weight, entry, count)
    if not graph.directed:
        reverse = graph.reverse
        ways = torch.zeros_like(value).index_fill(0, entry, 1)
        value = (value + value.index_select(0, reverse)) / (ways + ways.index_select(0, reverse))
    if not has_zeros:
        return replace(graph, value=value)
    is_kept = value > 0
    rowptr = offsets(is_kept)[graph.rowptr]
    return replace(graph, rowptr=rowptr, col=graph.col[is_kept], value=value[is_kept])


def _entry_means(graph: Graph, index: Tensor, features: Tensor) -> Tensor:
    """One row for each entry of ``graph``: the mean over the stored edges ``index`` behind it."""
    if not graph.directed:
        index, features = torch.cat([index, index.flip(0)], 1), features.repeat(2, 1)
    entry, slots = find_entries(graph.rowptr, graph.col, index), graph.col.shape[0] + 1
    repeats = sum_by(features.new_ones(len(entry), 1), entry, slots)
    means = sum_by(features, entry, slots) / repeats.clamp(min=1)
    # The labels 1 and 3 must not pass for a 2, so a whole mean of unequal values is rounded off it.
    held = means.detach()
    is_mixed = sum_by((features != held.index_select(0, entry)).to(held.dtype), entry, slots) > 0
    nudge = (held.abs() + 1) * torch.finfo(held.dtype).eps
    return (means + nudge * (is_mixed & (held == held.round())))[:-1]


def _graph_of(node: Tensor, part: Edges) -> int:
    """The caller's number for the graph that holds ``node`` of ``part``."""
    return part.first + int(np.cumsum(part.sizes[:-1]).searchsorted(int(node), "right"))


def _refuse_indices(parts: list[Edges]) -> NoReturn:
    for part in parts:
        index, count = part.edge_index.cpu(), sum(part.sizes)
        if len(outside := index[(index < 0) | (index >= count)]):
            where = f"graph {part.first}" if len(part.sizes) == 1 else "the batch"
            raise ValueError(f"{where}: node index {outside[0]} is out of range for {count} nodes")
        source, target = torch.repeat_interleave(torch.tensor(part.sizes).long())[index]
        if len(crossing := index[0, source != target]):
            number = _graph_of(crossing[0], part)
            raise ValueError(
                f"graph {number}: a node index is out of range and joins another graph"
            )
    raise AssertionError("an index was out of range")


def _refuse_weights(parts: list[Edges]) -> NoReturn:
    low, high = FLOAT64_WEIGHTS
    for part in parts:
        assert part.weight is not None
        weight = part.weight.detach().double().cpu()
        if len(bad := (~((weight == 0) | ((weight >= low) & (weight <= high)))).nonzero()):
            value, number = weight[bad[0, 0]].item(), _graph_of(part.edge_index[0, bad[0, 0]], part)
            rule = f"from {low:g} to {high:g}" if 0 < value < np.inf else "finite and not negative"
            raise ValueError(f"graph {number}: edge weights must be {rule}, got {value:g}")
    raise AssertionError("a weight was out of range")
