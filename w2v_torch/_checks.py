"""Argument checks whose errors name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real

MOLECULE_WIDTHS = {9, 10}
MOLECULE_ADVICE = (
    "; if these are molecules, PyG's from_smiles gives 9, and tables and w2v_torch.from_smiles "
    "give 10 with other codes: use the one that the model was fitted with"
)


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    """Require an integer in ``[low, high]``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limit = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {limit}, got {value!r}")


def check_number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    """Require a finite number in ``[low, high]``."""
    if not isinstance(value, Real) or not (math.isfinite(value) and low <= float(value) <= high):
        limit = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number {limit}, got {value!r}")


def check_width(name: str, found: int | None, expected: int) -> None:
    """Require features ``name`` with as many columns as a model was built for."""
    if found != expected:
        got = "none" if found is None else found
        advice = MOLECULE_ADVICE if {found, expected} == MOLECULE_WIDTHS else ""
        raise ValueError(f"the model expects {name} with {expected} columns, got {got}{advice}")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of ``choices``."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
