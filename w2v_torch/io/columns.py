"""Finds the columns of an edge list that hold its nodes and weights, or says why it cannot."""

import re
from itertools import islice
from statistics import mode

import numpy as np

from .delimited import SAMPLE_LINES, Row, Table
from .header import END, ENDPOINT, SOURCE, START, TARGET, WEIGHT, named
from .numerals import are_counts, are_numbers, is_number, to_number, to_weights
from .parsed import ReadOptions

ATTRIBUTE = r"edgeid|key|index|unnamed0|label|type|kind|year|date|time|datetime|timestamp"
SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops]|\[[^\]]+\]|[-=#:*()/\\.%\d])+")
MAY_BE_MOLECULES = "it seems to hold SMILES: give it alone, and name their --smiles-column"
TIMES = {
    "years": (1800, 2100),
    "months": (1800_01, 2100_12),
    "dates": (1800_01_01, 2100_12_31),
    "timestamps": (1e8, 1e19),  # from seconds to nanoseconds
}


def align_header(table: Table, header: Row | None, options: ReadOptions) -> Row | None:
    """A name for every column, or None; refuses rows of a width that nothing explains."""
    widths = list(map(len, table.rows))
    usual = mode(reversed(widths[:SAMPLE_LINES]))
    if header and (are_numbers(header) or (table.delimiter == " " and len(header) > max(widths))):
        header = None  # counts, column numbers or a title
    _check_not_matrix(table, header)
    if header and len(header) + 1 == usual:
        chosen = [str(column) for column in options.columns or []]
        if _counts_rows(table) if not chosen else are_counts(chosen) and "1" not in chosen:
            return ("", *header)  # as R writes row names
        if not chosen:
            raise ValueError(
                f"{table.quote(0)} has one field more than the header; pass --columns 2 3 if the "
                "first is a row's name, or --columns 1 2"
            )
    if options.columns is None:
        allowed = range(len(header) + 1) if header else {usual, 1}
        if not header and max(widths) == 3 and are_numbers(filter(None, table.column(2))):
            allowed = range(4) if usual == 3 or options.weight is None else allowed
        if odd := [k for k, width in enumerate(widths) if width not in allowed]:
            raise ValueError(
                f"{table.quote(odd[0])} has a different number of fields from "
                f"{'the header' if header else 'most lines'}; quote names that hold the "
                f"delimiter, {'pass --header if it is a title, ' * (odd[0] == 0 and not header)}"
                "or pick two fields with --columns"
            )
    return header and header + ("",) * (max(widths) - len(header))


def commented_header(opening: str, table: Table) -> Row | None:
    """The last opening comment, if it names the two ends and says what the other columns are."""
    comment = opening.strip().rpartition("\n")[2].lstrip("#% ")
    row = tuple(filter(None, re.split(r"[\s,;|]", comment)))
    known = named(f"{SOURCE}|{TARGET}|{ENDPOINT}|{WEIGHT}|{ATTRIBUTE}|[uv]", row)
    return row if len(known) == len(row) == len(table.rows[0]) > 2 else None


def end_columns(table: Table, header: Row | None, options: ReadOptions) -> list[int]:
    if options.columns is not None:
        ends = [_column("--columns", wanted, table, header) for wanted in options.columns]
        if len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError("--columns takes two columns: the source and the target")
        return ends
    free = _filled(table)
    if header:
        explained = named(f"{WEIGHT}|{ATTRIBUTE}", header) + [0] * (not header[0])
        free = [k for k in free if k not in explained]
        if ends := _named_ends(header, free):
            return ends
    if options.weight not in ("auto", None):
        free = [k for k in free if k != _column("--weight", str(options.weight), table, header)]
    if len(free) < 2 and header:
        raise ValueError(f"the header {header} does not name two node columns; pass --columns")
    if len(free) < 2:
        raise ValueError(
            f"{table.quote(0)} does not name two nodes; pass --delimiter if it does, "
            "or give a file in graph6 the extension .g6"
        )
    if doubt := _doubt(table, header, free):
        raise ValueError(
            f"{table.quote(0)}: {doubt}. If this is an edge list, name its two node columns with "
            "--columns, or its --delimiter"
        )
    return free[:2]


def weight_column(
    table: Table, header: Row | None, ends: list[int], options: ReadOptions
) -> int | None:
    if options.weight is None:
        return None
    if options.weight != "auto":
        column = _column("--weight", options.weight, table, header)
        if column in ends:
            raise ValueError(f"--weight {options.weight}: that column holds nodes")
        return column
    extra = [k for k in _filled(table) if k not in ends]
    if header:
        weights = [k for k in named(WEIGHT, header) if k in extra]
        if len(weights) == 1:
            return weights[0]
        extra = weights or [k for k in extra if k not in named(f"id|{ATTRIBUTE}", header)]
    if 0 in extra and (not header[0] if header else _counts_rows(table)):
        extra.remove(0)
    # networkx's dict of attributes may hold a weight too.
    numeric = (k for k in extra if any(is_number(c) or "'weight'" in c for c in table.column(k)))
    found = {k: _describe(table.column(k)) for k in islice(numeric, 3)}
    if not found:
        return None
    if not header and extra == [2] and not found[2].startswith("looks"):
        return 2
    described = "; ".join(f"column {column_name(k, header)} {what}" for k, what in found.items())
    raise ValueError(
        f"{table.quote(0)}: it is not clear what gives the edge weights: {described}. "
        "Pass --weight none to ignore them, or --weight COLUMN"
    )


def read_weights(table: Table, column: int) -> np.ndarray:
    """A decimal comma is read as a point, unless it could mark thousands."""
    cells = table.column(column)
    commas = [cell for cell in cells if "," in cell]
    is_mixed = commas and any("." in cell for cell in cells)
    if commas and (is_mixed or all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in commas)):
        raise ValueError(
            f"line {table.lines[cells.index(commas[0])]}: the comma in the weight {commas[0]!r} "
            "may mark decimals or thousands; save the file with plain numbers"
        )
    return to_weights([c.replace(",", ".") for c in cells], lambda k: f"line {table.lines[k]}")


