"""Collections in the TUDataset format (Morris et al. 2020), as a folder or a zip."""

import io
import math
import os
import re
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._memory import check_memory
from .collection import GraphList
from .features import precision
from .parsed import ReadOptions
from .text import read_text

MARKER = "_graph_indicator.txt"
PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
UNEVEN = "lines of uneven length, such as temporal labels, cannot become columns"


def find_tu_files(path: Path) -> dict[str, Path | zipfile.Path] | None:
    """The collection's files by role, such as ``"A"``; None if ``path`` holds no collection."""
    files: list[Path | zipfile.Path]
    if path.is_dir():
        files = [file for pattern in ("*", "*/*", "*/raw/*") for file in path.glob(pattern)]
    else:
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise ValueError(f"{path}: the zip file is damaged or truncated") from None
        files = [zipfile.Path(archive, name) for name in archive.namelist()]
    named = {str(file).removesuffix(".gz"): file for file in files if file.name[:1] != "."}
    prefixes = {name.rpartition("_A.txt")[0] for name in named if name.endswith("_A.txt")}
    prefixes &= {name.rpartition("_graph_")[0] for name in named}
    prefixes |= {name.removesuffix(MARKER) for name in named if name.endswith(MARKER)}
    if len(prefixes) > 1:
        raise ValueError(f"{path} holds several TU collections; name one of them")
    if not prefixes:
        return None
    pattern = rf"{re.escape(prefixes.pop())}_(\w+)\.txt"
    return {role[1]: file for name, file in named.items() if (role := re.fullmatch(pattern, name))}


def download_tu(name: str) -> Path:
    """The zip of a named collection, fetched by PyG on first use."""
    from torch_geometric.data import download_url
    from torch_geometric.datasets import TUDataset

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "w2v_torch")
    target = cache / f"{name}.zip"
    if not target.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            try:
                fetched = download_url(f"{TUDataset.url}/{name}.zip", folder, log=False)
                zipfile.ZipFile(fetched).close()
            except (OSError, zipfile.BadZipFile) as error:
                raise FileNotFoundError(
                    f"there is no file or folder {name}, and no TU collection of that name could "
                    f"be downloaded ({error})"
                ) from None
            Path(fetched).replace(target)
    return target


def read_tu(files: dict[str, Path | zipfile.Path], options: ReadOptions) -> GraphList:
    """``x`` and ``edge_attr`` hold the attributes, then a column for each label that occurs.

    ``x_names`` and ``edge_attr_names`` name the columns, so that a model can find them again in
    another collection. ``y`` is the class, or without one, the graph attributes; beside a class,
    these are ``graph_attr``.
    """
    for role in ("A", "graph_indicator"):
        if role not in files:
            raise ValueError(f"the TU collection lacks its file ending in _{role}.txt")

    def table(role: str, rows: int | None = None, width: int | None = None) -> np.ndarray:
        try:
            values = _numbers(read_text(files[role], options.encoding), "attributes" not in role)
            if rows not in (None, len(values)):
                raise ValueError(f"it has {len(values)} lines, not {rows}; is a file cut short?")
            if width not in (None, values.shape[1]):
                raise ValueError(f"each line must hold {width} numbers, not {values.shape[1]}")
        except ValueError as error:
            raise ValueError(f"{files[role].name}: {error}") from None
        return values

    def features(kind: str, rows: int) -> tuple[torch.Tensor, str] | None:
        roles = f"{kind}_attributes", f"{kind}_labels"
        if not any(role in files for role in roles):
            return None
        return _feature_matrix(
            *(table(r, rows) if r in files else np.empty((rows, 0)) for r in roles)
        )

    owner, edges = table("graph_indicator", width=1)[:, 0] - 1, table("A", width=2) - 1
    _check_structure(owner, edges, files)
    sizes = np.bincount(owner)
    edge_owner = owner[edges[:, 0]]
    order = edge_owner.argsort(kind="stable")
    local = torch.from_numpy((edges - (sizes.cumsum() - sizes)[edge_owner, None])[order])
    edge_counts = np.bincount(edge_owner, minlength=len(sizes)).tolist()

    fields = {"edge_index": [index.T.contiguous() for index in local.split(edge_counts)]}
    names = {}
    if node := features("node", len(owner)):
        fields["x"], names["x_names"] = list(node[0].split(sizes.tolist())), node[1]
    if edge := features("edge", len(edges)):
        fields["edge_attr"] = list(edge[0][order].split(edge_counts))
        names["edge_attr_names"] = edge[1]
    classes, targets = None, None
    if "graph_labels" in files:
        unique, y = np.unique(table("graph_labels", len(sizes), 1)[:, 0], return_inverse=True)
        classes, fields["y"] = unique.tolist(), list(torch.from_numpy(y).split(1))
    if "graph_attributes" in files:
        values = torch.tensor(table("graph_attributes", len(sizes)), dtype=torch.float32)
        fields["graph_attr" if classes else "y"] = list(values.split(1))
        targets = [str(k) for k in range(values.shape[1])]

    # Slices are copied, or pickling one graph would carry the whole collection along.
    graphs = [
        dict(num_nodes=size, **{key: parts[k].clone() for key, parts in fields.items()}, **names)
        for k, size in enumerate(sizes.tolist())
    ]
    summary = f"{len(graphs):,} graphs, {len(owner):,} nodes, {len(edges):,} edge lines; unweighted"
    summary += f"; {node[0].shape[1]} node features" if node else ""
    summary += f"; {len(classes)} classes" if classes else ""
    return GraphList(graphs, range(len(graphs)), summary, options, classes, targets)


