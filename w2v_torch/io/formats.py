"""Graph files that say what they are: Matrix Market, GML, GraphML, Pajek and graph6."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import scipy.io
import scipy.sparse

from .edgelist import parse_edge_list
from .pajek import parse_pajek
from .parsed import Parsed, ReadOptions
from .text import check_declared_nodes

Parser = Callable[[str, ReadOptions], list[Parsed]]


def parse(path: Path, text: str, options: ReadOptions) -> list[Parsed]:
    """The graphs in ``text``. Its opening decides the format, then the extension."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    by_opening = [parser for parser, opening, _ in FORMATS if re.match(opening, text, re.I)]
    by_suffix = [parser for parser, _, suffixes in FORMATS if suffix in suffixes]
    try:
        for parser in by_opening + by_suffix:
            return parser(text, options)
    except (nx.NetworkXError, ParseError) as error:
        raise ValueError(f"it is damaged or cut short: {error}") from None
    return [parse_edge_list(text, options)]


def _matrix_market(text: str, options: ReadOptions) -> list[Parsed]:
    data = re.sub(r"\A\s*%+MatrixMarket", "%%MatrixMarket", text, flags=re.I).encode() + b"\n"
    rows, columns, entries, layout, field, symmetry = scipy.io.mminfo(io.BytesIO(data))
    check_declared_nodes(max(rows, columns))
    if entries > len(data):
        raise ValueError(f"it declares {entries:,} entries but is too short to hold them")
    if rows != columns:
        raise ValueError(f"a {rows} x {columns} matrix is not an adjacency matrix")
    matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False))
    if symmetry != "general":
        matrix = scipy.sparse.tril(matrix)
    weight = None if field == "pattern" or options.weight is None else matrix.data
    if weight is not None and field == "complex":
        raise ValueError("its entries are complex; pass --weight none to ignore them")
    notes = ["Matrix Market"] + [f"weights from the {layout} entries"] * (weight is not None)
    names = [str(k) for k in range(1, rows + 1)] if rows <= 2 * entries else None
    return [Parsed(np.stack(matrix.coords), rows, weight, names, notes, symmetry != "general")]


def _gml(text: str, options: ReadOptions) -> list[Parsed]:
    # networkx refuses repeated edges unless told of them, and nodes whose labels are missing.
    text = re.sub(r"\bmultigraph\s+[01]\b", "", text, count=1)
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    return [_from_networkx(nx.parse_gml(text, label=None), "GML", options)]


def _graphml(text: str, options: ReadOptions) -> list[Parsed]:
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which could expand without limit")
    try:
        graph = nx.parse_graphml(text.lstrip(), force_multigraph=True)
    except KeyError as error:
        raise ValueError(f"it has an unknown attribute type or value, {error}") from None
    return [_from_networkx(graph, "GraphML", options)]


def _graph6(text: str, options: ReadOptions) -> list[Parsed]:
    graphs = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        try:
            if line and not re.fullmatch(r"(>>graph6<<)?[?-~]+", line):
                raise ValueError
            graphs += [nx.from_graph6_bytes(line.encode())] if line else []
        except (nx.NetworkXError, ValueError, IndexError):
            raise ValueError(f"line {number} is not a whole graph in graph6") from None
    if not graphs:
        raise ValueError("it holds no graphs")
    return [_from_networkx(graph, "graph6", options) for graph in graphs]


def _from_networkx(graph: nx.Graph, kind: str, options: ReadOptions) -> Parsed:
    number = {node: position for position, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    index = np.array([(number[u], number[v]) for u, v, _ in edges], int).reshape(-1, 2).T
    names = [str(node if label is None else label) for node, label in graph.nodes(data="label")]
    parsed = Parsed(index, len(number), None, names, [kind], not graph.is_directed())

    defaults = graph.graph.get("edge_default", {})
    present = {key.lower(): key for *_, found in edges for key in (*defaults, *found)}
    wanted = ("weight", "value") if options.weight == "auto" else (str(options.weight).lower(),)
    key = next((present[name] for name in wanted if name in present), None)
    if key is None and options.weight not in ("auto", None):
        raise ValueError(f"--weight {options.weight}: the edges have only {sorted(present)}")
    if key is not None and options.weight is not None:
        values = [found.get(key, defaults.get(key, 1)) for *_, found in edges]
        try:
            parsed.weight = np.fromiter(values, float)
        except (TypeError, ValueError):
            raise ValueError(f"attribute {key!r} is not a number; pass --weight none") from None
        parsed.notes.append(f"weights from attribute {key!r}")
    return parsed


FORMATS: list[tuple[Parser, str, tuple[str, ...]]] = [
    (_matrix_market, r"\s*%+MatrixMarket", (".mtx",)),
    (_gml, r"(\s*+(#|Creator|Version).*\n)*+\s*graph\s*\[", (".gml",)),
    (_graphml, r"\s*<(\?xml|graphml)", (".graphml",)),
    (parse_pajek, r"(\s*+[%#].*\n)*+\s*\*(network|vertices)\b", (".paj",)),
    (_graph6, r">>graph6<<", (".g6", ".graph6")),
]
