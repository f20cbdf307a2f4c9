"""Collections in the TUDataset format (Morris et al. 2020), as a folder or a zip."""

import io
import os
import re
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, download_url

from .collection import GraphList
from .parsed import ReadOptions
from .text import read_text

MARKER = "_graph_indicator.txt"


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
    for prefix in prefixes:
        roles = {name: re.fullmatch(rf"{re.escape(prefix)}_(\w+)\.txt", name) for name in named}
        return {role[1]: named[name] for name, role in roles.items() if role}
    return None


def download_tu(name: str) -> Path:
    """The zip of a named collection, fetched by PyG on first use."""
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
    """``x`` and ``edge_attr`` hold the attributes, then the labels one-hot, as in PyG."""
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

    def features(kind: str, rows: int) -> torch.Tensor | None:
        blocks = [table(f"{kind}_attributes", rows)] if f"{kind}_attributes" in files else []
        if f"{kind}_labels" in files:
            blocks += [pd.get_dummies(column) for column in table(f"{kind}_labels", rows).T]
        return torch.from_numpy(np.hstack(blocks, dtype=np.float32)) if blocks else None

    owner, edges = table("graph_indicator", width=1)[:, 0] - 1, table("A", width=2) - 1
    _check_structure(owner, edges, files)
    sizes = np.bincount(owner)
    edge_owner = owner[edges[:, 0]]
    order = edge_owner.argsort(kind="stable")
    local = torch.from_numpy((edges - (sizes.cumsum() - sizes)[edge_owner, None])[order])
    edge_counts = np.bincount(edge_owner, minlength=len(sizes)).tolist()

    fields = {"edge_index": [index.T.contiguous() for index in local.split(edge_counts)]}
    if (x := features("node", len(owner))) is not None:
        fields["x"] = list(x.split(sizes.tolist()))
    if (edge_attr := features("edge", len(edges))) is not None:
        fields["edge_attr"] = list(edge_attr[order].split(edge_counts))
    classes = None
    if "graph_labels" in files:
        unique, y = np.unique(table("graph_labels", len(sizes), 1)[:, 0], return_inverse=True)
        classes, fields["y"] = unique.tolist(), list(torch.from_numpy(y).split(1))
    elif "graph_attributes" in files:
        fields["y"] = list(torch.tensor(table("graph_attributes", len(sizes))).float().split(1))

    # Slices are copied, or pickling one graph would carry the whole collection along.
    graphs = [
        Data(num_nodes=size, **{name: values[k].clone() for name, values in fields.items()})
        for k, size in enumerate(sizes.tolist())
    ]
    summary = f"{len(graphs):,} graphs, {len(owner):,} nodes, {len(edges):,} edge lines; unweighted"
    summary += f"; {x.shape[1]} node features" if x is not None else ""
    summary += f"; {len(classes)} classes" if classes else ""
    return GraphList(graphs, range(len(graphs)), summary, classes)


def _numbers(text: str, integers: bool) -> np.ndarray:
    if not text.strip(" \t\n,;"):
        raise ValueError("it is empty")
    stream = io.StringIO(text.replace(",", " ").replace(";", " "))
    width = len(next(line for line in stream if line.strip()).split())
    stream.seek(0)
    blanks = {"skip_blank_lines": False, "keep_default_na": False, "na_values": [""]}
    frame = pd.read_csv(stream, sep=r"\s+", names=range(width), low_memory=False, **blanks)
    frame = frame.dropna(how="all")
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy()
    wrong = ~np.isfinite(values) | (integers and values != values.round())
    if wrong.any():
        line, kind = frame.index[wrong.any(1).argmax()] + 1, "integers" if integers else "numbers"
        raise ValueError(f"line {line}: expected {width} {kind}; is the file cut short?")
    return values.astype(np.int64) if integers else values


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
