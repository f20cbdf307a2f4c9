"""The cavity method (De Bacco, Majumdar and Sollich 2015) as an unrolled fixed point.

The state is the conductance ``c[i->j] = w (1 - z^2 w m[i->j])`` rather than the message ``m``.
Conductances only ever add, so trees and very unequal weights lose no digits.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count, check_number
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ..graph.segments import sum_by
from ._inputs import promoted_by
from ._unroll import unrolled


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
    _isolated: Tensor = field(repr=False)
    _ends: Tensor = field(repr=False)
    _precision: Tensor = field(repr=False)

    @cached_property
    def variance(self) -> Tensor:
        """``[N]`` ``R``: infinite where the walk is sure to return, and 1 for an isolated node."""
        escape = self.escape + self._isolated
        return torch.where(escape > 0, 1 / torch.where(escape > 0, escape, 1), torch.inf)

    @cached_property
    def edge_index(self) -> Tensor:
        """``[2, E]`` the sender and the receiver of each message; self-loops carry none."""
        return torch.stack([self._ends.flatten(), self._ends.flip(0).flatten()])

    @cached_property
    def messages(self) -> Tensor:
        """``[E]`` ``m[i->j]``."""
        return 1 / self._precision.flatten(-2).movedim(-1, 0)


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
        max_sweeps: Give up, with a :class:`ConvergenceWarning`, after this many.
    """
    check_stopping(sweeps, tol, patience, max_sweeps)
    batch = as_graph(graph, **promoted_by(z, options))
    z = torch.as_tensor(z, dtype=batch.dtype, device=batch.device)
    if z.dim() > 1 or z.numel() == 0 or not ((z >= 0) & (z <= 1)).all():
        raise ValueError(f"z must be one or more numbers from 0 to 1, got {z.tolist()}")
    solution = solve_cavity(batch, z, sweeps or max_sweeps, tol, patience, stop=sweeps is None)
    if sweeps is None and not solution.converged.all():
        late = (~solution.converged).nonzero()[:, 0].tolist()
        warnings.warn(
            f"the cavity iteration did not converge on {len(late)} graph(s), first graph "
            f"{late[0]}, in {max_sweeps} sweeps: raise max_sweeps or tol",
            ConvergenceWarning,
            stacklevel=3,
        )
    return solution


def check_stopping(sweeps: int | None, tol: float, patience: int, max_sweeps: int) -> None:
    check_count("sweeps", 1 if sweeps is None else sweeps)
    check_number("tol", tol)
    check_count("patience", patience)
    check_count("max_sweeps", max_sweeps)


def solve_cavity(
    graph: Graph, z: Tensor, limit: int, tol: float = 1e-6, patience: int = 1, stop: bool = True
) -> CavitySolution:
    """:func:`cavity` without checks or warnings; ``stop=False`` makes all ``limit`` sweeps."""
    if graph.directed:
        raise ValueError("the cavity method needs an undirected graph; drop directed=True")
    links = _Links(graph)
    rates = z.reshape(-1, 1)
    loops = (graph.row == graph.col).nonzero()[:, 0]
    leak = (1 - rates) * sum_by(graph.weight[loops], graph.row[loops], graph.num_nodes)
    weight = graph.weight.index_select(0, links.entries)
    damping, first = (1 - rates * rates)[:, None] * weight, weight.expand(len(rates), 2, -1)
    # At z = 1 these components tend to zero conductance too slowly, so they start there.
    closed = (rates == 1) & links.is_recurrent if (rates == 1).any() else torch.tensor(False)
    if closed.any():
        is_open = ~closed[:, None, links.ends[0]]
        first, damping, leak = first * is_open, damping * is_open, leak * ~closed
    inputs = weight, damping, leak

    with torch.no_grad():
        state, counts, converged = links.iterate(first, inputs, limit, tol, patience, stop)

    def replay(sweep: int, state: Tensor, *inputs: Tensor) -> Tensor:
        return links.where(counts > sweep + 1, links.sweep(state, *inputs)[0], state)

    depth = int(counts.max()) - 1 if len(counts) else 0
    state, precision = links.sweep(unrolled(replay, depth, state, first, *inputs), *inputs)
    escape = (links.arriving(state, leak) * ~closed / graph.safe_degree).T
    prefactor = graph.sum_nodes(escape.double() * graph.stationary.double()[:, None])
    isolated = (graph.degree == 0)[:, None]
    if z.dim() == 0:
        prefactor, escape, isolated = prefactor[:, 0], escape[:, 0], isolated[:, 0]
        precision = precision[0]
    return CavitySolution(
        prefactor.to(graph.dtype), escape, converged, counts, isolated, links.ends, precision
    )