def column_name(column: int, header: Row | None) -> str:
    return repr(header[column]) if header and header[column] else str(column + 1)


def _filled(table: Table) -> list[int]:
    rows = table.rows
    return [k for k in range(max(map(len, rows))) if any(any(row[k : k + 1]) for row in rows)]


def _column(flag: str, wanted: str | int, table: Table, header: Row | None) -> int:
    width = len(header) if header else max(map(len, table.rows))
    if str(wanted).isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    names = [name.lower() for name in header or []]
    if str(wanted).lower() not in names:
        known = f"one of {header} or " if header else ""
        raise ValueError(f"{flag} {wanted}: expected {known}a number from 1 to {width}")
    return names.index(str(wanted).lower())


def _named_ends(header: Row, free: list[int]) -> list[int]:
    sources, targets = named(SOURCE, header), named(TARGET, header)
    if sources and targets:
        if len(sources) != len(targets):
            raise ValueError(
                f"the header {header} names several sources or targets; pass --columns"
            )
        return [sources[0], targets[0]]
    for pattern in (ENDPOINT, "u|v", "i|j"):
        if len(ends := named(pattern, header)) >= 2:
            return ends[:2]
    # Beside other names, a start and an end may be times.
    ends = named(START, header) + named(END, header)
    others = [k for k in free if k not in ends + named("id", header)]
    return ends if len(ends) == 2 and all(k > max(ends) for k in others) else []


def _doubt(table: Table, header: Row | None, free: list[int]) -> str | None:
    """Why the first two ``free`` columns may not be the nodes, though nothing names others."""
    first, second = table.column(free[0]), table.column(free[1])
    for names in (first, second):
        if all(map(SMILES.fullmatch, names)) and re.search(r"C[C(=]|c1c", " ".join(names)):
            return MAY_BE_MOLECULES
        if are_numbers(names) and any(to_number(name.replace(",", ".")) % 1 for name in set(names)):
            return "fractions stand where nodes should"
        if all(re.fullmatch(r"\w+[:;,]", name) for name in names):
            return f"every field of a column ends in {names[0][-1]!r}"
    if header and named("smiles", header):
        return MAY_BE_MOLECULES
    if all(re.fullmatch(r"[(\[{][^)\]}]*", name) for name in first):
        return "its brackets are split between fields"
    if header and len(free) == 2 and len(first) > 2:
        is_keyed = len(set(first)) == len(first) and set(first).isdisjoint(second)
        if is_keyed or free[1] in named("class|category", header):
            return "it seems to be a table with one row for each item"
    if len(free) == 2:
        return None
    # A weight may be missing here and there, which is reported once its column is known.
    has_words = any(not any(map(is_number, table.column(k))) for k in free[2:])
    is_interaction = are_numbers(first) and not any(map(is_number, second))
    may_be_nodes = are_counts(table.column(free[2])) and (is_interaction or _counts_rows(table))
    if has_words or may_be_nodes or free[0] in named("id", header or ()):
        return f"it is not clear which two of its {len(free)} fields are the nodes"
    return None


def _counts_rows(table: Table) -> bool:
    """Whether the first column counts up, other than by following a path."""
    first = table.column(0)
    if first[0] not in ("0", "1") or table.column(1)[:-1] == first[1:]:
        return False
    return all(cell == str(k) for k, cell in enumerate(first, int(first[0])))


def _check_not_matrix(table: Table, header: Row | None) -> None:
    rows, size = table.rows, len(table.rows)
    is_labelled = header and size > 1 and list(header[-size:]) == table.column(0)
    is_square = size > 2 and all(len(row) == size and are_numbers(row) for row in rows)
    is_hollow = is_square and all(not row[k].strip("0.e+") for k, row in enumerate(rows))
    if (
        is_labelled
        or is_hollow
        or (is_square and size > 3 and rows == list(zip(*rows, strict=True)))
    ):
        raise ValueError(
            f"{table.quote(0)} seems to start an adjacency matrix; save it in Matrix Market format"
        )


def _describe(cells: list[str]) -> str:
    values = [to_number(cell.replace(",", ".")) for cell in cells if is_number(cell)] or [0]
    low, high = min(values), max(values)
    for kind, (earliest, latest) in TIMES.items():
        is_whole = kind == "timestamps" or all(value % 1 == 0 for value in values)
        if earliest <= low and high <= min(latest, 10 * low) and is_whole:
            return f"looks like {kind}"
    return "has negative values" if low < 0 else "holds numbers"
