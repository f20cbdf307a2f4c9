"""Writing embeddings and predictions."""

import csv
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, TextIO, TypeAlias

import numpy as np

from .atomic import atomic_path, check_writable

Output: TypeAlias = str | PathLike[str] | TextIO
Words: TypeAlias = Mapping[str, Sequence[object]]
Write: TypeAlias = Callable[[np.ndarray, Sequence[object], Words, Sequence[int]], None]
"""Adds rows ``[G, F]``, given their graphs' names, any columns of words, and the skipped rows."""


def check_table_path(path: str | PathLike[str]) -> None:
    check_writable(path)
    if Path(path).suffix not in (".npy", ".csv"):
        raise ValueError(f"the output must end in .npy or .csv, got {path}")


@contextmanager
def open_table(output: Output, columns: Sequence[str], row_name: str = "graph") -> Iterator[Write]:
    """A table that grows on disk, and reaches ``output`` only if the block succeeds.

    CSV, which is also what a stream gets, names each row's graph. A ``.npy`` file cannot, so it
    holds NaN in the place of a row that was skipped.
    """
    if not isinstance(output, str | PathLike):
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
            yield _csv_writer(spool, [row_name, *columns])
            spool.seek(0)
            shutil.copyfileobj(spool, output)
        return
    check_table_path(output)
    with atomic_path(output) as scratch:
        if Path(output).suffix == ".npy":
            with scratch.open("wb") as data:
                yield _npy_writer(data)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as text:
                yield _csv_writer(text, [row_name, *columns])


def _csv_writer(file: IO[str], columns: Sequence[str]) -> Write:
    writer = csv.writer(file, lineterminator="\n")

    def write(values: np.ndarray, names: Sequence[object], words: Words, _: Sequence[int]) -> None:
        if file.tell() == 0:
            writer.writerow(map(_as_text, [*columns, *words]))
        for name, row, *more in zip(names, values, *words.values(), strict=True):
            writer.writerow([_as_text(name), *row.astype(str).tolist(), *map(_as_text, more)])

    return write


def _npy_writer(file: IO[bytes]) -> Write:
    count = 0

    def write(values: np.ndarray, names: Any, words: Any, skipped: Sequence[int]) -> None:
        nonlocal count
        if skipped:
            values = np.insert(values, np.subtract(skipped, range(len(skipped))), np.nan, 0)
        count += len(values)
        # NumPy pads a header so that its length does not change as the rows grow in number.
        header = {"descr": values.dtype.str, "fortran_order": False}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (count, values.shape[1])})
        file.seek(0, os.SEEK_END)
        file.write(np.ascontiguousarray(values).data)

    return write


def _as_text(name: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(name, str) or re.fullmatch(r"-\d+(\.\d+)?", name):
        return name
    is_formula = name.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{name}" if is_formula else name
