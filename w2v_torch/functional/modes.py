"""The slowest modes of a walk, which blocks of nodes lift out of the bulk of the spectrum."""

import torch
from torch import Tensor

from ..graph import Graph

ROUNDS, STEPS = 4, 6  # in more steps, one mode could outgrow the rest by all of float32's digits


def extreme_modes(graph: Graph, upper: int, lower: int, seed: int) -> tuple[Tensor, Tensor]:
    """The ``upper`` greatest and ``lower`` least eigenpairs of the regularised modularity matrix.

    With degrees ``d`` and ``S = diag(d + mean(d))^-1/2``, that is ``S (A - d d^T / sum(d)) S``.
    Adding the mean keeps modes off dangling trees. Communities give large eigenvalues, and blocks
    that avoid their own members give negative ones. A Chebyshev iteration of fixed length finds
    those that stand clear of the bulk; for the others it gives values inside the bulk.

    Args:
        graph: ``G`` undirected graphs of ``n`` nodes each, none without edges.

    Returns:
        Falling eigenvalues ``[G, upper + lower]`` and unit vectors ``[G, n, upper + lower]``.
    """
    shape = graph.num_graphs, graph.num_nodes // graph.num_graphs, upper + lower
    degree = graph.degree.view(*shape[:2], 1)
    scale = (degree + degree.mean(1, keepdim=True)).rsqrt()
    expected = scale * degree / degree.sum(1, keepdim=True).sqrt()
    ends = (scale.flatten().index_select(0, end) for end in (graph.row, graph.col))
    links = graph.adjacency._replace(value=graph.weight * next(ends) * next(ends))

    def times_matrix(x: Tensor) -> Tensor:
        return (links @ x.flatten(0, 1)).view(shape).baddbmm(expected, expected.mT @ x, alpha=-1)

    # The last columns see the matrix with its sign turned.
    side = torch.where(torch.arange(shape[2], device=graph.device) < upper, 1, -1)
    x = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(degree)
    for _ in range(ROUNDS):
        # The filter damps everything from -1 up to the weakest mode found so far.
        product = times_matrix(x)
        quotients = side * (x * product).sum(1, keepdim=True) / x.square().sum(1, keepdim=True)
        edge = quotients.amin(2, keepdim=True)
        slope, shift = 2 * side / (1 + edge), (1 - edge) / (1 + edge)
        previous, x = x, (shift * x).addcmul(slope, product)
        for _ in range(STEPS - 1):
            previous, x = x, (2 * shift * x - previous).addcmul(slope, times_matrix(x), value=2)
        x = torch.linalg.qr(x).Q.contiguous()
    values, rotation = torch.linalg.eigh(x.mT @ times_matrix(x))
    return values.flip(1), x @ rotation.flip(2)
