"""One entry point for every graph file."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import torch
from torch_geometric.data import Data

from ..graph import as_graph
from .formats import parse
from .labels import attach_labels
from .parsed import GraphList, Parsed, ReadOptions
from .text import read_text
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
    return _read_files([path for path in paths if path.resolve() != table], options)


def _files_in(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if file.is_file() and file.name[0] != "."]
    if not files:
        raise ValueError(f"{folder} holds no files")
    return sorted(files)


def _read_files(paths: list[Path], options: ReadOptions) -> GraphList:
    graphs, names = [], []
    notes: dict[str, None] = {}
    stored = 0
    for path in paths:
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        try:
            found = parse(path, read_text(path, options.encoding), options)
            graphs += [_to_data(parsed, options.directed) for parsed in found]
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        for position, parsed in enumerate(found):
            names.append(path.name if len(found) == 1 else f"{path.name}:{position}")
            stored += parsed.edges.shape[1]
            notes |= dict.fromkeys(parsed.notes + ["unweighted"] * (parsed.weight is None))
    return GraphList(graphs, names, "; ".join([_count(graphs, stored, options.directed), *notes]))


def _to_data(parsed: Parsed, directed: bool) -> Data:
    weight = None if parsed.weight is None else torch.tensor(parsed.weight, dtype=torch.float32)
    index = torch.tensor(parsed.edges, dtype=torch.long)
    if weight is not None and (invalid := ~((weight >= 0) & weight.isfinite())).any():
        edge = int(invalid.nonzero()[0])
        raise ValueError(
            f"edge {edge + 1} has weight {weight[edge]:g}, which is negative or not finite; "
            "pass --weight none to ignore weights"
        )
    directed = directed and not parsed.undirected
    graph = as_graph(index, edge_weight=weight, num_nodes=parsed.num_nodes, directed=directed)
    return Data(
        edge_index=torch.stack([graph.row, graph.col]),
        edge_weight=None if weight is None else graph.weight,
        num_nodes=parsed.num_nodes,
        node_names=parsed.node_names,
    )


def _count(graphs: list[Data], stored: int, directed: bool) -> str:
    nodes = sum(graph.num_nodes for graph in graphs)
    loops = sum(int((graph.edge_index[0] == graph.edge_index[1]).sum()) for graph in graphs)
    entries = sum(graph.num_edges for graph in graphs)
    edges = entries if directed else (entries + loops) // 2
    text = f"{len(graphs):,} graphs, " * (len(graphs) != 1)
    text += f"{nodes:,} nodes, {edges:,} {'directed' if directed else 'undirected'} edges"
    text += f" ({loops:,} self-loops)" * (loops > 0)
    merged = "repeated or zero-weight" if directed else "repeated, reversed or zero-weight"
    return text + f"; {stored - edges:,} {merged} of {stored:,} merged" * (stored > edges)
