"""From a list of edges to a CSR pattern, and back to the place of each edge in it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import validation
from .bodies import is_compiled, is_traced, is_transformed, operator
from .kernels import kernel, scrambled, subroutine
from .segments import boundaries, owners

SHORT_ROW = 8
SMALL = 256  # nodes; on more, the cost of a call no longer shows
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
        edge_index, pieces: See ``joined``.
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
    rowptr, col, is_symmetric = _compiled_pattern(index, bounds, graphs, mirror)
    return torch.from_numpy(rowptr), torch.from_numpy(col), torch.from_numpy(np.array(is_symmetric))


def small_symmetric_pattern(edge_index: Tensor, size: int) -> tuple[np.ndarray, np.ndarray] | None:
    """What ``coalesce`` gives, as arrays, if one small graph has all its edges both ways."""
    if not (0 <= size <= SMALL and is_compiled(edge_index)) or is_traced() or is_transformed():
        return None
    index = validation.numbers("edge_index", edge_index, torch.int64, 2, None)
    bounds = np.array([[0, index.shape[1]], [0, size]])
    try:
        rowptr, col, is_symmetric = _compiled_pattern(index, bounds, bounds[1], False)
    except IndexError:
        return None
    return (rowptr, col) if is_symmetric else None


def _compiled_pattern(index: np.ndarray, pieces: np.ndarray, ptr: np.ndarray, mirror: bool) -> Any:
    # NumPy asks for huge pages, and numba does not.
    rowptr, col = np.zeros(ptr[-1] + 1, np.int64), np.empty(index.shape[1], np.int64)
    return _pattern_of(index, pieces, ptr, mirror, rowptr, col)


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
def _pattern_of(index: Any, pieces: Any, ptr: Any, mirror: bool, rowptr: Any, col: Any) -> Any:
    """``rowptr`` and ``col`` are room for the result."""
    size, is_sorted, last_row, last_col = ptr[-1], True, -1, -1
    for piece in range(pieces.shape[1] - 1):
        first, nodes = pieces[1, piece], pieces[1, piece + 1] - pieces[1, piece]
        for edge in range(np.uint64(pieces[0, piece]), np.uint64(pieces[0, piece + 1])):
            i, j = index[0, edge], index[1, edge]
            if not (0 <= i < nodes and 0 <= j < nodes):
                raise IndexError(OUT_OF_RANGE)
            i, j = i + first, j + first
            is_sorted &= (i > last_row) | ((i == last_row) & (j > last_col))
            col[edge], last_row, last_col = j, i, j
            rowptr[np.uint64(i)] += 1
    for node in range(size):
        rowptr[node + 1] += rowptr[node]
    if is_sorted:
        for node in range(size, 0, -1):
            rowptr[node] = rowptr[node - 1]
        rowptr[0] = 0
    else:
        col = _sort_by_row(index[0], pieces, rowptr, col)
        col = col[: _sort_each_row(rowptr, col)]
    is_symmetric = _is_symmetric(rowptr, col)
    if mirror and not is_symmetric:
        (rowptr, col), is_symmetric = _with_reverses(rowptr, col), True
        col = col[: _sort_each_row(rowptr, col)]
    for graph in range(len(ptr) - 1 if len(ptr) > 2 else 0):
        for entry in range(np.uint64(rowptr[ptr[graph]]), np.uint64(rowptr[ptr[graph + 1]])):
            if not ptr[graph] <= col[entry] < ptr[graph + 1]:
                raise IndexError(OUT_OF_RANGE)
    return rowptr, col, is_symmetric


@kernel
def _sort_by_row(row: np.ndarray, pieces: np.ndarray, ends: np.ndarray, col: np.ndarray) -> Any:
    """A counting sort. Filling each row from the back turns its end into its beginning."""
    by_row = np.empty(len(col), np.int64)
    for piece in range(pieces.shape[1] - 1):
        for edge in range(pieces[0, piece + 1] - 1, pieces[0, piece] - 1, -1):
            node = np.uint64(row[np.uint64(edge)] + pieces[1, piece])
            ends[node] -= 1
            by_row[np.uint64(ends[node])] = col[np.uint64(edge)]
    return by_row


@kernel
def _with_reverses(rowptr: np.ndarray, col: np.ndarray) -> Any:
    ends, both = np.zeros(len(rowptr), np.int64), np.empty(2 * len(col), np.int64)
    for other in col:
        ends[other] += 1
    for row in range(len(rowptr) - 1):
        ends[row] += rowptr[row + 1] - rowptr[row]
        ends[row + 1] += ends[row]
    for row in range(len(rowptr) - 2, -1, -1):
        for entry in range(rowptr[row + 1] - 1, rowptr[row] - 1, -1):
            for i, j in ((row, col[entry]), (col[entry], row)):
                ends[i] -= 1
                both[ends[i]] = j
    return ends, both


@subroutine
def _sort_each_row(rowptr: np.ndarray, col: np.ndarray) -> int:
    """Shell sort, which is quick on short rows. Drops repeats, and counts the rest."""
    kept = 0
    for row in range(len(rowptr) - 1):
        begin, end, last = rowptr[row], rowptr[row + 1], -1
        gap, rowptr[row] = end - begin, kept
        while gap > 1:
            gap = gap * 5 // 11 if gap > SHORT_ROW else 1  # the ratio of Gonnet and Baeza-Yates
            for entry in range(begin + gap, end):
                moving, place = col[entry], entry
                while place - gap >= begin and col[place - gap] > moving:
                    col[place], place = col[place - gap], place - gap
                col[place] = moving
        for entry in range(np.uint64(begin), np.uint64(end)):
            col[kept] = other = col[entry]
            kept, last = kept + (other != last), other
    rowptr[-1] = kept
    return kept


@subroutine
def _is_symmetric(rowptr: np.ndarray, col: np.ndarray) -> bool:
    """Each edge's hash cancels that of its reverse. Others cancel with a chance of ``2^-64``."""
    balance = np.uint64(0)
    for row in range(len(rowptr) - 1):
        for entry in range(np.uint64(rowptr[row]), np.uint64(rowptr[row + 1])):
            other = col[entry]
            pair = np.uint64(min(row, other) * len(rowptr) + max(row, other))
            balance += scrambled(pair) * np.uint64((row < other) - (row > other))
    return balance == 0


@kernel
def _search_rows(rowptr: np.ndarray, col: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Sorted edges, and their reverses, ask for a row's entries in turn: so try the next first."""
    found, following = np.empty(pairs.shape[1], np.int64), rowptr.copy()
    for k in range(len(found)):
        row = pairs[0, k]
        first, end, guess = rowptr[row], rowptr[row + 1], following[row]
        length = end - first
        if guess < end and col[guess] == pairs[1, k]:
            first, length = guess, 1
        while length > 1:
            half = length // 2
            first, length = first + half * (col[first + half] <= pairs[1, k]), length - half
        found[k] = first if length and col[first] == pairs[1, k] else len(col)
        following[row] = first + 1
    return found
