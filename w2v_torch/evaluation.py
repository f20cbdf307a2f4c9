"""The paper's protocol: frozen features and a random forest, cross-validated."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from tqdm.auto import tqdm

from ._checks import check_count
from .estimators import GraphEmbedder
from .graph import GraphLike


class Scores(NamedTuple):
    """One value per fold. With more than two classes, AUC is the mean of one against the rest."""

    accuracy: np.ndarray
    auc: np.ndarray


def score_forest(
    train: np.ndarray,
    train_labels: np.ndarray,
    test: np.ndarray,
    test_labels: np.ndarray,
    *,
    trees: int = 100,
    seed: int = 0,
) -> tuple[float, float]:
    """The accuracy and AUC of a forest; the AUC is NaN if the test part has one class."""
    forest = RandomForestClassifier(trees, random_state=seed, n_jobs=-1).fit(train, train_labels)
    # Threads add up the trees' votes in any order, which would break ties at random.
    chance = forest.set_params(n_jobs=1).predict_proba(test)
    members = test_labels[:, None] == forest.classes_
    aucs = [
        roc_auc_score(m, p) for m, p in zip(members.T, chance.T, strict=True) if 0 < m.mean() < 1
    ]
    accuracy = np.mean(forest.classes_[chance.argmax(1)] == test_labels)
    return float(accuracy), float(np.mean(aucs)) if aucs else np.nan


def cross_validate(
    embedder: GraphEmbedder,
    graphs: GraphLike,
    labels: Any,
    folds: int | Sequence[tuple[np.ndarray, np.ndarray]] = 10,
    *,
    trees: int = 100,
    seed: int = 0,
) -> Scores:
    """Fit ``embedder`` and a forest on each fold's training part, walking every graph only once.

    Args:
        folds: A number of seeded stratified folds, or ``(train, test)`` index arrays.
    """
    labels = np.asarray(labels)
    if len(labels) != len(graphs):
        raise ValueError(f"there are {len(graphs)} graphs but {len(labels)} labels")
    counts = np.unique(labels, return_counts=True)[1]
    if len(counts) < 2:
        raise ValueError("classification needs graphs of at least two classes")
    if isinstance(folds, int):
        check_count("folds", folds, 2)
        if counts.max() < folds:
            raise ValueError(f"no class has {folds} graphs, one for each fold; use fewer folds")
        folds = list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))
    folds = list(folds)
    if any(np.intersect1d(*(np.arange(len(labels))[part] for part in fold)).size for fold in folds):
        raise ValueError("a fold tests graphs that it trains on")
    measured = embedder.measure(graphs)
    results = []
    for train, test in tqdm(folds, "Folds", delay=1, disable=not embedder.verbose):
        fitted = clone(embedder).set_params(verbose=False).fit([measured[k] for k in train])
        x = np.asarray(fitted.transform(measured))
        results.append(
            score_forest(x[train], labels[train], x[test], labels[test], trees=trees, seed=seed)
        )
    return Scores(*np.array(results).T)
