"""Label tables: one row per graph, with its file name and its class or target."""

import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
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
TRUTH = {"false": "0", "true": "1", "no": "0", "yes": "1"}
MAY_BE_CLASSES = ("none", "?", "-")  # of the words for a missing number
MAX_TABLE_CLASSES = 10  # more whole numbers than this beside molecules are a measurement


def attach_labels(graphs: GraphList, path: Path, encoding: str) -> None:
    """Set ``y``: words and whole numbers are classes, and numbers with fractions are targets.

    A name may lack its extension. Rows for other graphs are passed over.
    """
    try:
        table = read_table(read_text(path, encoding), ReadOptions(comments=""))
        columns = map(table.column, range(max(map(len, table.rows))))
        cells = pd.DataFrame(dict(enumerate(columns)), table.lines)
        labels, heading = _look_up(cells, graphs.names)
        set_labels(graphs, {heading: labels}, path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    graphs.annotate()


def label_column(cells: Sequence[str], lines: Sequence[int]) -> pd.Series:
    """A measured column by line, blank where the label is missing. A slip is an error."""
    column = pd.Series(cells, lines, dtype=object)
    lower, is_numeric = column.str.lower(), column.str.normalize("NFKC").map(_is_number_typed)
    is_missing = lower.isin(["", *MISSING])
    words = column[~is_missing & ~is_numeric]
    if 0 < len(words) < is_numeric.sum():
        raise ValueError(f"line {words.index[0]}: {words.iloc[0]!r} is not a number, as most are")
    if twins := next(_near_twins(words.unique()), None):
        twin, name = twins
        line = words.index[words == name][0]
        raise ValueError(f"line {line}: {name!r} is spelt {twin!r} above; use one spelling")
    if not words.str.lower().isin(TRUTH).all():
        is_missing &= ~lower.isin(MAY_BE_CLASSES)
    return column.mask(is_missing, "")


def _is_number_typed(cell: str) -> bool:
    return is_number(cell.replace("\N{MINUS SIGN}", "-"))


def is_yes_or_no(cells: Iterable[str]) -> bool:
    """Whether a column holds only 0 and 1, or words for them, and gaps."""
    words = {cell.lower() for cell in cells} - {"", *MISSING, *TRUTH}
    return all(re.fullmatch(r"[01]([.,]0*)?", word) for word in words)


def set_labels(
    graphs: GraphList, columns: Mapping[str, pd.Series], source: object, most: float = math.inf
) -> None:
    """Set ``y`` from columns of text, indexed by line; a blank cell becomes NaN.

    One column of words, or of at ``most`` so many whole numbers, holds classes.
    """
    tables = [_values(name, cells, len(columns) > 1) for name, cells in columns.items()]
    labels, numbers = next(iter(columns.values())), tables[0]
    known = np.empty(0) if numbers is None else np.unique(numbers[~np.isnan(numbers)])
    if len(tables) > 1 or len(known) > most or (known % 1).any():
        y = torch.tensor(np.array(tables).T, dtype=torch.float32)
        graphs.classes = None
        graphs.summary += f"; {len(tables)} target{'s' * (len(tables) > 1)}"
    else:
        names = labels.tolist()
        if numbers is not None:  # 1.0 and 1 are one class, but 01 may be a code
            pairs = zip(names, numbers, strict=True)
            names = [n if not n or are_counts([n]) else str(int(value)) for n, value in pairs]
        graphs.classes = classes = sort_classes(filter(None, names))
        for twin, name in _near_twins(classes):
            warnings.warn(f"{source}: {twin!r} and {name!r} count as two classes", stacklevel=1)
        y = torch.tensor(pd.Index(classes, dtype=object).get_indexer(names), dtype=torch.long)
        y = y if all(names) else y.where(y >= 0, torch.nan)
        graphs.summary += f"; {len(classes)} classes"
    graphs.targets = None if numbers is None else list(columns)
    for graph, value in zip(graphs, y.numpy()[:, None], strict=True):
        graph.update({"y": torch.from_numpy(value.copy()), "graph_attr": None, "label": None})


def _values(name: str, cells: pd.Series, must_be_numbers: bool) -> np.ndarray | None:
    """A column's numbers, with NaN in its gaps; None if it holds words."""
    known = cells[cells != ""]
    spelt = known.map(lambda cell: TRUTH.get(cell.lower(), cell)) if must_be_numbers else known
    numbers = _numbers(spelt.astype(object))
    if numbers is None and must_be_numbers:
        words = spelt[~spelt.map(is_number)]
        raise ValueError(
            f"line {next(iter(words.index), known.index[0])}: column {name!r} must hold numbers, "
            "since it is one of several targets"
        )
    if numbers is None:
        return None
    return cells.map(dict(zip(known, numbers, strict=True))).to_numpy(float)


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
    numeric = labels.map(is_number).astype(bool)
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


def _near_twins(classes: Iterable[str]) -> Iterator[tuple[str, str]]:
    first: dict[str, str] = {}
    for name in classes:
        plain = "".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if (twin := first.setdefault(plain, name)) != name:
            yield twin, name
