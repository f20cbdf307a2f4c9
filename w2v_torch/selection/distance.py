"""How far a network is from a family, in each aspect and in all.

Every summary is measured in one unit for all families, its spread over all their simulations. In
a family's own spread, the vaguest would be the nearest.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .inference import ROUNDING
from .result import Aspect
from .summary import ASPECTS, NAMES

SMALL_GAP = 0.1  # so small a gap counts as explained, even where the simulations vary less
USUAL_SPREADS = 3
RESAMPLES = 100
TIE_ERRORS = 2
TIE_SHARE = 0.1  # allows for the noise in the fitted parameters and in the units


class Distance(NamedTuple):
    """The mean gap over the ``aspects``, its standard error, and the summaries that stand out."""

    value: float
    error: float
    aspects: dict[str, Aspect]
    outliers: dict[str, float]

    @property
    def is_rough(self) -> bool:
        """Whether more simulations would narrow the margin within which families tie."""
        return TIE_ERRORS * self.error > TIE_SHARE * self.value / 2


def measure(
    summary: np.ndarray, features: np.ndarray, unit: np.ndarray, rng: np.random.Generator
) -> Distance:
    """From ``summary [F]`` to the mean of ``features [K, F]``, drawn at the fitted parameters."""
    count, mean = len(features), features.mean(0)
    gaps = _by_aspect((summary - mean) / unit)
    own = _by_aspect((features - mean) / unit * count / (count - 1))
    usual = np.maximum(own.mean(0) + USUAL_SPREADS * own.std(0), SMALL_GAP)
    aspects = {
        name: Aspect(float(gaps[k]), bool(gaps[k] <= usual[k])) for k, name in enumerate(ASPECTS)
    }
    resampled = rng.choice(features, (RESAMPLES, count)).mean(1)
    error = _by_aspect((summary - resampled) / unit).mean(1).std()
    away = (summary - mean) / (features.std(0, ddof=1) + ROUNDING)
    outliers = {NAMES[k]: float(away[k]) for k in np.argsort(-abs(away))[:3]}
    return Distance(float(gaps.mean()), float(error), aspects, outliers)


def rivals(name: str, distances: Mapping[str, Distance]) -> list[str]:
    """The other families that are not clearly further away than ``name``, the nearest first."""
    own = distances[name]

    def is_close(other: Distance) -> bool:
        margin = TIE_ERRORS * np.hypot(own.error, other.error) + TIE_SHARE * own.value
        return other.value - own.value <= margin

    order = sorted(distances, key=lambda other: distances[other].value)
    return [other for other in order if other != name and is_close(distances[other])]


def _by_aspect(differences: np.ndarray) -> np.ndarray:
    """``[*, F] -> [*, aspects]``: mean absolute values."""
    ends = np.cumsum([len(names) for names in ASPECTS.values()])
    return np.stack([part.mean(-1) for part in np.split(abs(differences), ends[:-1], -1)], -1)
