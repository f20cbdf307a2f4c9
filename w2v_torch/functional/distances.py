"""Walk2Vec's distances between the steps of one walk."""

from typing import Literal, Unpack

import torch
from torch import Tensor

from .._checks import check_choice, check_count
from .._memory import check_memory
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..ops import (
    CHANGES,
    EGO_CHANGES,
    Block,
    Parts,
    SparseMatrix,
    block_width,
    in_blocks,
    products_from,
    sum_by,
    walk_products,
)
from ._inputs import Nodes, check_rows, node_indices, promoted_by, start_columns
from .metrics import METRICS, MetricName, l2_from_norms, summed_terms, surviving_norms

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
    return (upper + upper.mT).to(batch.result_dtype)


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
    """The strict upper triangle of ``walk_distances``, row by row, for a walk from each node.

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
    return walk_features(batch, walk_length, start, index, metric).to(batch.result_dtype)


def walk_features(
    graph: Graph, walk_length: int, start: str, nodes: Tensor | None, metric: MetricName
) -> Tensor:
    """``node_walk_features`` without checks, in the precision of the graph's walks."""
    check_rows(graph, nodes, walk_length * (walk_length + 1) // 2)
    matrix, degree = _walk_matrix(graph, metric), graph.safe_degree
    if matrix.symmetric:
        scale, length = degree.double(), 2 * walk_length
        if start == "ego":
            products = walk_products(matrix, graph.ptr, nodes, length + 2, EGO_CHANGES, degree)[
                :, 1:
            ]
            members = 1 + sum_by((graph.row != graph.col).long(), graph.row, graph.num_nodes)
            scale = scale * members.square()
        else:
            products = walk_products(matrix, graph.ptr, nodes, length, CHANGES, degree)
            products = torch.nn.functional.pad(products, (1, 0), value=1)
        scale = scale if nodes is None else scale[nodes]
        return l2_from_norms(surviving_norms(products, graph.dtype) / scale[:, None]).to(
            graph.dtype
        )

    def walk(block: Block) -> Tensor:
        masses, parts = block.start(), block.parts
        if start == "ego":
            masses = (masses + block.matrix @ masses > 0).to(masses.dtype)
            masses = masses / sum_by(masses, *parts).clamp(min=1)[parts[0]]
        sums = _sums(metric, block.matrix, parts, degree[block.nodes], masses, walk_length)
        return _finish(metric, matrix, block.per_request(sums)).to(graph.dtype)

    return in_blocks(walk, matrix, graph.components, nodes, walk_length + (start == "ego"))


def vector_walk_features(
    graph: Graph, start: Tensor, walk_length: int, metric: MetricName
) -> Tensor:
    """The upper triangles ``[G, S, T (T + 1) / 2]`` of the walks from ``start [N, S]``."""
    check_walk(walk_length, metric)
    if metric == "kl" and (start < 0).any():
        raise ValueError("start must not be negative with metric='kl'")
    size = 20 * graph.num_graphs * start.shape[1] * (walk_length + 1) ** 2
    check_memory(size, graph.device, "the distances", "pass fewer starts, or lower walk_length")
    matrix, degree = _walk_matrix(graph, metric), graph.safe_degree
    if torch.is_grad_enabled() and (start.requires_grad or degree.requires_grad):
        advice = "pass fewer starts, or work under torch.no_grad()"
        check_memory(32 * walk_length * start.numel(), graph.device, "the gradient", advice)
    blocks = start.split(block_width(graph.num_nodes, graph.device), 1)
    sums = torch.cat(
        [_sums(metric, matrix, graph.components, degree, b, walk_length) for b in blocks], 1
    )
    sums = sum_by(sums, graph.component_batch, graph.num_graphs)
    return _finish(metric, matrix, sums).to(graph.dtype)


def check_walk(walk_length: int, metric: str) -> None:
    check_count("walk_length", walk_length, high=MAX_WALK_LENGTH)
    check_choice("metric", metric, METRICS)


def pair_names(walk_length: int) -> list[str]:
    """A name for each column of ``node_walk_features``."""
    steps = range(walk_length + 1)
    return [f"steps_{s}_{t}" for s in steps for t in steps[s + 1 :]]


def _walk_matrix(graph: Graph, metric: MetricName) -> SparseMatrix:
    """Where ``N`` is symmetric, two numbers for each step give every ``"l2"`` distance."""
    return graph.normalized if metric == "l2" and not graph.directed else graph.transition


def _sums(
    metric: MetricName,
    matrix: SparseMatrix,
    parts: Parts,
    degree: Tensor,
    start: Tensor,
    length: int,
) -> Tensor:
    """``[parts, C, *]``: the numbers behind the distances, which add up over components."""
    if not matrix.symmetric:
        return summed_terms(METRICS[metric], matrix, parts, degree, start, length)
    q = start * degree.double().rsqrt()[:, None]
    products = products_from(matrix, parts, q, 2 * length, CHANGES, degree)
    first = sum_by(q.square(), *parts)[..., None]
    return surviving_norms(torch.cat([first, products], 2), start.dtype)


def _finish(metric: MetricName, matrix: SparseMatrix, sums: Tensor) -> Tensor:
    return l2_from_norms(sums) if matrix.symmetric else METRICS[metric].finish(*sums.unbind(-2))
