"""Graphs whose nodes and edges carry named attributes. Only those that are used are parsed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .features import attribute_names
from .numerals import to_weights
from .parsed import Parsed, ReadOptions

Attributes = dict[str, str]


class Node(NamedTuple):
    place: str  # where the file has it, for messages
    id: str | None
    attributes: Attributes


class Edge(NamedTuple):
    place: str
    source: str | None
    target: str | None
    two_way: bool
    attributes: Attributes


def attributed_graph(
    kind: str, nodes: list[Node], edges: list[Edge], options: ReadOptions
) -> Parsed:
    number: dict[str | None, int] = {}
    names = []
    for place, key, attributes in nodes:
        if key is None or key in number:
            raise ValueError(f"{place}: a node's id is missing or repeated")
        number[key] = len(number)
        is_serial = re.fullmatch(r"n?\d+", key)  # igraph and Cytoscape keep the name apart
        names.append(attributes.get("label", attributes.get("name", key) if is_serial else key))
    for edge in edges:
        for end in (edge.source, edge.target):
            if end not in number:
                raise ValueError(f"{edge.place}: an edge ends at {end!r}, which is not a node")
    index = np.array([(number[edge.source], number[edge.target]) for edge in edges], int)
    of_edges = [(edge.place, edge.attributes) for edge in edges]
    weight, notes = attribute_weights(of_edges, options)
    chosen = {"id", "label", "name", *attribute_names(options.node_features)}
    if unused := sorted({key for node in nodes for key in node.attributes} - chosen):
        notes.append(f"unused node attributes: {', '.join(unused)}")
    two_way = np.array([edge.two_way for edge in edges], bool)
    return Parsed(
        index.reshape(-1, 2).T,
        len(names),
        weight,
        names,
        [kind, *notes],
        two_way=two_way,
        node_attributes=[(n.place, n.attributes) for n in nodes] if options.node_features else None,
        edge_attributes=of_edges if options.edge_features else None,
    )


def attribute_weights(
    edges: list[tuple[str, Attributes]],
    options: ReadOptions,
    usual: Sequence[str] = ("weight", "value"),
) -> tuple[np.ndarray | None, list[str]]:
    """Weights and notes, from each edge's place and attributes; a missing weight is 1."""
    present = sorted({key for _, attributes in edges for key in attributes})
    wanted = usual if options.weight == "auto" else [str(options.weight)]
    matches = [key for name in wanted for key in present if key.lower() == name.lower()]
    matches.sort(key=lambda key: key != wanted[0])
    if options.weight not in ("auto", None) and edges and not matches:
        raise ValueError(f"--weight {options.weight}: the edges have only {present}")
    key = matches[0] if matches and options.weight is not None else None
    unused = [
        name for name in present if name not in (key, *attribute_names(options.edge_features))
    ]
    notes = [f"unused edge attributes: {', '.join(unused)}"] if unused else []
    if key is None:
        return None, notes
    weight = to_weights([found.get(key, "1").strip() for _, found in edges], lambda k: edges[k][0])
    is_partial = any(key not in found for _, found in edges)
    return weight, [f"weights from attribute {key!r}" + ", or else 1" * is_partial, *notes]
