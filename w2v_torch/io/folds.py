"""Splits as lists of graph indices, and files of them."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .text import read_text

SHORT_NAMES = {"val": "validation", "valid": "validation"}


class Fold(NamedTuple):
    """Disjoint graph indices; ``validation`` may be empty."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def outside_test(self) -> np.ndarray:
        return np.concatenate([self.train, self.validation])


def as_fold(parts: Mapping[str, Any], num_graphs: int, skipped: Sequence[int] = ()) -> Fold:
    """Check ``{"train": [...], "validation": [...], "test": [...]}``; any may be left out.

    Without ``train``, every graph that is not named trains. Indices count a table's rows,
    including those that were ``skipped``, whereas the result's count its graphs.
    """
    num_rows = num_graphs + len(skipped)
    lists = _unique([(SHORT_NAMES.get(key, key), value) for key, value in parts.items()])
    for key, value in lists.items():
        if key not in Fold._fields:
            raise ValueError(f"the key {key!r} is not 'train', 'validation' ('valid') or 'test'")
        if not isinstance(value, list):
            raise ValueError(f"{key} must be a list of graph indices, got {value!r}")
    named = [index for part in lists.values() for index in part]
    for index in named:
        if type(index) is not int or not 0 <= index < num_rows:
            raise ValueError(f"{index!r} is not a graph index from 0 to {num_rows - 1}")
    if len(set(named)) < len(named):
        raise ValueError("a fold names the same graph twice, which would leak test data")
    lists.setdefault("train", sorted(set(range(num_rows)) - set(named)))
    rows = (np.array(lists.get(key, []), dtype=int) for key in Fold._fields)
    kept = (part[~np.isin(part, skipped)] for part in rows)
    return Fold(*(part - np.searchsorted(skipped, part) for part in kept))


def read_folds(
    path: str | PathLike[str], num_graphs: int, skipped: Sequence[int] = ()
) -> list[Fold]:
    """Read a JSON list of what ``as_fold`` takes.

    As in Errica et al. 2020, ``train`` and ``validation`` may stand in a list ``model_selection``.
    """
    try:
        entries = json.loads(read_text(Path(path)), object_pairs_hook=_unique)
        folds = [as_fold(_flatten(entry), num_graphs, skipped) for entry in entries]
    except (KeyError, IndexError, TypeError, AttributeError):
        folds = []
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not folds:
        raise ValueError(f'{path}: expected a list of folds such as [{{"test": [0, 1]}}, ...]')
    if not all(len(fold.train) and len(fold.test) for fold in folds):
        raise ValueError(f"{path}: every fold needs graphs to train on and graphs to test on")
    return folds


def _flatten(entry: dict[str, Any]) -> dict[str, Any]:
    inner = entry.pop("model_selection", [{}])[0]
    return _unique([*entry.items(), *inner.items()])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise ValueError(f"a fold gives {key!r} twice")
    return dict(pairs)
