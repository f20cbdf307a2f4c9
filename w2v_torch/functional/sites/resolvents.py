"""Generating functions of a walk at chosen nodes ``j``, for complex ``z``:

``returns(z) = sum_t z^t P(at j after t steps | started at j)``, and ``visits(z)``, the same from a
uniform start.
"""

from itertools import islice

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import splu
from torch import Tensor

from ...graph import Graph
from ...ops import CHEBYSHEV, steps_from
from ..spectrum import chebyshev_moments


class ChebyshevSeries:
    """Both functions from ``count`` Chebyshev moments of ``N``, on the sparse product.

    About ``sqrt(n)`` moments describe ``n`` steps, and far fewer do on a graph that mixes fast.
    The stationary mode is left out of the moments and added back exactly.
    """

    def __init__(self, graph: Graph, nodes: Tensor, count: int) -> None:
        root, normalized = graph.safe_degree.double().sqrt()[:, None], graph.normalized
        twice = normalized._replace(value=2 * normalized.value)
        uniform = 1 / graph.sizes[graph.batch, None].double()
        walk = steps_from(twice, uniform / root, CHEBYSHEV, graph.safe_degree, graph.components)
        # One allocation: small results kept between the steps' large ones fragment the heap.
        visits = root.new_empty(len(nodes), count)
        for order, x in enumerate(islice(walk, count)):
            visits[:, order] = x[nodes, 0]
        self.moments = torch.stack([chebyshev_moments(graph, nodes, count), visits * root[nodes]])
        limit = graph.stationary[nodes].double()
        self.limits = torch.stack([limit / graph.reach[nodes], limit])

    def __call__(self, z: Tensor, taper: float | None = None) -> Tensor:
        """``[2, len(nodes), len(z)]``; with ``taper``, the moments fade out by that order."""
        order = torch.arange(self.moments.shape[2], device=z.device, dtype=torch.float64)[:, None]
        root = (1 - z * z).sqrt()
        terms = (order * (z / (1 + root)).log()).exp() * (1 + order.sign()) / root
        if taper is not None:
            terms = terms * torch.exp(-18 * (order / taper) ** 6)
        series = torch.complex(self.moments @ terms.real, self.moments @ terms.imag)
        return series + self.limits[..., None] / (1 - z)


def factored_resolvents(graph: Graph, nodes: Tensor, z: Tensor) -> Tensor:
    """Like ``ChebyshevSeries``, from one sparse LU factorisation for each ``z``.

    The cost does not grow with the number of steps, but only thin graphs factor cheaply.
    """
    size, index = graph.num_nodes, nodes.cpu().numpy()
    entries = (
        graph.weight.double().cpu().numpy(),
        (graph.row.cpu().numpy(), graph.col.cpu().numpy()),
    )
    adjacency = scipy.sparse.csc_array(entries, (size, size))
    degree = adjacency.sum(1)
    degree[degree == 0] = 1
    uniform = 1 / graph.sizes[graph.batch].cpu().numpy()
    out = np.empty((2, len(index), len(z)), complex)
    for point, value in enumerate(z.tolist()):
        system = scipy.sparse.diags_array(degree).tocsc() - value * adjacency
        factors = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        out[1, :, point] = factors.solve(uniform.astype(complex))[index]
        out[0, :, point] = _inverse_diagonal(factors, index)
    return torch.from_numpy(out * degree[index, None]).to(graph.device)


def _inverse_diagonal(factors: scipy.sparse.linalg.SuperLU, index: np.ndarray) -> np.ndarray:
    """For ``L D L^T``, entry ``j`` of the inverse is ``sum (L^-1 e_j)^2 / D``.

    ``L^-1 e_j`` lives on the path from ``j`` to the root of the elimination tree, so the
    triangular solve needs only the union of those paths.
    """
    lower, place = factors.L, factors.perm_c[index]
    lower.sort_indices()
    has_parent = np.diff(lower.indptr) > 1
    parent = lower.indices[lower.indptr[:-1] + has_parent]
    needed, front = np.zeros(len(parent), bool), place
    while len(front):
        needed[front] = True
        front = np.unique(parent[front][~needed[parent[front]]])
    rows = np.flatnonzero(needed)
    units = (rows[:, None] == place).astype(complex)
    paths = scipy.sparse.linalg.spsolve_triangular(lower[:, rows][rows], units, unit_diagonal=True)
    return (paths**2 / factors.U.diagonal()[rows, None]).sum(0)
