"""GML. networkx's reader takes ``2e-07`` for 2, and fails on attributes that are not needed."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .attributes import Attributes, Edge, Node, attributed_graph
from .parsed import SEVERAL, Parsed, ReadOptions

GAP = r"(?:\s|#.*)*+"
ENTRY = re.compile(rf'{GAP}(?:(\])|([A-Za-z_][^\s"\[\]]*+){GAP}(\[|"[^"]*"|[^\s"\[\]]+)|\Z)')


@dataclass
class Block:
    """``key [ ... ]``, with its plain values and the blocks within it."""

    key: str
    place: str
    values: Attributes = field(default_factory=dict)
    blocks: list["Block"] = field(default_factory=list)

    def within(self, key: str) -> Iterator["Block"]:
        return (block for block in self.blocks if block.key == key)


def parse_gml(text: str, options: ReadOptions) -> list[Parsed]:
    whole = _read_blocks(text)
    for block in (*whole.within("node"), *whole.within("edge")):
        raise ValueError(f"{block.place}: this {block.key} is outside any graph")
    return [_graph(block, options) for block in whole.within("graph")]


def _read_blocks(text: str) -> Block:
    stack = [Block("", "")]
    position, counted, line = 0, 0, 1
    while (entry := ENTRY.match(text, position)) and entry.lastindex:
        closing, key, value = entry.groups()
        if closing and len(stack) == 1:
            break
        position = entry.end()
        if closing:
            stack.pop()
        elif value == "[":
            line, counted = line + text.count("\n", counted, position), position
            stack[-1].blocks.append(Block(key, f"line {line}"))
            stack.append(stack[-1].blocks[-1])
        else:
            value = re.sub(r"&#?\w+;", _unescape, value[1:-1]) if value[0] == '"' else value
            values = stack[-1].values
            values[key] = SEVERAL if key in values else value
    if not entry or entry.lastindex:
        line = text.count("\n", 0, len(text) - len(text[position:].lstrip())) + 1
        raise ValueError(f"line {line} is not a GML key and its value; is the file cut short?")
    if len(stack) > 1:
        raise ValueError(f"{stack[-1].place}: a bracket is never closed; is the file cut short?")
    return stack[0]


def _unescape(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])


def _graph(graph: Block, options: ReadOptions) -> Parsed:
    nodes, edges = [], []
    for block in graph.blocks:
        values = block.values | {inner.key: SEVERAL for inner in block.blocks}
        if block.key == "graph" or any(block.within("graph")):
            raise ValueError(f"{block.place}: GML has no nested graphs; save it as GraphML")
        if block.key == "node":
            nodes.append(Node(block.place, values.get("id"), values))
        elif block.key == "edge":
            source, target = values.pop("source", None), values.pop("target", None)
            directed = values.pop("directed", graph.values.get("directed", "0"))
            two_way = directed.lower() in ("0", "false")
            edges.append(Edge(block.place, source, target, two_way, values))
    return attributed_graph("GML", nodes, edges, options)
