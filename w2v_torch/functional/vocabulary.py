"""Chooses which walks over types to count: those that the most graphs have."""

import numpy as np
import torch
from torch import Tensor

from ..graph import Graph
from ..ops import SYMBOLS, Walks, arrival_counts, longer_walks, position_in, sum_by, unmoved_walks

MAX_CARRIED = 2**21  # counts at one step of a fit; past it, only the best sequences are extended
GRAPHS_AT_ONCE = 128


def common_sequences(
    graph: Graph, start: Tensor, step: Tensor, length: int, limit: int
) -> tuple[Tensor, Tensor]:
    """The keys of a trie of up to ``limit`` sequences, and its states, commonest first.

    Ties between numbers of graphs go to the sequence with more walks, up to as many as its prefix
    has. So none outranks its prefix, and only the kept ones need to be extended.
    See ``ops.sequence_counts`` for the rest.
    """
    keys = support = start.new_empty(0)
    frequency = start.new_empty(0, dtype=torch.float64)
    walks = unmoved_walks(start, len(step))
    for t in range(length + 1):
        new, kind = walks.key.unique(return_inverse=True)
        seen = (kind * graph.num_graphs + graph.batch[walks.node]).unique()
        total = sum_by(walks.number, kind, len(new))
        frequency = torch.cat(
            [frequency, total.minimum(frequency[new // SYMBOLS - 1]) if t else total]
        )
        support = torch.cat([support, torch.bincount(seen // graph.num_graphs, minlength=len(new))])
        state, keys = len(keys) + kind, torch.cat([keys, new])
        best = _ranking(support, frequency)[:limit].sort().values
        parent = position_in(best, keys[best] // SYMBOLS - 1)
        keys = (parent + 1) * SYMBOLS + keys[best] % SYMBOLS
        support, frequency, state = support[best], frequency[best], position_in(best, state)
        if t < length:
            kept = walks._replace(key=state).where(state >= 0)
            kept = _affordable(graph, kept, _ranking(support, frequency))
            walks = longer_walks(graph.rowptr, graph.col, graph.reverse, step, kept)
    return keys, _ranking(support, frequency)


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
    support, frequency = torch.zeros(2, width, dtype=torch.float64)
    for graphs in torch.arange(graph.num_graphs).split(GRAPHS_AT_ONCE):
        part, own = graph.select(graphs), types[graph.ptr[graphs[0]] : graph.ptr[graphs[-1] + 1]]
        counts = arrival_counts(
            part.rowptr, part.col, own, budget, part.batch, columns, len(graphs), width
        )
        support += (counts > 0).sum(0)
        frequency += counts.sum(0)
    best = _ranking(support[:-1], frequency[:-1])[:limit]
    return candidates[best[support[best] > 0]]


def _affordable(graph: Graph, walks: Walks, ranking: Tensor) -> Walks:
    """The walks of as many of the first states of ``ranking`` as there is room to extend."""
    places = (walks.key * graph.num_nodes + walks.node).unique()
    degree = graph.rowptr.diff()[places % graph.num_nodes]
    spent = sum_by(degree, places // graph.num_nodes, len(ranking))[ranking].cumsum(0)
    return walks.where(spent[ranking.argsort()][walks.key] <= max(MAX_CARRIED, len(graph.col)))


def _ranking(support: Tensor, frequency: Tensor) -> Tensor:
    """The largest first; the sort is stable."""
    return torch.from_numpy(np.lexsort([-frequency.numpy(), -support.numpy()]))
