"""Chosen attributes of nodes or edges, as the columns of ``x`` or ``edge_attr``."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from .._memory import check_memory
from .numerals import is_number, to_number
from .parsed import SEVERAL, Attributed

KINDS = ("number", "category")
ROUNDING_TOLERANCE = 1e-3


class FeatureTable(NamedTuple):
    """``values [rows, F]``; the columns' joined names; and each choice as ``NAME:KIND``."""

    values: np.ndarray
    names: str
    choices: list[str]


def attribute_names(choices: Sequence[str] | None) -> list[str]:
    return [_name_and_kind(choice)[0] for choice in choices or ()]


def feature_table(items: Attributed, choices: Sequence[str], flag: str) -> FeatureTable:
    """A column for an attribute that holds numbers, and otherwise one for each of its values."""
    blocks, names, settled = [], [], []
    for name, kind in dict(map(_name_and_kind, choices)).items():
        cells = [attributes.get(name, "").strip() for _, attributes in items]
        # A settled category may be absent from a few files that are read apart from the others.
        if items and not any(cells) and kind != "category":
            present = sorted({key for _, attributes in items for key in attributes})
            raise ValueError(f"{flag} {name}: there is no such attribute, only {present}")
        if SEVERAL in cells:
            raise ValueError(f"{items[cells.index(SEVERAL)][0]}: {name!r} holds several values")
        kind = kind or ("number" if any(map(is_number, cells)) else "category")
        if kind == "number":
            blocks.append(_numbers(cells, items, name, flag)[:, None])
            names.append(_escaped(name))
        else:
            values, codes = np.unique(list(map(_category, cells)) or [""], return_inverse=True)
            what = f"{len(cells):,} rows of {len(values):,} one-hot columns"
            check_memory(9 * len(cells) * len(values), "cpu", what, f"leave {name} out of {flag}")
            blocks.append(codes[: len(cells), None] == np.arange(len(values)))
            names += [f"{_escaped(name)}={_escaped(value)}" for value in values]
        settled.append(f"{name}:{kind}")
    numbers = np.hstack([np.empty((len(items), 0)), *(b for b in blocks if b.dtype != bool)])
    return FeatureTable(np.hstack(blocks, dtype=precision(numbers)), ",".join(names), settled)


def precision(numbers: np.ndarray) -> type:
    """float32, as PyG's layers expect, unless rounding would blur values such as timestamps."""
    if numbers.size == 0:
        return np.float32
    with np.errstate(over="ignore"):
        error = np.abs(numbers.astype(np.float32) - numbers).max(0)
    spread = np.ptp(numbers, axis=0)
    unit = np.where(spread > 0, np.minimum(spread, 1), 1)
    return np.float64 if (error > ROUNDING_TOLERANCE * unit).any() else np.float32


def _name_and_kind(choice: str) -> tuple[str, str | None]:
    name, _, kind = choice.rpartition(":")
    return (name, kind) if name and kind in KINDS else (choice, None)


def _numbers(cells: list[str], items: Attributed, name: str, flag: str) -> np.ndarray:
    values = np.array([to_number(c) if is_number(c) and "," not in c else np.nan for c in cells])
    if not (is_finite := np.isfinite(values)).all():
        k = is_finite.argmin()
        found = f"is {cells[k][:60]!r}, not a finite number" if cells[k] else "is missing"
        raise ValueError(
            f"{items[k][0]}: {name!r} {found}; if it names categories, pass {flag} {name}:category"
        )
    return values


def _category(cell: str) -> str:
    """Writers differ: igraph stores 1 as 1.0, and GML stores true as 1."""
    truth = {"true": "1", "false": "0"}
    return truth.get(cell.lower(), cell.removesuffix(".0") if is_number(cell) else cell)


def _escaped(text: str) -> str:
    """Commas part the names of columns, and an equals sign marks a category."""
    return "".join(quote(letter) if letter in "%,=" else letter for letter in text)
