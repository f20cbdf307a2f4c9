"""Edge lists: every row and column is explained, or the message says what would explain it."""

import re
from decimal import Decimal
from itertools import count, islice

import numpy as np

from .columns import (
    align_header,
    column_name,
    commented_header,
    end_columns,
    read_weights,
    weight_column,
)
from .delimited import Row, Table, read_table
from .edge_dicts import read_edge_dicts
from .header import check_first_edge, check_no_remarks, may_be_counts, named, split_header
from .numerals import are_counts
from .parsed import MAX_UNLISTED_NAMES, Parsed, ReadOptions, check_declared_nodes

INTEGER = r"(?:0|[1-9][0-9]{0,17}+)"
WHOLE_NUMBER = re.compile(r"\d+(\.0+)?|\d(\.\d+)?[eE]\+\d\d")  # ids that passed through floats
SNAP_COUNTS = r"^# *Nodes: *(?P<nodes>\d+),? +Edges: *(?P<edges>\d+)"
KONECT_COUNTS = r"\A% *(?:sym|asym|bip)\b.*\n% *(?P<edges>\d+) (?P<nodes>\d+) (?P<right>\d+) *$"


def parse_edge_list(text: str, options: ReadOptions) -> list[Parsed]:
    body = re.sub(r"\A(?:[#%].*\n|\n)++", "", text, count=1)
    opening = text[: len(text) - len(body)]
    is_bipartite = re.match(r"% *bip\b", opening) is not None  # KONECT numbers each side from 1
    parsed = None if is_bipartite else _integer_pairs(body, options)
    if parsed is None and (found := read_edge_dicts(text, options)):
        parsed = _from_names(*found)
    parsed = parsed or _from_table(read_table(text, options), opening, options, is_bipartite)

    parsed.symmetric |= bool(re.search(r"\A% *sym\b|^# *Undirected graph", opening, re.M))
    counts = re.search(SNAP_COUNTS, opening, re.M) or re.search(KONECT_COUNTS, opening, re.M)
    if counts and options.comments is None:
        nodes = int(counts["nodes"]) + (int(counts.groupdict().get("right", 0)) * is_bipartite)
        line = opening.count("\n", 0, counts.end()) + 1
        remedy = f"pass --comments '{counts[0][0]}' to skip that line"
        _apply_counts(parsed, nodes, int(counts["edges"]), line, remedy)
    return [parsed]


def _integer_pairs(body: str, options: ReadOptions) -> Parsed | None:
    """The commonest file has nothing to decide, and NumPy reads it several times faster."""
    first = re.match(r"[0-9]+([ \t,])", body)
    is_plain = options.weight in ("auto", None) and not (
        options.columns or options.header or options.delimiter or options.comments is not None
    )
    rows = body.rstrip("\n") + "\n"
    if not (first and is_plain):
        return None
    if not re.fullmatch(rf"(?:{INTEGER}{first[1]}{INTEGER} ?\n)++", rows):
        return None
    numbers = np.fromstring(rows.replace(",", " "), np.int64, sep=" ")
    may_count = numbers[0] >= numbers[2:].max(initial=0) or numbers[1] == len(numbers) // 2 - 1
    if options.header is None and (may_count or re.match(r"0[\t,]1\b", rows)):
        return None
    ids, edges = np.unique(numbers, return_inverse=True)
    return Parsed(edges.reshape(-1, 2).T, len(ids), None, list(map(str, ids.tolist())))


