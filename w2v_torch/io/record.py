"""What a trained model knows about its data."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .identity import content_of, shape_of

UNUSED = "unused"
TELLING_SHAPES = 20  # two collections of regular graphs may well share a few


@dataclass(frozen=True)
class DataRecord:
    """Plain values, which a Lightning module keeps in its ``state_dict()``.

    Attributes:
        classes, targets: The name of each output, if the training graphs had names for them.
        relabelled: ``y`` had been changed since it was read, so the files' labels do not apply.
        reading: The :class:`ReadOptions` of the training files.
        dataset, labels: Where the collection and its label table were.
        transform: The name of the transform that the graphs went through.
        graphs: The :func:`identify` key of each graph of the collection.
        split: Positions in ``graphs``, under ``"train"``, ``"validation"`` and ``"test"``.
        split_settings: The data module's settings that gave ``split``.
        earlier: The contents of graphs that earlier fits trained on, and the last did not.
    """

    classes: list[str] | None = None
    targets: list[str] | None = None
    relabelled: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    dataset: list[str] | None = None
    labels: str | None = None
    transform: str | None = None
    graphs: list[str] = field(default_factory=list, repr=False)
    split: dict[str, list[int]] = field(default_factory=dict, repr=False)
    split_settings: dict[str, Any] = field(default_factory=dict, repr=False)
    earlier: list[str] = field(default_factory=list, repr=False)

    def to_tensor(self) -> Tensor:
        return torch.frombuffer(bytearray(json.dumps(vars(self)).encode()), dtype=torch.uint8)

    @classmethod
    def from_tensor(cls, data: Tensor) -> Self:
        return cls(**json.loads(data.cpu().numpy().tobytes()))

    def after_fit(self, fit: "DataRecord") -> "DataRecord":
        """The record once the model, with the outputs that it has, has trained on ``fit`` too."""
        earlier = sorted(self.trained_on() - fit.trained_on())
        outputs = {name: getattr(self, name) for name in ("classes", "targets", "relabelled")}
        return replace(fit, earlier=earlier, **outputs)

    def split_of(self, keys: list[str]) -> dict[str, np.ndarray] | None:
        """The split as positions in ``keys``, if these are the same collection in any order."""
        place = np.arange(len(keys))
        if self.graphs and sorted(keys) == sorted(self.graphs):
            place[np.argsort(self.graphs, kind="stable")] = np.argsort(keys, kind="stable")
        elif not (self._has_same_shapes(keys) and _shapes(keys) == _shapes(self.graphs)):
            return None
        return {part: place[indices] for part, indices in self.split.items()}

    def roles(self, keys: list[str]) -> list[set[str]]:
        """The parts of the split that held each graph: none if it is new, several if repeated."""
        if (split := self.split_of(keys)) is not None:
            found = [{part} for part in _parts(split, len(keys))]
        else:
            by_shape = self._has_same_shapes(keys)
            known, field_of = defaultdict(set), shape_of if by_shape else content_of
            for key, part in zip(self.graphs, _parts(self.split, len(self.graphs)), strict=True):
                known[field_of(key)].add(part)
            found = [known[field_of(key)] for key in keys]
            if by_shape:  # graphs that share a shape may differ, so one cannot stand for another
                found = [{"train"} if "train" in parts else parts for parts in found]
        earlier = set(self.earlier)
        pairs = zip(keys, found, strict=True)
        return [{"train"} if content_of(key) in earlier else parts for key, parts in pairs]

    def _has_same_shapes(self, keys: list[str]) -> bool:
        """Whether this is the collection again, with other features, labels or node numbers."""
        shapes = _shapes(self.graphs)
        is_telling = len(set(shapes)) > min(len(shapes) / 2, TELLING_SHAPES)
        return is_telling and len(shapes) > 1 and sorted(shapes) == sorted(_shapes(keys))

    def trained_on(self) -> set[str]:
        """The contents of all the graphs that any fit trained on."""
        return {*self.earlier, *(content_of(self.graphs[k]) for k in self.split.get("train", []))}


def _shapes(keys: list[str]) -> list[str]:
    return [shape_of(key) for key in keys]


def _parts(split: dict[str, Any], count: int) -> list[str]:
    part_of = {int(index): part for part, indices in split.items() for index in indices}
    return [part_of.get(index, UNUSED) for index in range(count)]
