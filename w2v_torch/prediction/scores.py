"""The metrics of every kind of task, from scikit-learn."""

import numpy as np
from sklearn import metrics

from .task import CLASSIFICATION, MULTILABEL, REGRESSION, Task

RANKING = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
ERRORS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


def metric_names(task: Task) -> list[str]:
    return list(ERRORS) if task.kind == REGRESSION else ["accuracy", *RANKING]


def score(name: str, task: Task, y: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The metric for each column of ``y``, over its known labels; NaN where it is undefined.

    Of two classes, the second counts as positive. More are each ranked against the rest.
    """
    y, answers = y.astype(float), answers.astype(float)
    scores = np.full(y.shape[1], np.nan)
    for k, column in enumerate(y.T):
        known = ~np.isnan(column)
        own = answers[known] if task.kind == CLASSIFICATION else answers[known, k]
        if known.any() and np.isfinite(own).all():
            scores[k] = _score(name, task.kind, column[known], own)
    return scores


def mean_of_known(values: np.ndarray) -> float:
    """``np.nanmean``, without its warning where nothing is known."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _score(name: str, kind: str, y: np.ndarray, answers: np.ndarray) -> float:
    if name == "accuracy":
        return np.mean((answers > 0.5 if kind == MULTILABEL else answers.argmax(1)) == y)
    if name not in ("rmse", "mae") and y.min() == y.max():
        return np.nan
    if kind != CLASSIFICATION:
        return (RANKING | ERRORS)[name](y, answers)
    positives = [1] if answers.shape[1] == 2 else np.unique(y).astype(int)
    return np.mean([RANKING[name](y == k, answers[:, k]) for k in positives])
