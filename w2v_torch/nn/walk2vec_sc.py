"""Walk2Vec-SC: sparse codes of every node's walk, pooled."""

from typing import Literal, Self

import torch
from torch import Tensor

from .._checks import check_choice, check_number
from ..functional import node_walk_features
from ..functional.distances import MetricName, check_walk, pair_names
from ..functional.scaling import has_moved, log_distances, noise_floor
from ..graph import Graph
from .coder import SparseCoder
from .lista import LISTA
from .measurements import Measurements
from .pooling import Pool, Pooling
from .scalers import Whiten


class Walk2VecSC(SparseCoder):
    """Walk2Vec-SC (Li, Campbell and Caceres 2017): ``forward(graph) -> [G, out_channels]``.

    Codes each row of :func:`~w2v_torch.functional.node_walk_features` with a :class:`LISTA`
    layer, and pools the codes. Call :meth:`fit` first; training may then go on by gradient.

    Args:
        num_atoms, alpha, num_layers: See :class:`LISTA`.
        pooling: ``"mean"``, ``"max"`` (of the magnitude), a PyG aggregation or its name, or a
            sequence of these.
        start, metric: See :func:`~w2v_torch.functional.node_walk_features`.
        rescale: Take logarithms and whiten before coding. Raw rows are nearly parallel.
        ridge: Whitening adds this fraction of the largest variance to all the others.
    """

    measure_params = ("walk_length", "start", "metric", "rescale")

    def __init__(
        self,
        walk_length: int = 15,
        *,
        num_atoms: int = 100,
        alpha: float = 0.15,
        num_layers: int | None = 10,
        pooling: Pooling = ("mean", "max"),
        start: Literal["node", "ego"] = "node",
        metric: MetricName = "l2",
        rescale: bool = True,
        ridge: float = 1e-4,
        directed: bool = False,
        weight: str | None = "weight",
    ) -> None:
        super().__init__(directed, weight)
        check_walk(walk_length, metric)
        check_choice("start", start, ("node", "ego"))
        check_number("ridge", ridge, 1e-12)
        self.walk_length, self.start, self.metric = walk_length, start, metric
        self.num_atoms, self.alpha, self.num_layers = num_atoms, alpha, num_layers
        self.pooling, self.rescale, self.ridge = pooling, rescale, ridge
        width = len(pair_names(walk_length))
        self.whiten = Whiten(width, ridge)
        self.lista = LISTA(width, num_atoms, alpha=alpha, num_layers=num_layers)
        self.pool = Pool(pooling, [f"atom{k}" for k in range(num_atoms)])

    @classmethod
    def paper(cls, walk_length: int = 15, pooling: Pooling = "mean") -> Self:
        """The paper's recipe: raw distances, the exact LASSO, and one pooling."""
        return cls(walk_length, num_layers=None, pooling=pooling, rescale=False)

    def feature_names(self) -> list[str]:
        return list(self.pool.names)

    def coder_input_names(self) -> list[str]:
        return pair_names(self.walk_length)

    def _measure(self, graph: Graph) -> Measurements:
        rows = node_walk_features(graph, self.walk_length, start=self.start, metric=self.metric)
        if self.rescale:
            rows = log_distances(rows, noise_floor(rows, graph.ptr)[graph.batch])
        return self.measured(graph, rows)

    def _condition(self, rows: Tensor) -> Tensor:
        return self.whiten(rows) * has_moved(rows)

    def _readout(self, measured: Measurements) -> Tensor:
        return self.pool(self.lista(self._condition(measured.nodes)), measured.ptr)

    def _fit(self, sample: Measurements, generator: torch.Generator) -> None:
        rows = sample.nodes[has_moved(sample.nodes)[:, 0]]
        if len(rows) == 0:
            raise ValueError("a dictionary cannot be learned from graphs without edges")
        if self.rescale:
            self.whiten.fit(rows)
        self.lista.fit(self.whiten(rows), seed=generator.initial_seed())
