"""The rows of a table with a SMILES column, read one at a time."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .columns import SMILES
from .delimited import check_delimiter
from .formats import has_own_format
from .header import MAX_TITLE_ROWS, named
from .parsed import ReadOptions
from .text import read_lines

SUFFIXES = (".smi", ".smiles")
HEADING = r"\w*smiles\w*"
HEAD_LINES = 3 * MAX_TITLE_ROWS


@dataclass
class SmilesTable:
    """Where a file's rows begin, and what its columns are.

    Attributes:
        headings: Without a header, the columns' numbers from 1.
        smiles: The position of the SMILES.
        start: How many lines precede the first row.
        is_list: A ``.smi`` file without a header, in which a name may follow each SMILES.
    """

    path: Path
    options: ReadOptions
    delimiter: str
    headings: list[str]
    smiles: int
    start: int
    is_list: bool = False

    def column(self, name: str | int, flag: str) -> int:
        """The position of the column that has this heading, or this number from 1."""
        found = _matches(name, self.headings)
        if len(found) != 1:
            problem = "several columns are" if found else "no column is"
            listed = ", ".join(filter(None, self.headings))[:200]
            raise ValueError(f"{self.path}: {problem} {name!r}; with {flag}, choose from {listed}")
        return found[0]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank or a comment: its line, and a cell for each heading."""
        lines = islice(read_lines(self.path, self.options.encoding), self.start, None)
        reader, line = _reader(lines, self.delimiter), self.start + 1
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if any(cells) and not self._is_comment(cells):
                    yield line, self._fitted(cells, line)
                line = self.start + reader.line_num + 1
        except csv.Error as error:
            problem = f"line {line} has a stray quote or an overlong field ({error})"
            raise ValueError(f"{self.path}: {problem}") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    def _is_comment(self, cells: list[str]) -> bool:
        """No SMILES starts with a comment mark, but a name may."""
        marks = "#" if self.options.comments is None else self.options.comments
        may_be_named = self.smiles > 0 and len(cells) == len(self.headings)
        return cells[0].startswith(tuple(marks)) and not may_be_named

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        width = len(self.headings)
        if self.is_list and self.delimiter == " ":
            return [cells[0], " ".join(cells[1:]).strip()]
        if any(cells[width:]) or (len(cells) < width and not self.is_list):
            advice = "is the file cut short?" if len(cells) < width else "is a quote missing?"
            raise ValueError(f"line {line} has {len(cells)} fields, not {width}; {advice}")
        return cells if len(cells) == width else (cells + [""] * width)[:width]


def find_table(path: Path, options: ReadOptions) -> SmilesTable | None:
    """None unless the file's name, its header or ``smiles_column`` says that it holds SMILES."""
    if options.columns or not path.is_file():
        return None
    try:
        head = list(islice(read_lines(path, options.encoding), HEAD_LINES))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if has_own_format(path, "".join(head)):
        return None
    is_list = path.name.lower().removesuffix(".gz").endswith(SUFFIXES)
    wanted = options.smiles_column
    is_numbered = str(wanted).isdecimal()
    if options.header is not False and not is_numbered:
        if table := _under_header(path, head, options):
            return table
        if wanted is not None and not is_list:
            raise ValueError(f"{path}: no column is headed {wanted!r}; pass --smiles-column")
    if not (is_list or is_numbered):
        return None

    start = next((k for k, line in enumerate(head) if line.strip()[:1] not in ("", "#")), None)
    if start is None:
        raise ValueError(f"{path}: it holds no molecules")
    delimiter, cells = _split(head[start], options, "\t" if is_list else "\t;,|")
    width = 2 if is_list and (delimiter == " " or len(cells) == 1) else len(cells)
    numbers = [str(k + 1) for k in range(width)]
    table = SmilesTable(path, options, delimiter, numbers, 0, start, is_list)
    table.smiles = table.column(str(wanted) if is_numbered else 1, "--smiles-column")
    if options.header:
        table.headings, table.start, table.is_list = cells, start + 1, False
    elif options.header is None and not is_list and not _is_smiles(cells, table.smiles):
        raise ValueError(f"{path}: line {start + 1} may be a header; pass --header or --no-header")
    return table


def _under_header(path: Path, head: list[str], options: ReadOptions) -> SmilesTable | None:
    """The header is the last line with the right heading above the first SMILES under it."""
    table, matches = None, []
    word = str(options.smiles_column or "smiles").lower()
    for number, line in enumerate(head):
        if table and _is_smiles(_split(line, options, table.delimiter)[1], table.smiles):
            break
        if word in line.lower():
            delimiter, cells = _split(line, options, "\t;,|")
            if found := _smiles_columns(cells, options.smiles_column):
                while not cells[-1]:
                    cells.pop()
                matches = found
                table = SmilesTable(path, options, delimiter, cells, found[0], number + 1)
    else:
        if table is None:
            return None
        below = (_split(line, options, table.delimiter)[1] for line in head[table.start :])
        has_others = any(any(cells[table.smiles : table.smiles + 1]) for cells in below)
        if has_others and options.smiles_column is None and len(table.headings) > 1:
            return None  # "smiles" may be a node's name, or a word in a comment
    if len(matches) > 1:
        both = " and ".join(table.headings[k] for k in matches)
        raise ValueError(f"{path}: {both} may each be the molecules; pass --smiles-column")
    for number, line in enumerate(head[: table.start - 1], 1):
        cells = _split(line, options, table.delimiter)[1]
        if len(cells) == len(table.headings) and _is_smiles(cells, table.smiles):
            raise ValueError(f"{path}: line {number} holds a molecule, but is above the header")
    return table


def _smiles_columns(cells: list[str], wanted: str | int | None) -> list[int]:
    if wanted is not None:
        return _matches(wanted, cells)
    return named("smiles", tuple(cells)) or named(HEADING, tuple(cells))


def _matches(name: str | int, headings: Sequence[str]) -> list[int]:
    """By heading, in the same case if there is one; failing that, by number."""
    name = str(name).strip()
    exact = [k for k, heading in enumerate(headings) if heading == name]
    folded = [k for k, heading in enumerate(headings) if heading.casefold() == name.casefold()]
    return exact or folded or [k for k in range(len(headings)) if str(k + 1) == name]


def _is_smiles(cells: list[str], position: int) -> bool:
    words = "".join(cells[position : position + 1]).split()
    return bool(words and SMILES.fullmatch(words[0]) and re.search("[A-Za-z]", words[0]))


def _split(line: str, options: ReadOptions, candidates: str) -> tuple[str, list[str]]:
    """The commonest of the ``candidates`` in ``line``, or else a blank, and the cells."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    delimiter = max(candidates, key=unquoted.count)
    delimiter = check_delimiter(options.delimiter or (delimiter if delimiter in unquoted else " "))
    try:
        return delimiter, [cell.strip() for cell in next(_reader([line], delimiter))]
    except csv.Error:
        return delimiter, [line.strip()]


def _reader(lines: "Iterator[str] | list[str]", delimiter: str) -> "csv._reader":  # type: ignore[name-defined]
    def tidy(line: str) -> str:
        if delimiter == " ":
            return line.replace("\t", " ").strip() + "\n"
        # csv allows no blanks after a closing quote.
        return re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line) if '" ' in line else line

    return csv.reader(map(tidy, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
