"""Tables of molecules: their graphs, names, targets and split."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from .._memory import check_memory
from .collection import GraphList
from .header import named
from .molecules import molecule_graphs, parse_smiles
from .numerals import is_number
from .parsed import ReadOptions
from .smiles_rows import HEADING, SmilesTable, find_table

# Matched with the words of a heading, so that "Compound ID" is a name and "acid" is not.
NAME_HEADINGS = (r"(.* )?(id|ids|[cs]id|(mol|chembl|zinc|compound)id)", r"(.* )?(name|title)")
COUNTER_HEADING = r"|unnamed\d+|index|idx|num|no|row"
SPLIT_HEADING = r"split|set|subset|partition"
PARTS = {"train": "train(ing)?", "validation": "val(id(ation)?)?|dev", "test": "test(ing)?"}
FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
ROWS_PER_PART = 512
LINES_SHOWN = 10
BYTES_PER_MOLECULE, BYTES_PER_CHARACTER = 3000, 100  # of a Data, and of its atoms and bonds


class Row(NamedTuple):
    table: SmilesTable
    line: int
    cells: list[str]

    @property
    def place(self) -> str:
        return f"{self.table.path}: line {self.line}"


def find_tables(paths: Sequence[Path], options: ReadOptions) -> list[SmilesTable] | None:
    """None if the first file is no table of molecules. If it is, all must be."""
    if not paths or (first := find_table(paths[0], options)) is None:
        return None
    tables = [first]
    for path in paths[1:]:
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        if (table := find_table(path, options)) is None:
            raise ValueError(f"{path} has no SMILES column, as {paths[0]} has")
        tables.append(table)
    return tables


def read_molecules(tables: list[SmilesTable], options: ReadOptions, labelled: bool) -> GraphList:
    """All the rows; with ``labelled``, also their targets and their parts of the split."""
    rows = list(_rows(tables))
    size = sum(len(row.cells[row.table.smiles]) for row in rows)
    check_memory(
        BYTES_PER_MOLECULE * len(rows) + BYTES_PER_CHARACTER * size,
        "cpu",
        f"holding {len(rows):,} molecules",
        "fit on a sample of the rows; w2v predict and w2v embed --model then stream any number",
    )
    graphs, kept = _read_rows(rows, options)
    if not graphs:
        raise ValueError(f"{tables[0].path}: it holds no molecules")
    table = tables[0]
    used = {table.smiles, _name_column(table)}
    if labelled:
        used |= _attach_split(graphs, kept, table)
        used |= _attach_targets(graphs, kept, table, used)
    if unused := [heading for k, heading in enumerate(table.headings) if heading and k not in used]:
        graphs.summary += f"; unused columns: {_some(unused)}"
    return graphs


def stream_molecules(tables: list[SmilesTable], options: ReadOptions) -> Iterator[GraphList]:
    """A few hundred rows at a time, without targets."""
    rows = _rows(tables)
    while part := list(islice(rows, ROWS_PER_PART)):
        yield _read_rows(part, options)[0]


def _rows(tables: list[SmilesTable]) -> Iterator[Row]:
    return (Row(table, *row) for table in tables for row in table.rows())


def _read_rows(rows: list[Row], options: ReadOptions) -> tuple[GraphList, list[Row]]:
    """The graphs, and the rows that gave one."""
    kept: list[Row] = []
    skipped: list[int] = []

    def molecules() -> Iterator[tuple[str, Any]]:
        for position, row in enumerate(rows):
            smiles = row.cells[row.table.smiles]
            try:
                molecule = parse_smiles(smiles)
            except ValueError as error:
                if not options.skip_invalid:
                    advice = "pass --skip-invalid to leave such rows out"
                    raise ValueError(f"{row.place}: {error}; {advice}") from None
                skipped.append(position)
            else:
                kept.append(row)
                yield smiles, molecule

    fields = list(molecule_graphs(molecules()))
    pairs = zip(fields, _cells(kept, _name_column), strict=True)
    names = [name or graph["smiles"] for graph, name in pairs]
    atoms = sum(graph["num_nodes"] for graph in fields)
    bonds = sum(graph["edge_index"].shape[1] for graph in fields) // 2
    summary = f"{len(fields):,} molecules, {atoms:,} atoms, {bonds:,} bonds"
    graphs = GraphList(fields, names, summary, options)
    graphs.skipped = skipped
    if skipped:
        graphs.summary += f"; {len(skipped):,} rows skipped"
    for path in dict.fromkeys(rows[k].table.path for k in skipped):
        lines = [str(rows[k].line) for k in skipped if rows[k].table.path == path]
        where = f"line{'s' * (len(lines) > 1)} {_some(lines)}"
        warnings.warn(f"{path}: skipped {where}, without a valid SMILES", stacklevel=1)
    return graphs, kept


def _cells(rows: list[Row], find: Callable[[SmilesTable], int | None]) -> Iterator[str]:
    """Each row's cell in the column that ``find`` picks of its table; blank if it picks none."""
    table, position = None, None
    for row in rows:
        if row.table is not table:
            table, position = row.table, find(row.table)
        yield "" if position is None else row.cells[position]


