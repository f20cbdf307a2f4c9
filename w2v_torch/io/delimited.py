"""Splits delimited text into cells, keeping line numbers."""

import csv
import io
import re

import pandas as pd

from .parsed import ReadOptions

SAMPLE_LINES = 200


def read_cells(text: str, options: ReadOptions) -> pd.DataFrame:
    """Stripped text cells indexed by line number, without comments, blank rows or blank columns."""
    marks = "#%" if options.comments is None else options.comments
    mark = f"[{re.escape(marks)}]"
    body = re.sub(rf"^[ \t]*{mark}.*|[ \t]+{mark} .*", "", text, flags=re.M) if marks else text
    body = re.sub(r"\Asep=.$", "", body, flags=re.M)  # Excel's hint
    sample = _sample(body)
    if not sample:
        raise ValueError("it holds no rows")
    delimiter = (options.delimiter or _find_delimiter(sample)).replace("\\t", "\t")
    if len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character, got {delimiter!r}")
    try:
        cells = pd.read_csv(
            io.StringIO(body),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            names=range(max(len(_split(line, delimiter)) for line in sample)),
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise ValueError(str(error).split("error: ")[-1].strip()) from None
    cells = cells.fillna("").apply(lambda column: column.str.strip()).set_axis(cells.index + 1)
    if marks and options.comments is None:
        _check_comments(text, cells, delimiter)
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    return cells.set_axis(range(cells.shape[1]), axis=1)


def to_numbers(cells: pd.Series) -> pd.Series:
    """Floats, with NaN for anything else; a decimal comma is read as a point."""
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)


def _sample(body: str) -> list[str]:
    head = body.lstrip().split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
    return [line for line in head if line.strip(" \t,;")]


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _find_delimiter(sample: list[str]) -> str:
    """The first candidate that splits most lines; titles come first, so later lines decide."""
    lines = sample[len(sample) // 2 :]
    if all(re.fullmatch(r"\s*[^\s,;]+ +[^\s,;]+ +\d+,\d+\s*", line) for line in lines):
        return " "  # the comma is a decimal one
    for delimiter in "\t;,|":
        counts = [sum(bool(cell.strip()) for cell in _split(line, delimiter)) for line in lines]
        if sum(count >= 2 for count in counts) * 2 >= len(lines):
            return delimiter
    return " "


def _check_comments(text: str, cells: pd.DataFrame, delimiter: str) -> None:
    """Where names such as hashtags start with a comment mark, a comment may be a row."""
    for mark in "#%":
        suspect = re.search(rf"^{mark}[^\s{mark}].*", text, re.M)
        if suspect is None:
            continue
        others = [*_split(suspect[0], delimiter)[1:2], *cells.iloc[:, :2].to_numpy().ravel()]
        if any(name.startswith(mark) for name in others):
            line = text.count("\n", 0, suspect.start()) + 1
            raise ValueError(
                f"line {line} may be a comment or a name that starts with {mark}; "
                f"pass --comments '' to read it, or --comments '{mark}' to skip it"
            )
