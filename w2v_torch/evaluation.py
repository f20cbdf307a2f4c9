"""The paper's protocol: frozen features and a random forest, cross-validated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold
from tqdm.auto import tqdm

from ._checks import check_count
from .estimators import GraphEmbedder
from .graph import GraphLike
from .io.record import DataRecord
from .prediction.forest import Forest
from .prediction.scores import mean_of_known, metric_names, score
from .prediction.targets import check_labelled, find_task, targets_of
from .prediction.task import CLASSIFICATION, Task

Folds = Sequence[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Scores:
    """``scores["rmse"]`` has one value per fold: the mean over the targets for which it exists.

    Attributes:
        by_target: ``[folds, T]`` for each metric, with NaN where it is undefined.
    """

    by_target: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        return np.array([mean_of_known(fold) for fold in self.by_target[name]])

    @property
    def accuracy(self) -> np.ndarray:
        return self["accuracy"]

    @property
    def auc(self) -> np.ndarray:
        """With more than two classes, the mean of one against the rest."""
        return self["auc"]


def task_and_targets(graphs: Sequence[Any], kind: str | None = None) -> tuple[Task, np.ndarray]:
    """The task that the ``y`` of PyG graphs sets, and the targets as ``Task`` describes them.

    Args:
        kind: ``"classification"`` or ``"regression"``, where the data should not decide.
    """
    limit = len(graphs) if kind == CLASSIFICATION else None  # so that any number of classes will do
    record = DataRecord(**find_task(lambda: graphs, graphs[0], kind, limit))
    if not (names := record.classes or record.targets):
        count = record.outputs or 1 + max(int(graph.y.nan_to_num()) for graph in graphs)
        names = [str(k) for k in range(count)]
    task = Task(str(record.task), names)
    return task, torch.cat([targets_of(graph, record, task) for graph in graphs]).double().numpy()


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
    task, y = _as_classes(np.concatenate([train_labels, test_labels]))
    scores = _score_fold(task, train, y[: len(train)], test, y[len(train) :], trees, seed)
    return float(scores["accuracy"][0]), float(scores["auc"][0])


def cross_validate(
    embedder: GraphEmbedder,
    graphs: GraphLike,
    labels: Any,
    folds: int | Folds = 10,
    *,
    task: Task | None = None,
    class_weight: str | Sequence[float] | None = None,
    trees: int = 100,
    seed: int = 0,
) -> Scores:
    """Fit ``embedder`` and a forest on each fold's training part, walking every graph only once.

    Args:
        labels: Each graph's class; or with ``task``, the targets from ``task_and_targets``.
        folds: A number of seeded folds, stratified for classes, or ``(train, test)`` index arrays.
        class_weight: ``"balanced"``, or a weight for each class.
    """
    task, y = _as_classes(labels) if task is None else (task, np.asarray(labels, float))
    if len(y) != len(graphs):
        raise ValueError(f"there are {len(graphs)} graphs but {len(y)} labels")
    check_count("trees", trees)
    if task.kind == CLASSIFICATION and len(np.unique(y[~np.isnan(y)])) < 2:
        raise ValueError("classification needs graphs of at least two classes")
    folds = random_folds(task, y, folds, seed) if isinstance(folds, int) else list(folds)
    for train, test in folds:
        if np.intersect1d(np.arange(len(y))[train], np.arange(len(y))[test]).size:
            raise ValueError("a fold tests graphs that it trains on")
        check_labelled(task, torch.tensor(y[train]))
        task.class_weights(torch.tensor(y[train]), class_weight)  # to refuse before the walks
    measured = embedder.measure(graphs)
    results = []
    for train, test in tqdm(folds, "Folds", delay=1, disable=not embedder.verbose):
        fitted = clone(embedder).set_params(verbose=False).fit([measured[k] for k in train])
        known, new = (fitted.transform([measured[k] for k in part]) for part in (train, test))
        results.append(_score_fold(task, known, y[train], new, y[test], trees, seed, class_weight))
    return Scores({name: np.array([fold[name] for fold in results]) for name in results[0]})


def random_folds(task: Task, y: np.ndarray, folds: int, seed: int) -> Folds:
    """Seeded ``(train, test)`` indices; classes, and missing ones, are spread evenly."""
    check_count("folds", folds, 2)
    if task.kind != CLASSIFICATION:
        if len(y) < folds:
            raise ValueError(f"{len(y)} graphs cannot fill {folds} folds; use fewer folds")
        return list(KFold(folds, shuffle=True, random_state=seed).split(y))
    strata = np.nan_to_num(y[:, 0], nan=-1)
    if np.unique(strata, return_counts=True)[1].max() < folds:
        raise ValueError(f"no class has {folds} graphs, one for each fold; use fewer folds")
    return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(y, strata))


def _as_classes(labels: Any) -> tuple[Task, np.ndarray]:
    classes, indices = np.unique(np.asarray(labels), return_inverse=True)
    return Task(CLASSIFICATION, list(map(str, classes))), indices.reshape(-1, 1).astype(float)


@torch.no_grad()
def _score_fold(
    task: Task,
    train: np.ndarray,
    train_y: np.ndarray,
    test: np.ndarray,
    test_y: np.ndarray,
    trees: int,
    seed: int,
    class_weight: str | Sequence[float] | None = None,
) -> dict[str, np.ndarray]:
    forest, y = Forest(trees).double(), torch.tensor(train_y)
    known, new = (torch.as_tensor(np.asarray(x)) for x in (train, test))
    forest.fit(known, y, task, seed, task.class_weights(y, class_weight))
    answers = forest(new).numpy()
    return {name: score(name, task, test_y, answers) for name in metric_names(task)}
