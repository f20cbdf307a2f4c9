"""One entry point for every graph file."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from .collection import GraphList
from .files import read_files
from .labels import attach_labels
from .parsed import ReadOptions
from .tu import download_tu, find_tu_files, read_tu


def read_graphs(
    path: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    labels: str | PathLike[str] | None = None,
    weight: str | int | None = "auto",
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    comments: str | None = None,
    encoding: str = "utf-8",
    directed: bool = False,
) -> GraphList:
    """Read a TU folder, zip or name, or one or more graph files, as a list of PyG ``Data``.

    Where a file could mean two things, the error names the command-line flag that settles it;
    the keyword here has the same name.

    Args:
        labels: A table of graph names and their classes, which become ``y``.
        weight: The column that holds weights, by name or counted from 1; None ignores weights.
        columns: The source and target columns, likewise.
        header: Whether an edge list starts with column names.
        delimiter: The character between fields; a space stands for any run of blanks.
        comments: The characters that start a comment line; by default ``#`` and ``%``.
        directed: Keep the arrows. By default each edge is stored both ways.
    """
    options = ReadOptions(weight, columns, header, delimiter, comments, encoding, directed)
    paths = [Path(p) for p in ([path] if isinstance(path, str | PathLike) else path)]
    if labels is None:
        return _read(paths, options, None)
    graphs = _read(paths, options, Path(labels).resolve())
    attach_labels(graphs, Path(labels), encoding)
    return graphs


def _read(paths: list[Path], options: ReadOptions, table: Path | None) -> GraphList:
    if len(paths) == 1:
        source = paths[0]
        if not source.exists() and re.fullmatch(r"[A-Za-z][\w-]*", str(source)):
            source = download_tu(source.name)
        if source.is_dir() or (source.suffix.lower() == ".zip" and source.exists()):
            if files := find_tu_files(source):
                return read_tu(files, options)
            if not source.is_dir():
                raise ValueError(f"{source} holds no TU collection; unzip any other graph files")
            paths = _files_in(source)
    return read_files([path for path in paths if path.resolve() != table], options)


def _files_in(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if file.is_file() and file.name[0] != "."]
    if not files:
        raise ValueError(f"{folder} holds no files")
    return sorted(files)
