"""Matrix Market. SciPy's reader takes ``1.5D+02`` for 1.5, and ignores the rest of a line."""

import re

import numpy as np

from .numerals import NUMBER, are_counts, is_zero, to_weights
from .parsed import Parsed, ReadOptions, check_declared_nodes, numbered_names

BANNER = re.compile(
    r"\s*%+MatrixMarket +matrix +(coordinate|array) +(pattern|integer|real|double|complex) +"
    r"(general|symmetric|skew-symmetric|hermitian)\b".replace(" +", r"[ \t]+"),
    re.I,
)


def parse_matrix_market(text: str, options: ReadOptions) -> list[Parsed]:
    banner = BANNER.match(re.sub("unsigned-(?=integer)", "", text[:200]))
    if not banner or (banner[1] + banner[2]).lower() == "arraypattern":
        raise ValueError("line 1 is not like '%%MatrixMarket matrix coordinate real general'")
    layout, field, symmetry = map(str.lower, banner.groups())
    is_weighted = field != "pattern" and options.weight is not None
    if is_weighted and (field == "complex" or symmetry == "skew-symmetric"):
        kind = "complex" if field == "complex" else "negative on one side"
        raise ValueError(f"its entries are {kind}; pass --weight none to ignore them")

    is_sparse = layout == "coordinate"
    size, entries, body = _split_size(text, is_sparse, symmetry)
    indices, values = 2 * is_sparse, {"pattern": 0, "complex": 2}.get(field, 1)
    words = _words(body, indices, values, entries, ignore_rest=options.weight is None)
    if is_sparse:
        edges = np.array(words[:2], np.int64).reshape(2, -1) - 1
        if (outside := ((edges < 0) | (edges >= size)).any(0)).any():
            line = _lines(body)[outside.argmax()]
            raise ValueError(f"line {line}: a row or column is not a number from 1 to {size}")
        kept = np.ones(entries, bool)
    else:
        # Entries run down the columns, from the diagonal on if the rest is implied.
        first = {"general": -size, "skew-symmetric": 1}.get(symmetry, 0)
        edges = np.stack(np.triu_indices(size, first))[::-1]
        kept = np.array([not all(map(is_zero, parts)) for parts in zip(*words, strict=True)], bool)

    weight = None
    notes = ["Matrix Market"]
    if is_weighted:
        weight = to_weights(words[-1], lambda k: f"line {_lines(body)[k]}")
        if field == "integer" and (huge := weight > 2**63).any():
            line = _lines(body)[huge.argmax()]
            raise ValueError(f"line {line}: the integer is past 64 bits; call the matrix 'real'")
        weight = weight[kept]
        notes.append(f"weights from the {layout} entries")
    names = numbered_names(size, text)
    return [Parsed(edges[:, kept], size, weight, names, notes, symmetry != "general")]


def _split_size(text: str, is_sparse: bool, symmetry: str) -> tuple[int, int, str]:
    """The declared nodes and entries, and the text with all but the entries blanked."""
    body = re.sub(r"%.*", "", text)
    line = re.search(r"\S.*", body)
    # Network Repository puts the size in the last comment.
    comments = "\n".join(text.split("\n", body.count("\n", 0, line.start()))[:-1]) if line else ""
    words = comments.rstrip().rpartition("\n")[2].lstrip("% ").split()
    if not (len(words) == 3 and are_counts(words) and int(words[2]) == len(_lines(body))):
        words = line[0].split() if line else []
        if not line or len(words) != 2 + is_sparse or not are_counts(words):
            raise ValueError("its size line is missing or damaged; is the file cut short?")
        body = body[: line.start()] + body[line.end() :]
    rows, columns = int(words[0]), int(words[1])
    check_declared_nodes(max(rows, columns))
    if rows != columns:
        raise ValueError(f"a {rows} x {columns} matrix is not an adjacency matrix")
    triangle = rows * (rows - 1) // 2
    dense = {"general": rows * rows, "skew-symmetric": triangle}.get(symmetry, triangle + rows)
    return rows, int(words[2]) if is_sparse else dense, body


def _lines(body: str) -> list[int]:
    return [number for number, line in enumerate(body.split("\n"), 1) if line.strip()]


def _words(
    body: str, indices: int, values: int, entries: int, ignore_rest: bool
) -> list[list[str]]:
    """The entries' fields, by column."""
    fields = [r"[0-9]{1,18}+"] * indices + [r"\S++" if indices else NUMBER.pattern] * values
    entry = r"[ \t]*" + r"[ \t]+".join(fields)
    if ignore_rest and indices:
        body = re.sub(rf"^({entry})[ \t]+\S.*", r"\1", body, flags=re.M)
    understood = re.match(rf"(?:(?:{entry})?[ \t]*(?:\n|\Z))*+", body)
    if understood and (odd := body[understood.end() :].partition("\n")[0]):
        line = understood[0].count("\n") + 1
        raise ValueError(
            f"line {line} ({odd[:60]!r}) is not the {indices} indices and {values} values that "
            "line 1 declares; --weight none ignores further fields"
        )
    words = body.split()
    if (found := len(words) // len(fields)) != entries:
        length = "short" if found < entries else "long"
        raise ValueError(f"it declares {entries:,} entries but is too {length}, with {found:,}")
    return [words[k :: len(fields)] for k in range(len(fields))]
