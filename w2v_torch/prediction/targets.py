"""From the labels of any collection to a model's own classes and targets."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ..io.collection import NO_LABEL, class_names, read_info, sort_classes, texts
from ..io.record import DataRecord
from .task import CLASSIFICATION, MULTILABEL, REGRESSION, Task

FEW_VALUES = 10  # so many numbers may be classes, however few the graphs

Batches = Callable[[], Iterable[Any]]
"""Gives all the training graphs as PyG ``Data`` or ``Batch``, each time that it is called."""


def count_graphs(data: Any) -> int:
    return getattr(data, "num_graphs", 1)


def find_task(
    batches: Batches, first: Any, kind: str | None, num_classes: int | None = None
) -> dict[str, Any]:
    """The fields of a ``DataRecord`` that describe the outputs. Without ``kind``, ``y`` decides.

    Graphs that were not read from files, and may be slow to make, are gone through only for that.
    """
    infos = read_info(first)
    is_relabelled = bool(infos) and any(map(_is_relabelled, batches()))
    has_names = bool(infos) and not is_relabelled
    found: dict[str, Any] = {"relabelled": is_relabelled}
    width = _table(first.y, first).shape[1]
    if kind is None:
        y = torch.cat([_table(batch.y, batch) for batch in batches()])
        kind = _kind_of(y, first, has_names)
        if kind == CLASSIFICATION and width == 1 and not has_names:
            found["outputs"] = int(y.nan_to_num().max()) + 1
    if kind == CLASSIFICATION and width == 1:
        classes = _find_classes(batches(), num_classes) if has_names else None
        return found | {"task": kind, "classes": classes}
    width = _values(first, is_relabelled).shape[1]
    names = infos[0].targets if infos and len(infos[0].targets or ()) == width else None
    kind = MULTILABEL if kind == CLASSIFICATION else kind
    return found | {"task": kind, "targets": names, "outputs": width}


def targets_of(batch: Any, record: DataRecord, task: Task) -> Tensor:
    """``y`` as ``task`` describes it. Classes and targets are matched by name, if they can be."""
    if task.kind == CLASSIFICATION:
        return _class_indices(batch, record, len(task.names))
    y, infos = _values(batch, record.relabelled), read_info(batch)
    if record.targets and len(record.targets) > 1 and infos:
        y = _in_order(y, [info.targets for info in infos], record.targets)
    if y.shape[1] != len(task.names):
        setting = "num_targets" if task.kind == REGRESSION else "num_classes"
        raise ValueError(f"y has {y.shape[1]} values for each graph; check {setting}")
    if task.kind == MULTILABEL and not _is_binary(y):
        raise ValueError("to be classified, each of several targets must be 0, 1 or missing")
    return y


def check_labelled(task: Task, y: Tensor) -> None:
    if (is_blank := y.isnan().all(0)).any():
        name = task.names[is_blank.tolist().index(True)]
        what = "label" if task.kind == CLASSIFICATION else f"label for {name!r}"
        raise ValueError(f"no training graph has a {what}")


def _kind_of(y: Tensor, first: Any, has_names: bool) -> str:
    if y.shape[1] > 1:
        return CLASSIFICATION if _is_binary(y) else REGRESSION
    known = y[~y.isnan()]
    distinct = len(known.unique())
    are_few, recur = distinct <= FEW_VALUES, distinct <= len(known) / 2
    info = read_info(first)[0] if has_names else None
    if info and info.classes is not None:
        is_class = info.targets is None or are_few or recur
    elif info:  # a table of molecules has told its classes from its measurements already
        is_class = are_few and recur and "smiles" not in first
    else:
        are_indices = bool(((known % 1 == 0) & (known >= 0)).all())
        is_class = are_indices and (
            _is_binary(y) or (not y.is_floating_point() and (are_few or recur))
        )
    return CLASSIFICATION if is_class else REGRESSION


def _is_binary(y: Tensor) -> bool:
    return bool(((y == 0) | (y == 1) | y.isnan()).all())


def _is_relabelled(batch: Any) -> bool:
    """Whether ``y`` says something else than the files did."""
    return bool(read := texts(batch, "label")) and class_names(batch) != read


def _find_classes(batches: Iterable[Any], limit: int | None) -> list[str] | None:
    """The classes of the graphs' collections, or if more than ``limit``, of the graphs alone."""
    seen: list[str] = []
    listed: set[str] = set()
    for batch in batches:
        if (names := class_names(batch)) is None:
            return None
        seen += [name for name in names if name != NO_LABEL]
        listed.update(*{id(info): info.levels for info in read_info(batch)}.values())
    classes = sort_classes([*seen, *listed])
    if limit is None and len(set(seen)) > max(FEW_VALUES, len(seen) / 2):
        raise ValueError(
            f"{len(seen):,} graphs have {len(set(seen)):,} different labels: use GraphRegressor, "
            "or if these are classes, set num_classes"
        )
    if limit is not None and len(classes) > limit and len(classes := sort_classes(seen)) > limit:
        raise ValueError(f"the graphs have {len(classes)} classes, but num_classes is {limit}")
    return classes


