"""From the labels of any collection to a model's own classes and targets."""

import warnings
from collections.abc import Iterable

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..io.collection import class_names, read_info, sort_classes, texts
from ..io.record import DataRecord
from .loaders import count_graphs

FEW_VALUES = 10  # so many numbers may be classes, however few the graphs


def is_relabelled(batches: Iterable[Data]) -> bool:
    """Whether ``y`` says something else than the files did."""
    return any((read := texts(b, "label")) and class_names(b) != read for b in batches)


def find_classes(batches: Iterable[Data], limit: int | None) -> list[str] | None:
    """The classes of the graphs' collections, or if more than ``limit``, of the graphs alone."""
    seen: list[str] = []
    listed: set[str] = set()
    for batch in batches:
        if (names := class_names(batch)) is None:
            return None
        seen += names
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


def class_indices(batch: Data, record: DataRecord, num_classes: int) -> Tensor:
    """``[G]``: each graph's class, by name where the graph and the model both have names."""
    y = _table(batch.y, batch)
    names = None if record.relabelled else class_names(batch)
    if names is not None and (classes := record.classes or _assume_classes(batch, num_classes)):
        place = {name: k for k, name in enumerate(classes)}
        if unknown := set(names) - place.keys():
            raise ValueError(f"the class {min(unknown)!r} is not among the model's: {classes}")
        return torch.tensor([place[name] for name in names], device=y.device)
    if y.shape[1] != 1 or ((y < 0) | (y >= num_classes) | (y % 1 != 0)).any():
        raise ValueError(
            f"y must be one class from 0 to {num_classes - 1} for each graph, got "
            f"{y.unique()[:10].tolist()}; check num_classes"
        )
    return y[:, 0].long()


def target_values(batch: Data, record: DataRecord) -> Tensor:
    """``[G, T]``: each graph's targets; a ``y`` that numbers classes stands for their values."""
    y = _table(batch.y, batch)
    names = None if record.relabelled or y.is_floating_point() else class_names(batch)
    if names is None:
        return y
    if "graph_attr" in batch:
        return _table(batch.graph_attr, batch)
    try:
        values = [float(name) for name in names]
    except ValueError as error:
        raise ValueError(f"a regressor's labels must be numbers: {error}") from None
    return _table(torch.tensor(values, dtype=torch.float64), batch).to(y.device)


def _assume_classes(batch: Data, num_classes: int) -> list[str]:
    """A model that trained on bare numbers can only take a collection's classes in order."""
    levels = read_info(batch)[0].levels
    if len(levels) < num_classes:
        warnings.warn(
            f"the model has no names for its {num_classes} classes, so it takes {levels} for its "
            f"first {len(levels)}",
            stacklevel=1,
        )
    return levels[:num_classes]


def _table(y: Tensor | None, batch: Data) -> Tensor:
    if y is None:
        raise ValueError("the graphs have no y; for files, give a table of labels (--labels)")
    y = torch.as_tensor(y)
    if y.numel() % count_graphs(batch) or not y.isfinite().all():
        raise ValueError("every graph needs a finite target y")
    return y.reshape(count_graphs(batch), -1)
