"""What encoders that sparse-code their nodes share."""

from typing import Unpack

import torch
from torch import Tensor

from ..functional._inputs import Nodes, at_nodes, node_indices
from ..functional.pooling import mean_pool
from ..functional.sampling import NodeSample
from ..graph import Graph, GraphLike, GraphOptions, full_precision
from .encoder import is_measured
from .lista import LISTA, CodingReport
from .measurements import Measurements
from .sampled import SamplingEncoder


class SparseCoder(SamplingEncoder):
    """An encoder with a ``LISTA`` layer, ``lista``, that codes one row for each node."""

    needs_fit = True
    lista: LISTA

    @property
    def node_channels(self) -> int:
        return self.lista.num_atoms

    def coder_input_names(self) -> list[str]:
        """What each entry of an atom stands for."""
        raise NotImplementedError

    @full_precision
    def node_features(
        self, graph: GraphLike, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
    ) -> Tensor:
        """``[N, node_channels]``, first the signed codes: zeros if isolated and without ``x``."""
        self.check_fitted()
        if not is_measured(graph):
            return self._node_rows(*self._walk_from(self.convert(graph, **options), nodes))
        if (measured := self.measure(graph)).is_sampled:
            raise ValueError("these measurements hold only sampled nodes; pass the graph itself")
        return self._node_rows(measured, nodes)

    @full_precision
    def coder_inputs(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """The rows that the LISTA layer sees, without those of isolated nodes."""
        self.check_fitted()
        rows = self._rows(self.measure(graph, **options))
        return self._condition(rows[rows.any(1)])

    @torch.no_grad()
    def report(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> CodingReport:
        """Sparsity, dead atoms and reconstruction error on the nodes of ``graph``."""
        return self.lista.report(self.coder_inputs(graph, **options))

    def _measure(self, graph: Graph) -> Measurements:
        return self._walk(graph, self._draw_starts(graph))

    def _walk_from(self, graph: Graph, nodes: Nodes) -> tuple[Measurements, Nodes]:
        """The walks that ``nodes`` need, and which of the rows are theirs."""
        index = node_indices(graph, nodes)
        # A rescaled row is floored by the walks from all the other nodes.
        if index is None or len(index) == 0 or getattr(self, "rescale", False):
            return self._walk(graph, None), index
        starts, order = index.unique(return_inverse=True)
        sample = NodeSample(starts, torch.ones_like(starts, dtype=graph.dtype))
        return self._walk(graph, sample), order

    def _node_rows(self, measured: Measurements, chosen: Nodes) -> Tensor:
        return self.lista(self._condition(at_nodes(self._rows(measured), chosen)))

    def _walk(self, graph: Graph, sample: NodeSample | None) -> Measurements:
        raise NotImplementedError

    def _rows(self, measured: Measurements) -> Tensor:
        """What is known of each start; zeros if it is isolated and has no features."""
        return measured.nodes

    def _fit(self, sample: Measurements, generator: torch.Generator) -> None:
        rows = self._rows(sample)
        if sample.weights is not None:  # undo the sample's preference for hubs
            owner = torch.repeat_interleave(sample.sizes)
            chance = sample.weights / mean_pool(sample.weights[:, None], sample.ptr)[owner, 0]
            rows = rows[torch.multinomial(chance.cpu(), 4 * len(rows), True, generator=generator)]
        if len(rows := rows[rows.any(1)]) == 0:
            raise ValueError("a dictionary cannot be learned from graphs without edges")
        self._fit_scales(rows, sample)
        self.lista.fit(self._condition(rows), seed=generator.initial_seed())

    def _fit_scales(self, rows: Tensor, sample: Measurements) -> None:
        """Fit whatever comes before the LISTA layer; ``rows`` leaves out the rows of zeros."""
        raise NotImplementedError

    def _condition(self, rows: Tensor) -> Tensor:
        """From measured rows to the layer's input; a row of zeros must stay one."""
        raise NotImplementedError
