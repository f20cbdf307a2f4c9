"""The answer of ``select_model``."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARGINAL = 0.05  # a family that fits with no greater a p-value may not with another seed


class Estimate(NamedTuple):
    """A parameter's value and its 90% interval.

    For a family that does not fit, the ends are the range of its closest simulations. Numbers that
    describe the blocks found, and ``beta``, have no interval: both ends equal the value.
    """

    value: float
    low: float
    high: float


class Aspect(NamedTuple):
    """The ``gap`` between a network and a family in one aspect, in the units of ``distance``.

    It is ``explained`` if the family's own graphs stray as far, or if it is at most 0.1.
    """

    gap: float
    explained: bool


@dataclass(frozen=True)
class FamilyFit:
    """The evidence on one family.

    Attributes:
        probability: Of this family, if one of the candidates made the network.
        p_value: Small if the network is unlike the family's own graphs.
        fits: Whether ``p_value`` exceeds ``alpha``.
        parameters: Those that bring the family closest to the network.
        outliers: The summaries furthest from the family's graphs, in standard deviations.
        distance: The mean of the aspects' gaps. The unit is the spread among all families' graphs.
        aspects: Degrees, clustering, longer loops, communities and dense cores.
        memberships: For a block family, ``[N]`` each node's block; 0 is the largest.
    """

    probability: float
    p_value: float
    fits: bool
    parameters: dict[str, Estimate]
    outliers: dict[str, float]
    distance: float
    aspects: dict[str, Aspect]
    memberships: np.ndarray | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """In JSON's types."""
        return vars(self) | {
            "parameters": {name: value._asdict() for name, value in self.parameters.items()},
            "aspects": {name: value._asdict() for name, value in self.aspects.items()},
            "memberships": None if self.memberships is None else self.memberships.tolist(),
        }


@dataclass(frozen=True)
class Selection:
    """Which family could have made a network, and how near each one comes. Print it for a table.

    Attributes:
        best: The family chosen, or None if none fits.
        nearest: ``best`` if its p-value is above 0.05, or else the family at the least distance.
        too_close_to_call: The other families that are not clearly further away than ``nearest``.
        families: The evidence on each family, the most probable first.
        treatment: What was done with weights, directions and self-loops.
        observed: ``[F]`` the network's summaries.
        simulated: ``[K, F]`` those of each family's graphs.
    """

    best: str | None
    nearest: str
    too_close_to_call: list[str]
    families: dict[str, FamilyFit]
    treatment: str
    observed: np.ndarray = field(repr=False, compare=False)
    simulated: dict[str, np.ndarray] = field(repr=False, compare=False)

    @property
    def probabilities(self) -> dict[str, float]:
        """Of each family, if one of them is right and all were equally likely beforehand."""
        return {name: fit.probability for name, fit in self.families.items()}

    @property
    def p_values(self) -> dict[str, float]:
        """Of each family's goodness-of-fit test."""
        return {name: fit.p_value for name, fit in self.families.items()}

    @property
    def indistinguishable(self) -> list[str]:
        """The other families that fit too."""
        return [name for name, fit in self.families.items() if fit.fits and name != self.best]

    @property
    def ranking(self) -> list[str]:
        """``nearest``, and then the other families by distance."""
        return sorted(self.families, key=lambda n: (n != self.nearest, self.families[n].distance))

    @property
    def memberships(self) -> np.ndarray | None:
        """``[N]`` each node's block in the first block family of the ranking, if there is one."""
        found = (self.families[name].memberships for name in self.ranking)
        return next((blocks for blocks in found if blocks is not None), None)

    def plot(self, title: object = "") -> "Figure":
        """The ranking as a picture: each family's gap in each aspect, and its distance."""
        from .plot import plot_ranking

        return plot_ranking(self, title)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the summaries, in JSON's types."""
        verdict = ("best", "nearest", "indistinguishable", "too_close_to_call", "ranking")
        report = {name: getattr(self, name) for name in (*verdict, "probabilities", "treatment")}
        return report | {
            "memberships": None if self.memberships is None else self.memberships.tolist(),
            "families": {name: fit.to_dict() for name, fit in self.families.items()},
        }

    def __str__(self) -> str:
        from .report import as_text

        return as_text(self)