def _feature_matrix(attributes: np.ndarray, labels: np.ndarray) -> tuple[torch.Tensor, str]:
    """The attributes and the labels one-hot, and the columns' names joined by commas."""
    found = [np.unique(column) for column in labels.T]
    names = [f"attribute{k}" for k in range(attributes.shape[1])]
    names += [f"label{k}={value}" for k, values in enumerate(found) for value in values]
    what = f"{len(labels):,} rows of {len(names):,} one-hot columns"
    check_memory(9 * len(labels) * len(names), "cpu", what, "remove the file of labels")
    blocks = [column[:, None] == values for column, values in zip(labels.T, found, strict=True)]
    matrix: np.ndarray = np.hstack([attributes, *blocks], dtype=precision(attributes))
    return torch.from_numpy(matrix), ",".join(names)


def _numbers(text: str, integers: bool) -> np.ndarray:
    if not text.strip(" \t\n,;"):
        raise ValueError("it is empty")
    if not integers and ";" in text and re.search(r"\d,\d", text):
        raise ValueError("it has both commas and semicolons; write decimals with a point")
    blanked = text.replace(",", " ").replace(";", " ")
    try:
        values = np.loadtxt(io.StringIO(blanked), comments=None, quotechar='"', ndmin=2)
    except ValueError:
        values = np.array([[np.nan]])
    if not np.isfinite(values).all() or (integers and (values % 1).any()):
        raise ValueError(_first_fault(text, blanked, integers))
    return values.astype(np.int64) if integers else values


def _first_fault(text: str, blanked: str, integers: bool) -> str:
    rows = {k: words for k, line in enumerate(blanked.split("\n")) if (words := line.split())}
    width, kind = len(rows[min(rows)]), "integers" if integers else "numbers"
    for k, words in rows.items():
        values = [float(word) if PLAIN_NUMBER.fullmatch(word) else math.nan for word in words]
        are_right = all(v.is_integer() if integers else math.isfinite(v) for v in values)
        if len(words) != width or not are_right:
            is_cut = len(words) < width and k == max(rows)
            cause = "; is the file cut short?" if is_cut else f"; {UNEVEN}" * (len(words) != width)
            found = text.split("\n", k + 1)[k]
            return f"line {k + 1}: expected {width} {kind}, got {found[:60]!r}{cause}"
    return f"it must hold {kind}"


def _check_structure(
    owner: np.ndarray, edges: np.ndarray, files: dict[str, Path | zipfile.Path]
) -> None:
    def refuse(role: str, wrong: Any, problem: str) -> None:
        if wrong.any():
            raise ValueError(f"{files[role].name}: line {wrong.argmax() + 1}: {problem}")

    unordered = (np.diff(owner, prepend=0) < 0) | (owner >= len(owner))
    refuse("graph_indicator", unordered, "graph numbers must count up from 1")
    outside = ((edges < 0) | (edges >= len(owner))).any(1)
    refuse("A", outside, f"a node index is out of range 1 to {len(owner)}")
    source, target = owner[edges].T
    refuse("A", source != target, "the edge joins two graphs")
    if source.max() < owner[-1] or edges[:, 0].max() < edges[:, 1].max():
        # The last nodes have no lines: is the file's usual mirroring of edges broken too?
        keys, mirrored = edges @ [len(owner), 1], edges @ [1, len(owner)]
        lonely = ~np.isin(keys, mirrored)
        if lonely.any() and (source[lonely] == source.max()).all() and source.min() < source.max():
            refuse("A", lonely, "the reverse of this edge is missing; is the file cut short?")
