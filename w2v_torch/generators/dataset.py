"""Generated graphs as a dataset that holds none of them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch_geometric.data import Data, Dataset

from .._checks import check_count


class GeneratedGraphs(Dataset):
    """``per_class`` graphs from each of ``families``, made anew, identically, on every access.

    Graph ``k`` comes from family ``k % len(families)``, and that number is its label ``y``.

    Args:
        families: Functions that take ``seed=`` and return a ``Data``, such as
            ``functools.partial(erdos_renyi, 1000, 0.05)``.
    """

    def __init__(
        self,
        families: Sequence[Callable[..., Data]],
        per_class: int,
        *,
        seed: int = 0,
        transform: Callable[[Data], Data] | None = None,
    ) -> None:
        super().__init__(transform=transform)
        check_count("the number of families", len(families))
        check_count("per_class", per_class)
        self.families, self.per_class, self.seed = list(families), per_class, seed

    @property
    def y(self) -> torch.Tensor:
        """All labels, without making any graph."""
        return torch.tensor(self.indices(), dtype=torch.long) % len(self.families)

    def len(self) -> int:
        return self.per_class * len(self.families)

    def get(self, idx: int) -> Data:
        label = idx % len(self.families)
        graph = self.families[label](seed=np.random.default_rng([self.seed, idx]))
        graph.y = torch.tensor([label])
        return graph
