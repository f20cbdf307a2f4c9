"""Pajek networks. networkx's reader loses unlisted vertices and merges those with equal labels."""

import re

import numpy as np

from .parsed import Parsed, ReadOptions
from .text import check_declared_nodes

PAIRS = ("*edges", "*arcs")
LISTS = ("*edgeslist", "*arcslist")


def parse_pajek(text: str, options: ReadOptions) -> list[Parsed]:
    size, section, matrix_row = 0, "", 0
    labels: dict[int, str] = {}
    links: list[tuple[int, int, float, bool]] = []  # from, to, weight, whether it is two-way
    for number, line in enumerate(text.split("\n"), 1):
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
        if not words or words[0].startswith(("%", "#")):
            continue
        try:
            if words[0].startswith("*"):
                section, matrix_row = words[0].lower(), 0
                if section in ("*partition", "*vector"):  # node values follow the network
                    break
                if section not in ("*network", "*vertices", "*matrix", *PAIRS, *LISTS):
                    raise ValueError(f"{words[0]} is not a Pajek section")
                if section == "*vertices" and size:
                    raise ValueError("a second network starts here; save each in its own file")
                if section == "*vertices":
                    check_declared_nodes(size := int(words[1]))
            elif section == "*vertices":
                labels[_vertex(words[0], size)] = words[1] if words[1:] else words[0]
            else:
                matrix_row += 1
                found = _links(section, words, matrix_row, size)
                links += [(*link, section.startswith("*edges")) for link in found]
        except (ValueError, IndexError) as error:
            problem = error if isinstance(error, ValueError) else "it is incomplete"
            raise ValueError(f"line {number}: {problem}") from None

    undirected = all(link[3] for link in links)
    if options.directed and not undirected:
        links += [(j, i, weight, True) for i, j, weight, both in links if both and i != j]
    table = np.array(links, float).reshape(-1, 4).T
    weight = (
        None
        if options.weight is None or np.isnan(table[2]).all()
        else np.nan_to_num(table[2], nan=1)
    )
    names = [labels.get(k, str(k + 1)) for k in range(size)] if size <= len(text) else None
    notes = ["Pajek"] + ["weights from the links' values"] * (weight is not None)
    return [Parsed(table[:2].astype(int), size, weight, names, notes, undirected)]


def _vertex(word: str, size: int) -> int:
    if not (word.isdecimal() and 1 <= int(word) <= size):
        raise ValueError(f"vertex {word!r} is not a number from 1 to {size}")
    return int(word) - 1


def _links(section: str, words: list[str], row: int, size: int) -> list[tuple[int, int, float]]:
    """The links on one line; a weight that is not given is NaN."""
    if section == "*matrix":
        if len(words) != size:
            raise ValueError(f"a matrix row must hold {size} numbers")
        source = _vertex(str(row), size)
        return [(source, j, value) for j, value in enumerate(map(float, words)) if value]
    source = _vertex(words[0], size)
    if section in LISTS:
        return [(source, _vertex(word, size), np.nan) for word in words[1:]]
    has_weight = words[2:] and not words[2][:1].isalpha()
    return [(source, _vertex(words[1], size), float(words[2]) if has_weight else np.nan)]
