"""Lines up the columns of ``x`` or ``edge_attr`` by name.

Names are one comma-joined string, such as ``"charge,label=1,label=3"``. A name with ``=`` is one
category of a one-hot label; any other is a number.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

ROUNDING = 1e-3


def all_names(names: Iterable[str]) -> str:
    """Every column that any of ``names`` has, whichever order they come in."""
    distinct = set(names)
    if len(distinct) == 1:
        return distinct.pop()
    return ",".join(sorted({column for own in distinct for column in own.split(",")}))


def line_up(table: Tensor, names: str | None, wanted: str | None, name: str = "x") -> Tensor:
    """``table [*, F]``, whose columns are ``names``, with the columns ``wanted``.

    A category that it lacks is a column of zeros, and a column that is not wanted is dropped.
    If either side has no names, columns are taken by position.
    """
    if not names or not wanted or names == wanted:
        return table
    have, want = names.split(","), wanted.split(",")
    is_category = ["=" in column for column in have]
    if len(have) != table.shape[1] or not _are_labels(table[:, is_category], have, name):
        raise ValueError(
            f"{name} has changed since its columns were named, so they cannot be matched with "
            f"another collection's: update {name}_names, or delete it to match them by position"
        )
    variables = {column.partition("=")[0] for column in have}
    if missing := {column.partition("=")[0] for column in want} - variables:
        raise ValueError(f"{name} lacks {min(missing)!r}, which the model or another graph has")
    place = {column: k for k, column in enumerate(have)}
    padded = torch.cat([table, table.new_zeros(len(table), 1)], 1)
    return padded[:, [place.get(column, len(have)) for column in want]]


def line_up_rows(
    table: Tensor, owner: Tensor, names: list[str], wanted: str | None, name: str = "x"
) -> Tensor:
    """``line_up`` for a batch, in which the row ``k`` has the columns ``names[owner[k]]``."""
    distinct = {own: number for number, own in enumerate(dict.fromkeys(names))}
    if len(distinct) == 1:
        return line_up(table, names[0], wanted, name)
    group = owner.new_tensor([distinct[own] for own in names])[owner]
    pieces = [line_up(table[group == k], own, wanted, name) for own, k in distinct.items()]
    return torch.cat(pieces)[group.argsort(stable=True).argsort()]


def _are_labels(values: Tensor, columns: list[str], name: str) -> bool:
    if name == "x":
        return bool(((values == 0) | (values == 1)).all())
    # Edges that were merged hold the shares of their labels.
    labels = {column.partition("=")[0] for column in columns if "=" in column}
    return bool((values >= 0).all() and (values.sum(1) < len(labels) + ROUNDING).all())
