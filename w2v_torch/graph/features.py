"""Carries node and edge features through the conversion."""

import torch
from torch import Tensor

from .batch import Graph
from .columns import all_names, line_up_rows
from .forms import Edges

WIDE_DTYPES = (torch.float64, torch.int64, torch.int32)


def join_features(parts: list[Edges], name: str, graph: Graph) -> tuple[Tensor | None, str | None]:
    """The parts' ``"x"`` or ``"edge_attr"`` as one checked matrix, and its columns' names."""
    parts_with_rows = [part for part in parts if _row_count(part, name)]
    if not parts_with_rows or all(getattr(part, name) is None for part in parts):
        return None, None
    tables = [_table(part, name) for part in parts_with_rows]
    names = _common_names(parts_with_rows, name)
    for k, part in enumerate(parts_with_rows):
        if names and set(own := getattr(part, f"{name}_names")) != {names}:
            owner = torch.repeat_interleave(torch.tensor(part.sizes, device=tables[k].device))
            owner = owner if name == "x" else owner[part.edge_index[0]]
            tables[k] = line_up_rows(tables[k], owner, own, names, name)
        if (width := tables[k].shape[1]) != (usual := tables[0].shape[1]):
            raise ValueError(f"graph {part.first}: {name} has {width} columns, not {usual}")
    # float32 would round away the differences between large numbers, such as times.
    is_wide = any(table.dtype in WIDE_DTYPES for table in tables)
    dtype = torch.float64 if is_wide else graph.dtype
    joined = torch.cat([table.to(dtype) for table in tables]).to(graph.device)
    if not joined.isfinite().all():
        pairs = zip(parts_with_rows, tables, strict=True)
        bad = next(part for part, table in pairs if not table.isfinite().all())
        raise ValueError(f"graph {bad.first}: {name} holds NaN or infinite values")
    return joined, names


def _row_count(part: Edges, name: str) -> int:
    return sum(part.sizes) if name == "x" else part.edge_index.shape[1]


def _table(part: Edges, name: str) -> Tensor:
    table, count = getattr(part, name), _row_count(part, name)
    if table is None or len(table) != count:
        raise ValueError(f"graph {part.first}: {name} must have {count} rows")
    return torch.as_tensor(table).to_dense().reshape(count, -1)


def _common_names(parts: list[Edges], name: str) -> str | None:
    names = [getattr(part, f"{name}_names") for part in parts]
    if not any(names):
        return None
    if not all(names):
        raise ValueError(
            f"graph {parts[names.index(None)].first} has no {name}_names, but others have: "
            "give them to all of the graphs, or to none"
        )
    return all_names(own for of_part in names for own in of_part)
