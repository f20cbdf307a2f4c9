"""The graphs that were read, with what is known about them."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from .parsed import Fields, ReadOptions

if TYPE_CHECKING:
    from torch_geometric.data import Data

ANNOTATIONS = ("name", "label", "read_info")
NO_LABEL = ""
MAX_LEVELS = 100


class GraphList(list[Any]):
    """A list of PyG ``Data``.

    Attributes:
        names: A name for each graph: its file's, or its position in the file.
        summary: One line on what was read.
        classes: The original label behind each value of ``y``, if the graphs have classes.
        targets: A name for each real-valued target, if the graphs have any.
        options: How the files were read.
        skipped: The rows of a table, counted from 0, that gave no graph.
    """

    def __init__(
        self,
        graphs: Iterable[Any],
        names: Sequence[str | int],
        summary: str,
        options: ReadOptions,
        classes: Sequence[object] | None = None,
        targets: Sequence[str] | None = None,
    ) -> None:
        super().__init__(graphs)
        self.names, self.summary = list(names), summary
        self.classes, self.targets, self.options = classes, targets, options
        self.skipped: list[int] = []

    def annotate(self) -> None:
        """Copy what is known onto each graph, where it survives slicing and batching.

        ``read_info`` is one shared string, which PyG neither copies nor walks through.
        """
        classes = None if self.classes is None else [str(name) for name in self.classes]
        is_one_number = not classes and len(self.targets or ()) == 1
        values = {_spell(graph["y"].numpy().flat[0]) for graph in self if is_one_number} - {"nan"}
        levels = classes or (sort_classes(values) if len(values) <= MAX_LEVELS else [])
        info = json.dumps([classes, levels, self.targets, self.options.given()], default=str)
        for graph, name in zip(self, self.names, strict=True):
            graph["name"], graph["read_info"] = str(name), info
            if classes is not None:
                y = graph["y"].item()
                graph["label"] = NO_LABEL if math.isnan(y) else classes[int(y)]


def as_data(graphs: Iterable[Fields]) -> list["Data"]:
    """PyG's objects for what a reader gave."""
    from torch_geometric.data import Data  # a slow import

    result = []
    for fields in graphs:
        result.append(data := Data())
        # The constructor looks for a setter for every key, which takes longer than all else here.
        data.stores[0]._mapping.update((k, v) for k, v in fields.items() if v is not None)
    return result


class ReadInfo(NamedTuple):
    """The ``classes``, ``targets`` and ``options`` of the collection that a graph came from.

    ``levels`` are the classes, or a target's few values, such as 0.1 and 0.6, taken as classes.
    """

    classes: list[str] | None
    levels: list[str]
    targets: list[str] | None
    options: dict[str, Any]


def read_info(data: "Data") -> list[ReadInfo]:
    """One entry for each graph of a ``Data`` or ``Batch``; empty if they were not read here."""
    return [_parse_info(text) for text in texts(data, "read_info")]


def reading_options(data: "Data") -> dict[str, Any]:
    """The options with which the first graph was read; none if it was not read here."""
    infos = read_info(data)
    return infos[0].options if infos else {}


def texts(data: "Data", key: str) -> list[str]:
    """Each graph's string ``key``, of a ``Data`` or ``Batch``; empty if there is none."""
    value = getattr(data, key, None)
    values: list[Any] = value if isinstance(value, list) else [value]
    return values if all(isinstance(item, str) for item in values) else []


def class_names(data: "Data") -> list[str] | None:
    """The name of each graph's ``y``, in its own collection; None if it has no name.

    A missing label has the name ``NO_LABEL``.
    """
    infos = read_info(data)
    if not infos or data.y is None or data.y.numel() != len(infos):
        return None
    names = []
    for info, y in zip(infos, data.y.flatten().cpu().numpy(), strict=True):
        if math.isnan(y):
            names.append(NO_LABEL)
        elif info.classes is not None and y % 1 == 0 and 0 <= y < len(info.classes):
            names.append(info.classes[int(y)])
        elif info.classes is None and info.targets is not None and data.y.is_floating_point():
            names.append(_spell(y))
        else:
            return None
    return names


def sort_classes(names: Iterable[str]) -> list[str]:
    """The distinct names, in numerical order if all are numbers."""
    distinct = sorted(set(names))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct


def _spell(number: object) -> str:
    return str(number).removesuffix(".0")


@lru_cache
def _parse_info(text: str) -> ReadInfo:
    return ReadInfo(*json.loads(text))
