"""Tells the rows of an edge list that are edges from titles, headers, counts and totals."""

import re

from .delimited import SAMPLE_LINES, Row, Table
from .numerals import MISSING, are_counts, are_numbers, is_number

SOURCE = r"(source|src|from|origin|sender)(node|vertex)?(id|name)?"
TARGET = r"(target|tgt|dst|dest|destination|to|receiver|recipient)(node|vertex)?(id|name)?"
START, END = r"start(node|vertex)?(id|name)?", r"end(node|vertex)?(id|name)?"
ENDPOINT = r"(node|vertex|id|user|name|protein|gene)(id)?[12ab](node|vertex)?(id|name)?"
WEIGHT = r"(edge)?weights?|w"
TOTAL = r"(grand)?totals?|sum|count"
MAX_TITLE_ROWS = 10
MIN_ROWS_ALIKE = 3  # fewer rows set no pattern for another to break


def named(pattern: str, row: Row) -> list[int]:
    """The positions of the cells that match, whatever their case and punctuation."""
    words = (re.sub(r"[\W_]", "", cell.lower()) for cell in row)
    return [k for k, word in enumerate(words) if re.fullmatch(pattern, word)]


def split_header(table: Table, wanted: bool | None) -> tuple[int, Row | None]:
    """How many rows precede the edges, and the last of them if it is a header."""
    rows = table.rows
    top = next((k for k in range(len(rows))[:MAX_TITLE_ROWS] if not _is_title(table, k)), 0)
    if wanted is False:
        return top, None
    for position in range(top, min(len(rows), top + MAX_TITLE_ROWS)):
        row, below = rows[position], rows[position + 1 : position + SAMPLE_LINES]
        if not (_end_names(row) or _heads_numbers(row, below)):
            continue
        if (position > top or any(map(is_number, row))) and _is_among_edges(table, top, position):
            break
        if wanted or not _may_be_edge(table, top, position):
            return position + 1, row
        raise _header_or_edge(table, position)
    first = rows[top]
    if wanted or (not first[0] and _numbers_columns(first[1:])):
        return top + 1, first
    if may_be_counts(first, rows[top + 1 :]):
        raise _header_or_edge(table, top, "the numbers of nodes and edges")
    # Blanks are left out: "0 1" starts most lists of networkx and igraph, and few of pandas.
    is_repeated = len(first) == 2 and first in rows[top + 1 :]  # then both readings agree
    is_numbering = table.lines[top] == 1 and table.delimiter != " " and _numbers_columns(first)
    if is_numbering and len(rows) > 1 and not is_repeated:
        raise _header_or_edge(table, top, "pandas' column numbers")
    return top, None


def may_be_counts(row: Row, below: list[Row]) -> bool:
    """Whether ``row`` could be ``n m`` or ``n n m`` for the edges below it."""
    if not (below and are_counts(row) and len(row) in (2, 3) and len(set(row[:-1])) == 1):
        return False
    nodes, edges = int(row[0]), int(row[-1])
    names = {name for other in below for name in other[:2]}
    if (nodes, edges) == (len(names), len(below)) and edges >= MIN_ROWS_ALIKE:
        return True
    if not are_counts(names):
        return edges == len(below) and nodes >= len(names)
    largest = max(map(int, names))
    is_cut_short = nodes - largest in (0, 1) and edges > max(largest + 1, len(below))
    return nodes >= largest and (len(below) in (edges, 2 * edges) or is_cut_short)


def check_first_edge(table: Table, pairs: list[str]) -> None:
    """In a file without a known header; ``pairs`` lists each row's two nodes in turn."""
    first, rest = table.rows[0], pairs[2:]
    is_new_text = not any(map(is_number, first)) and set(pairs[:2]).isdisjoint(rest)
    if rest and (is_new_text or (_numbers_columns(first) and not any(map(is_number, rest)))):
        raise _header_or_edge(table, 0)


