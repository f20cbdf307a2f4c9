"""Generated graphs as a dataset that holds none of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, Dataset

from .._checks import check_choice, check_count


class GeneratedGraphs(Dataset):
    """``per_class`` graphs from each of ``families``, made anew, identically, on every access.

    Graph ``k`` comes from family ``k % len(families)``, and that number is its label ``y``.

    Args:
        families: Functions that take ``seed=`` and return a ``Data``, such as
            ``functools.partial(erdos_renyi, 1000, 0.05)``, or as in a config file,
            ``{"name": "erdos_renyi", "num_nodes": 1000, "p": 0.05}``.
    """

    def __init__(
        self,
        families: Sequence[Callable[..., Data] | Mapping[str, Any]],
        per_class: int,
        *,
        seed: int = 0,
        transform: Callable[[Data], Data] | None = None,
    ) -> None:
        super().__init__(transform=transform)
        check_count("the number of families", len(families))
        check_count("per_class", per_class)
        self.families = [f if callable(f) else _named_family(**f) for f in families]
        self.per_class, self.seed = per_class, seed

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


def _named_family(name: str | None = None, **arguments: Any) -> Callable[..., Data]:
    package = import_module("..", __name__)
    check_choice("a family's name", name, [known for known in package.__all__ if known.islower()])
    generator = getattr(package, str(name))
    try:
        signature(generator).bind(**arguments)
    except TypeError as error:
        raise ValueError(f"{name}: {error}") from None
    return partial(generator, **arguments)
