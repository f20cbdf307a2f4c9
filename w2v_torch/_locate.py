"""Lists the walks that one of ``WalkProfile``'s counts stands for."""

from collections.abc import Iterator

import networkx as nx
import torch

from .nn.attributes import Attributes
from .nn.typed_walks import TypedGraph, View
from .ops import sum_by

Walk = tuple[int, ...]


def walks_behind(attributes: Attributes, typed: TypedGraph, column: str) -> Iterator[Walk]:
    """The nodes of each walk that the count named ``column`` includes."""
    graph, place = typed.graph, attributes.count_names().index(column)
    nodes, edges = torch.arange(graph.num_nodes).to(graph.col)[:, None], [graph.row, graph.col]
    for table, codes, ends in (
        (attributes.x, typed.nodes, nodes),
        (attributes.edges, typed.edges, torch.stack(edges, 1)),
    ):
        if place < len(table.labels):
            variable, code = table.labels[place].tolist()
            return map(tuple, ends[codes[:, variable] == code].tolist())
        place -= len(table.labels)
    for view in attributes.views:
        if place < view.out_channels:
            break
        place -= view.out_channels
    if place < len(view.shown):
        return _sequences(view, typed, view.sequences()[place])
    return _arrivals(view, typed, place - len(view.shown))


def _sequences(view: View, typed: TypedGraph, types: tuple[int, ...]) -> Iterator[Walk]:
    graph, (node, edge) = typed.graph, view.types(typed)
    # From the far end: the entries that each step can take, and still complete the sequence.
    steps: list[nx.DiGraph] = []
    is_open = node == types[-1]
    for place in range(len(types) - 2, 0, -2):
        fits = (edge == types[place]) & is_open[graph.col] & (node[graph.row] == types[place - 1])
        steps.insert(0, nx.DiGraph(torch.stack([graph.row, graph.col], 1)[fits].tolist()))
        is_open = sum_by(fits.long(), graph.row, graph.num_nodes) > 0

    def extended(walk: Walk) -> Iterator[Walk]:
        if len(walk) > len(steps):
            yield walk
            return
        for following in steps[len(walk) - 1][walk[-1]]:
            if len(walk) < 2 or following != walk[-2]:
                yield from extended((*walk, following))

    for start in is_open.nonzero()[:, 0].tolist():
        yield from extended((start,))


def _arrivals(view: View, typed: TypedGraph, place: int) -> Iterator[Walk]:
    graph, node = typed.graph, view.types(typed)[0]
    columns = (torch.arange(len(view.arrivals)) != place).to(node)
    counts = view.count_arrivals(
        graph, node, torch.arange(len(node)).to(node), len(node), columns, 1
    )
    first, step, last = view.arrivals[place].tolist()
    network, kinds = nx.DiGraph(torch.stack([graph.row, graph.col], 1).tolist()), node.tolist()
    for start in counts[:, 0].nonzero()[:, 0].tolist():
        wanted = last if kinds[start] == first else first
        for end, path in nx.single_source_shortest_path(network, start, step + 1).items():
            if len(path) == step + 2 and kinds[end] == wanted:
                yield tuple(path)