def _name_column(table: SmilesTable) -> int | None:
    if (wanted := table.options.id_column) is not None:
        return None if _is_none([wanted]) else table.column(wanted, "--id-column")
    return 1 if table.is_list else next(iter(_name_columns(table)), None)


def _name_columns(table: SmilesTable) -> list[int]:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", heading) for heading in table.headings)
    words = [heading.strip().lower() for heading in spaced]
    found = (k for rule in NAME_HEADINGS for k, own in enumerate(words) if re.fullmatch(rule, own))
    return [k for k in found if k != table.smiles]


def _attach_split(graphs: GraphList, rows: list[Row], table: SmilesTable) -> set[int]:
    wanted = table.options.split_column
    if wanted is None:
        found = named(SPLIT_HEADING, tuple(table.headings))
        # A column headed "set" may be about anything.
        found = [
            k for k in found if _part(rows[0].cells[k]) or named("split", (table.headings[k],))
        ]
        wanted = table.headings[found[0]] if found else "none"
    if _is_none([wanted]):
        return set()
    cells = list(_cells(rows, methodcaller("column", wanted, "--split-column")))
    parts = {cell: _part(cell) for cell in set(cells)}
    for graph, row, cell in zip(graphs, rows, cells, strict=True):
        if parts[cell] is None:
            raise ValueError(
                f"{row.place}: the split {cell!r} is not train, validation or test; "
                "pass --split-column none to ignore that column"
            )
        graph["split"] = parts[cell]
    graphs.summary += f"; split in column {wanted!r}"
    return {table.column(wanted, "--split-column")}


def _part(cell: str) -> str | None:
    return next((part for part, rule in PARTS.items() if re.fullmatch(rule, cell.lower())), None)


def _attach_targets(
    graphs: GraphList, rows: list[Row], table: SmilesTable, used: set[int | None]
) -> set[int]:
    from .labels import MAX_TABLE_CLASSES, label_column, set_labels  # pandas is a slow import

    if (wanted := table.options.targets) is None:
        chosen = _likely_targets(table, [row for row in rows if row.table is table], used)
    else:
        chosen = [] if _is_none(wanted) else [table.column(name, "--targets") for name in wanted]
    if names := [table.headings[k] or str(k + 1) for k in dict.fromkeys(chosen)]:
        cells = {
            name: list(_cells(rows, methodcaller("column", name, "--targets"))) for name in names
        }
        lines = [row.line for row in rows]
        source = " or ".join(map(str, dict.fromkeys(row.table.path for row in rows)))
        try:
            columns = {name: label_column(own, lines) for name, own in cells.items()}
            set_labels(graphs, columns, source, MAX_TABLE_CLASSES)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
        graphs.summary += f" from column{'s' * (len(names) > 1)} {_some(names)}"
        graphs.options = replace(graphs.options, targets=names)
    return set(chosen)


def _likely_targets(table: SmilesTable, rows: list[Row], used: set[int | None]) -> list[int]:
    """Empty if there is doubt: beside other numbers, whole ones may be ids or descriptors."""
    from .labels import HEADINGS, is_yes_or_no

    others = named(f"{COUNTER_HEADING}|{HEADING}|split", tuple(table.headings))
    free = sorted(set(range(len(table.headings))) - {*used, *others, *_name_columns(table)})
    values = {k: own for k in free if (own := {row.cells[k] for row in rows} - {""})}
    binary = [k for k, own in values.items() if is_yes_or_no(own)]
    if len(values) in (1, len(binary)):
        return list(values)
    if len(headed := [k for k in values if table.headings[k].lower() in HEADINGS]) == 1:
        return headed
    numeric = [k for k, own in values.items() if k not in binary and any(map(is_number, own))]
    measured = [k for k in numeric if any(map(FRACTION.fullmatch, values[k]))]
    if not numeric:
        return binary
    return measured if measured == numeric and not binary else []


def _is_none(names: Iterable[str | int]) -> bool:
    return [str(name).lower() for name in names] == ["none"]


def _some(words: list[str]) -> str:
    more = len(words) - LINES_SHOWN
    return ", ".join(words[:LINES_SHOWN]) + f" and {more:,} more" * (more > 0)
