"""Chooses which walks over types to count: those that the most graphs have."""

import numpy as np
import torch
from torch import Tensor

from ..graph import Graph
from ..ops import SYMBOLS, arrival_counts, longer_walks, position_in, sum_by, unmoved_walks

MAX_CARRIED = 2**22  # counts at one step of a fit; dense graphs reach it, and keep shorter walks
GRAPHS_AT_ONCE = 128


def common_sequences(graph: Graph, start: Tensor, step: Tensor, length: int, limit: int) -> Tensor:
    """The keys of a trie of up to ``limit`` sequences; see ``ops.sequence_counts``.

    Among those that equally many graphs have, shorter ones come first, and then more frequent
    ones. No sequence can outrank its own prefix, so only the kept ones need to be extended.
    """
    keys = rank = start.new_empty(0)
    frequency = start.new_empty(0, dtype=torch.float64)
    walks = unmoved_walks(start, len(step))
    for t in range(length + 1):
        new, kind = walks.key.unique(return_inverse=True)
        seen = (kind * graph.num_graphs + graph.batch[walks.node]).unique()
        support = torch.bincount(seen // graph.num_graphs, minlength=len(new))
        state = len(keys) + kind
        keys, rank = torch.cat([keys, new]), torch.cat([rank, t - (length + 1) * support])
        frequency = torch.cat([frequency, sum_by(walks.count, kind, len(new))])
        best = torch.from_numpy(np.lexsort([-frequency.numpy(), rank.numpy()]))[:limit].sort()[0]
        parent = position_in(best, keys[best] // SYMBOLS - 1)
        keys = (parent + 1) * SYMBOLS + keys[best] % SYMBOLS
        rank, frequency, state = rank[best], frequency[best], position_in(best, state)
        if t < length:
            walks = walks._replace(key=state).where(state >= 0)
            room = max(MAX_CARRIED, len(step))
            walks = longer_walks(
                graph.rowptr, graph.col, graph.reverse, step, walks, walks.key, room
            )
    return keys


def sequences_of(keys: Tensor, node_types: int) -> list[tuple[int, ...]]:
    """Each state's types: of a node, an edge, a node, and so on.

    The symbol of a step is ``edge type * node_types + node type``.
    """
    found: list[tuple[int, ...]] = []
    for key in keys.tolist():
        place, symbol = divmod(key, SYMBOLS)
        found.append((*found[place - 1], *divmod(symbol, node_types)) if place else (symbol,))
    return found


def common_arrivals(
    graph: Graph, types: Tensor, is_candidate: Tensor, budget: int, limit: int
) -> Tensor:
    """``[K, 3]``: up to ``limit`` places in ``is_candidate``; see ``ops.arrival_counts``."""
    candidates = is_candidate.nonzero()
    width = len(candidates) + 1
    columns = torch.full(is_candidate.shape, width - 1)
    columns[is_candidate] = torch.arange(width - 1)
    support, frequency = np.zeros((2, width))
    for graphs in torch.arange(graph.num_graphs).split(GRAPHS_AT_ONCE):
        part, own = graph.select(graphs), types[graph.ptr[graphs[0]] : graph.ptr[graphs[-1] + 1]]
        counts = arrival_counts(
            part.rowptr, part.col, own, budget, part.batch, columns, len(graphs), width
        ).numpy()
        support += (counts > 0).sum(0)
        frequency += counts.sum(0)
    best = np.lexsort([-frequency[:-1], -support[:-1]])[:limit]
    return candidates[best[support[best] > 0]]
