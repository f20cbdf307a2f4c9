"""The default encoder."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .._checks import check_count
from ..functional.outliers import OUTLIER_NAMES, outlier_profiles
from ..functional.pooling import max_pool, mean_pool, quantile_pool, std_pool, sum_pool
from ..functional.profiles import (
    GRAPH_NAMES,
    graph_profiles,
    landings,
    node_profile_names,
    node_profiles,
)
from ..functional.sampling import NodeSample
from ..graph import Graph
from .channels import Channels
from .coder import SparseCoder
from .lista import LISTA
from .measurements import Measurements
from .sampled import EXACT_NODES, NUM_STARTS
from .scalers import Standardize, Whiten

QUANTILES = {"min": 0, "q10": 0.1, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "max": 1}
X_STEPS = 3
X_POOLED_STEPS = (0, 1, 3)
STRUCTURE_WEIGHT = 0.3  # against node features, in the rows that are coded
CODE_POOLS = ("positive_sum", "negative_sum", "max", "min")


class WalkProfile(SparseCoder):
    """The best of what the walks give: ``forward(graph) -> [G, out_channels]``. Fit it first.

    Each node is described by its return probabilities, the share of them that needs a loop, the
    degrees that its walker meets and, if there is ``x``, the features that it lands on. The output
    is the distribution of each of these over the nodes, and their pooled sparse codes.

    Args:
        num_atoms, alpha, num_layers: See :class:`LISTA`.
        outliers: Add :func:`~w2v_torch.functional.outliers.outlier_profiles`, which detect weak
            blocks and small cliques. They are costly on graphs of mean degree above 4.
        use_x: Read node features, if the graphs that it is fitted on have them.
        x_channels: The width of ``x``. :meth:`fit` sets it, and with it ``out_channels``.
        exact_nodes, num_starts, sample_seed: See :class:`SamplingEncoder`.
    """

    measure_params = ("walk_length", "outliers", "use_x")
    x_norm: Tensor
    standardize: Standardize

    def __init__(
        self,
        walk_length: int = 32,
        *,
        num_atoms: int = 192,
        alpha: float = 0.15,
        num_layers: int | None = 6,
        outliers: bool = True,
        use_x: bool = True,
        x_channels: int | None = None,
        directed: bool = False,
        weight: str | None = "weight",
        exact_nodes: int | None = EXACT_NODES,
        num_starts: int = NUM_STARTS,
        sample_seed: int = 0,
    ) -> None:
        super().__init__(directed, weight, exact_nodes, num_starts, sample_seed)
        check_count("walk_length", walk_length, 2)
        check_count("x_channels", x_channels or 0, 0)
        self.walk_length, self.outliers, self.use_x = walk_length, outliers, use_x
        self.num_atoms, self.alpha, self.num_layers = num_atoms, alpha, num_layers
        self.node_names = node_profile_names(walk_length)
        self.whiten = Whiten(len(self.node_names), ridge=1e-3)
        self.register_buffer("x_norm", torch.ones(()))
        self._build(x_channels)

    @property
    def keeps(self) -> tuple[str, ...]:
        return ("x",) if self.use_x and self.x_channels != 0 else ()

    def feature_names(self) -> list[str]:
        atoms = range(self.num_atoms)
        return self._summary_names() + [f"{kind}_atom{k}" for kind in CODE_POOLS for k in atoms]

    def coder_input_names(self) -> list[str]:
        return self.node_names + self._landed_names(range(X_STEPS + 1))

    def size_for(self, x_channels: int) -> None:
        """Take on the shapes for ``x`` of this width, unless one was given or fitted."""
        if self.x_channels is None:
            trainable = self.lista.atoms.requires_grad
            self._build(x_channels if self.use_x else 0)
            self.to(self.fitted).requires_grad_(trainable)

    def _load_from_state_dict(self, state_dict: Any, prefix: Any, *rest: Any, **named: Any) -> None:
        if state_dict.get(prefix + "fitted") and prefix + "channels.matrix" in state_dict:
            self.size_for(len(state_dict[prefix + "channels.matrix"]))
        saved = len(state_dict.get(prefix + "standardize.mean", self.standardize.mean))
        if self.outliers and saved == len(self.standardize.mean) - len(OUTLIER_NAMES):
            self.outliers = False  # format version 1 had no such columns
            self.standardize = Standardize(saved, min_scale=1e-2).to(self.fitted)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def _build(self, x_channels: int | None) -> None:
        self.x_channels = x_channels
        self.channels = Channels(x_channels or 0)
        self.standardize = Standardize(len(self._summary_names()), min_scale=1e-2)
        width = len(self.node_names) + (X_STEPS + 1) * self.channels.out_channels
        self.lista = LISTA(width, self.num_atoms, alpha=self.alpha, num_layers=self.num_layers)

    def _landed_names(self, steps: Iterable[int]) -> list[str]:
        return [name + f"_after_{t}" * (t > 0) for t in steps for name in self.channels.names()]

    def _summary_names(self) -> list[str]:
        x, landed = self.channels.names(), self._landed_names(X_POOLED_STEPS)
        return [
            *GRAPH_NAMES,
            *(f"{kind}_{name}" for kind in ("mean", "std", *QUANTILES) for name in self.node_names),
            *(OUTLIER_NAMES if self.outliers else ()),
            *(f"sum_{name}" for name in x),
            *(f"{kind}_{name}" for kind in ("mean", "std", "min", "max") for name in landed),
        ]

    def _walk(self, graph: Graph, sample: NodeSample | None) -> Measurements:
        nodes, weight = sample or (None, None)
        ptr = graph.ptr if sample is None else sample.ptr(graph)
        rows = node_profiles(graph, self.walk_length, nodes)
        summary = [
            graph_profiles(graph),
            mean_pool(rows, ptr, weight),
            std_pool(rows, ptr, weight),
            quantile_pool(rows, ptr, list(QUANTILES.values()), weight).flatten(1),
        ]
        if self.outliers:
            summary.append(outlier_profiles(graph, sample))
        if self.keeps and graph.x is not None:
            landed = landings(graph, graph.x.to(graph.dtype), X_STEPS)
            rows = torch.cat([rows, *(x if nodes is None else x[nodes] for x in landed)], 1)
        return self.measured(graph, rows, torch.cat(summary, 1), sample=sample)

    def _landed(self, rows: Tensor) -> Tensor:
        """``[N, X_STEPS + 1, x_channels]``, the columns that follow a node's structure."""
        expected, landed = self.x_channels or 0, rows[:, len(self.node_names) :]
        if expected and len(rows) and (found := landed.shape[1] // (X_STEPS + 1)) != expected:
            raise ValueError(f"this WalkProfile expects x with {expected} columns, got {found}")
        return landed[:, : expected * (X_STEPS + 1)].reshape(len(rows), X_STEPS + 1, expected)

    def _summary(self, measured: Measurements) -> Tensor:
        if not self.x_channels:
            return measured.graphs
        x, ptr = self.channels(self._landed(measured.nodes)), measured.ptr
        total = sum_pool(x[:, 0], ptr, measured.weights).asinh()
        x = x[:, X_POOLED_STEPS].flatten(1)
        pooled = [pool(x, ptr, measured.weights) for pool in (mean_pool, std_pool)]
        pooled += [-max_pool(-x, ptr), max_pool(x, ptr)]
        return torch.cat([measured.graphs, total, *pooled], 1)

    def _condition(self, rows: Tensor) -> Tensor:
        structure = self.whiten(rows[:, : len(self.node_names)])
        if self.x_channels:
            x = (self.channels(self._landed(rows)) - self.channels.mean).flatten(1)
            structure = torch.cat([STRUCTURE_WEIGHT * structure, x / self.x_norm], 1)
        return structure * rows.any(1, keepdim=True)

    def _readout(self, measured: Measurements) -> Tensor:
        codes, ptr = self.lista(self._condition(measured.nodes)), measured.ptr
        sides = codes.relu(), (-codes).relu()
        pooled = [sum_pool(side, ptr, measured.weights).log1p() for side in sides]
        pooled += [max_pool(codes, ptr), -max_pool(-codes, ptr)]
        return torch.cat([self.standardize(self._summary(measured)), *pooled], 1)

    def _fit_scales(self, rows: Tensor, sample: Measurements) -> None:
        width = len(self.node_names)
        self.size_for((rows.shape[1] - width) // (X_STEPS + 1))
        self.whiten.fit(rows[:, :width])
        if self.x_channels:
            self.channels.fit(self._landed(rows)[:, 0])
            centred = self.channels(self._landed(rows)) - self.channels.mean
            self.x_norm.fill_(centred.flatten(1).norm(dim=1).mean().clamp(min=1))
        self.standardize.fit(self._summary(sample))
