"""The answer of :func:`select_model`."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """A parameter's value and its 90% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class FamilyFit:
    """
    Attributes:
        probability: Of this family, if one of the candidates made the network.
        p_value: Small if the network is unlike the family's own graphs.
        fits: Whether ``p_value`` exceeds ``alpha``.
        parameters: Estimates; they mean little unless the family fits.
        outliers: The features furthest from the family's graphs, in standard deviations.
    """

    probability: float
    p_value: float
    fits: bool
    parameters: dict[str, Estimate]
    outliers: dict[str, float]


@dataclass(frozen=True)
class Selection:
    """
    Attributes:
        best: The family chosen, or None if none fits.
        nearest: ``best``, or else the family that made the simulation most like the network.
        families: The evidence on each family, the most probable first.
        treatment: What was done with weights, directions and self-loops.
        observed, simulated: The summaries of the network and of each family's graphs.
    """

    best: str | None
    nearest: str
    families: dict[str, FamilyFit]
    treatment: str
    observed: np.ndarray = field(repr=False, compare=False)
    simulated: dict[str, np.ndarray] = field(repr=False, compare=False)

    @property
    def probabilities(self) -> dict[str, float]:
        return {name: fit.probability for name, fit in self.families.items()}

    @property
    def p_values(self) -> dict[str, float]:
        return {name: fit.p_value for name, fit in self.families.items()}

    @property
    def indistinguishable(self) -> list[str]:
        """The other families that fit too."""
        return [name for name, fit in self.families.items() if fit.fits and name != self.best]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the summaries, in JSON's types."""
        names = ("best", "nearest", "indistinguishable", "probabilities", "treatment")
        families = {
            name: vars(fit) | {"parameters": {k: v._asdict() for k, v in fit.parameters.items()}}
            for name, fit in self.families.items()
        }
        return {name: getattr(self, name) for name in names} | {"families": families}

    def __str__(self) -> str:
        width = max(map(len, ["family", *self.families]))
        lines = [f"{'family':{width}}  probability  p-value  fits  parameters (90% interval)"]
        for name, fit in self.families.items():
            estimates = [
                f"{key} {value:.3g} ({low:.3g} to {high:.3g})"
                for key, (value, low, high) in fit.parameters.items()
            ]
            verdict = f"yes   {', '.join(estimates)}" if fit.fits else "no"
            lines.append(
                f"{name:{width}}  {fit.probability:11.3f}  {fit.p_value:7.3f}  {verdict}".rstrip()
            )
        if self.best is None:
            lines += [
                "",
                f"Best: none of these. Against the nearest, {self.nearest}, it stands out in",
            ]
            for feature, distance in self.families[self.nearest].outliers.items():
                side = "above" if distance > 0 else "below"
                gap = f"{abs(distance):.0f} standard deviations {side}"
                gap = gap if abs(distance) < 1000 else f"{side} the simulations, which hardly vary"
                lines.append(f"  {feature}: {gap}")
            lines.append("The probabilities assume that some family is right, so disregard them.")
        else:
            lines += ["", f"Best: {self.best}"]
            if self.indistinguishable:
                lines.append(f"The tests cannot tell it from: {', '.join(self.indistinguishable)}")
        return "\n".join([*lines, self.treatment])
