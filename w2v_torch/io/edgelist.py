"""Edge lists: decides which rows are edges and what the columns mean, or says why it cannot."""

import re

import numpy as np
import pandas as pd

from .delimited import read_cells, to_numbers
from .parsed import Parsed, ReadOptions

SOURCE = r"source|src|from|start|origin|sender"
TARGET = r"target|tgt|dst|dest|destination|to|end|receiver|recipient"
ENDPOINT = r"(node|vertex|id|user|name|protein|gene)(id)?[12ab]"
WEIGHT = r"(edge)?weights?|w"
NOT_WEIGHT = r"(edge)?id|key|index|label|type|kind|year|date|time|datetime|timestamp|"
MAX_TITLE_ROWS = 10
INTEGER = r"(?:0|[1-9][0-9]{0,17})"


def parse_edge_list(text: str, options: ReadOptions) -> Parsed:
    text = _without_networkx_attributes(text)
    is_bipartite = re.match(r"% *bip\b", text)  # KONECT numbers the two sides separately
    plain = ReadOptions(encoding=options.encoding, directed=options.directed)
    if options == plain and not is_bipartite and (parsed := _integer_pairs(text)):
        return parsed

    cells = read_cells(text, options)
    first, header = _find_first_edge(cells, options)
    notes = [f"{first} header or title line{'s' * (first > 1)} skipped"] if first else []
    cells = cells.iloc[first:]
    if cells.empty:
        raise ValueError("it holds no edges")
    if header and (repeated := (cells == header).all(axis=1)).any():
        raise ValueError(f"line {repeated.idxmax()} repeats the header")
    cells = cells.loc[:, (cells != "").any(axis=0) | (cells.columns < 2)]

    ends = _end_columns(cells, header, options)
    if (missing := (cells[ends] == "").any(axis=1)).any():
        raise ValueError(f"line {missing.idxmax()} does not name two nodes; is the file cut short?")
    column = _weight_column(cells, header, ends, options)
    weight = None
    if column is not None:
        weight = _weights(cells[column])
        notes.append(f"weights from column {repr(header[column]) if header else column + 1}")

    names = cells[ends].to_numpy(dtype=object)
    if is_bipartite:
        names = np.array(["left ", "right "], dtype=object) + names
        notes.append("bipartite")
    edges, node_names = _number_nodes(names)
    return Parsed(edges, len(node_names), weight, node_names, notes)


def _integer_pairs(text: str) -> Parsed | None:
    """The commonest file has nothing to decide, and pandas takes milliseconds over a small one."""
    rows = re.sub(r"\A([#%] .*\n)*", "", text).rstrip("\n")
    first = re.match(r"[0-9]+([ \t,])", rows)
    if not first or re.search(rf"^(?!{INTEGER}{first[1]}{INTEGER} ?$)", rows, re.M):
        return None
    numbers = np.fromstring(rows.replace(",", " "), np.int64, sep=" ")
    ids, edges = np.unique(numbers, return_inverse=True)
    return Parsed(edges.reshape(-1, 2).T, len(ids), None, list(map(str, ids.tolist())))


def _without_networkx_attributes(text: str) -> str:
    """``nx.write_edgelist`` ends lines in a dict, whose weight becomes a plain column here."""
    if "{" not in text:
        return text
    default = "1" if "'weight': " in text else ""

    def weight(attributes: re.Match[str]) -> str:
        found = re.search(r"'weight': (?:np\.\w+\()?([^,)}]+)", attributes[0])
        return found[1] if found else default

    return re.sub(r"(?<=[ \t,;])\{('.*)?\}[ \t]*$", weight, text, flags=re.M)


def _matches(pattern: str, cell: str) -> bool:
    return re.fullmatch(pattern, re.sub(r"[\W_]", "", cell.lower())) is not None


def _named(role: str, row: list[str]) -> list[int]:
    pattern = rf"({role})(node|vertex)?(id|name)?"
    return [k for k, cell in enumerate(row) if _matches(pattern, cell)]


def _is_header(row: list[str]) -> bool:
    return bool(_named(SOURCE, row) and _named(TARGET, row)) or len(_named(ENDPOINT, row)) >= 2


