"""Walk2Vec's distances between the steps of one walk."""

from dataclasses import replace
from functools import partial
from typing import Literal, Unpack

import torch
from torch import Tensor

from .._checks import check_choice, check_count
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..graph.memory import check_memory
from ..graph.segments import sum_by
from ..graph.stacks import walk_from_nodes, walk_from_vectors
from ..graph.tiles import Tile
from ._inputs import Nodes, check_rows, node_indices, promoted_by, start_columns
from ._metrics import METRICS, Metric, MetricName, choose_metric, l2_from_modes
from ._modes import Modes, by_modes_or_walk

MAX_WALK_LENGTH = 256


@full_precision
def walk_distances(
    graph: GraphLike,
    start: Tensor,
    walk_length: int = 15,
    *,
    metric: MetricName = "l2",
    **options: Unpack[GraphOptions],
) -> Tensor:
    """The matrix ``M[s, t]`` of distances between the distributions after ``s`` and ``t`` steps.

    With ``q = D^-1/2 p``, the metrics are

    - ``"l2"``: ``|q_s - q_t|``, the paper's choice;
    - ``"tv"``: ``sum |p_s - p_t| / 2``;
    - ``"kl"``: ``sum (p_s - p_t) log((p_s + 1e-10) / (p_t + 1e-10))``, symmetric and smoothed;
    - ``"cosine"``: ``1 - cos(q_s, q_t)``.

    Args:
        start: ``[N, S]`` initial masses, used as given; each graph walks from its own rows.

    Returns:
        ``[G, S, T + 1, T + 1]``, symmetric with a zero diagonal.
    """
    batch = as_graph(graph, **promoted_by(start, options))
    pairs = vector_walk_features(batch, start_columns(batch, start), walk_length, metric)
    earlier, later = torch.triu_indices(walk_length + 1, walk_length + 1, 1)
    upper = pairs.new_zeros(*pairs.shape[:2], walk_length + 1, walk_length + 1)
    upper[:, :, earlier, later] = pairs
    return upper + upper.mT


@full_precision
def node_walk_features(
    graph: GraphLike,
    walk_length: int = 15,
    *,
    start: Literal["node", "ego"] = "node",
    nodes: Nodes = None,
    metric: MetricName = "l2",
    **options: Unpack[GraphOptions],
) -> Tensor:
    """The strict upper triangle of :func:`walk_distances`, row by row, for a walk from each node.

    Args:
        start: ``"node"`` starts on the node; ``"ego"`` uniformly on it and its neighbours.
        nodes: Indices or a mask of the nodes wanted; by default all.

    Returns:
        ``[N, T (T + 1) / 2]``, or one row for each of ``nodes``.
    """
    check_walk(walk_length, metric)
    check_choice("start", start, ("node", "ego"))
    batch = as_graph(graph, **options)
    index = node_indices(batch, nodes)
    check_rows(batch, index, walk_length * (walk_length + 1) // 2)

    def walk(index: Tensor | None) -> Tensor:
        chosen, matrix = choose_metric(metric, batch)
        kernel = partial(_node_features, chosen, walk_length, start == "ego")
        steps = walk_length + (start == "ego")
        return walk_from_nodes(kernel, steps, matrix, batch.safe_degree, batch.components, index)

    def spectral(number: int, modes: Modes) -> Tensor:
        degree = batch.safe_degree[slice(*batch.ptr[number : number + 2])]
        return l2_from_modes(walk_length, *modes, degree)

    if metric != "l2" or start != "node":
        return walk(index)
    return by_modes_or_walk(batch, index, walk_length, spectral, walk)


def vector_walk_features(
    graph: Graph, start: Tensor, walk_length: int, metric: MetricName
) -> Tensor:
    """The upper triangles ``[G, S, T (T + 1) / 2]`` of the walks from ``start [N, S]``."""
    check_walk(walk_length, metric)
    if metric == "kl" and (start < 0).any():
        raise ValueError("start must not be negative with metric='kl'")
    size = 20 * graph.num_graphs * start.shape[1] * (walk_length + 1) ** 2
    check_memory(size, graph.device, "the distances", "pass fewer starts, or lower walk_length")
    chosen, matrix = choose_metric(metric, graph)
    kernel = partial(chosen.sums, walk_length)
    sums = walk_from_vectors(
        kernel, walk_length, matrix, graph.safe_degree, graph.components, start
    )
    sums = sum_by(sums, graph.component_batch, graph.num_graphs)
    return chosen.finish(walk_length, sums).to(graph.dtype)


def check_walk(walk_length: int, metric: str) -> None:
    check_count("walk_length", walk_length, high=MAX_WALK_LENGTH)
    check_choice("metric", metric, METRICS)


def pair_names(walk_length: int) -> list[str]:
    """A name for each column of :func:`node_walk_features`."""
    steps = range(walk_length + 1)
    return [f"steps_{s}_{t}" for s in steps for t in steps[s + 1 :]]


def _node_features(metric: Metric, length: int, ego: bool, tile: Tile) -> Tensor:
    if ego:
        members = (tile.start + tile.first_step().detach() > 0).to(tile.start.dtype)
        tile = replace(tile, origin=members / members.sum(1, keepdim=True))
    return metric.finish(length, metric.sums(length, tile)).to(tile.degree.dtype)
