"""Closed walks that never turn back, counted for each edge."""

import math
from dataclasses import replace
from typing import Unpack

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._checks import check_count
from .._memory import check_memory
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..graph.forms import is_graph, read_edges
from ..ops import SparseMatrix, find_entries, offsets, sum_by, walk_entries
from .walks import returns_along_edges

SHORTEST_RING = 3
EXACT_BITS = 53  # of float64
TOLERANCE = 1e-10  # the relative error past which an edge is counted again, the slow way
MESSAGES_AT_ONCE = 2**20


@full_precision
def edge_loops(graph: GraphLike, walk_length: int, **options: Unpack[GraphOptions]) -> Tensor:
    """``(B^t)[e, e]`` for ``t = 1 .. T``, where ``B`` is the non-backtracking matrix.

    That counts the closed walks of ``t`` steps that begin with edge ``e`` and never reverse a
    step. It is zero on a tree, and first non-zero at the length of the edge's shortest ring.
    Weights only say whether an edge is there. Repeats count once, and self-loops are left out.

    Returns:
        ``[E, T]``, a row for each edge of the input, in its order. An undirected networkx graph
        has one for each of ``G.edges``.
    """
    check_count("walk_length", walk_length)
    inputs = [graph] if is_graph(graph) else list(graph)
    batch = as_graph(graph if is_graph(graph) else inputs, **options)
    counts = _in_range(loop_counts(batch, walk_length).to(batch.result_dtype))
    return at_edges(batch, counts, stored_edges(inputs))


@full_precision
@torch.no_grad()
def loop_features(graph: Graph, walk_length: int) -> tuple[Tensor, Tensor]:
    """Inputs for a GNN: ``[N, 2 T - 3]`` for the nodes, and ``[E, T - 2]`` for the entries.

    An edge has ``log(1 + loops)`` for ``t = 3 .. T``. A node has the same for the loops through
    it, and then its return probabilities for ``t = 2 .. T``, which tell trees apart too.
    """
    counts = _in_range(loop_counts(graph, walk_length))[:, SHORTEST_RING - 1 :]
    through = sum_by(counts, graph.row, graph.num_nodes) / (1 if graph.directed else 2)
    returns = returns_along_edges(graph, walk_length)[:, 1:]
    dtype = graph.result_dtype
    return torch.cat([through.log1p().to(dtype), returns.to(dtype)], 1), counts.log1p().to(dtype)


def loop_counts(graph: Graph, length: int) -> Tensor:
    """:func:`edge_loops` in float64, with a row for each entry of ``graph``."""
    size = 8 * (graph.num_nodes + len(graph.col)) * length
    check_memory(6 * size, graph.device, "the loop counts", "lower walk_length")
    simple = _with_entries(graph, graph.row != graph.col)
    if graph.directed:
        counts = _walk_edges(simple, torch.arange(len(simple.col), device=graph.device), length)
    elif len(simple.col) and length * math.log2(simple.rowptr.diff().max()) > EXACT_BITS:
        simple = _without_leaves(simple, length)
        counts = _checked_counts(simple, length)
    else:
        counts = _from_node_walks(simple, length)[0]
    if len(simple.col) == len(graph.col):
        return counts
    return at_edges(simple, counts, torch.stack([graph.row, graph.col]))


def stored_edges(inputs: list[GraphLike]) -> Tensor:
    """``[2, E]`` the edges of ``inputs`` as the caller has them, numbered as in their batch."""
    found: list[Tensor] = []
    first = 0
    for item in inputs:
        edges = read_edges(item, weight="")  # None would drop the edges of weight zero
        index = edges.edge_index
        if hasattr(item, "is_multigraph") and not item.is_directed():
            index = index[:, index[0] <= index[1]]
        found.append(index.to(found[0].device if found else index.device) + first)
        first += sum(edges.sizes)
    return torch.cat(found, 1) if found else torch.empty(2, 0, dtype=torch.long)


def at_edges(graph: Graph, table: Tensor, edges: Tensor) -> Tensor:
    """From a row for each entry of ``graph`` to one for each of ``edges``; zeros if absent."""
    entries = find_entries(graph.rowptr, graph.col, edges.to(graph.device))
    return pad(table, (0, 0, 0, 1)).index_select(0, entries)


