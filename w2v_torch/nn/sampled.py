"""Encoders that walk from a sample of the nodes when a graph is too large for all of them."""

import copy
import warnings
from typing import Unpack

import torch
from torch import Tensor

from .._checks import check_count
from ..functional.sampling import NodeSample, sample_starts
from ..graph import Graph, GraphLike, GraphOptions
from .encoder import Encoder

EXACT_NODES = 20_000
NUM_STARTS = 512


class SamplingWarning(UserWarning):
    """An embedding was estimated from a sample of a graph's nodes."""


class SamplingEncoder(Encoder):
    """An encoder whose cost would grow as nodes times edges.

    Args:
        exact_nodes: A graph with more nodes is walked from a sample of them. None never samples.
        num_starts: The size of that sample. It always holds nodes of least and greatest degree.
        sample_seed: Seeds each graph's sample.
    """

    def __init__(
        self,
        directed: bool,
        against_arrows: bool,
        weight: str | None,
        exact_nodes: int | None,
        num_starts: int,
        sample_seed: int,
    ) -> None:
        super().__init__(directed, weight, against_arrows)
        check_sampling(exact_nodes, num_starts, sample_seed)
        self.exact_nodes, self.num_starts, self.sample_seed = exact_nodes, num_starts, sample_seed

    @property
    def source(self) -> str:
        return f"{super().source}, sampling {self.exact_nodes, self.num_starts, self.sample_seed}"

    def _draw_starts(self, graph: Graph, among: Tensor | None = None) -> NodeSample | None:
        """A sample of the nodes, or of those in the mask ``among``; None if all are to be used."""
        if self.exact_nodes is None or graph.num_nodes <= self.exact_nodes:
            return None
        counts = torch.where(graph.sizes > self.exact_nodes, self.num_starts, graph.sizes)
        if ((graph.sizes if among is None else graph.sum_nodes(among.long())) <= counts).all():
            return None
        warnings.warn(
            f"{type(self).__name__} estimates a graph of over {self.exact_nodes:,} nodes from "
            f"about {self.num_starts:,} sampled starts; raise num_starts or exact_nodes for more",
            SamplingWarning,
            stacklevel=1,
        )
        return sample_starts(graph, counts, self.sample_seed, among)


def check_sampling(
    exact_nodes: int | None = None, num_starts: int = NUM_STARTS, sample_seed: int = 0
) -> None:
    check_count("exact_nodes", exact_nodes or 0, 0)
    check_count("num_starts", num_starts, 16)
    check_count("sample_seed", sample_seed, -(2**63))


@torch.no_grad()
def sampling_error(
    encoder: Encoder, graph: GraphLike, *, repeats: int = 8, **options: Unpack[GraphOptions]
) -> Tensor:
    """``[G, out_channels]``: the standard error that sampling gives ``encoder(graph)``.

    It is the spread among ``repeats`` independent samples, so it costs as many embeddings, and it
    is zero for an exact graph. It leaves out bias: a sampled maximum runs low, and a minimum high.
    """
    check_count("repeats", repeats, 2)
    trial, batch, outputs = copy.deepcopy(encoder), encoder.convert(graph, **options), []
    for _ in range(repeats):
        for part in trial.modules():
            if isinstance(part, SamplingEncoder):
                part.sample_seed += 1
        with warnings.catch_warnings(action="ignore", category=SamplingWarning):
            outputs.append(trial(batch))
    return torch.stack(outputs).std(0)
