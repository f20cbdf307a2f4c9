"""Tests each family and estimates its parameters, spending simulations only where they matter."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .distance import Distance, measure
from .families import Family
from .inference import goodness_of_fit, interval, regress
from .result import MARGINAL, Estimate
from .simulate import Draws, Simulator

PILOT = 20  # simulations that every family gets
FAR = 2.5  # times the widest gap between neighbouring simulations
CLEAR_FIT = 0.2  # a p-value that more simulations would not bring near any usual level
CLOSEST = 3  # simulations whose parameters stand for a family that does not fit


class Trial(NamedTuple):
    """The evidence on ``member``, which is a family itself or its fit to the network.

    Attributes:
        point: Where in the prior's cube the member comes closest to the network.
        is_far: Whether a few simulations were enough to reject it.
    """

    member: Family
    draws: Draws
    p_value: float
    estimates: dict[str, Estimate]
    point: np.ndarray
    is_far: bool = False


@dataclass
class Examiner:
    """Compares simulations with the network's ``summary [F]``, whose columns have ``unit [F]``."""

    simulator: Simulator
    summary: np.ndarray
    unit: np.ndarray
    simulations: int
    alpha: float
    seed: int

    def test(self, family: Family, pilot: Draws) -> Trial:
        """The first member that fits more than marginally, or else the simplest."""
        if family.fitted is None:
            return self._test(family, pilot)
        trials = []
        for member in family.fitted(self.simulator.observed, self.simulator.rng):
            trials.append(self._test(member, self.simulator.draws(member, PILOT), may_stop=True))
            if trials[-1].p_value > max(self.alpha, MARGINAL):
                return trials[-1]
        return trials[0]

    def refine(self, trial: Trial) -> Trial:
        """A part of the prior that surely holds the truth gives the same answer, more sharply."""
        points, features = trial.draws
        box = [self._range(features, u) for u in points.T]
        low, high = (np.transpose(box) + np.array([[-0.03], [0.03]])).clip(0, 1)
        # A few graphs of another dimension, say, would be odder than the network, and hide it.
        for k, (name, values) in enumerate(self._parameters(trial.member, points).items()):
            is_same = values == trial.estimates[name].value
            if is_same.sum() >= PILOT // 2 and np.ptp(np.round(self._range(features, values))) == 0:
                low[k], high[k] = points[is_same, k].min(), points[is_same, k].max()
        inside = trial.draws.inside(low, high)
        return self._judge(
            trial.member, self.simulator.draws(trial.member, self.simulations, low, high, inside)
        )

    def from_prior(self, family: Family, pilot: Draws, trial: Trial) -> np.ndarray:
        """The summaries that stand for ``family`` when its probability is judged."""
        if family.fitted is None:
            return trial.draws.features
        count = self.simulations if trial.p_value > self.alpha else PILOT
        return self.simulator.draws(family, count, earlier=pilot).features

    def distance(self, trial: Trial, count: int) -> Distance:
        """To at least ``count`` graphs with the fitted parameters."""
        earlier = None if trial.member.dimensions else trial.draws
        draws = self.simulator.draws(trial.member, count, trial.point, trial.point, earlier)
        return measure(self.summary, draws.features, self.unit, self.simulator.rng)

    def _test(self, member: Family, draws: Draws, may_stop: bool = False) -> Trial:
        """Simulates until ``member`` is plainly far, or if it ``may_stop``, fits well."""
        for count in (2 * PILOT, self.simulations):
            rows = np.vstack([self.summary, draws.features]) / self.unit
            gaps = np.sort(cdist(rows, rows[1:], "cityblock"))
            if gaps[0, 0] > FAR * gaps[1:, 1].max():
                least = 1 / (self.simulations + 1)
                return self._rejected(member, draws, least)._replace(is_far=True)
            if may_stop and not member.dimensions:
                trial = self._judge(member, draws)
                if trial.p_value > max(CLEAR_FIT, self.alpha):
                    return trial
            draws = self.simulator.draws(member, min(count, self.simulations), earlier=draws)
        return self._judge(member, draws)

    def _judge(self, member: Family, draws: Draws) -> Trial:
        values = self._parameters(member, draws.points)
        fits = {k: regress(draws.features, v, self.summary, self.seed) for k, v in values.items()}
        p_value = goodness_of_fit(draws.features, self.summary, list(fits.values()))
        if p_value <= self.alpha:
            return self._rejected(member, draws, p_value)
        estimates, misses = {}, np.zeros(len(draws.points))
        for name, fit in fits.items():
            estimates[name] = _estimate(
                values[name], fit.observed, *interval(fit, values[name], 0.9)
            )
            misses += abs(values[name] - fit.observed) / (values[name].std() + 1e-12)
        return Trial(member, draws, p_value, estimates, draws.points[misses.argmin()])

    def _rejected(self, member: Family, draws: Draws, p_value: float) -> Trial:
        """A regression would extrapolate, so the closest simulations give the parameters."""
        order = (abs(draws.features - self.summary) / self.unit).sum(1).argsort()
        closest = draws.points[order[:CLOSEST]]
        point = np.median(closest, 0)
        values = self._parameters(member, np.vstack([point, closest]))
        estimates = {name: _estimate(v, v[0], v.min(), v.max()) for name, v in values.items()}
        return Trial(member, draws, p_value, estimates, point)

    def _range(self, features: np.ndarray, values: np.ndarray) -> tuple[float, float]:
        """An interval that very seldom misses the network's value."""
        return interval(regress(features, values, self.summary, self.seed), values, 0.98, 0.3)

    def _parameters(self, member: Family, points: np.ndarray) -> dict[str, np.ndarray]:
        rows = [member.prior(self.simulator.observed, *point) for point in points]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _estimate(values: np.ndarray, *numbers: Any) -> Estimate:
    """Whole numbers, if the parameter's ``values`` are."""
    return Estimate(*(round(x) if values.dtype.kind == "i" else float(x) for x in numbers))