def _from_table(whole: Table, opening: str, options: ReadOptions, is_bipartite: bool) -> Parsed:
    skipped, heading = split_header(whole, options.header)
    table = whole.after(skipped)
    if not table.rows:
        raise ValueError("it holds no edges")
    if heading in table.rows and not are_counts(heading):
        raise ValueError(f"line {table.lines[table.rows.index(heading)]} repeats the header")
    header = align_header(table, heading or commented_header(opening, table), options)
    ends = end_columns(table, header, options)
    pairs = _pairs(table, ends)
    if heading is None and options.header is None:
        check_first_edge(table, pairs)
    check_no_remarks(table, pairs, heading is not None, options.header)
    column = weight_column(table, header, ends, options)

    notes = [f"{skipped} header or title line{'s' * (skipped > 1)} skipped"] if skipped else []
    if column is not None:
        notes.append(f"weights from column {column_name(column, header)}")
    if unused := [k for k in range(max(map(len, table.rows))) if k not in (*ends, column)]:
        notes.append("unused columns: " + ", ".join(column_name(k, header) for k in unused))
    if is_bipartite:
        pairs = [f"{('left', 'right')[k % 2]} {name}" for k, name in enumerate(pairs)]
        notes.append("bipartite")
    parsed = _from_names(pairs, None if column is None else read_weights(table, column), notes)
    _mark_undirected(parsed, table, header)
    if heading and may_be_counts(heading, table.rows):
        line = whole.lines[skipped - 1]
        _apply_counts(parsed, int(heading[0]), int(heading[-1]), line, "correct or delete it")
    return parsed


def _pairs(table: Table, ends: list[int]) -> list[str]:
    """The source and the target of the first row, then of the second, and so on."""
    pairs = [""] * (2 * len(table.rows))
    pairs[::2], pairs[1::2] = map(table.column, ends)
    if "" in pairs:
        row = pairs.index("") // 2
        advice = "is the file cut short?" if row else "if it is a title, pass --header or delete it"
        raise ValueError(f"line {table.lines[row]} does not name two nodes; {advice}")
    if "\n" in "".join(pairs):
        row = next(k for k, name in enumerate(pairs) if "\n" in name) // 2
        raise ValueError(f"line {table.lines[row]} opens a quote that it does not close")
    return pairs


def _from_names(pairs: list[str], weight: np.ndarray | None, notes: list[str]) -> Parsed:
    """Nodes are sorted by name, numerically if all are integers."""
    labels = unique = list(dict.fromkeys(pairs))
    if all(map(WHOLE_NUMBER.fullmatch, labels)):
        labels = [
            label if label.isdecimal() else f"{Decimal(label).normalize():f}" for label in labels
        ]
        names = sorted(set(labels), key=lambda label: (len(label), label))
    else:
        names = sorted(labels)
    number = {name: position for position, name in enumerate(names)}
    node = {spelling: number[label] for spelling, label in zip(unique, labels, strict=True)}
    edges = np.fromiter(map(node.__getitem__, pairs), int, len(pairs)).reshape(-1, 2).T
    return Parsed(edges, len(names), weight, names, notes)


def _mark_undirected(parsed: Parsed, table: Table, header: Row | None) -> None:
    """Gephi gives each edge's direction in a column headed ``Type``."""
    for column in named("type", header or ()):
        two_way = np.array([cell.lower() == "undirected" for cell in table.column(column)])
        parsed.symmetric = bool(two_way.all())
        parsed.two_way = None if parsed.symmetric else two_way


def _apply_counts(parsed: Parsed, nodes: int, edges: int, line: int, remedy: str) -> None:
    """Check what the file declares; declared nodes that no edge names are isolated."""
    check_declared_nodes(nodes)
    stored = parsed.edges.shape[1]
    agrees = edges == stored or edges == np.unique(np.sort(parsed.edges, 0), axis=1).shape[1]
    if not agrees or nodes < parsed.num_nodes:
        raise ValueError(
            f"line {line} declares {nodes:,} nodes and {edges:,} edges, but the file holds "
            f"{parsed.num_nodes:,} and {stored:,}; if it is whole, {remedy}"
        )
    names, isolated = parsed.node_names or [], nodes - parsed.num_nodes
    if isolated:
        taken = set(names)
        spare = (name for name in map(str, count(1)) if name not in taken)
        is_named = isolated <= MAX_UNLISTED_NAMES
        parsed.node_names = [*names, *islice(spare, isolated)] if is_named else None
        parsed.num_nodes = nodes
        parsed.notes.append("declared nodes without edges added")
