"""The cavity method (De Bacco, Majumdar and Sollich 2015) as an unrolled fixed point."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count, check_number
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..ops import cavity_sweeps, find_entries, sum_by
from ._inputs import promoted_by


class ConvergenceWarning(RuntimeWarning):
    """An iteration stopped at its limit."""


@dataclass(frozen=True, eq=False)
class CavitySolution:
    """With ``Z`` values of ``z``, the prefactor, escape, variance and messages end in ``[Z]``.

    Attributes:
        prefactor: ``[G]`` ``B``, the new sites per step: ``S(n) ~ B n``.
        escape: ``[N]`` ``1 / R``, the chance of never returning; zero for an isolated node.
        converged: ``[G]`` whether the stopping rule was met.
        sweeps: ``[G]`` how many sweeps each graph took.
    """

    prefactor: Tensor
    escape: Tensor
    converged: Tensor
    sweeps: Tensor
    _compute: Callable[[str], Tensor] = field(repr=False)  # the properties, by name

    @property
    def variance(self) -> Tensor:
        """``[N]`` ``R``: infinite where the walk is sure to return, and 1 for an isolated node."""
        return self._compute("variance")

    @property
    def edge_index(self) -> Tensor:
        """``[2, E]`` the sender and the receiver of each message; self-loops carry none."""
        return self._compute("edge_index")

    @property
    def messages(self) -> Tensor:
        """``[E]`` ``m[i->j]``. Few callers need them, so reading them repeats the sweeps."""
        return self._compute("messages")


@full_precision
def cavity(
    graph: GraphLike,
    z: float | Sequence[float] | Tensor = 1.0,
    *,
    sweeps: int | None = None,
    tol: float = 1e-6,
    patience: int = 1,
    max_sweeps: int = 10_000,
    **options: Unpack[GraphOptions],
) -> CavitySolution:
    """Iterate, from ``m = 0``, in O(edges) per sweep::

        m[i->j] = 1 / (d_i - z w_ii - z^2 sum over l != j of w_il^2 m[l->i])
        R_j     = d_j / (d_j - z w_jj - z^2 sum over i of w_ij^2 m[i->j])
        B       = sum over j of pi_j / R_j

    On a tree ``R`` is the diagonal of ``(I - z N)^-1``. Components count in proportion to their
    nodes. At ``z = 1``, one with at most one cycle has ``B = 0`` and is answered directly.

    Args:
        z: One value in ``[0, 1]``, or ``Z`` of them.
        sweeps: Make exactly this many sweeps. By default each graph stops by itself, once no
            ``z^2 w m`` has moved by ``tol`` for ``patience`` sweeps in a row. The paper's rule is
            ``tol=1e-5, patience=10``.
        max_sweeps: Give up, with a ``ConvergenceWarning``, after this many.
    """
    check_stopping(sweeps, tol, patience, max_sweeps)
    batch = as_graph(graph, **promoted_by(z, options))
    rates = torch.as_tensor(z, dtype=batch.dtype)
    if rates.dim() > 1 or rates.numel() == 0 or not ((rates >= 0) & (rates <= 1)).all():
        raise ValueError(f"z must be one or more numbers from 0 to 1, got {rates.tolist()}")
    limit, stop = sweeps or max_sweeps, sweeps is None
    solution = solve_cavity(batch, rates.to(batch.device), limit, tol, patience, stop)
    if stop:
        warn_if_unconverged(solution, limit)
    return solution


def warn_if_unconverged(solution: CavitySolution, max_sweeps: int) -> None:
    if not solution.converged.all():
        late = (~solution.converged).nonzero()[:, 0].tolist()
        warnings.warn(
            f"the cavity iteration did not converge on {len(late)} graph(s), first graph "
            f"{late[0]}, in {max_sweeps} sweeps: raise max_sweeps or tol",
            ConvergenceWarning,
            stacklevel=4,
        )


def check_stopping(sweeps: int | None, tol: float, patience: int, max_sweeps: int) -> None:
    check_count("sweeps", 1 if sweeps is None else sweeps)
    check_number("tol", tol)
    check_count("patience", patience)
    check_count("max_sweeps", max_sweeps)


def solve_cavity(
    graph: Graph, z: Tensor, limit: int, tol: float = 1e-6, patience: int = 1, stop: bool = True
) -> CavitySolution:
    """``cavity`` without checks or warnings; ``stop=False`` makes all ``limit`` sweeps."""
    if graph.directed:
        raise ValueError("the cavity method needs an undirected graph; drop directed=True")
    rates, (component, count) = z.reshape(-1), graph.components
    is_open = (rates < 1) | _has_two_cycles(graph).index_select(0, component)[:, None]
    matrix = graph.rowptr, graph.col, graph.weight
    arguments = *matrix, rates, is_open, graph.ptr, limit, float(tol), patience, stop
    totals, counts, converged = cavity_sweeps(*arguments, False)
    totals, degree = totals * is_open, graph.safe_degree[:, None]

    shares = sum_by(totals, component, count) / sum_by(degree, component, count)
    shares = shares * graph.component_reach[:, None]
    prefactor = sum_by(shares, graph.component_batch, graph.num_graphs)
    prefactor, escape = (t.to(graph.result_dtype) for t in (prefactor, totals / degree))
    if z.dim() == 0:
        prefactor, escape = prefactor[:, 0], escape[:, 0]

    def compute(name: str) -> Tensor:
        if name == "variance":
            inverse = (escape.movedim(0, -1) + (graph.degree == 0)).movedim(-1, 0)
            return torch.where(inverse > 0, 1 / torch.where(inverse > 0, inverse, 1), torch.inf)
        is_link = graph.row != graph.col
        if name == "edge_index":
            return torch.stack([graph.col, graph.row])[:, is_link]
        precision = cavity_sweeps(*arguments, True)[0][is_link]
        return (1 / precision).to(escape.dtype).view(-1, *z.shape)

    return CavitySolution(prefactor, escape, converged, counts, compute)


def _has_two_cycles(graph: Graph) -> Tensor:
    """For each component. At ``z = 1`` the others tend to zero conductance too slowly to wait."""
    nodes = torch.arange(graph.num_nodes, device=graph.device)
    loops = find_entries(graph.rowptr, graph.col, nodes.expand(2, -1)) < len(graph.col)
    return sum_by(graph.rowptr.diff() - loops.long() - 2, *graph.components) > 0
