"""A walk that learns where to look."""

from typing import Unpack

import torch
from torch import Tensor, nn

from .._checks import check_count
from ..functional._inputs import Nodes, at_nodes
from ..functional.focusing import focusing_walk, leading_neighbourhoods
from ..graph import Graph, GraphLike, GraphOptions, full_precision
from .encoder import Encoder
from .measurements import Measurements


class LearnedWalk(Encoder):
    """Looks for a small, unusually dense set of nodes: ``forward(graph) -> [G, out_channels]``.

    First ``channels`` runs of ``focusing_walk`` score the nodes. Then
    the walk restarts within the neighbourhood of each of the best ``restarts`` nodes: if that
    node belongs to a clique, its neighbourhood holds all the clique and only part of the noise.
    The output is the energy and concentration at each step. It needs no fitting.
    """

    measure_params = ("walk_length", "channels", "restarts")

    def __init__(
        self,
        walk_length: int = 12,
        *,
        channels: int = 8,
        restarts: int = 16,
        directed: bool = False,
        against_arrows: bool = True,
        weight: str | None = "weight",
    ) -> None:
        super().__init__(directed, weight, against_arrows)
        check_count("walk_length", walk_length)
        check_count("channels", channels)
        check_count("restarts", restarts, 0)
        self.walk_length, self.channels, self.restarts = walk_length, channels, restarts
        # One entry for each channel, and a last one that the restarts share.
        shared = int(restarts > 0)
        gain = torch.cat([torch.linspace(0.8, 1.6, channels), torch.full((shared,), 1.7)])
        self.log_gain = nn.Parameter(gain.log())
        self.bias = nn.Parameter(torch.tensor([-3.0] * channels + [-3.5] * shared))
        self.memory = nn.Parameter(torch.ones(channels + shared))

    @property
    def node_channels(self) -> int:
        return (self.channels + (self.restarts > 0)) * (1 + self.walks_both_ways)

    def feature_names(self) -> list[str]:
        pools = ["channel_mean", "channel_max"] + ["restart_mean", "restart_max"] * (
            self.restarts > 0
        )
        steps = range(1, self.walk_length + 1)
        names = [
            f"{p}_{kind}_step{t}"
            for p in pools
            for kind in ("energy", "concentration")
            for t in steps
        ]
        return self._in_each_direction(names)

    def walk_parameters(self) -> list[nn.Parameter]:
        return list(self.parameters())

    @full_precision
    def node_features(
        self, graph: GraphLike, *, nodes: Nodes = None, **options: Unpack[GraphOptions]
    ) -> Tensor:
        """``[N, node_channels]``: ``log(1 + n q)`` for each channel, then for the restarts."""
        return at_nodes(self.measure(graph, **options).nodes, nodes)

    def node_scores(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """``[N]``: where the walk ended up. The highest scores mark what it found."""
        directions = self.node_features(graph, **options).chunk(1 + self.walks_both_ways, 1)
        features = torch.stack(directions).mean(0)
        return features[:, -1] if self.restarts else features.mean(1)

    def _measure(self, graph: Graph) -> Measurements:
        nodes, graphs = zip(*map(self._focus, self._directions(graph)), strict=True)
        return self.measured(graph, torch.cat(nodes, 1), torch.cat(graphs, 1))

    def _focus(self, graph: Graph) -> tuple[Tensor, Tensor]:
        settings = torch.stack([self.log_gain.exp(), self.bias, self.memory]).to(graph.dtype)
        gain, bias, memory = settings[:, : self.channels]
        stages = [focusing_walk(graph, self.walk_length, gain, bias, memory)]
        focus = stages[0].q
        if self.restarts:
            region = leading_neighbourhoods(graph, focus.log().mean(1), self.restarts)
            gain, bias, memory = settings[:, -1:].expand(3, self.restarts)
            stages.append(
                last := focusing_walk(graph, self.walk_length, gain, bias, memory, region)
            )
            trust = (4 * last.concentration[..., -1]).softmax(1)[graph.batch]
            focus = torch.cat([focus, (last.q * trust).sum(1, keepdim=True)], 1)
        nodes = (focus * graph.sizes[graph.batch, None]).log1p() * (graph.degree > 0)[:, None]
        readouts = [torch.cat([stage.energy, stage.concentration], 2) for stage in stages]
        pooled = [pool(values, 1) for values in readouts for pool in (torch.mean, torch.amax)]
        return nodes, torch.cat(pooled, 1)

    def _readout(self, measured: Measurements) -> Tensor:
        return measured.graphs
