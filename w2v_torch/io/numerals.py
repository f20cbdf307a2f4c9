"""Numbers as graph files spell them."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?")
COUNT = re.compile(r"[0-9]{1,18}")
MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "none", "?", "-")


def is_number(word: str) -> bool:
    return NUMBER.fullmatch(word) is not None


def is_zero(word: str) -> bool:
    """Unlike ``float(word) == 0``, false for a number that is too small for a float."""
    return is_number(word) and not re.match(r"[-+0.,]*[1-9]", word)


def are_numbers(words: Iterable[str]) -> bool:
    return all(map(NUMBER.fullmatch, words))


def are_counts(words: Iterable[str]) -> bool:
    return all(map(COUNT.fullmatch, words))


def to_number(word: str) -> float:
    """Also reads Fortran's ``1.5D+02``."""
    return float(word.lower().replace("d", "e"))


def to_weights(words: Sequence[str], place: Callable[[int], str]) -> np.ndarray:
    """The weights that ``words`` spell; ``place`` names a word's position for an error."""
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.array(
            [to_number(w) if is_number(w) and "," not in w else np.nan for w in words]
        )
    for position in np.flatnonzero(~((values > 0) & (values < np.inf))).tolist():
        word, value = words[position], values[position]
        if not is_zero(word) or value != 0:
            problem = "negative" if value < 0 else "not a finite number" if value else "too small"
            found = f"the weight {word[:60]!r} is {problem}" if word else "there is no weight"
            raise ValueError(f"{place(position)}: {found}; pass --weight none to ignore weights")
    return values
