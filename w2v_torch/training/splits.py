"""Which graphs train, and which may be scored."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._checks import check_choice, check_count, check_number
from ..io.folds import Fold, as_fold, read_folds
from ..splits import METHODS, column_split, default_method, group_split, is_table, molecule_groups

DEFAULT_FRACTION = 0.1
SCORE_ALL = "to score every graph, trained on or not, set test_fraction to 1"


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """The checked settings of a split, from those that were given."""
    if {"split", "folds"} <= given.keys():
        raise ValueError("give either split or folds, not both")
    if isinstance(method := given.get("split"), str):
        check_choice("split", method, METHODS)
    if given.get("fold") and "folds" not in given:
        raise ValueError("fold picks an entry of a fold file: give that as folds")
    for name in ("val_fraction", "test_fraction"):
        check_number(name, given.get(name, 0), 0, 1)
    val = given.get("val_fraction", min(DEFAULT_FRACTION, 1 - given.get("test_fraction", 0)))
    test = given.get("test_fraction", min(DEFAULT_FRACTION, 1 - val))
    if val + test > 1:
        raise ValueError(f"val_fraction and test_fraction add up to {val + test:g}, more than 1")
    return {"val_fraction": val, "test_fraction": test, "fold": 0, "seed": 0} | given


def plain(settings: dict[str, Any]) -> dict[str, Any]:
    """A split's settings in the types that a checkpoint can hold, with ranges written out."""
    result = {name: _plain(value) for name, value in settings.items()}
    if isinstance(parts := settings.get("split"), Mapping):
        result["split"] = {part: _indices(indices) for part, indices in parts.items()}
    return result


def new_split(graphs: Any, given: dict[str, Any]) -> Fold:
    settings, skipped = with_defaults(given), getattr(graphs, "skipped", ())
    if isinstance(method := settings.get("split"), dict):
        return as_fold(method, len(graphs), skipped)
    if "folds" in settings:
        folds = read_folds(settings["folds"], len(graphs), skipped)
        check_count("fold", settings["fold"], 0, len(folds) - 1)
        return folds[settings["fold"]]
    has_sizes = bool({"val_fraction", "test_fraction"} & given.keys())
    method = method or default_method(graphs, has_sizes)
    val, test, seed = settings["val_fraction"], settings["test_fraction"], settings["seed"]
    if method == "column":
        return column_split(graphs)
    if method == "scaffold":
        return _scaffold_split(graphs, val, test, seed)
    split = _random_split(_strata(graphs), (test, val), seed)
    return _with_copies_together(split, graphs) if is_table(graphs) else split


def held_out(
    part: str, candidates: np.ndarray, roles: list[set[str]], keep_seen: bool
) -> np.ndarray:
    """The ``candidates`` for ``part`` that did not serve to train or to choose the model."""
    is_seen = [
        part not in roles[k] and bool(roles[k] & {"train", "validation"}) for k in candidates
    ]
    if not any(is_seen):
        return candidates
    found = f"{sum(is_seen):,} of these {len(candidates):,} graphs were used to fit the model"
    if keep_seen:
        warnings.warn(f"{found}, so the scores are too good", stacklevel=1)
        return candidates
    advice = f"; {SCORE_ALL}" if part == "test" else ""
    warnings.warn(f"{found}, and are left out of the {part} part{advice}", stacklevel=1)
    return candidates[~np.array(is_seen)]


def _scaffold_split(graphs: Any, val: float, test: float, seed: int) -> Fold:
    split = group_split(molecule_groups(graphs, by_scaffold=True), val, test, seed)
    asked = ((val, split.validation), (test, split.test))
    if any(round(share * len(graphs)) > 0 and len(part) == 0 for share, part in asked):
        warnings.warn(
            "these molecules have too few scaffolds, so the validation or the test part is empty; "
            "to let a scaffold lie in several parts, set split to random (--data.split)",
            stacklevel=1,
        )
    return split


def _with_copies_together(split: Fold, graphs: Any) -> Fold:
    """A molecule that a table repeats goes wherever its first row went."""
    groups, part_of = molecule_groups(graphs, by_scaffold=False), np.empty(len(graphs), int)
    for k, part in enumerate(split):
        part_of[part] = k
    first = np.unique(groups, return_index=True)[1]
    return Fold(*(np.flatnonzero(part_of[first[groups]] == k) for k in range(len(split))))


def _indices(part: Any) -> Any:
    if not isinstance(part, dict):
        return _plain(part)
    if part.keys() != {"start", "stop"} or any(type(end) is not int for end in part.values()):
        raise ValueError(f"split: a range is like {{start: 0, stop: 100}}, got {part}")
    return list(range(part["start"], part["stop"]))


def _plain(value: Any) -> Any:
    """NumPy's and torch's numbers and arrays as Python's."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _strata(graphs: Any) -> np.ndarray:
    """Each graph's class, or all zeros if the targets are not classes."""
    y = getattr(graphs, "y", None)
    if y is None and len(graphs) and graphs[0].y is not None:
        y = torch.cat([torch.as_tensor(graph.y).flatten() for graph in graphs])
    y = None if y is None else y.nan_to_num(-1)  # missing labels are spread like a class
    if y is None or y.numel() != len(graphs) or (y % 1 != 0).any():
        return np.zeros(len(graphs))
    return y.flatten().cpu().numpy()


def _random_split(strata: np.ndarray, fractions: tuple[float, float], seed: int) -> Fold:
    """Each class is shuffled and spread evenly along one line, which is then cut in three."""
    rng, place = np.random.default_rng(seed), np.empty(len(strata))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        place[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    cuts = np.round(np.cumsum(fractions) * len(strata)).astype(int)
    test, validation, train = map(np.sort, np.split(place.argsort(), cuts))
    return Fold(train, validation, test)
