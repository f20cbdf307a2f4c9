"""Pajek networks. networkx's reader loses unlisted vertices and merges those with equal labels."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .numerals import are_counts, is_number, is_zero, to_weights
from .parsed import Parsed, ReadOptions, check_declared_nodes, numbered_names

PAIRS = ("*edges", "*arcs")
LISTS = ("*edgeslist", "*arcslist")
NODE_VALUES = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")
DRAWING = r"[wcpsal]|a[12p]|h[12]|k[12]|l[prc]|lphi|la|fos|font|\[.*"  # or a span of time

Link = tuple[int, int, int, str | None]  # line, from, to, weight


@dataclass
class Section:
    line: int
    name: str
    arguments: list[str]
    rows: dict[int, list[str]] = field(default_factory=dict)


def parse_pajek(text: str, options: ReadOptions) -> list[Parsed]:
    networks: list[list[Section]] = []
    previous = ""
    for section in _sections(text):
        if section.name == "*vertices":
            if previous not in NODE_VALUES:  # which have a *Vertices line of their own
                networks.append([section])
        elif section.name in ("*matrix", *PAIRS, *LISTS):
            if not networks:
                raise ValueError(f"line {section.line}: no *Vertices line comes before it")
            networks[-1].append(section)
        elif section.name not in ("*network", "*description", *NODE_VALUES):
            raise ValueError(f"line {section.line}: {section.name} is not a Pajek section")
        elif section.name == "*network" and section.rows:
            raise ValueError(f"line {min(section.rows)} is in no section")
        previous = "" if section.rows and section.name in NODE_VALUES else section.name
    return [_network(vertices, rest, text, options) for vertices, *rest in networks]


def _sections(text: str) -> list[Section]:
    sections = [Section(0, "*network", [])]
    for number, line in enumerate(text.split("\n"), 1):
        words = re.findall(r'".*?"(?!\S)|\S+', line)
        if words and words[0].startswith("*"):
            sections.append(Section(number, words[0].lower(), words[1:]))
        elif words and not words[0].startswith(("%", "#")):
            sections[-1].rows[number] = words
    return sections


def _network(vertices: Section, rest: list[Section], text: str, options: ReadOptions) -> Parsed:
    counts = vertices.arguments[:2]
    if not counts or not are_counts(counts[:1]):
        raise ValueError(f"line {vertices.line}: *Vertices must be followed by their number")
    check_declared_nodes(size := int(counts[0]))
    first_mode = int(counts[1]) if counts[1:] and are_counts(counts) else 0
    links: list[Link] = []
    two_way: list[bool] = []
    for section in rest:
        is_matrix = section.name == "*matrix"
        found = list(_matrix(section, size, first_mode) if is_matrix else _links(section, size))
        links += found
        two_way += [section.name.startswith("*edges") or (is_matrix and first_mode > 0)] * len(
            found
        )

    edges = np.array([link[1:3] for link in links], int).reshape(-1, 2).T
    parsed = Parsed(edges, size, None, _names(vertices, size, text), ["Pajek"])
    parsed.two_way = np.array(two_way, bool)
    if options.weight is not None and any(link[3] for link in links):
        parsed.weight = to_weights(
            [link[3] or "1" for link in links], lambda k: f"line {links[k][0]}"
        )
        parsed.notes.append("weights from the links' values")
    return parsed


def _names(vertices: Section, size: int, text: str) -> list[str] | None:
    labels = {}
    for line, (word, *rest) in vertices.rows.items():
        vertex = _vertex(word, size, line)
        if vertex in labels:
            raise ValueError(f"line {line} lists vertex {word} again; is an *Edges line missing?")
        label = re.sub(r'^"(.*)"$', r"\1", rest[0]) if rest else word
        labels[vertex] = re.sub(r"&#\d+;", lambda entity: html.unescape(entity[0]), label)
    names = numbered_names(size, text)
    return names and [labels.get(vertex, name) for vertex, name in enumerate(names)]


def _vertex(word: str, size: int, line: int) -> int:
    if not (are_counts([word]) and 1 <= int(word) <= size):
        raise ValueError(f"line {line}: vertex {word!r} is not a number from 1 to {size}")
    return int(word) - 1


def _links(section: Section, size: int) -> Iterator[Link]:
    declared = section.arguments[:1]
    if declared and are_counts(declared) and int(declared[0]) != len(section.rows):
        raise ValueError(
            f"line {section.line} declares {declared[0]} links, but {len(section.rows)} follow"
        )
    for line, words in section.rows.items():
        if re.fullmatch(r"\d+:", words[0]):  # the number of a relation
            words = words[1:]
        if len(words) < (1 if section.name in LISTS else 2):
            raise ValueError(f"line {line}: it is incomplete")
        source = _vertex(words[0], size, line)
        if section.name in LISTS:
            yield from ((line, source, _vertex(word, size, line), None) for word in words[1:])
            continue
        has_weight = words[2:] and not re.fullmatch(DRAWING, words[2], re.I)
        if has_weight and words[3:] and is_number(words[3]):
            raise ValueError(
                f"line {line} holds several numbers; is its section {section.name}list?"
            )
        yield line, source, _vertex(words[1], size, line), words[2] if has_weight else None


def _matrix(section: Section, size: int, first_mode: int) -> Iterator[Link]:
    """With two modes, the rows are the first mode's vertices and the columns are the others."""
    height, width = first_mode or size, size - first_mode
    cells = [(line, word) for line, words in section.rows.items() for word in words]
    if len(cells) != height * width:
        raise ValueError(
            f"line {section.line}: the matrix holds {len(cells)} entries, not {height} x {width}"
        )
    for position, (line, word) in enumerate(cells):
        if not is_zero(word):
            yield line, position // width, first_mode + position % width, word