def _find_first_edge(cells: pd.DataFrame, options: ReadOptions) -> tuple[int, list[str] | None]:
    """How many rows precede the edges, and which of them is the header."""
    if cells.shape[1] < 2:
        raise ValueError(f"line {cells.index[0]} does not name two nodes; try --delimiter")
    if options.header is False:
        return 0, None
    rows = cells.iloc[:MAX_TITLE_ROWS].to_numpy().tolist()
    for position, row in enumerate(rows):
        if _is_header(row):
            return position + 1, row
    body = cells.iloc[min(MAX_TITLE_ROWS, len(cells) // 2) :].iloc[:1000]
    width = int((body != "").sum(axis=1).median())
    numeric = [k for k in body if to_numbers(body[k]).notna().all()]
    header = None
    for position, row in enumerate(rows):
        filled = sum(map(bool, row))
        is_text = np.isnan(to_numbers(pd.Series(row, dtype=str)).to_numpy())
        others = cells.iloc[position + 1 :, :2]
        is_new = not others.isin(row[:2]).to_numpy().any() and len(others) > 0
        if options.header and filled >= min(width, 2) and filled + 1 >= width:
            return position + 1, row
        if filled < 2 and is_text.all():
            continue
        if numeric and is_text[numeric].all() and is_text[:2].all() and is_new:
            header = row if filled + 1 >= width else None
            continue
        if header is None and is_new and is_text[:2].all() and not numeric:
            raise ValueError(
                f"line {cells.index[position]} ({row[0]!r}, {row[1]!r}) may be a header or an "
                "edge; pass --header or --no-header"
            )
        if position == 0 and is_new and set(numeric) >= {0, 1} and is_text[:2].any():
            raise ValueError(
                f"line {cells.index[0]} ({row[0]!r}, {row[1]!r}) may be a title or an edge; "
                "pass --header to skip it, or --no-header"
            )
        return position, header
    return len(rows), header


def _column(flag: str, wanted: str | int, cells: pd.DataFrame, header: list[str] | None) -> int:
    names = [name.lower() for name in header or []]
    if str(wanted).lower() in names:
        position = names.index(str(wanted).lower())
    else:
        position = int(wanted) - 1 if str(wanted).isdecimal() else -1
    if position not in cells:
        known = f"one of {header} or " if header else ""
        raise ValueError(f"{flag} {wanted}: expected {known}a number from 1 to {cells.shape[1]}")
    return position


def _end_columns(cells: pd.DataFrame, header: list[str] | None, options: ReadOptions) -> list[int]:
    if options.columns is not None:
        if len(options.columns) != 2:
            raise ValueError("--columns takes two columns: the source and the target")
        return [_column("--columns", wanted, cells, header) for wanted in options.columns]
    if header is None:
        return [0, 1]
    if _named(SOURCE, header) and _named(TARGET, header):
        return [_named(SOURCE, header)[0], _named(TARGET, header)[0]]
    free = [k for k in cells if header[k] and not _matches(WEIGHT, header[k])]
    if len(free) < 2:
        raise ValueError(f"the header {header} does not name two node columns; pass --columns")
    return named[:2] if len(named := _named(ENDPOINT, header)) >= 2 else free[:2]


def _weight_column(
    cells: pd.DataFrame, header: list[str] | None, ends: list[int], options: ReadOptions
) -> int | None:
    if options.weight != "auto":
        return (
            None if options.weight is None else _column("--weight", options.weight, cells, header)
        )
    extra = [k for k in cells if k not in ends]
    if header:
        if named := [k for k in extra if _matches(WEIGHT, header[k])]:
            return named[0]
        extra = [k for k in extra if not _matches(NOT_WEIGHT, header[k])]
    numbers = {k: values for k in extra if (values := to_numbers(cells[k])).notna().any()}
    if not numbers:
        if not header and extra and (ragged := (cells[extra] == "").any(axis=1)).any():
            line = ragged.ne(ragged.iloc[0]).idxmax()
            raise ValueError(
                f"line {line} has a different number of fields; quote names that hold spaces, "
                "or pass --weight none to read only the first two"
            )
        return None
    column, values = next(iter(numbers.items()))
    if not header and len(numbers) == 1 and not _are_timestamps(values):
        return column
    described = "; ".join(
        f"column {repr(header[k]) if header else k + 1} {_describe(v)}" for k, v in numbers.items()
    )
    raise ValueError(
        f"it is not clear what gives the edge weights: {described}. "
        "Pass --weight none to ignore them, or --weight COLUMN"
    )


def _are_timestamps(values: pd.Series) -> bool:
    return bool(values.min() > 1e8 and values.max() < 10 * values.min())


def _describe(values: pd.Series) -> str:
    if _are_timestamps(values):
        return "looks like timestamps"
    return "has negative values" if values.min() < 0 else "holds numbers"


def _weights(cells: pd.Series) -> np.ndarray:
    values = to_numbers(cells)
    if (invalid := ~((values >= 0) & (values < np.inf))).any():
        line = invalid.idxmax()
        problem = "negative" if values[line] < 0 else "not a finite number"
        found = f"the weight {cells[line]!r} is {problem}" if cells[line] else "there is no weight"
        raise ValueError(f"line {line}: {found}; pass --weight none to ignore weights")
    with_comma = cells[cells.str.contains(",")]
    if len(with_comma) and with_comma.str.fullmatch(r"[1-9]\d{0,2},\d{3}").all():
        raise ValueError(
            f"line {with_comma.index[0]}: the comma in the weight {with_comma.iloc[0]!r} may mark "
            "decimals or thousands; save the file with plain numbers"
        )
    return values.to_numpy()


def _number_nodes(names: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Edges ``[2, E]`` and names; nodes are sorted by name, numerically if all are integers."""
    codes, unique = pd.factorize(names.ravel())
    labels = pd.Series(unique, dtype=str)
    if labels.str.fullmatch(r"\d+(\.0)?").all():  # a column that passed through floats ends in .0
        labels = labels.str.removesuffix(".0")
        ordered = sorted(set(labels), key=lambda label: (len(label), label))
    else:
        ordered = sorted(labels)
    return pd.Index(ordered).get_indexer(labels)[codes].reshape(-1, 2).T, ordered