def _class_indices(batch: Any, record: DataRecord, num_classes: int) -> Tensor:
    y = _table(batch.y, batch)
    names = None if record.relabelled else class_names(batch)
    if names is not None and (classes := record.classes or _assume_classes(batch, num_classes)):
        place = {name: float(k) for k, name in enumerate(classes)} | {NO_LABEL: math.nan}
        if unknown := set(names) - place.keys():
            raise ValueError(f"the class {min(unknown)!r} is not among the model's: {classes}")
        return torch.tensor([place[name] for name in names], device=y.device)[:, None]
    known = y[~y.isnan()]
    if y.shape[1] != 1 or ((known < 0) | (known >= num_classes) | (known % 1 != 0)).any():
        raise ValueError(
            f"y must be one class from 0 to {num_classes - 1} for each graph, got "
            f"{known.unique()[:10].tolist()}; check num_classes"
        )
    return y.float()


def _values(batch: Any, is_relabelled: bool) -> Tensor:
    """``[G, T]``: each graph's targets; a ``y`` that numbers classes stands for their values."""
    y = _table(batch.y, batch)
    has_gaps = y.is_floating_point() and texts(batch, "label")  # or else classes would be integers
    are_classes = not y.is_floating_point() or (has_gaps and not _is_relabelled(batch))
    names = class_names(batch) if are_classes and not is_relabelled else None
    if names is None:
        return y
    if "graph_attr" in batch:
        return _table(batch.graph_attr, batch)
    try:
        values = [math.nan if name == NO_LABEL else float(name) for name in names]
    except ValueError as error:
        raise ValueError(f"a regressor's labels must be numbers: {error}") from None
    return _table(torch.tensor(values, dtype=torch.float64), batch).to(y.device)


def _in_order(y: Tensor, names: list[Any], wanted: list[str]) -> Tensor:
    """``y``, whose row ``k`` holds the targets ``names[k]``, in the order ``wanted``."""
    if all(own == wanted for own in names) or any(len(own or ()) != y.shape[1] for own in names):
        return y
    if lacking := {name for own in names for name in wanted if name not in own}:
        raise ValueError(f"the graphs have no target {min(lacking)!r}, which the model predicts")
    return y.gather(1, torch.tensor([list(map(own.index, wanted)) for own in names]).to(y.device))


def _assume_classes(batch: Any, num_classes: int) -> list[str]:
    """A model that trained on bare numbers can only take a collection's classes in order."""
    levels = read_info(batch)[0].levels
    if len(levels) < num_classes:
        warnings.warn(
            f"the model has no names for its {num_classes} classes, so it takes {levels} for its "
            f"first {len(levels)}",
            stacklevel=1,
        )
    return levels[:num_classes]


def _table(y: Tensor | None, batch: Any) -> Tensor:
    if y is None:
        is_table = "smiles" in batch
        advice = "name their columns with --targets" if is_table else "give a table with --labels"
        raise ValueError(f"the graphs have no labels y; for files, {advice}")
    y = torch.as_tensor(y)
    if y.numel() % count_graphs(batch) or y.isinf().any():
        raise ValueError("every graph needs a finite target y, or NaN where it is missing")
    return y.reshape(count_graphs(batch), -1)
