"""From simulated summaries to probabilities, estimates and tests."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.linear_model import RidgeCV

ROUNDING = 1e-4  # summaries that agree this closely are equal
TREES = 300
MAX_SCORE, MAX_RARE_SCORE = 10, 5  # in standard deviations
SHRINKAGE = 0.3  # of the correlations, which a hundred simulations estimate only roughly


class Regression(NamedTuple):
    """A value predicted for the observed graph, and for each simulation while leaving it out."""

    observed: float
    simulated: np.ndarray


def family_probabilities(
    simulated: list[np.ndarray], observed: np.ndarray, seed: int
) -> np.ndarray:
    """``[len(observed), families]``: a forest's votes, tempered to fit its out-of-bag ones."""
    if len(simulated) == 1:
        return np.ones((len(observed), 1))
    labels = np.repeat(np.arange(len(simulated)), [len(rows) for rows in simulated])
    forest = RandomForestClassifier(TREES, min_samples_leaf=2, oob_score=True, random_state=seed)
    forest.fit(np.vstack(simulated), labels)

    def tempered(votes: np.ndarray, power: float) -> np.ndarray:
        return log_softmax(power * np.log(votes + 1 / TREES), axis=1)

    def loss(power: float) -> float:
        return -tempered(forest.oob_decision_function_, power)[
            np.arange(len(labels)), labels
        ].mean()

    power = minimize_scalar(loss, bounds=(0.3, 3)).x
    return np.exp(tempered(forest.predict_proba(observed), power))


def regress(
    features: np.ndarray, values: np.ndarray, observed: np.ndarray, seed: int
) -> Regression:
    """Ridge regression or extra trees, whichever predicts left-out ``values`` better."""
    mean, scale = features.mean(0), features.std(0) + ROUNDING
    x, query = (features - mean) / scale, ((observed - mean) / scale)[None]
    trees = ExtraTreesRegressor(
        60, max_features=0.5, bootstrap=True, oob_score=True, random_state=seed
    )
    trees.fit(x, values)
    ridge = RidgeCV(np.logspace(-2, 4, 7), scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(x, values)
    left_out = ridge.cv_results_[:, list(ridge.alphas).index(ridge.alpha_)]
    options = [(trees, trees.oob_prediction_), (ridge, left_out)]
    model, simulated = min(options, key=lambda option: np.abs(option[1] - values).mean())
    limits = values.min(), values.max()
    return Regression(float(model.predict(query).clip(*limits)[0]), simulated.clip(*limits))


def interval(
    fit: Regression, values: np.ndarray, level: float, share: float = 0.5
) -> tuple[float, float]:
    """From the errors on the ``share`` of simulations whose predictions are nearest."""
    near = np.abs(fit.simulated - fit.observed).argsort()[: max(int(share * len(values)), 2)]
    tails = (1 - level) / 2, (1 + level) / 2
    ends = fit.observed + np.quantile((values - fit.simulated)[near], tails, method="weibull")
    low, high = ends.clip(values.min(), values.max())
    return float(min(low, fit.observed)), float(max(high, fit.observed))


def goodness_of_fit(features: np.ndarray, observed: np.ndarray, fits: list[Regression]) -> float:
    """A Monte Carlo p-value: the observed graph's rank by Mahalanobis distance.

    What the estimated parameters explain is removed first. The observed graph is treated as one
    more simulation throughout, which makes its rank a valid test.
    """
    pool = np.vstack([observed, features])
    estimates = [np.append(fit.observed, fit.simulated) for fit in fits]
    units = [(e - e.mean()) / (e.std() + 1e-12) for e in estimates]
    products = [a * b for k, a in enumerate(units) for b in units[k:]]
    # Far from the simulations' estimates, a flexible fit would pass through the observed graph
    # and explain away any misfit.
    for terms in (units + products, units, []):
        design = np.stack([np.ones(len(pool)), *terms], 1)
        if (hat := design @ np.linalg.pinv(design, 1e-8))[0, 0] < 0.25:
            break
    residuals = (pool - hat @ pool) / np.sqrt((1 - hat.diagonal()).clip(1e-6))[:, None]
    # Each graph is measured against the others' spread, which it cannot then inflate.
    others = np.square(pool - hat @ pool).sum(0) - np.square(residuals)
    scores = residuals / (np.sqrt(others.clip(0) / (len(pool) - hat.trace() - 1)) + ROUNDING)
    # The caps keep one rare event in one simulation, such as an isolated node, from ruling.
    is_rare = (abs(pool - np.median(pool, 0)) < ROUNDING).mean(0) > 0.5
    cap = np.where(is_rare, MAX_RARE_SCORE, MAX_SCORE)
    scores = scores.clip(-cap, cap)
    # Twenty loop counts move together. Counted one by one, they would drown out a lone hub.
    standard = scores / np.sqrt(np.square(scores).mean(0)).clip(1)
    correlation = standard.T @ standard / len(pool)
    shrunk = (1 - SHRINKAGE) * correlation + SHRINKAGE * np.eye(len(observed))
    misfit = (scores.T * np.linalg.solve(shrunk, scores.T)).sum(0)
    return float(np.mean(misfit >= misfit[0] - 1e-9))
