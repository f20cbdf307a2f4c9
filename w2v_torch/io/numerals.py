"""Numbers as graph files spell them."""

import math
import re
from collections.abc import Iterable

NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?")
COUNT = re.compile(r"[0-9]{1,18}")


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


def to_weight(word: str, place: str) -> float:
    """The weight that ``word`` spells, or an error that names ``place``."""
    value = to_number(word) if is_number(word) and "," not in word else math.nan
    if 0 < value < math.inf or is_zero(word):
        return value
    problem = "negative" if value < 0 else "too small" if value == 0 else "not a finite number"
    found = f"the weight {word[:60]!r} is {problem}" if word else "there is no weight"
    raise ValueError(f"{place}: {found}; pass --weight none to ignore weights")
