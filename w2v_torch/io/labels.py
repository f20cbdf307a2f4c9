"""Label tables: one row per graph, with its file name and its class or target."""

import math
import re
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch

from .collection import GraphList, sort_classes
from .delimited import read_table
from .header import MAX_TITLE_ROWS
from .numerals import MISSING, are_counts, is_number, to_number
from .parsed import ReadOptions
from .text import read_text

HEADINGS = ("class", "label", "target")
GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def attach_labels(graphs: GraphList, path: Path, encoding: str) -> None:
    """Set ``y``: words and whole numbers are classes, and numbers with fractions are targets.

    A name may lack its extension. Rows for other graphs are passed over.
    """
    try:
        table = read_table(read_text(path, encoding), ReadOptions(comments=""))
        columns = map(table.column, range(max(map(len, table.rows))))
        cells = pd.DataFrame(dict(enumerate(columns)), table.lines)
        labels, heading = _look_up(cells, graphs.names)
        numbers = _numbers(labels)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if numbers is not None and not all(number.is_integer() for number in numbers):
        y = torch.tensor(numbers, dtype=torch.float32)[:, None]
        graphs.classes = None
        graphs.summary += "; 1 target"
    else:
        names = labels.tolist()
        if numbers is not None:  # 1.0 and 1 are one class, but 01 may be a code
            pairs = zip(names, numbers, strict=True)
            names = [name if are_counts([name]) else str(int(value)) for name, value in pairs]
        graphs.classes = classes = sort_classes(names)
        _warn_of_near_twins(classes, path)
        y = torch.tensor(pd.Index(classes).get_indexer(names), dtype=torch.long)
        graphs.summary += f"; {len(classes)} classes"
    graphs.targets = None if numbers is None else [heading]
    for graph, value in zip(graphs, y.split(1), strict=True):
        graph.y, graph.graph_attr = value.clone(), None
    graphs.annotate()


def _look_up(cells: pd.DataFrame, names: Sequence[str | int]) -> tuple[pd.Series, str]:
    """Each graph's label, indexed by line, and the heading above them if they are numbers."""
    spellings = [_spellings(str(name)) for name in names]
    known = cells.isin({spelling for options in spellings for spelling in options})
    key = _name_column(cells, known)
    rows = cells[known[key]] if known[key].any() else cells
    others = [k for k in rows if k != key and (rows[k] != "").any()]
    if len(others) > 1:
        others = [k for k in others if _holds_labels(cells[k])]
    if len(others) != 1:
        raise ValueError(
            "it must have a column of graph names, and one headed 'class', 'label' or 'target'"
        )
    column = cells[others[0]]
    rows = rows[[key, *others]].drop_duplicates()
    if (repeated := rows[key].duplicated()).any():
        raise ValueError(f"line {repeated.idxmax()} gives a graph a second, different label")
    rows = rows[rows[others[0]] != ""]
    line_of = dict(zip(rows[key], rows.index, strict=True))
    lines = [next((line_of[s] for s in options if s in line_of), None) for options in spellings]
    if None in lines:
        raise ValueError(f"it gives no class for {names[lines.index(None)]}")
    above = column[column.index < rows.index[0]]
    words = [cell for cell in above if cell and not is_number(cell) and cell not in MISSING]
    return column.loc[lines], words[-1] if words else "0"


def _spellings(name: str) -> list[str]:
    """With all its extensions, without the last, and without any."""
    return [name, re.sub(r"\.[^./]*$", "", name), re.sub(r"\.[^/]*$", "", name)]


def _name_column(cells: pd.DataFrame, known: pd.DataFrame) -> int:
    """The column that names most graphs. Where graphs are numbered, so may a row number."""
    found = {k: cells.loc[known[k], k] for k in cells if not _holds_labels(cells[k])}
    most = max((column.nunique() for column in found.values()), default=0)
    best = [k for k, column in found.items() if column.nunique() == most] or [0]
    if len(best) == 1 or most == 0 or cells.shape[1] == 2:
        return best[0]
    best = [k for k in best if cells[k].iloc[0]] or best  # pandas' row numbers have no heading
    readings = {tuple((line, _spellings(n)[-1]) for line, n in found[k].items()) for k in best}
    if len(readings) > 1:
        columns = " and ".join(str(k + 1) for k in best)
        raise ValueError(f"columns {columns} may each name the graphs; keep only one of them")
    return best[0]


def _holds_labels(column: pd.Series) -> bool:
    return bool(column.head(MAX_TITLE_ROWS).str.lower().isin(HEADINGS).any())


def _numbers(labels: pd.Series) -> list[float] | None:
    """The labels' values, if they are numbers. A decimal comma is read as a point."""
    labels = labels.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    numeric = labels.map(is_number)
    marked = labels[numeric & labels.str.contains("[.,]")]
    if not numeric.all():
        words = labels[~numeric]
        are_missing = numeric.any() and words.str.lower().isin(MISSING).all()
        if are_missing or len(marked) > len(words):
            problem = "a missing label" if are_missing else "not a number, as the others are"
            raise ValueError(f"line {words.index[0]}: {words.iloc[0]!r} is {problem}")
        return None
    if len(marked) and marked.str.fullmatch(GROUPED).all():
        # Whoever writes 3 without decimals does not write 12.000 with them.
        is_padded = len(marked) < len(labels) and marked.str.endswith("0").any()
        if is_padded or marked.str.contains(",").any():
            raise ValueError(
                f"line {marked.index[0]}: {marked.iloc[0]} may show decimals or thousands; "
                "write numbers with a decimal point and no grouping"
            )
    numbers = [to_number(label.replace(",", ".")) for label in labels]
    return numbers if all(map(math.isfinite, numbers)) else None


def _warn_of_near_twins(classes: list[str], path: Path) -> None:
    first: dict[str, str] = {}
    for name in classes:
        plain = "".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if (twin := first.setdefault(plain, name)) != name:
            warnings.warn(f"{path}: {twin!r} and {name!r} count as two classes", stacklevel=1)
