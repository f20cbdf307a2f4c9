"""Label tables: one row per graph, with its file name and its class."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch

from .collection import GraphList
from .delimited import read_cells
from .parsed import ReadOptions
from .text import read_text


def attach_labels(graphs: GraphList, path: Path, encoding: str) -> None:
    """Set ``y`` and ``classes``. A name may lack its extension; other rows are passed over."""
    try:
        cells = read_cells(read_text(path, encoding), ReadOptions(comments=""))
        labels = _look_up(cells, graphs.names)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    numeric = all(label.removeprefix("-").isdecimal() for label in labels)
    classes = sorted(set(labels), key=lambda label: (int(label) if numeric else 0, label))
    graphs.classes = classes
    graphs.summary += f"; {len(classes)} classes"
    for graph, label in zip(graphs, labels, strict=True):
        graph.y = torch.tensor([classes.index(label)])


def _look_up(cells: pd.DataFrame, names: Sequence[str | int]) -> list[str]:
    spellings = [[str(name), Path(str(name)).stem, str(name).split(".")[0]] for name in names]
    known = cells.isin({spelling for options in spellings for spelling in options})
    key = known.apply(lambda mask: cells.loc[mask, mask.name].nunique()).idxmax()
    rows = cells[known[key]] if known[key].any() else cells
    others = [k for k in rows if k != key and (rows[k] != "").any()]
    if len(others) > 1:
        others = [k for k in others if cells[k].head(10).str.lower().isin(["class", "label"]).any()]
    if len(others) != 1:
        raise ValueError("it must have a column of graph names, and one headed 'class' or 'label'")
    rows = rows[[key, *others]].drop_duplicates()
    if (repeated := rows[key].duplicated()).any():
        raise ValueError(f"line {repeated.idxmax()} gives a graph a second, different class")
    table = dict(rows.to_numpy())
    labels = [next((table[s] for s in options if s in table), "") for options in spellings]
    if "" in labels:
        raise ValueError(f"it gives no class for {names[labels.index('')]}")
    return labels
