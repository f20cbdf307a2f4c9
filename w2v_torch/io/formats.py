"""Picks a file's reader by its opening, or else by its extension."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .edgelist import parse_edge_list
from .gml import parse_gml
from .graphml import parse_graphml
from .matrix_market import parse_matrix_market
from .pajek import parse_pajek
from .parsed import Parsed, ReadOptions

Parser = Callable[[str, ReadOptions], list[Parsed]]


def parse(path: Path, text: str, options: ReadOptions) -> list[Parsed]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    by_opening = [parser for parser, opening, _ in FORMATS if re.match(opening, text, re.I)]
    by_suffix = [parser for parser, _, suffixes in FORMATS if suffix in suffixes]
    if not (by_opening or by_suffix or options.columns):
        _check_not_foreign(text, suffix)
    graphs = [*by_opening, *by_suffix, parse_edge_list][0](text, options)
    if not graphs:
        raise ValueError("it holds no graphs")
    return graphs


def has_own_format(path: Path, opening: str) -> bool:
    """Whether the file is known not to be a delimited table."""
    name = path.name.lower().removesuffix(".gz")
    return any(re.match(rule, opening, re.I) or name.endswith(ends) for _, rule, ends in FORMATS)


def _check_not_foreign(text: str, suffix: str) -> None:
    kinds = (kind for kind, opening in FOREIGN_OPENINGS.items() if re.match(opening, text))
    if kind := next(kinds, FOREIGN_SUFFIXES.get(suffix)):
        raise ValueError(
            f"it seems to be {kind}, which is not read; save it as GraphML, or pass "
            "--columns if it is an edge list"
        )


def _parse_graph6(text: str, options: ReadOptions) -> list[Parsed]:
    import networkx as nx  # a slow import

    graphs = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        try:
            if line and not re.fullmatch(r"(>>graph6<<)?[?-~]+", line):
                raise ValueError
            graphs += [nx.from_graph6_bytes(line.encode())] if line else []
        except (nx.NetworkXError, ValueError, IndexError):
            kin = "; it seems to be sparse6" * line.startswith((":", ">>sparse6"))
            raise ValueError(f"line {number} is not a whole graph in graph6{kin}") from None
    return [
        Parsed(
            np.array(graph.edges, int).reshape(-1, 2).T,
            len(graph),
            node_names=list(map(str, graph)),
            notes=["graph6"],
            symmetric=True,
        )
        for graph in graphs
    ]


FORMATS: list[tuple[Parser, str, tuple[str, ...]]] = [
    (parse_matrix_market, r"\s*%+MatrixMarket", (".mtx",)),
    (parse_gml, r"(\s*+(#|Creator|Version).*\n)*+\s*(Creator.*)?graph\s*\[", (".gml",)),
    (parse_graphml, r"\s*<(\?xml|!--|!doctype|graphml|gexf|html)", (".graphml",)),
    (
        parse_pajek,
        r"(\s*+[%#].*\n)*+\s*\*(network|vertices|description|partition|vector)\b",
        (".paj",),
    ),
    (_parse_graph6, r">>graph6<<", (".g6", ".graph6")),
]

# Formats whose lines could pass for edges, by their openings or else by their extensions.
FOREIGN_OPENINGS = {
    "JSON": r'\s*(\[\s*[\[\]{("]|\{\s*["}]|\[\d+,)',
    "sparse6": r">>sparse6<<|:[?-~]+(\n|\Z)",
    "digraph6": r">>digraph6<<|&[?-~]+(\n|\Z)",
    "Graphviz DOT": r"(/[/*].*\n)*\s*(strict )?(di)?graph\b.*\{\s",
    "DIMACS": r"(c\b.*\n)*p (edge|col|sp|max|min|tw) \d+ \d+",
    "LEDA": r"LEDA\.GRAPH",
    "UCINET DL": r"(?i)dl\s+n\s*=",
    "GDF": r"nodedef>",
    "an adjacency list": r"#.*\n# GMT ",
    "a Git LFS pointer": r"version https://git-lfs",
}
FOREIGN_SUFFIXES = {".tgf": "TGF", ".lgl": "LGL", ".adjlist": "an adjacency list"}
