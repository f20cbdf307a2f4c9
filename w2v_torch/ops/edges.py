"""From a list of edges to a CSR pattern, and back to the place of each edge in it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import validation
from .bodies import operator
from .kernels import inlined, kernel
from .lanes import AHEAD, prefetch
from .segments import boundaries, owners

OUT_OF_RANGE = "a node index is out of range for its graph"


def joined(edge_index: Tensor, pieces: Tensor | None) -> Tensor:
    """``edge_index [2, E]`` with the nodes of all its pieces numbered through.

    Args:
        pieces: ``[2, P + 1]`` the boundaries of the edges, and of the nodes, of pieces that each
            number their nodes from 0. An index beyond its piece becomes -1.
    """
    if pieces is None:
        return edge_index
    owner = owners(pieces[0], edge_index.shape[1])
    is_inside = (edge_index >= 0) & (edge_index < pieces[1].diff()[owner])
    return (edge_index + pieces[1][owner]).where(is_inside, -1)


def _coalesce(
    edge_index: Tensor, pieces: Tensor | None, ptr: Tensor, size: int, mirror: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """``rowptr`` and ``col`` without repeats, and on the host, whether they are symmetric.

    Args:
        edge_index, pieces: See :func:`joined`.
        ptr: ``[G + 1]`` the boundaries of the graphs, which no edge may cross.
        mirror: Add the reverse of every edge.
    """
    if validation.is_readable(edge_index):
        _check(edge_index, pieces, ptr, size)
    index = joined(edge_index, pieces).contiguous()
    graph = torch.searchsorted(ptr, index, right=True)
    is_bad = (graph[0] != graph[1]) | (graph[0] == 0) | (graph[0] == len(ptr))
    forwards, backwards = index * size + index.flip(0)
    keys = (torch.cat([forwards, backwards]) if mirror else forwards).sort().values
    is_new = keys.diff(prepend=keys[:1] - 1) != 0
    is_lonely = keys[:0] < 0
    if not mirror:
        is_lonely = keys[torch.searchsorted(keys, backwards).clamp(max=len(keys) - 1)] != backwards
    bad, count, lonely = torch.stack([is_bad.sum(), is_new.sum(), is_lonely.sum()]).tolist()
    if bad:
        raise IndexError(OUT_OF_RANGE)
    keys = keys.new_empty(count).scatter(0, is_new.cumsum(0) - 1, keys)
    width = max(size, 1)
    return boundaries(keys // width, size), keys % width, torch.tensor(lonely == 0)


def _compiled_coalesce(
    edge_index: Tensor, pieces: Tensor | None, ptr: Tensor, size: int, mirror: bool
) -> tuple[Tensor, Tensor, Tensor]:
    index, bounds, graphs = _check(edge_index, pieces, ptr, size)
    rowptr, col, is_symmetric = _pattern_of(index, bounds, graphs, mirror)
    return torch.from_numpy(rowptr), torch.from_numpy(col), torch.from_numpy(np.array(is_symmetric))


def _check(edge_index: Tensor, pieces: Tensor | None, ptr: Tensor, size: int) -> Any:
    index = validation.numbers("edge_index", edge_index, torch.int64, 2, None)
    graphs = validation.pointers("ptr", ptr, size)
    if pieces is None:
        return index, np.array([[0, index.shape[1]], [0, size]]), graphs
    bounds = validation.numbers("pieces", pieces, torch.int64, 2, None)
    validation.pointers("the pieces' edges", pieces[0], index.shape[1])
    validation.pointers("the pieces' nodes", pieces[1], size)
    return index, bounds, graphs


def _coalesce_shapes(edge_index: Tensor, _pieces: Any, _ptr: Any, size: int, _mirror: bool) -> Any:
    entries = torch.library.get_ctx().new_dynamic_size()
    flag = edge_index.new_empty((), dtype=torch.bool, device="cpu")
    return edge_index.new_empty(size + 1), edge_index.new_empty(entries), flag


def _find_entries(rowptr: Tensor, col: Tensor, pairs: Tensor) -> Tensor:
    """``[P]`` the entry of each ``(row, column)`` in ``pairs [2, P]``; ``len(col)`` if none."""
    size = len(rowptr) - 1
    if validation.is_readable(rowptr):
        validation.pattern(rowptr, col)
        validation.indices("pairs", pairs, size, 2, None)
    keys = torch.nn.functional.pad(owners(rowptr, len(col)) * size + col, (0, 1), value=-1)
    wanted = pairs[0] * size + pairs[1]
    entry = torch.searchsorted(keys[:-1], wanted)
    return entry.where(keys[entry] == wanted, len(col))


def _compiled_find_entries(rowptr: Tensor, col: Tensor, pairs: Tensor) -> Tensor:
    pattern = validation.pattern(rowptr, col)
    wanted = validation.indices("pairs", pairs, len(rowptr) - 1, 2, None)
    return torch.from_numpy(_search_rows(*pattern, wanted))


coalesce = operator(_coalesce, _compiled_coalesce, _coalesce_shapes)
find_entries = operator(
    _find_entries, _compiled_find_entries, lambda _, col, pairs: col.new_empty(pairs.shape[1])
)


@kernel
def _pattern_of(index: np.ndarray, pieces: np.ndarray, ptr: np.ndarray, mirror: bool) -> Any:
    size, count = ptr[-1], index.shape[1]
    row, col, rowptr = np.empty(count, np.int64), np.empty(count, np.int64), _new_counts(size)
    is_sorted, last_row, last_col = True, -1, -1
    for piece in range(pieces.shape[1] - 1):
        first, nodes = pieces[1, piece], pieces[1, piece + 1] - pieces[1, piece]
        for edge in range(np.uint64(pieces[0, piece]), np.uint64(pieces[0, piece + 1])):
            i, j = index[0, edge], index[1, edge]
            if not (0 <= i < nodes and 0 <= j < nodes):
                raise IndexError(OUT_OF_RANGE)
            i, j = i + first, j + first
            is_sorted &= (i > last_row) | ((i == last_row) & (j > last_col))
            row[edge], col[edge], last_row, last_col = i, j, i, j
            rowptr[np.uint64(i + 1)] = edge + np.uint64(1)
    for node in range(size):  # a row without entries ends where the one before it does
        rowptr[node + 1] = max(rowptr[node + 1], rowptr[node])
    if not is_sorted:
        rowptr, col = _sort_edges(row, col, size, False)
    is_symmetric = _is_symmetric(rowptr, col)
    if mirror and not is_symmetric:
        for node in range(size):
            row[rowptr[node] : rowptr[node + 1]] = node
        (rowptr, col), is_symmetric = _sort_edges(row, col, size, True), True
    for graph in range(len(ptr) - 1 if len(ptr) > 2 else 0):
        for node in range(ptr[graph], ptr[graph + 1]):
            begin, end = rowptr[node], rowptr[node + 1]
            if begin < end and (col[begin] < ptr[graph] or col[end - 1] >= ptr[graph + 1]):
                raise IndexError(OUT_OF_RANGE)
    return rowptr, col, is_symmetric


@kernel
def _new_counts(size: int) -> np.ndarray:
    return np.zeros(size + 1, np.int64)


@inlined
def _accumulate(counts: np.ndarray) -> None:
    for k in range(len(counts) - 1):
        counts[k + 1] += counts[k]


@kernel
def _sort_edges(row: np.ndarray, col: np.ndarray, size: int, mirror: bool) -> Any:
    """Two counting sorts, by column and then by row, after which repeats are neighbours."""
    rowptr, colptr = _new_counts(size), _new_counts(size)
    for side in range(1 + mirror):
        rows, cols = (col, row) if side else (row, col)
        for edge in range(len(col)):
            rowptr[rows[edge]] += 1
            colptr[cols[edge]] += 1
    _accumulate(rowptr)
    _accumulate(colptr)
    by_column, by_row = np.empty(colptr[-1], np.int64), np.empty(colptr[-1], np.int64)
    for side in range(1 + mirror):  # filling from the back turns the ends into beginnings
        rows, cols = (col, row) if side else (row, col)
        for edge in range(len(col)):
            colptr[cols[edge]] -= 1
            by_column[colptr[cols[edge]]] = rows[edge]
    for j in range(size - 1, -1, -1):
        for slot in range(colptr[j], colptr[j + 1]):
            rowptr[by_column[slot]] -= 1
            by_row[rowptr[by_column[slot]]] = j
    kept = 0
    for i in range(size):
        begin, last, rowptr[i] = rowptr[i], -1, kept
        for slot in range(begin, rowptr[i + 1]):
            by_row[kept] = by_row[slot]
            kept, last = kept + (by_row[slot] != last), by_row[slot]
    rowptr[size] = kept
    return rowptr, by_row[:kept]


@kernel
def _is_symmetric(rowptr: np.ndarray, col: np.ndarray) -> bool:
    """Going down the rows, each entry's reverse must be the first unmatched one of its row."""
    unmatched, mismatches = rowptr.copy(), 0
    for row in range(len(rowptr) - 1):
        for entry in range(np.uint64(unmatched[row]), np.uint64(rowptr[row + 1])):
            # Two reads depend on each other, so the first is started twice as early.
            last = np.uint64(len(col) - 1)
            prefetch(unmatched, col[min(entry + np.uint64(2 * AHEAD), last)])
            prefetch(col, unmatched[np.uint64(col[min(entry + np.uint64(AHEAD), last)])])
            other = np.uint64(col[entry])
            place = unmatched[other]
            mismatches += (place >= rowptr[other + np.uint64(1)]) | (col[entry] < row)
            mismatches += col[min(place, len(col) - 1)] != row
            unmatched[other] = place + 1
    return mismatches == 0


@kernel
def _search_rows(rowptr: np.ndarray, col: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    found = np.empty(pairs.shape[1], np.int64)
    for k in range(len(found)):
        first, end = rowptr[pairs[0, k]], rowptr[pairs[0, k] + 1]
        length = end - first
        if first <= k < end and col[k] == pairs[1, k]:  # the edges were in order already
            first, length = k, 1
        while length > 1:
            half = length // 2
            first, length = first + half * (col[first + half] <= pairs[1, k]), length - half
        found[k] = first if length and col[first] == pairs[1, k] else len(col)
    return found
