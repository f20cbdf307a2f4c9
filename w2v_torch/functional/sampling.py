"""Seeded samples of each graph's nodes, for sums that would cost too much in full."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..graph import Graph
from ..ops import boundaries, sum_by

EXTREMES = 8


class NodeSample(NamedTuple):
    """``nodes`` grouped by graph, each standing for ``weight`` nodes (1 if it was certain)."""

    nodes: Tensor
    weight: Tensor

    def ptr(self, graph: Graph) -> Tensor:
        """``[G + 1]`` where each graph's nodes begin."""
        return boundaries(graph.batch[self.nodes], graph.num_graphs)


def sample_nodes(
    graph: Graph, priority: Tensor, counts: Tensor, seed: int, extremes: int = 0
) -> NodeSample:
    """About ``counts[g]`` nodes of graph ``g``, with chances in proportion to ``priority [N]``.

    Nodes are drawn at even intervals in order of priority, which stratifies them. A graph with
    no more nodes than its count keeps all whose priority is positive. The seed is per graph.

    Args:
        extremes: This many more nodes of the least, and of the greatest priority are certain.
    """
    priority = priority.detach().double()
    nodes = torch.arange(graph.num_nodes, device=graph.device)
    weight = (priority > 0).double()
    for number in (graph.sum_nodes(weight) > counts).nonzero()[:, 0].tolist():
        own = slice(*graph.ptr[number : number + 2].tolist())
        generator = torch.Generator().manual_seed(seed)
        order = torch.randperm(own.stop - own.start, generator=generator).to(graph.device)
        order = order[priority[own][order].argsort(stable=True)]
        chance = _chances(priority[own][order], int(counts[number]))
        if extremes:
            chance[int((chance == 0).sum()) :][:extremes] = chance[-extremes:] = 1
        marks = (chance.cumsum(0) + torch.rand((), generator=generator)).floor()
        drawn = (marks.diff(prepend=marks.new_zeros(1)) > 0) | (chance == 1)
        nodes[own], weight[own] = own.start + order, torch.where(drawn, 1 / chance, 0)
    return NodeSample(nodes[weight > 0], weight[weight > 0])


def sample_starts(
    graph: Graph, counts: Tensor, seed: int, among: Tensor | None = None
) -> NodeSample:
    """Starts for an embedding, from all nodes or the mask ``among``; hubs are likelier.

    The weights add up to exactly the number of nodes that the sample stands for.
    """
    degree = graph.degree.detach().double()
    mean = (graph.sum_nodes(degree) / graph.sizes)[graph.batch]
    eligible = torch.ones_like(degree) if among is None else among.double()
    priority = (1 + (degree / mean).nan_to_num()) * eligible
    nodes, weight = sample_nodes(graph, priority, counts, seed, EXTREMES)
    owner, spare = graph.batch[nodes], weight - 1
    left_out = graph.sum_nodes(eligible) - torch.bincount(owner, minlength=graph.num_graphs)
    scale = left_out / sum_by(spare, owner, graph.num_graphs).clamp(min=1e-9)
    return NodeSample(nodes, (1 + spare * scale[owner]).to(graph.dtype))


def standard_error(graph: Graph, sample: NodeSample, values: Tensor) -> Tensor:
    """``[G, F]`` the error of the weighted sum of ``values [len(nodes), F]``, from neighbours."""
    owner, weight = graph.batch[sample.nodes], sample.weight[:, None]
    steps = (values * weight).diff(dim=0).square() * (owner.diff() == 0)[:, None]
    spread = steps * (1 - 1 / weight[1:]) / 2
    return (
        values.new_zeros(graph.num_graphs, values.shape[1]).index_add(0, owner[1:], spread).sqrt()
    )


def _chances(ascending: Tensor, count: int) -> Tensor:
    """Chances that sum to ``count``, proportional to ``ascending`` except where they reach 1."""
    certain = torch.arange(count, device=ascending.device)
    scale = (count - certain) / ascending.cumsum(0).flip(0)[:count]
    return (ascending * scale.max()).clamp(max=1)
