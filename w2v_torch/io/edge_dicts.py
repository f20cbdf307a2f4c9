"""Edge lists as ``nx.write_edgelist`` writes them: two unquoted names, then a dict."""

import ast
import re

import numpy as np

from .attributes import attribute_weights
from .delimited import comment_or_name, without_comments
from .parsed import ReadOptions

LINE = re.compile(r"(.+?)([ \t,;|])(\{(?:['\"\d].*)?\})")
PLAIN_DICT = re.compile(r"\{(?:'(\w+)': ([\w.+-]+))?\}")
TUPLES = re.compile(r"(\([^()]*\)).(\([^()]*\))")  # the nodes of a grid


def read_edge_dicts(
    text: str, options: ReadOptions
) -> tuple[list[str], np.ndarray | None, list[str]] | None:
    """Each edge's two names, the weights and notes; or None, unless every row ends in a dict."""
    if "{" not in text or options.columns or options.header:
        return None
    if options.comments is None and (tag := re.search(rf"^[#%](?=\S){LINE.pattern}$", text, re.M)):
        raise comment_or_name(text.count("\n", 0, tag.start()) + 1, tag[0][0])
    pairs, edges = [], []
    for number, line in enumerate(without_comments(text, options).split("\n"), 1):
        if found := LINE.fullmatch(line.strip()):
            place = f"line {number}"
            pairs += _names(found[1], found[2], place)
            edges.append((place, _attributes(found[3], place)))
        elif line.strip():
            return None
    return (pairs, *attribute_weights(edges, options, ("weight",))) if edges else None


def _names(text: str, delimiter: str, place: str) -> list[str]:
    if delimiter == " " and text[-1] in ",;|":
        text, delimiter = text[:-1], text[-1]
    tuples = TUPLES.fullmatch(text)
    names = tuples.groups() if tuples else text.split(delimiter)
    names = [name.strip() for name in names if name.strip()]
    if len(names) != 2:
        raise ValueError(
            f"{place}: {text[:60]!r} is not two names; "
            "write the file with a delimiter that no name holds, such as a tab"
        )
    return names


def _attributes(text: str, place: str) -> dict[str, str]:
    """The dict's values as text. It is parsed, and never evaluated."""
    if plain := PLAIN_DICT.fullmatch(text):
        return {plain[1]: plain[2]} if plain[1] else {}
    text = re.sub(r"<\w[^<>]*>", "object", text)  # as Python shows most objects
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        tree = None
    if not isinstance(tree, ast.Dict):
        raise ValueError(f"{place}: {text[:60]!r} is not a whole dict")
    attributes = {}
    for key, value in zip(tree.keys, tree.values, strict=True):
        if isinstance(value, ast.Call) and len(value.args) == 1:  # as in np.float64(0.5)
            value = value.args[0]
        if isinstance(key, ast.Constant):
            attributes[str(key.value)] = (ast.get_source_segment(text, value) or "").strip("'")
    return attributes
