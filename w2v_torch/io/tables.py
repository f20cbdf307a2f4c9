"""Writing embeddings and predictions."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from .atomic import atomic_path, check_writable


def check_table_path(path: str | PathLike[str]) -> None:
    check_writable(path)
    if Path(path).suffix not in (".npy", ".csv"):
        raise ValueError(f"the output must end in .npy or .csv, got {path}")


def as_frame(
    values: np.ndarray,
    columns: Sequence[str],
    names: Sequence[object],
    extra: Mapping[str, Sequence[object]] | None = None,
) -> pd.DataFrame:
    """``values`` and ``extra`` columns under the graphs' names, safe to open in a spreadsheet."""
    index = pd.Index([_as_text(name) for name in names], name="graph")
    frame = pd.DataFrame(values, index, [_as_text(column) for column in columns])
    return frame.assign(**{key: list(map(_as_text, cells)) for key, cells in (extra or {}).items()})


def write_table(
    path: str | PathLike[str],
    values: np.ndarray,
    columns: Sequence[str],
    names: Sequence[object],
    extra: Mapping[str, Sequence[object]] | None = None,
) -> None:
    """Write ``values [G, F]`` atomically, as ``.npy``, or as ``.csv`` with names."""
    check_table_path(path)
    with atomic_path(path) as scratch:
        if Path(path).suffix == ".npy":
            with scratch.open("wb") as file:
                np.save(file, values)
        else:
            as_frame(values, columns, names, extra).to_csv(scratch)


def _as_text(name: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(name, str) or re.fullmatch(r"-\d+(\.\d+)?", name):
        return name
    is_formula = name.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{name}" if is_formula else name
