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
    counts, rows = loop_counts(batch, walk_length)
    counts = _in_range(counts.to(batch.result_dtype)).index_select(0, rows)
    return at_edges(batch, counts, stored_edges(inputs))


@full_precision
def loop_features(graph: Graph, walk_length: int) -> tuple[Tensor, Tensor]:
    """Inputs for a GNN: ``[N, 2 T - 3]`` for the nodes, and ``[E, T - 2]`` for the entries.

    An edge has ``log(1 + loops)`` for ``t = 3 .. T``. A node has the same for the loops through
    it, and then its return probabilities for ``t = 2 .. T``, which tell trees apart too.
    """
    counts, rows = loop_counts(graph, walk_length)
    counts, dtype = _in_range(counts)[:, SHORTEST_RING - 1 :].contiguous(), graph.result_dtype
    through = sum_by(counts.index_select(0, rows), graph.row, graph.num_nodes)
    through /= 1 if graph.directed else 2
    returns = returns_along_edges(graph, walk_length)[:, 1:]
    nodes = torch.cat([through.add_(1).log_().to(dtype), returns.to(dtype)], 1)
    return nodes, counts.add(1).log_().to(dtype).index_select(0, rows)


def loop_counts(graph: Graph, length: int) -> tuple[Tensor, Tensor]:
    """``edge_loops`` as a float64 table, and the row of it for each entry of ``graph``.

    Both ways of an undirected edge share a row. The last is zeros, for edges that are left out.
    """
    size = 8 * (graph.num_nodes + len(graph.col)) * length
    check_memory(6 * size, graph.device, "the loop counts", "lower walk_length")
    simple = _with_entries(graph, graph.row != graph.col)
    is_small = not len(simple.col) or length * math.log2(simple.rowptr.diff().max()) <= EXACT_BITS
    if not (graph.directed or is_small):
        simple = _without_leaves(simple, length)
    entries = ((simple.row < simple.col) | graph.directed).nonzero()[:, 0]
    numbers = torch.arange(len(entries), device=graph.device)
    rows = numbers.new_full([len(simple.col) + 1], len(entries)).scatter_(0, entries, numbers)
    if graph.directed:
        counts = _walk_edges(simple, entries, length)
    else:
        rows.scatter_(0, simple.reverse.index_select(0, entries), numbers)
        if is_small:
            counts = _from_node_walks(simple, entries, length)[0]
        else:
            counts = _checked_counts(simple, entries, length)
    if simple is not graph:
        rows = rows[find_entries(simple.rowptr, simple.col, torch.stack([graph.row, graph.col]))]
    return pad(counts, (0, 0, 0, 1)), rows[: len(graph.col)]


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


def _from_node_walks(
    graph: Graph, entries: Tensor, length: int, scale: float = 1
) -> tuple[Tensor, Tensor]:
    """The counts of a simple undirected graph, and the size of the terms that cancel in them.

    With ``U_0 = I``, ``U_1 = A`` and ``U_(t+1) = A U_t - (D - I) U_(t-1)``, and from ``t = 3``::

        L_t[i, j] = L_(t-2)[i, j] + U_(t-1)[i, j] + U_(t-3)[i, j] - U_(t-2)[i, i] - U_(t-2)[j, j]

    The walk is on ``scale * A``, which changes nothing but the rounding.
    """
    row, col = graph.row.index_select(0, entries), graph.col.index_select(0, entries)
    nodes = torch.arange(graph.num_nodes, device=graph.device)
    value = torch.full_like(graph.col, scale, dtype=torch.float64)
    matrix = SparseMatrix(graph.rowptr, graph.col, value, symmetric=True)
    echo = (graph.rowptr.diff() - 1).double() * scale**2
    starts, targets = torch.cat([nodes, row]), torch.cat([nodes, col])
    walks = walk_entries(matrix, graph.ptr, starts, targets, max(length - 1, 1), echo)
    if scale != 1:
        walks /= scale ** torch.arange(1, walks.shape[1] + 1).to(walks)
    back, across = walks.tensor_split([graph.num_nodes])
    cancelled = back.index_select(0, row) + back.index_select(0, col)
    # The recursion, unrolled: column t - 1 sums the steps t - lag, t - lag - 2, and so on.
    gap = torch.arange(length).to(walks) - torch.arange(walks.shape[1]).to(walks)[:, None]
    one, two, three = (((gap >= lag) & ((gap - lag) % 2 == 0)).double() for lag in (1, 2, 3))
    one[0] = 0  # the sum starts from L_2 = 0, so U_1 enters only as U_(t-3)
    cancelled = cancelled @ two
    return torch.addmm(cancelled, across, one + three, beta=-1), cancelled


def _checked_counts(graph: Graph, entries: Tensor, length: int) -> Tensor:
    """Where sums may be rounded, a few loops can be the difference of two huge numbers.

    A second walk that rounds differently shows where digits were lost.
    """
    counts, cancelled = _from_node_walks(graph, entries, length)
    again = _from_node_walks(graph, entries, length, scale=math.pi / 4)[0]
    error = (counts - again).abs() + cancelled * 2.0**-EXACT_BITS
    is_exact = error < 2.0**-10  # sums that round so finely hold every whole number
    doubtful = ~(is_exact | (error <= TOLERANCE * counts)).all(1)
    counts[doubtful] = _walk_edges(graph, entries[doubtful], length)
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