def _from_node_walks(graph: Graph, length: int, scale: float = 1) -> tuple[Tensor, Tensor]:
    """The counts of a simple undirected graph, and the size of the terms that cancel in them.

    With ``U_0 = I``, ``U_1 = A`` and ``U_(t+1) = A U_t - (D - I) U_(t-1)``::

        L_t[i, j] = L_(t-2)[i, j] + U_(t-1)[i, j] + U_(t-3)[i, j] - U_(t-2)[i, i] - U_(t-2)[j, j]

    The walk is on ``scale * A``, which changes nothing but the rounding.
    """
    row, col, size = graph.row, graph.col, graph.num_nodes
    nodes = torch.arange(size, device=graph.device)
    matrix = SparseMatrix(graph.rowptr, col, torch.full_like(col, scale, dtype=torch.float64), True)
    echo = (graph.rowptr.diff() - 1).double() * scale**2
    starts, targets = torch.cat([nodes, row]), torch.cat([nodes, col])
    walks = walk_entries(matrix, graph.ptr, starts, targets, max(length - 1, 1), echo).T
    back, across = (walks / scale ** _steps(walks)).split([size, len(col)], 1)
    counts, cancelled = across.new_zeros(2, length, len(col))
    for t in range(SHORTEST_RING, length + 1):  # step t is in row t - 1
        returns = back[t - 3].index_select(0, row) + back[t - 3].index_select(0, col)
        earlier = counts[t - 3] + across[t - 4] if t > SHORTEST_RING else 0
        counts[t - 1], cancelled[t - 1] = earlier + across[t - 2] - returns, returns
    return counts.T, cancelled.T


def _steps(walks: Tensor) -> Tensor:
    return torch.arange(1, len(walks) + 1).to(walks)[:, None]


def _checked_counts(graph: Graph, length: int) -> Tensor:
    """Where sums may be rounded, a few loops can be the difference of two huge numbers.

    A second walk that rounds differently shows where digits were lost.
    """
    counts, cancelled = _from_node_walks(graph, length)
    again = _from_node_walks(graph, length, scale=math.pi / 4)[0]
    error = (counts - again).abs() + cancelled * 2.0**-EXACT_BITS
    is_exact = error < 2.0**-10  # sums that round so finely hold every whole number
    is_sound = (is_exact | (error <= TOLERANCE * counts)).all(1)
    doubtful = (~(is_sound & is_sound[graph.reverse]) & (graph.row < graph.col)).nonzero()[:, 0]
    counts[doubtful] = counts[graph.reverse[doubtful]] = _walk_edges(graph, doubtful, length)
    return counts


def _walk_edges(graph: Graph, entries: Tensor, length: int) -> Tensor:
    """The counts at the rising ``entries`` by definition, at a cost of ``O(E T)`` for each."""
    counts = graph.col.new_zeros(len(entries), length, dtype=torch.float64)
    owner = graph.batch[graph.row[entries]]
    column = torch.arange(len(entries), device=graph.device) - torch.searchsorted(owner, owner)
    first = 0
    # Each graph's next few entries walk side by side, one in each column.
    while len(graphs := owner[column == first]):
        part = graph.select(graphs)
        width = min(max(MESSAGES_AT_ONCE // len(part.col), 1), int(column.max()) + 1 - first)
        chosen = ((column >= first) & (column < first + width)).nonzero()[:, 0]
        shift = part.edge_ptr[:-1] - graph.edge_ptr[graphs]
        start = entries[chosen] + shift[torch.searchsorted(graphs, owner[chosen])]
        messages = counts.new_zeros(len(part.col), width)
        messages[start, column[chosen] - first] = 1
        for t in range(length):
            messages = _step(part, messages)
            counts[chosen, t] = messages[start, column[chosen] - first]
        first += width
    return counts


def _step(graph: Graph, messages: Tensor) -> Tensor:
    """``B^T messages``: all that arrives at an edge's source, but for its own reverse.

    A message that outweighs the rest at its node is summed apart, so no digits cancel.
    """

    def arriving(values: Tensor) -> Tensor:
        return sum_by(values, graph.col, graph.num_nodes)

    large = messages * (messages > arriving(messages).index_select(0, graph.col) / 2)
    others = [
        arriving(part).index_select(0, graph.row)
        - pad(part, (0, 0, 0, 1)).index_select(0, graph.reverse)
        for part in (large, messages - large)
    ]
    return others[0] + others[1]


def _without_leaves(graph: Graph, rounds: int) -> Graph:
    for _ in range(rounds):
        is_inner = graph.rowptr.diff() > 1
        graph = _with_entries(graph, is_inner[graph.row] & is_inner[graph.col])
    return graph


def _with_entries(graph: Graph, is_kept: Tensor) -> Graph:
    if is_kept.all():
        return graph
    rowptr = offsets(is_kept)[graph.rowptr]
    return replace(graph, rowptr=rowptr, col=graph.col[is_kept], value=None, edge_attr=None)


def _in_range(counts: Tensor) -> Tensor:
    if counts.numel() and not counts.max().isfinite():
        advice = "" if counts.dtype == torch.float64 else ", or pass dtype=torch.float64"
        raise ValueError(
            f"the loop counts are too large for {counts.dtype}: lower walk_length{advice}"
        )
    return counts