def check_no_remarks(table: Table, pairs: list[str], has_header: bool, wanted: bool | None) -> None:
    """Refuse totals, missing nodes, or the only row of words among numbers or the reverse."""
    last = len(table.rows) - 1
    odd = None
    is_total = named(TOTAL, (pairs[-2],)) and any(map(is_number, table.rows[last]))
    if is_total and pairs[-2] not in pairs[:-2]:
        odd = last
    elif last >= MIN_ROWS_ALIKE:
        words = {name for name in set(pairs) if not is_number(name)}
        if 1 <= len(words) <= 2:
            with_words = {k // 2 for k, name in enumerate(pairs) if name in words}
            if len(with_words) == 1:
                odd = min(with_words)
            elif all(word.lower() in MISSING for word in words):
                raise ValueError(
                    f"{table.quote(min(with_words))} lacks a node's number; delete such rows, "
                    "or rename the node if it is one"
                )
        elif not words.issuperset(pairs[-2:]) and words.issuperset(pairs[:-2]):
            odd = last if set(pairs[-2:]).isdisjoint(pairs[:-2]) else None
    if odd == last and wanted is not False:
        remedy = "move it up" if has_header else "pass --no-header"
        raise ValueError(f"{table.quote(odd)} may be a footer; delete it, or {remedy} if an edge")
    if odd is not None and wanted is None:
        if odd == 0 and not has_header:
            raise _header_or_edge(table, 0)
        raise ValueError(
            f"{table.quote(odd)} has the only word among numbered nodes; delete it, or pass "
            f"--{'no-' * (not has_header)}header to read it as an edge"
        )


def _header_or_edge(table: Table, position: int, meaning: str = "a header") -> ValueError:
    return ValueError(
        f"{table.quote(position)} may be {meaning} or an edge; pass --header or --no-header"
    )


def _is_title(table: Table, position: int) -> bool:
    cells = [cell for cell in table.rows[position] if cell]
    return len(cells) == 1 and not is_number(cells[0]) and not _recurs(table, position)


def _numbers_columns(row: Row) -> bool:
    return len(row) > 1 and row == tuple(map(str, range(len(row))))


def _end_names(row: Row) -> list[int]:
    sources, targets = named(f"{SOURCE}|{START}", row), named(f"{TARGET}|{END}", row)
    ends = sources + targets if sources and targets else named(ENDPOINT, row)
    return ends if len(ends) >= 2 else []


def _heads_numbers(row: Row, below: list[Row]) -> bool:
    """Whether ``row`` starts with words, and has one above a column of numbers."""
    if not below or sum(map(bool, row)) < 2 or any(map(is_number, row[:2])):
        return False
    below = below[:-1] if len(below) > MIN_ROWS_ALIKE else below  # the last may be a footer
    columns = zip(row, *below, strict=False)
    return any(word and not is_number(word) and are_numbers(rest) for word, *rest in columns)


def _recurs(table: Table, position: int) -> bool:
    """Whether a cell of this row is a node further down."""
    row = table.rows[position]
    ends = _end_names(row)
    words = {row[k] for k in ends} or set(row) - {""}
    below = [other for other in table.rows[position + 1 :] if other != row]
    return any(k < len(other) and other[k] in words for k in ends or (0, 1) for other in below)


def _is_among_edges(table: Table, top: int, position: int) -> bool:
    """Whether this row, or one above it, names a node of a later row."""
    rows = table.rows[:SAMPLE_LINES]
    for k in range(top, position):
        # A title's second word may be a number, as in "Table 1".
        words = {cell for cell in rows[k][:2] if cell and not is_number(cell)} | {rows[k][0]}
        if any(name and name in words for other in rows[k + 1 :] for name in other[:2]):
            return True
    return _recurs(table, position)


def _may_be_edge(table: Table, top: int, position: int) -> bool:
    """Whether the row that looks like a header, or one above it, also looks like an edge."""
    row, below = table.rows[position], table.rows[position + 1 : position + SAMPLE_LINES]
    if not row[0]:
        return False
    if not below:
        return position > top
    for above in table.rows[top:position]:
        is_text_over_numbers = not is_number(above[0]) and are_numbers(below[0][:2])
        if len(above) == len(below[0]) and not is_text_over_numbers:
            return True
    if named(WEIGHT, row[2:]) and not any(map(is_number, row)):
        return False
    is_title = len(row) != len(below[0]) and are_numbers(below[0][:2])
    has_number = any(map(is_number, row)) and not is_title
    # In node1, node2, node3, ... the first two are no header.
    stems = {row[k][:-1] for k in named(ENDPOINT, row)}
    has_kin = any(re.sub(r"\d+$|.$", "", name) in stems for other in below for name in other[:2])
    return has_number or has_kin or _recurs(table, position)
