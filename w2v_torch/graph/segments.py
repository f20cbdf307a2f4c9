"""Index arithmetic on consecutive segments, such as the rows of a CSR matrix."""

import torch
from torch import Tensor


def offsets(sizes: Tensor) -> Tensor:
    """Sizes ``[K]`` to boundaries ``[K + 1]``."""
    return torch.nn.functional.pad(sizes.cumsum(0), (1, 0))


def boundaries(sorted_ids: Tensor, count: int) -> Tensor:
    """Boundaries ``[count + 1]`` of the runs of ``0 .. count - 1`` in ``sorted_ids``."""
    if sorted_ids.is_cpu and len(sorted_ids) < 16 * count:  # short runs are quicker to count
        return offsets(torch.bincount(sorted_ids, minlength=count))
    return torch.searchsorted(sorted_ids, torch.arange(count + 1, device=sorted_ids.device))


def ranges(first: Tensor, sizes: Tensor) -> Tensor:
    """The concatenation of ``arange(first[k], first[k] + sizes[k])`` over ``k``."""
    shift = (first - offsets(sizes)[:-1]).repeat_interleave(sizes)
    return shift.add_(torch.arange(len(shift), device=first.device))


def interleave(pieces: list[Tensor], places: list[Tensor]) -> Tensor:
    """The tensor whose rows ``places[k]`` are ``pieces[k]``; the places cover every row once."""
    place = torch.cat(places)
    order = torch.empty_like(place).scatter_(
        0, place, torch.arange(len(place), device=place.device)
    )
    return torch.cat(pieces).index_select(0, order)


def rank_within(ids: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each item's position among the items of equal id, and how many items each id has."""
    sizes = torch.bincount(ids, minlength=count)
    rank = torch.empty_like(ids)
    rank[ids.argsort(stable=True)] = ranges(torch.zeros_like(sizes), sizes)
    return rank, sizes


def sort_within(values: Tensor, ids: Tensor) -> Tensor:
    """The order that sorts by ``ids``, and then by ``values``."""
    order = values.argsort()
    return order[ids[order].argsort(stable=True)]


def sum_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """Sum the rows of ``values`` that share an id: ``[K, *] -> [count, *]``."""
    return values.new_zeros(count, *values.shape[1:]).index_add(0, ids, values)


def reduce_by(values: Tensor, ids: Tensor, count: int, reduce: str) -> Tensor:
    """Like :func:`sum_by` for ``"amax"``, ``"amin"`` or ``"mean"``; an unused id gives zero."""
    index = ids.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    out = values.new_zeros(count, *values.shape[1:])
    return out.scatter_reduce(0, index, values, reduce, include_self=False)