class _Links:
    """The ``M`` edges between distinct nodes. A state ``[Z, 2, M]`` holds what ``ends`` send."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.entries = (graph.row < graph.col).nonzero()[:, 0]
        self.ends = torch.stack(
            [end.index_select(0, self.entries) for end in (graph.row, graph.col)]
        )
        self.receivers = self.ends.flip(0)
        self.sizes = torch.searchsorted(self.ends[0], graph.ptr).diff()

    @cached_property
    def is_recurrent(self) -> Tensor:
        """``[N]``: whether the node's component has at most one cycle."""
        component, count = self.graph.components
        edges = torch.bincount(self.ends[0], minlength=self.graph.num_nodes)
        return (sum_by(edges - 1, component, count) <= 0).index_select(0, component)

    def arriving(self, state: Tensor, leak: Tensor) -> Tensor:
        """``[Z, N]`` the total conductance at each node."""
        totals = state.new_zeros(len(state), 2, self.graph.num_nodes)
        return totals.scatter_add_(2, self.receivers.expand_as(state), state).sum(1) + leak

    def sweep(
        self, state: Tensor, weight: Tensor, damping: Tensor, leak: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The next state, and ``1 / m``."""
        totals = self.arriving(state, leak)[:, None].expand(-1, 2, -1)
        others = totals.gather(2, self.ends.expand_as(state))
        others[:, 0].sub_(state[:, 1])
        others[:, 1].sub_(state[:, 0])
        precision = others + weight
        return others.add_(damping).div_(precision).mul_(weight), precision

    def where(self, moving: Tensor, new: Tensor, old: Tensor) -> Tensor:
        """``new`` for the graphs that are ``moving [G]``, and ``old`` for the others."""
        if moving.all():
            return new
        return torch.where(moving.repeat_interleave(self.sizes), new, old)

    def iterate(
        self,
        state: Tensor,
        inputs: tuple[Tensor, Tensor, Tensor],
        limit: int,
        tol: float,
        patience: int,
        stop: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The state before each graph's last sweep, its count of sweeps, and its convergence."""
        counts, calm = torch.zeros_like(self.sizes), torch.zeros_like(self.sizes)
        moving = counts == 0
        for sweep in range(1, limit + 1):
            new = self.sweep(state, *inputs)[0]
            counts += moving
            if stop or sweep > limit - patience:
                calm = (calm + 1) * self._is_calm(state, new, inputs[0], tol)
            if stop:
                moving = calm < patience
            if sweep == limit or not moving.any():
                break
            state = self.where(moving, new, state)
        return state, counts, calm >= patience

    def _is_calm(self, old: Tensor, new: Tensor, weight: Tensor, tol: float) -> Tensor:
        """``[G]``: whether no conductance has moved by more than ``tol`` times its weight."""

        def change(edges: slice) -> Tensor:
            return (old[..., edges] - new[..., edges]).abs_().div_(weight[edges])

        if len(weight) == 0:
            return self.sizes == 0
        if len(self.sizes) == 1:  # a glance at a few edges usually settles it
            return (self.sizes > 0) & all(change(slice(n)).amax() <= tol for n in (4096, None))
        largest = change(slice(None)).amax((0, 1))
        return torch.segment_reduce(largest, "max", lengths=self.sizes, initial=0) <= tol
