"""Triangles at the edges of chosen nodes."""

from torch import Tensor

from ..graph import Graph
from ..ops import offsets, ranges, walk_entries


def shared_neighbours(graph: Graph, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """``(A^2)[i, j]`` for each ``i`` of ``nodes`` and each neighbour ``j``, as ``[entries, 1]``.

    Also gives ``[len(nodes) + 1]``, where each node's entries begin.
    """
    counts = graph.rowptr.diff()[nodes]
    entries = ranges(graph.rowptr[nodes], counts)
    walks = walk_entries(graph.adjacency, graph.ptr, graph.row[entries], graph.col[entries], 2)
    return walks[:, 1:], offsets(counts)
