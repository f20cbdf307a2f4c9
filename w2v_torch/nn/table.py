"""``x`` or ``edge_attr``, split into categories and numbers."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..functional.categories import common_rows, find_variables, maybe_numbers, row_numbers
from ..graph import Graph
from .channels import Channels
from .columns import Columns

# The code of a fraction, as on merged edges of different labels. A power of 2 would hash badly.
MIXED = -(3**39)

Categories = Sequence[int | str] | None


def checked_categories(name: str, columns: Any) -> Categories:
    """``columns`` as a tuple of plain places and names, or None."""
    if columns is None:
        return None
    is_list = isinstance(columns, Iterable) and not isinstance(columns, str)
    items = [k.item() if hasattr(k, "item") else k for k in columns] if is_list else []
    if not is_list or any(type(item) not in (int, str) for item in items):
        raise ValueError(f"{name} must be a list of columns' places or names, got {columns!r}")
    return tuple(items)


class FittedSizes(nn.Module):
    """A module whose buffers get their shapes from a fit, or from the state that it loads."""

    def __init__(self, **shapes: tuple[int, ...]) -> None:
        super().__init__()
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.long))

    def follow(self, state: Any, prefix: str) -> None:
        """Take on the shapes of ``state``."""
        for name, own in self.named_buffers(recurse=False):
            if (saved := state.get(prefix + name, own)).shape != own.shape:
                setattr(self, name, own.new_zeros(saved.shape))


class Split(NamedTuple):
    """A table's ``codes [R, V]``, one for each variable, and its scaled ``numbers [R, C]``."""

    codes: Tensor
    numbers: Tensor


class FeatureTable(FittedSizes):
    """The fitted reading of ``"x"`` or ``"edge_attr"``.

    Attributes:
        numeric: ``[C]`` the columns that are read as numbers.
        places: ``[F]`` all the columns; only its size matters.
        members: ``[M, 3]`` a column of a category, its variable, and the code of a 1 in it.
        usual: ``[V]`` the commonest code of each variable.
        labels: ``[L, 2]`` the commonest pairs of a variable and a code.
    """

    numeric: Tensor
    places: Tensor
    members: Tensor
    usual: Tensor
    labels: Tensor

    def __init__(self, attribute: str) -> None:
        super().__init__(numeric=(0,), places=(0,), members=(0, 3), usual=(0,), labels=(0, 2))
        self.attribute = attribute
        self.columns, self.channels = Columns(attribute, 0), Channels(0)

    @property
    def width(self) -> int:
        return self.columns.width

    def fit(self, graph: Graph, categories: Categories, max_labels: int) -> None:
        """On the CPU, and only once."""
        table = getattr(graph, self.attribute)
        if table is None or table.numel() == 0:
            return
        self.columns.width = table.shape[1]
        self.columns.fit([graph])
        try:
            names, places = self._given_names(), self._places(categories)
            variables = find_variables(table, names, places, may_mix=self.attribute != "x")
        except ValueError as error:
            raise ValueError(f"{self.attribute}: {error}") from None
        members = [[k, v, code] for v, own in enumerate(variables) for code, k in enumerate(own, 1)]
        self.members = torch.tensor(members, dtype=torch.long).view(-1, 3)
        self.places = torch.arange(self.width)
        is_number = ~torch.isin(self.places, self.members[:, 0])
        if categories is None:
            is_number[maybe_numbers(table, variables)] = True
        self.numeric = self.places[is_number]
        self.channels = Channels(len(self.numeric)).to(self.channels.mean)
        if len(self.numeric):
            self.channels.fit(table[:, self.numeric] if variables else table)
        if variables:
            self.usual = torch.zeros(len(variables), dtype=torch.long)
            codes = self(graph).codes
            self.usual = codes.mode(0).values
            rows, counts = common_rows(_labelled(codes).flatten(0, 1), max_labels + len(variables))
            self.labels = rows[counts < len(codes)][:max_labels]

    def follow(self, state: Any, prefix: str) -> None:
        super().follow(state, prefix)
        self.columns.width, self.columns.names = len(self.places), None
        if len(self.channels.matrix) != len(self.numeric):
            self.channels = Channels(len(self.numeric)).to(self.channels.mean)

    def forward(self, graph: Graph) -> Split:
        rows = graph.num_nodes if self.attribute == "x" else len(graph.col)
        codes = graph.col.new_zeros(rows, len(self.usual))
        numbers = graph.col.new_zeros(rows, self.channels.out_channels, dtype=torch.float64)
        if rows == 0 or self.width == 0:
            return Split(codes, numbers)
        table = self.columns(graph)
        if len(self.members):
            column, variable, code = self.members.unbind(1)
            coding = numbers.new_zeros(self.width, len(self.usual))
            coding[column, variable] = code.double()
            values = table.detach().double()
            codes = (values @ coding).long().masked_fill(values.frac().abs() @ coding > 0, MIXED)
            table = table.index_select(1, self.numeric)
        return Split(codes, self.channels(table) if len(self.numeric) else numbers)

    def label_numbers(self, codes: Tensor) -> Tensor:
        """``[R, V]``: which of ``labels`` each code is; -1 if none."""
        return row_numbers(_labelled(codes), self.labels)

    def number_names(self) -> list[str]:
        return self.channels.names(self._stem(), self.numeric.tolist())

    def label_names(self, labels: Sequence[Sequence[int]]) -> list[str]:
        """Such as ``element=6``, for pairs of a variable and a code."""
        given = self._given_names()
        names = given or [f"{self._stem()}{k}" for k in range(self.width)]
        variables: list[list[str]] = [[] for _ in self.usual]
        for column, variable, _ in self.members.tolist():
            variables[variable].append(names[column])
        return [_label_name(variables[variable], code) for variable, code in labels]

    def _stem(self) -> str:
        return "x" if self.attribute == "x" else "edge"

    def _given_names(self) -> list[str] | None:
        names = self.columns.names.split(",") if self.columns.names else []
        return names if len(set(names)) == len(names) == self.width else None

    def _places(self, categories: Categories) -> list[int] | None:
        """The columns that the user means; a label's name stands for all of its columns."""
        if categories is None:
            return None
        stems = [name.partition("=")[0] for name in self._given_names() or ()]
        places = []
        for wanted in categories:
            found = [k for k in range(self.width) if wanted in (k, *stems[k : k + 1])]
            if not found:
                named = f", named {', '.join(dict.fromkeys(stems))}" if stems else " without names"
                raise ValueError(f"{wanted!r} is not one of its {self.width} columns{named}")
            places += found
        return places


def _labelled(codes: Tensor) -> Tensor:
    """``[R, V, 2]``: each code after its variable."""
    variables = torch.arange(codes.shape[1], device=codes.device)
    return torch.stack([variables.expand_as(codes), codes], 2)


def _label_name(columns: list[str], code: int) -> str:
    if len(columns) == 1 and "=" not in columns[0]:
        return f"{columns[0]}={'mixed' if code == MIXED else code}"
    stem, is_named, _ = columns[0].partition("=")
    if not is_named:  # such as x0..x6=x2
        stem = f"{columns[0]}..{columns[-1]}"
    value = columns[code - 1].split("=", 1)[-1] if 1 <= code <= len(columns) else "none"
    return f"{stem}={'mixed' if code == MIXED else value}"
