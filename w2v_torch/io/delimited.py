"""Splits delimited text into cells, keeping line numbers."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .numerals import is_number
from .parsed import ReadOptions

SAMPLE_LINES = 200

Row = tuple[str, ...]


@dataclass
class Table:
    """Stripped cells, without blank rows, blank columns, or blank cells at the end of a row."""

    rows: list[Row]
    lines: list[int]
    delimiter: str

    def column(self, position: int) -> list[str]:
        return [row[position] if position < len(row) else "" for row in self.rows]

    def after(self, count: int) -> "Table":
        return Table(self.rows[count:], self.lines[count:], self.delimiter)

    def quote(self, position: int) -> str:
        """A row as a message shows it."""
        return f"line {self.lines[position]} ({self.delimiter.join(self.rows[position])[:60]!r})"


def read_table(text: str, options: ReadOptions) -> Table:
    body = re.sub(r"\Asep=.$", "", without_comments(text, options), flags=re.M)  # Excel's hint
    delimiter = check_delimiter(options.delimiter or _find_delimiter(body))
    rows = dict(_split_rows(body, delimiter))
    if not rows:
        raise ValueError("it holds no rows")
    table = Table(_without_blank_columns(list(rows.values())), list(rows), delimiter)
    if options.comments is None and ("#" in text or "%" in text):
        _check_comments(text, table)
    return table


def check_delimiter(typed: str) -> str:
    if len(delimiter := typed.replace("\\t", "\t")) != 1:
        raise ValueError(f"--delimiter must be one character, got {delimiter!r}")
    return delimiter


def without_comments(text: str, options: ReadOptions) -> str:
    marks = "#%" if options.comments is None else options.comments
    for mark in map(re.escape, filter(text.__contains__, marks)):
        text = re.sub(rf"^[ \t]*{mark}.*|[ \t]{mark} .*", "", text, flags=re.M)
    return text


def comment_or_name(line: int, mark: str) -> ValueError:
    return ValueError(
        f"line {line}: {mark} may start a comment or be part of a name; "
        f"pass --comments '' to read it, or --comments '{mark}' to skip it"
    )


def _split_rows(body: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each row that is not blank, with the line on which it starts."""
    if delimiter == " ":
        body = body.replace("\t", " ")
    if '"' in body:  # csv allows no blanks after a closing quote
        body = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', body, flags=re.M)
    lines = (line + "\n" for line in body.split("\n"))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield line, tuple(map(str.strip, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a stray quote or an overlong field ({error})") from None


def _without_blank_columns(rows: list[Row]) -> list[Row]:
    widest = max(rows, key=len)
    if all(widest):
        return rows
    filled = {k for row in rows for k, cell in enumerate(row) if cell}
    return [tuple(cell for k, cell in enumerate(row) if k in filled) for row in rows]


def _find_delimiter(body: str) -> str:
    """The first candidate that splits most lines; titles come first, so later lines decide."""
    head = body.lstrip().split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
    sample = [re.sub(r'"[^"]*"', "q", line.strip()) for line in head if line.strip(" \t,;")]
    lines = sample[len(sample) // 2 :]
    if all(re.fullmatch(r"[^\s,;|]+ +[^\s,;|]+ +\d+(,\d+)?|\d+ +\d+\t[-\d.\s]+", s) for s in lines):
        return " "  # a comma is a decimal one, and a tab is one more blank
    for delimiter in "\t;,|":
        if sum(delimiter in line.strip(delimiter) for line in lines) * 2 >= len(lines):
            if delimiter != "\t" and _may_be_in_names(delimiter, sample):
                raise ValueError(
                    f"{sample[0][:60]!r} may be split at blanks or at {delimiter!r}; "
                    "pass --delimiter"
                )
            return delimiter
    return " "


def _may_be_in_names(delimiter: str, lines: list[str]) -> bool:
    """Whether blanks split the lines evenly, into names of which all or only some hold it."""
    rows = [re.sub(rf" *[{delimiter}] *", delimiter, line).split() for line in lines]
    if len(rows[0]) < 2 or len(set(map(len, rows))) > 1:
        return False
    is_in_all = all(delimiter in name.strip(delimiter) for row in rows for name in row[:2])
    return is_in_all or not all(delimiter in line for line in lines)


def _check_comments(text: str, table: Table) -> None:
    """Where names such as hashtags hold a comment mark, a comment may be data."""
    names = {name for row in table.rows for name in row[:2]}
    for mark in "#%":
        starts_names = any(name.startswith(mark) for name in names)
        for number, line in enumerate(text.split("\n") if mark in text else [], 1):
            if re.match(rf"\s*{mark}[^\s{mark}]", line):
                cells = [cell.strip(' "') for cell in line.strip().split(table.delimiter)]
                is_row = len(cells) == len(table.rows[-1]) > 1 and not is_number(cells[0][1:])
                joins_node = is_row and cells[1] in names and cells[0][1:] not in names
                if starts_names or joins_node or (is_row and cells[1].startswith(mark)):
                    raise comment_or_name(number, mark)
            elif table.delimiter != " " and f" {mark} " in line and line.lstrip()[0] not in "#%":
                last = line.split(f" {mark} ")[0].split(table.delimiter)[-1].strip()
                if last and not is_number(last):
                    raise comment_or_name(number, mark)
