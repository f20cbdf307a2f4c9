"""What a trained model knows about its data."""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .identity import CONTENT, EDGES, SHAPE, hashes

UNUSED = "unused"
FITTED_ONCE = ("task", "outputs", "classes", "targets", "relabelled", "class_weights", "features")
TELLING_HASHES = 20  # two collections of regular graphs may well share a few shapes


@dataclass(frozen=True)
class DataRecord:
    """Plain values, which a Lightning module keeps in its ``state_dict()``.

    Attributes:
        task, outputs: The kind of task, and the number of outputs, where the data set it.
        classes, targets: The name of each output, if the training graphs had names for them.
        relabelled: ``y`` had been changed since it was read, so the files' labels do not apply.
        class_weights: For each column of ``y``, the weight of each class in the loss.
        features: The width and the categories of the ``x`` and ``edge_attr`` that a GNN reads.
        reading: The ``ReadOptions`` of the training files.
        dataset, labels: Where the collection and its label table were.
        transform: The name of the transform that the graphs went through.
        graphs: The ``identify`` key of each graph of the collection.
        split: Positions in ``graphs``, under ``"train"``, ``"validation"`` and ``"test"``.
        split_settings: The data module's settings that gave ``split``.
        earlier: The contents of graphs that earlier fits trained on, and the last did not.
    """

    task: str | None = None
    outputs: int = 0
    classes: list[str] | None = None
    targets: list[str] | None = None
    relabelled: bool = False
    class_weights: list[list[float]] | None = None
    features: dict[str, list[Any]] = field(default_factory=dict, repr=False)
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
        return replace(fit, earlier=earlier, **{name: getattr(self, name) for name in FITTED_ONCE})

    def reading_of(self, paths: Sequence[Any]) -> dict[str, Any]:
        """The stored options that carry over to ``paths``.

        Leave to skip rows, and the split column, belong to the training files alone.
        """
        is_own = stored_paths(paths) == self.dataset
        own_only = () if is_own else ("skip_invalid", "split_column")
        return {name: value for name, value in self.reading.items() if name not in own_only}

    def warn_of_missing_transform(self) -> None:
        """For graphs that go through no transform, where the training graphs may have."""
        if name := self.transform:
            warnings.warn(f"the model trained with the transform {name}; none is set", stacklevel=1)

    def split_of(self, keys: list[str]) -> dict[str, np.ndarray] | None:
        """The split as positions in ``keys``, if these are the same collection in any order."""
        place = np.arange(len(keys))
        if self.graphs and sorted(keys) == sorted(self.graphs):
            place[np.argsort(self.graphs, kind="stable")] = np.argsort(keys, kind="stable")
        elif not any(self._is_same_list(keys, level) for level in (CONTENT, EDGES, SHAPE)):
            return None
        return {part: place[indices] for part, indices in self.split.items()}

    def roles(self, keys: list[str]) -> list[set[str]]:
        """The parts of the split that held each graph: none if it is new, several if repeated."""
        if (split := self.split_of(keys)) is not None:
            found = [{part} for part in _parts(split, len(keys))]
        else:
            found = self._look_up(keys, CONTENT)
            for level in (EDGES, SHAPE):
                unknown = [k for k, parts in enumerate(found) if not parts]
                others = [keys[k] for k in unknown]
                if self._are_changed_copies(others, level):
                    # Graphs that share such a hash may differ, so none stands for another.
                    for k, parts in zip(unknown, self._look_up(others, level), strict=True):
                        found[k] = {"train"} if "train" in parts else parts
        earlier = set(self.earlier)
        pairs = zip(hashes(keys), found, strict=True)
        return [{"train"} if content in earlier else parts for content, parts in pairs]

    def trained_on(self) -> set[str]:
        """The contents of all the graphs that any fit trained on."""
        return {*self.earlier, *hashes(self.graphs[k] for k in self.split.get("train", []))}

    def _look_up(self, keys: list[str], level: int) -> list[set[str]]:
        known, parts = defaultdict(set), _parts(self.split, len(self.graphs))
        for own, part in zip(hashes(self.graphs, level), parts, strict=True):
            known[own].add(part)
        return [known[other] for other in hashes(keys, level)]

    def _is_same_list(self, keys: list[str], level: int) -> bool:
        own = hashes(self.graphs, level)
        return own == hashes(keys, level) and _is_telling(own)

    def _are_changed_copies(self, keys: list[str], level: int) -> bool:
        """Whether ``keys`` and the collection share too many hashes for chance.

        A few are no sign: new molecules often have the skeleton of an old one.
        """
        own, others = hashes(self.graphs, level), hashes(keys, level)
        if sorted(own) == sorted(others):
            return _is_telling(own)
        known = set(own)
        are_mostly_known = sum(other in known for other in others) > len(others) / 2
        return len(known) > max(len(own) / 2, 1) and (are_mostly_known or known.issubset(others))


def stored_paths(paths: Sequence[Any]) -> list[str]:
    """Files by their absolute paths, and a TU collection by its name."""
    return [os.path.abspath(path) if os.path.exists(path) else str(path) for path in paths]


def _is_telling(own: list[str]) -> bool:
    return len(set(own)) > max(min(len(own) / 2, TELLING_HASHES), 1)


def _parts(split: dict[str, Any], count: int) -> list[str]:
    part_of = {int(index): part for part, indices in split.items() for index in indices}
    return [part_of.get(index, UNUSED) for index in range(count)]
