"""The cavity method as an encoder."""

from collections.abc import Sequence
from typing import Unpack

import torch
from torch import Tensor, nn

from .._checks import check_count, check_number
from ..functional._inputs import Nodes, at_nodes
from ..functional.cavity import CavitySolution, check_stopping, solve_cavity, warn_if_unconverged
from ..functional.pooling import extreme_pools, moment_pools
from ..graph import Graph, GraphLike, GraphOptions, full_precision
from .encoder import Encoder
from .measurements import Measurements


class Cavity(Encoder):
    """``forward(graph) -> [G, 5 Z]``, all in ``[0, 1]``; it needs no fitting.

    For each ``z``: the prefactor ``B``, and the mean, spread, minimum and maximum over the nodes
    of the escape probability ``1 / R``. See ``cavity``.

    Args:
        z: The initial values. A walk with ``z`` looks about ``1 / (1 - z)`` steps ahead.
        learn_z: Make them parameters. A value of exactly 0 or 1 stays where it is.
    """

    measure_params = ("z", "sweeps", "tol", "patience", "max_sweeps")

    def __init__(
        self,
        z: float | Sequence[float] = (0.5, 0.8, 0.95, 0.99),
        *,
        learn_z: bool = True,
        sweeps: int | None = None,
        tol: float = 1e-6,
        patience: int = 1,
        max_sweeps: int = 10_000,
        weight: str | None = "weight",
    ) -> None:
        super().__init__(weight=weight)
        check_stopping(sweeps, tol, patience, max_sweeps)
        self.z = tuple(torch.as_tensor(z, dtype=torch.float64).reshape(-1).tolist())
        check_count("the number of values of z", len(self.z))
        for value in self.z:
            check_number("z", value, 0, 1)
        self.learn_z, self.sweeps = learn_z, sweeps
        self.tol, self.patience, self.max_sweeps = tol, patience, max_sweeps
        self.shift = nn.Parameter(torch.zeros(len(self.z))) if learn_z else None

    @property
    def current_z(self) -> Tensor:
        """``[Z]``: the initial ``z`` with the parameter ``shift`` added to its logit."""
        z = self.fitted.new_tensor(self.z, dtype=self.graph_options["dtype"])
        return z if self.shift is None else (z.logit() + self.shift).sigmoid()

    @property
    def node_channels(self) -> int:
        return len(self.z)

    def feature_names(self) -> list[str]:
        kinds = ("prefactor", "mean_escape", "std_escape", "min_escape", "max_escape")
        return [f"{kind}_z{k}" for kind in kinds for k in range(len(self.z))]

    def walk_parameters(self) -> list[nn.Parameter]:
        return list(self.parameters())

    @full_precision
    def solve(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> CavitySolution:
        """Messages, variances, prefactors and convergence, each with a last dimension ``Z``."""
        batch, limit = self.convert(graph, **options), self.sweeps or self.max_sweeps
        z, stop = self.current_z.to(batch.device, batch.dtype), self.sweeps is None
        solution = solve_cavity(batch, z, limit, self.tol, self.patience, stop)
        if stop:
            warn_if_unconverged(solution, limit)
        return solution

    @full_precision
    def node_features(
        self, graph: GraphLike, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
    ) -> Tensor:
        """``[N, Z]`` escape probabilities."""
        return at_nodes(self.measure(graph, **options).nodes, nodes)

    def _measure(self, graph: Graph) -> Measurements:
        solution = self.solve(graph)
        return self.measured(graph, solution.escape, solution.prefactor)

    def _readout(self, measured: Measurements) -> Tensor:
        escape, ptr = measured.nodes, measured.ptr
        pooled = torch.cat([moment_pools(escape, ptr), extreme_pools(escape, ptr)], 1)
        return torch.cat([measured.graphs, pooled.flatten(1)], 1)
