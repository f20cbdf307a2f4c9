"""One entry point for every graph file."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import torch

from .atomic import same_file
from .collection import GraphList, as_data
from .files import file_names, read_files
from .parsed import ReadOptions
from .smiles_table import find_tables, read_molecules, stream_molecules
from .tu import download_tu, find_tu_files, read_tu

Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]
FILES_PER_PART, BYTES_PER_PART = 512, 2**20
TABLE_OPTIONS = ("smiles_column", "id_column", "targets", "split_column")
FEATURE_OPTIONS = ("node_features", "edge_features")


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
    smiles_column: str | int | None = None,
    id_column: str | int | None = None,
    targets: str | Sequence[str | int] | None = None,
    split_column: str | int | None = None,
    skip_invalid: bool = False,
    node_features: str | Sequence[str] | None = None,
    edge_features: str | Sequence[str] | None = None,
) -> GraphList:
    """Read graph files, tables of SMILES, or a TU folder, zip or name, as a list of PyG ``Data``.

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
        smiles_column, id_column, split_column: The columns of a table that hold the molecules,
            their names, and ``train``, ``validation`` or ``test``. By default the headings tell.
        targets: The columns that become ``y``, with NaN in their gaps. By default the only other
            column; the one headed ``class``, ``label`` or ``target``; or all columns of numbers, if
            all hold only 0 and 1, or all hold fractions.
        skip_invalid: Leave out the rows whose SMILES cannot be parsed, with a warning.
        node_features, edge_features: The attributes of GraphML or GML that become ``x`` and
            ``edge_attr``. Words are categories; ``"NAME:category"`` reads numbers so too.
    """
    settings = {name: value for name, value in locals().items() if name not in ("path", "labels")}
    graphs = read_collection(path, ReadOptions(**settings), labels)
    if labels is not None:
        from .labels import attach_labels

        attach_labels(graphs, Path(labels), encoding)
    return graphs


def read_options(settings: dict[str, Any]) -> ReadOptions:
    """Options as they are typed or stored, where the weight ``"none"`` means None."""
    options = ReadOptions(**settings)
    return replace(options, weight=None) if str(options.weight).lower() == "none" else options


def read_collection(
    path: Paths,
    options: ReadOptions,
    table: str | PathLike[str] | None = None,
    labelled: bool = True,
) -> GraphList:
    """The graphs of ``path``, passing over a label table that lies among them.

    Unless ``labelled``, a table of molecules is read without its targets and its split.
    """
    (graphs,) = _read_parts(path, options, table, labelled, whole=True)
    graphs.annotate()
    graphs[:] = as_data(graphs)
    return graphs


def stream_collection(
    path: Paths, options: ReadOptions, table: str | PathLike[str] | None = None
) -> Iterator[GraphList]:
    """Like ``read_collection``, but as plain fields, and a few rows or files at a time."""
    return _read_parts(path, options, table, labelled=False, whole=False)


def _read_parts(
    path: Paths,
    options: ReadOptions,
    table: str | PathLike[str] | None,
    labelled: bool,
    whole: bool,
) -> Iterator[GraphList]:
    found = locate(path)
    unused = TABLE_OPTIONS if labelled else ()  # a saved model brings them to any input
    if isinstance(found, dict):
        _check_applies(options, "a TU collection", *unused, *FEATURE_OPTIONS)
        yield read_tu(found, options)
        return
    files = [file for file in found if not same_file(file, table)]
    if tables := find_tables(files, options):
        _check_applies(options, "a table of SMILES", *FEATURE_OPTIONS)
        if whole:
            yield read_molecules(tables, options, labelled)
        else:
            yield from stream_molecules(tables, options)
        return
    names = file_names(files)
    known = _with_stems(names)
    for part in [slice(None)] if whole else _spans(files):
        graphs = read_files(files[part], names[part], options)
        _check_applies(options, "a file without a SMILES column", *unused)
        _check_for_label_table(graphs, known, len(files))
        yield graphs


def _check_applies(options: ReadOptions, kind: str, *names: str) -> None:
    for name in names:
        if getattr(options, name) not in (None, [], "none", ["none"]):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {kind}")


def _spans(files: list[Path]) -> Iterator[slice]:
    start = size = 0
    for end, file in enumerate(files, 1):
        size += file.stat().st_size if file.is_file() else 0
        if size >= BYTES_PER_PART or end - start >= FILES_PER_PART or end == len(files):
            yield slice(start, end)
            start, size = end, 0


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


def _with_stems(names: list[str]) -> set[str]:
    return {*names, *(stem for name in names if not (stem := name.split(".")[0]).isdecimal())}


def _check_for_label_table(graphs: GraphList, names: set[str], count: int) -> None:
    """A table of two columns reads as an edge list, in which each other file is a leaf."""
    for name, graph in zip(graphs.names, graphs, strict=True):
        nodes = graph.get("node_names") or ()
        if len(names.intersection(nodes)) < max(2, count - 1):
            continue
        is_file = torch.tensor([node in names for node in nodes])
        edges = graph["edge_index"].sort(0).values.unique(dim=1)
        degree = edges.flatten().bincount(minlength=len(nodes))
        if (degree[is_file] == 1).all() and not is_file[edges].all(0).any():
            raise ValueError(f"{name} lists the other files: if it is their labels, pass --labels")


def _files_in(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if file.is_file() and file.name[0] != "."]
    if not files:
        raise ValueError(f"{folder} holds no files; for those of its folders, give {folder}/*/*")
    return sorted(files)
