"""Fold files, in the layout of Errica et al. 2020."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Fold(NamedTuple):
    """Disjoint graph indices; ``validation`` may be empty."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def outside_test(self) -> np.ndarray:
        return np.concatenate([self.train, self.validation])


def read_folds(path: str | PathLike[str], num_graphs: int) -> list[Fold]:
    """Read a JSON list of ``{"test": [...], "model_selection": [{"train", "validation"}]}``.

    ``train`` and ``validation`` may also stand beside ``test``. Without ``train``, every graph
    that is not named trains.
    """
    try:
        entries = json.loads(Path(path).read_bytes())
        folds = [_parse(entry, num_graphs) for entry in entries]
    except (KeyError, IndexError, TypeError, AttributeError):
        folds = []
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not folds:
        raise ValueError(f'{path}: expected a list of folds such as [{{"test": [0, 1]}}, ...]')
    return folds


def _parse(entry: dict[str, Any], num_graphs: int) -> Fold:
    inner = entry.get("model_selection", [entry])[0]
    parts = [inner.get("train", []), inner.get("validation", []), entry["test"]]
    named = [index for part in parts for index in part]
    for index in named:
        if type(index) is not int or not 0 <= index < num_graphs:
            raise ValueError(f"{index!r} is not a graph index from 0 to {num_graphs - 1}")
    if len(set(named)) < len(named):
        raise ValueError("a fold names the same graph twice, which would leak test data")
    if "train" not in inner:
        parts[0] = sorted(set(range(num_graphs)) - set(named))
    if not (parts[0] and parts[2]):
        raise ValueError("every fold needs graphs to train on and graphs to test on")
    return Fold(*(np.array(part, dtype=int) for part in parts))
