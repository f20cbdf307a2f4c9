"""Writing embeddings and predictions."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from .atomic import atomic_path, check_writable


def check_table_path(path: str | PathLike[str]) -> None:
    check_writable(path)
    if Path(path).suffix not in (".npy", ".csv"):
        raise ValueError(f"the output must end in .npy or .csv, got {path}")


def as_frame(values: np.ndarray, columns: Sequence[str], names: Sequence[object]) -> pd.DataFrame:
    """``values`` with the graphs' names as its index, safe to open in a spreadsheet."""
    index = pd.Index([_as_text(name) for name in names], name="graph")
    return pd.DataFrame(values, index, [_as_text(column) for column in columns])


def write_table(
    path: str | PathLike[str], values: np.ndarray, columns: Sequence[str], names: Sequence[object]
) -> None:
    """Write ``values [G, F]`` atomically, as ``.npy``, or as ``.csv`` with names."""
    check_table_path(path)
    with atomic_path(path) as scratch:
        if Path(path).suffix == ".npy":
            with scratch.open("wb") as file:
                np.save(file, values)
        else:
            as_frame(values, columns, names).to_csv(scratch)


def _as_text(name: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(name, str) and name.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{name}" if is_formula else name
