"""What encoders that sparse-code their nodes share."""

from typing import Unpack

import torch
from torch import Tensor

from ..graph import GraphLike, GraphOptions, full_precision
from .encoder import Encoder
from .lista import LISTA, CodingReport


class SparseCoder(Encoder):
    """An encoder with a :class:`LISTA` layer, ``lista``, that codes one row for each node."""

    needs_fit = True
    lista: LISTA

    @property
    def node_channels(self) -> int:
        return self.lista.num_atoms

    def coder_input_names(self) -> list[str]:
        """What each entry of an atom stands for."""
        raise NotImplementedError

    @full_precision
    def node_features(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """``[N, num_atoms]`` signed codes; zeros for an isolated node without features."""
        self.check_fitted()
        return self.lista(self._condition(self.measure(graph, **options).nodes))

    @full_precision
    def coder_inputs(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """The rows that the LISTA layer sees, without those of isolated nodes."""
        self.check_fitted()
        return self._informative(self.measure(graph, **options).nodes)

    @torch.no_grad()
    def report(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> CodingReport:
        """Sparsity, dead atoms and reconstruction error on the nodes of ``graph``."""
        return self.lista.report(self.coder_inputs(graph, **options))

    def _informative(self, rows: Tensor) -> Tensor:
        return self._condition(rows[rows.any(1)])

    def _condition(self, rows: Tensor) -> Tensor:
        """From measured rows to the layer's input; a row of zeros must stay one."""
        raise NotImplementedError
