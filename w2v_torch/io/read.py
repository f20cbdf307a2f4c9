"""One entry point for every graph file."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import torch

from .atomic import same_file
from .collection import GraphList
from .files import read_files
from .labels import attach_labels
from .parsed import ReadOptions
from .tu import download_tu, find_tu_files, read_tu

Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]


def read_graphs(
    path: Paths,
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
        labels: A table of graph names and their classes or targets, which become ``y``.
        weight: The column that holds weights, by name or counted from 1; None ignores weights.
        columns: The source and target columns, likewise.
        header: Whether an edge list starts with column names.
        delimiter: The character between fields; a space stands for any run of blanks.
        comments: The characters that start a comment line; by default ``#`` and ``%``.
        directed: Keep the arrows. By default each edge is stored both ways.
    """
    options = ReadOptions(weight, columns, header, delimiter, comments, encoding, directed)
    graphs = read_collection(path, options, labels)
    if labels is not None:
        attach_labels(graphs, Path(labels), encoding)
    return graphs


def read_options(settings: dict[str, Any]) -> ReadOptions:
    """Options as they are typed or stored, where the weight ``"none"`` means None."""
    options = ReadOptions(**settings)
    return replace(options, weight=None) if str(options.weight).lower() == "none" else options


def read_collection(
    path: Paths, options: ReadOptions, table: str | PathLike[str] | None = None
) -> GraphList:
    """The graphs of ``path``, passing over a label table that lies among them."""
    found = locate(path)
    if isinstance(found, dict):
        graphs = read_tu(found, options)
    else:
        graphs = read_files([file for file in found if not same_file(file, table)], options)
        _check_for_label_table(graphs)
    graphs.options = options
    graphs.annotate()
    return graphs


def locate(path: Paths) -> list[Path] | dict[str, Path | zipfile.Path]:
    """Graph files, or a TU collection's files by role. A named collection is downloaded."""
    paths = [Path(p) for p in ([path] if isinstance(path, str | PathLike) else path)]
    if len(paths) == 1:
        source = paths[0]
        if not source.exists() and re.fullmatch(r"[A-Za-z][\w-]*", str(source)):
            source = download_tu(source.name)
        if source.is_dir() or (source.suffix.lower() == ".zip" and source.exists()):
            if files := find_tu_files(source):
                return files
            if not source.is_dir():
                raise ValueError(f"{source} holds no TU collection; unzip any other graph files")
            return _files_in(source)
    return paths


def input_files(path: Paths) -> list[Path]:
    """Every file on disk that reading ``path`` opens."""
    found = locate(path)
    files = found.values() if isinstance(found, dict) else found
    return [f if isinstance(f, Path) else Path(str(f.root.filename)) for f in files]


def table_among(path: Paths, table: str | PathLike[str] | None) -> Path | None:
    """The file of ``path`` that has the name of a label table which was used before."""
    files = [] if table is None else input_files(path)
    return next((file for file in files if file.name == Path(str(table)).name), None)


def _check_for_label_table(graphs: GraphList) -> None:
    """A table of two columns reads as an edge list, in which each other file is a leaf."""
    names = {str(name) for name in graphs.names}
    names |= {stem for name in names if not (stem := name.split(".")[0]).isdecimal()}
    for name, graph in zip(graphs.names, graphs, strict=True):
        nodes = graph.get("node_names") or ()
        if len(names.intersection(nodes)) < max(2, len(graphs) - 1):
            continue
        is_file = torch.tensor([node in names for node in nodes])
        edges = graph.edge_index.sort(0).values.unique(dim=1)
        degree = edges.flatten().bincount(minlength=len(nodes))
        if (degree[is_file] == 1).all() and not is_file[edges].all(0).any():
            raise ValueError(f"{name} lists the other files: if it is their labels, pass --labels")


def _files_in(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if file.is_file() and file.name[0] != "."]
    if not files:
        raise ValueError(f"{folder} holds no files; for those of its folders, give {folder}/*/*")
    return sorted(files)
