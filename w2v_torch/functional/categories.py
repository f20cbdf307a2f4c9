"""Which columns of a table of features are categories, and the types that their values make.

A *variable* is one column of whole numbers, or the columns of one one-hot label. A row's *codes*
are its values of the variables, and its *type* is the combination of some of them.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..graph.columns import ROUNDING
from ..ops import position_in
from ._constants import constant

FEW_VALUES = 8  # a column of whole numbers with no more than these is always a category
MAX_UNSEEN = 0.25  # if more rows hold a value that no other has, the column is a measurement
MAX_MIXED = 0.5  # the share of edges that may hold a mixture of labels
MAX_VARIABLES = 32  # a table with more is a vector, such as a bag of words
COMMON_TYPES, COVERAGE = 128, 0.9  # types repeat enough if that many cover this share of rows


def find_variables(
    table: Tensor,
    names: Sequence[str] | None,
    chosen: Sequence[int] | None = None,
    may_mix: bool = False,
) -> list[list[int]]:
    """The columns of each variable of ``table [R, F]``, the main variable first.

    Args:
        names: Of the columns. One-hot labels are told by ``=``, or else by their values.
        chosen: The columns that are categories. By default, they are found from the values.
        may_mix: The rows are edges, and some may hold the mean of several that were merged.
    """
    fractions = (table != table.round()).sum(0)
    allowed = may_mix * len(table) * (MAX_MIXED if chosen is None else 1)
    is_whole = (fractions <= allowed).tolist()
    low, high = (bound.tolist() for bound in table.aminmax(dim=0))
    is_label = [bool(names) and "=" in name for name in names or [""] * len(low)]
    columns = range(len(low)) if chosen is None else sorted(set(chosen))
    # Where parallel edges were merged, a label's columns hold shares.
    flags = [k for k in columns if low[k] >= 0 and high[k] <= 1 and (is_whole[k] or is_label[k])]
    groups = _exclusive_runs(table, flags, names)
    labels = [
        group for group in groups if is_label[group[0]] or sum(low[k] < high[k] for k in group) > 1
    ]
    taken = {k for group in labels for k in group}
    singles = [k for k in columns if k not in taken]
    if chosen is not None:
        if fractional := [k for k in singles if not is_whole[k]]:
            raise ValueError(f"column {fractional[0]} holds fractions, so it is not a category")
    else:
        # Whoever one-hot encodes a label has left the measurements as they were.
        is_encoded = any(bool((table[:, group].sum(1) == 1).all()) for group in labels)
        singles = [k for k in singles if is_whole[k] and _repeats(table[:, k], is_encoded)]
        if len(labels) + len(singles) > MAX_VARIABLES:
            return []
    variables = labels + [[k] for k in singles]
    varying = [group for group in variables if any(low[k] < high[k] for k in group)]
    return varying + [group for group in variables if group not in varying] if varying else []


def maybe_numbers(table: Tensor, variables: list[list[int]]) -> list[int]:
    """The variables that may well be numbers: with fractions, or with many values beside some."""
    has_fractions = (table != table.round()).any(0).tolist()
    if not any(has_fractions):
        return []
    singles = [group[0] for group in variables if len(group) == 1]
    return [k for k in singles if has_fractions[k] or len(table[:, k].unique()) > FEW_VALUES]


def common_rows(codes: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Up to ``limit`` distinct rows of ``codes [R, V]``, commonest first, and their counts."""
    _, kind, counts = _hashes(codes).unique(return_inverse=True, return_counts=True)
    rows = codes.new_empty(len(counts), codes.shape[1]).index_copy(0, kind, codes)
    order = torch.from_numpy(np.lexsort([*rows.T.flip(0).numpy(), -counts.numpy()]))[:limit]
    return rows[order], counts[order]


def row_numbers(codes: Tensor, rows: Tensor) -> Tensor:
    """``[*]``: which of the distinct ``rows [T, V]`` each of ``codes [*, V]`` is; -1 if none."""
    known, order = _hashes(rows).sort()
    return pad(order, (1, 0), value=-1)[position_in(known, _hashes(codes)) + 1]


def informative_variables(codes: Tensor) -> list[int]:
    """The first variable, and each later one whose addition leaves types that still repeat."""
    kept = [0][: codes.shape[1]]
    for variable in range(1, codes.shape[1]):
        counts = common_rows(codes[:, [*kept, variable]], COMMON_TYPES)[1]
        if counts.sum() >= COVERAGE * len(codes):
            kept.append(variable)
    return kept


def _exclusive_runs(
    table: Tensor, flags: list[int], names: Sequence[str] | None
) -> list[list[int]]:
    """Splits ``flags`` into runs of adjacent columns of one name, with at most one 1 in a row."""
    stems = [name.partition("=")[0] for name in names or [""] * table.shape[1]]
    runs: list[list[int]] = []
    total = table.new_zeros(len(table))
    for k in flags:
        total += table[:, k]
        if (
            runs
            and runs[-1][-1] == k - 1
            and stems[k - 1] == stems[k]
            and total.max() < 1 + ROUNDING
        ):
            runs[-1].append(k)
        else:
            runs.append([k])
            total = table[:, k].clone()
    return runs


def _repeats(column: Tensor, only_if_few: bool) -> bool:
    counts = column.unique(return_counts=True)[1]
    unseen = int((counts == 1).sum()) / len(column)
    return len(counts) <= FEW_VALUES or (not only_if_few and unseen <= MAX_UNSEEN)


def _hashes(codes: Tensor) -> Tensor:
    """Two distinct rows collide with a chance of about 2^-64."""
    return (codes * constant(_multipliers, codes.device, codes.shape[-1])).sum(-1)


def _multipliers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(-(2**63), 2**63, count) | 1
