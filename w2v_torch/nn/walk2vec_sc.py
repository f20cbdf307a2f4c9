"""Walk2Vec-SC: sparse codes of every node's walk, pooled."""

from typing import Literal, Self

import torch
from torch import Tensor

from .._checks import check_choice, check_number
from ..functional.distances import MetricName, check_walk, pair_names, walk_features
from ..functional.sampling import NodeSample
from ..functional.scaling import has_moved, log_distances, noise_floor
from ..graph import Graph, GraphLike
from .coder import SparseCoder
from .lista import LISTA
from .measurements import Measurements
from .pooling import Pool, Pooling
from .sampled import EXACT_NODES, NUM_STARTS
from .scalers import MAX_WHITENED, Whiten


class Walk2VecSC(SparseCoder):
    """Walk2Vec-SC (Li, Campbell and Caceres 2017): ``forward(graph) -> [G, out_channels]``.

    Codes each row of ``node_walk_features`` with a ``LISTA``
    layer, and pools the codes. Call ``fit`` first; training may then go on by gradient.

    Args:
        num_atoms, alpha, num_layers: See ``LISTA``.
        pooling: ``"mean"``, ``"max"`` (of the magnitude), a PyG aggregation or its name, or a
            sequence of these. A PyG aggregation needs every node, so it turns sampling off.
        start, metric: See ``node_walk_features``.
        rescale: Take logarithms and whiten before coding. Raw rows are nearly parallel.
        ridge: Whitening adds this fraction of the largest variance to all the others.
        exact_nodes, num_starts, sample_seed: See ``SamplingEncoder``.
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
        against_arrows: bool = True,
        weight: str | None = "weight",
        exact_nodes: int | None = EXACT_NODES,
        num_starts: int = NUM_STARTS,
        sample_seed: int = 0,
    ) -> None:
        super().__init__(directed, against_arrows, weight, exact_nodes, num_starts, sample_seed)
        check_walk(walk_length, metric)
        check_choice("start", start, ("node", "ego"))
        check_number("ridge", ridge, 1e-12)
        self.walk_length, self.start, self.metric = walk_length, start, metric
        self.num_atoms, self.alpha, self.num_layers = num_atoms, alpha, num_layers
        self.pooling, self.rescale, self.ridge = pooling, rescale, ridge
        width = len(self.coder_input_names())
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
        return self._in_each_direction(pair_names(self.walk_length))

    def fit(self, graphs: GraphLike, *, seed: int = 0) -> Self:
        if self.rescale and (width := self.lista.in_channels) > MAX_WHITENED:
            raise ValueError(
                f"walk_length={self.walk_length} gives {width:,} distances for each node, and at "
                f"most {MAX_WHITENED:,} can be whitened: lower it, or pass rescale=False"
            )
        return super().fit(graphs, seed=seed)

    def _draw_starts(self, graph: Graph, among: Tensor | None = None) -> NodeSample | None:
        return super()._draw_starts(graph, among) if self.pool.takes_weights else None

    def _walk(self, graph: Graph, sample: NodeSample | None) -> Measurements:
        rows = [self._distances(direction, sample) for direction in self._directions(graph)]
        return self.measured(graph, torch.cat(rows, 1), sample=sample)

    def _distances(self, graph: Graph, sample: NodeSample | None) -> Tensor:
        nodes = None if sample is None else sample.nodes
        rows = walk_features(graph, self.walk_length, self.start, nodes, self.metric)
        if not self.rescale:
            return rows
        ptr, weight = (graph.ptr, None) if sample is None else (sample.ptr(graph), sample.weight)
        floor = noise_floor(rows, ptr, weight)
        return log_distances(rows, floor.repeat_interleave(ptr.diff(), 0, output_size=len(rows)))

    def _condition(self, rows: Tensor) -> Tensor:
        return self.whiten(rows) * has_moved(rows)

    def _readout(self, measured: Measurements) -> Tensor:
        codes = self.lista(self._condition(measured.nodes))
        return self.pool(codes, measured.ptr, measured.weights)

    def _fit_scales(self, rows: Tensor, sample: Measurements) -> None:
        if self.rescale:
            self.whiten.fit(rows)
