"""The sparse product, and its gradient for the sparse values, which forms no dense matrix."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import validation
from .bodies import operator
from .kernels import in_threads, inlined, kernel, thread_count
from .lanes import FEW_LANES, LANES, load, narrowed, store, total, widened, zeros
from .segments import boundaries, owners

RUN = 128  # this many terms are added in float32, and the runs' sums in float64


class SparseMatrix(NamedTuple):
    """A square CSR matrix as plain tensors: ``rowptr [n + 1]``, ``col`` and ``value [nnz]``.

    torch's own CSR tensors allocate ``n x n`` gradients and fail under autocast and ``deepcopy``.
    Gradients trust ``symmetric``, so clear it when replacing the values by ones that are not.
    """

    rowptr: Tensor
    col: Tensor
    value: Tensor
    symmetric: bool = False

    @property
    def size(self) -> int:
        return self.rowptr.shape[0] - 1

    @property
    def T(self) -> "SparseMatrix":
        return self if self.symmetric else self.transposed()[0]

    def transposed(self) -> tuple["SparseMatrix", Tensor]:
        """The transpose, and the order in which it holds this matrix's entries."""
        row, order = self.col.sort(stable=True)
        col = owners(self.rowptr, self.col.shape[0])[order]
        return SparseMatrix(boundaries(row, self.size), col, self.value[order]), order

    def __matmul__(self, dense: Tensor) -> Tensor:
        """``[n, C] -> [n, C]``."""
        return product(self.rowptr, self.col, self.value, dense, self.symmetric, False)


def normalized(
    rowptr: Tensor, col: Tensor, weight: Tensor | None, degree: Tensor, symmetric: bool
) -> SparseMatrix:
    """``D^-1/2 A D^-1/2`` in the degrees' dtype, rounded only once. No weights means ones."""
    scale = degree.double().rsqrt().unsqueeze(1)
    value = sampled_product(rowptr, col, scale, scale)
    value = value if weight is None else weight * value
    return SparseMatrix(rowptr, col, value.to(degree.dtype), symmetric)


def _product(
    rowptr: Tensor, col: Tensor, value: Tensor, dense: Tensor, symmetric: bool, transpose: bool
) -> Tensor:
    """``matrix @ dense``, or ``matrix.T @ dense``. In float64, for the long sums at hubs."""
    matrix = _as_csr(rowptr, col, value.detach().double())
    matrix = matrix.mT if transpose and not symmetric else matrix
    return (matrix @ dense.detach().double().contiguous()).to(dense.dtype)


def _compiled_product(
    rowptr: Tensor, col: Tensor, value: Tensor, dense: Tensor, symmetric: bool, transpose: bool
) -> Tensor:
    matrix = *validation.pattern(rowptr, col), validation.floats("value", value, len(col))
    x = validation.numbers("dense", dense, value.dtype, len(rowptr) - 1, None)
    if transpose and not symmetric:
        _scatter_rows(matrix, x, out := np.zeros(x.shape))
        return torch.from_numpy(out).to(dense.dtype)
    out = np.empty_like(x)
    _over_rows(_multiply_rows, matrix[0], x, matrix, x, out)
    return torch.from_numpy(out)


def _product_gradient(grad: Tensor, wanted: Any, _: Any, *arguments: Any) -> Any:
    rowptr, col, value, dense, symmetric, transpose = arguments
    ends = (dense, grad) if transpose else (grad, dense)
    for_value = sampled_product(rowptr, col, *ends) if wanted[2] else None
    for_dense = product(rowptr, col, value, grad, symmetric, not transpose) if wanted[3] else None
    return None, None, for_value, for_dense


def _product_tangent(tangents: Any, *arguments: Any) -> Tensor:
    rowptr, col, value, dense, *flags = arguments
    return product(rowptr, col, tangents[2], dense, *flags) + product(
        rowptr, col, value, tangents[3], *flags
    )


def _sampled_product(rowptr: Tensor, col: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """``[nnz]``: the entries of ``left @ right.T`` that lie on the pattern; both are ``[n, C]``."""
    mask = _as_csr(rowptr, col, left.new_zeros(len(col)))
    left, right = left.detach().contiguous(), right.detach()
    return torch.sparse.sampled_addmm(mask, left, right.T, beta=0).values()


def _compiled_sampled_product(rowptr: Tensor, col: Tensor, left: Tensor, right: Tensor) -> Tensor:
    pattern = validation.pattern(rowptr, col)
    x = validation.floats("left", left, len(rowptr) - 1, None)
    y = validation.numbers("right", right, left.dtype, *x.shape)
    out = np.empty(len(pattern[1]), x.dtype)
    _over_rows(_sample_rows, pattern[0], x, pattern, x, y, out)
    return torch.from_numpy(out)


def _sampled_gradient(grad: Tensor, wanted: Any, _: Any, *arguments: Tensor) -> Any:
    rowptr, col, left, right = arguments
    for_left = product(rowptr, col, grad, right, False, False) if wanted[2] else None
    for_right = product(rowptr, col, grad, left, False, True) if wanted[3] else None
    return None, None, for_left, for_right


def _sampled_tangent(tangents: Any, *arguments: Tensor) -> Tensor:
    rowptr, col, left, right = arguments
    return sampled_product(rowptr, col, tangents[2], right) + sampled_product(
        rowptr, col, left, tangents[3]
    )


product = operator(
    _product,
    _compiled_product,
    lambda rowptr, col, value, dense, *_: dense.new_empty(dense.shape),
    _product_gradient,
    _product_tangent,
)
sampled_product = operator(
    _sampled_product,
    _compiled_sampled_product,
    lambda rowptr, col, left, right: left.new_empty(col.shape),
    _sampled_gradient,
    _sampled_tangent,
)


def _as_csr(rowptr: Tensor, col: Tensor, value: Tensor) -> Tensor:
    pattern = rowptr.contiguous(), col.contiguous()
    if validation.is_readable(rowptr):
        validation.pattern(*pattern)
        validation.floats("value", value, len(col))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        shape = (len(rowptr) - 1,) * 2
        return torch.sparse_csr_tensor(*pattern, value.contiguous(), shape, check_invariants=False)


def _over_rows(function: Any, rowptr: np.ndarray, dense: np.ndarray, *arrays: Any) -> None:
    """Run ``function(*arrays, first row, end row)`` on shares of equally many entries."""
    work = (int(rowptr[-1]) + len(dense)) * (1 + dense.shape[1] // FEW_LANES)
    if (threads := thread_count(work)) == 1:
        return function(*arrays, 0, len(dense))
    cuts = [*rowptr.searchsorted(np.arange(threads) * rowptr[-1] // threads).tolist(), len(dense)]
    return in_threads(work, threads, lambda k, _: function(*arrays, cuts[k], cuts[k + 1]))


@inlined
def _run_product(matrix: Any, begin: int, end: int, x: Any, column: int, lanes: int) -> Any:
    _, col, value = matrix
    result = zeros(x, lanes)
    for entry in range(np.uint64(begin), np.uint64(end)):  # unsigned: no check for negatives
        result = result + load(x, col[entry], column, lanes) * value[entry]
    return result


@inlined
def row_product(matrix: Any, row: int, x: Any, column: int, lanes: int) -> Any:
    """``matrix[row] @ x``, in ``lanes`` columns from ``column`` on."""
    begin, end = matrix[0][np.uint64(row)], matrix[0][np.uint64(row + 1)]
    if end - begin <= RUN:
        return _run_product(matrix, begin, end, x, column, lanes)
    result = widened(zeros(x, lanes))
    for first in range(begin, end, RUN):
        run = _run_product(matrix, first, min(first + RUN, end), x, column, lanes)
        result = result + widened(run)
    return narrowed(result, x)


@kernel
def _multiply_rows(matrix: Any, x: np.ndarray, out: np.ndarray, begin: int, end: int) -> None:
    rowptr, col, value = matrix
    whole = x.shape[1] // LANES * LANES
    for row in range(begin, end):
        if x.shape[1] == 1:
            result = 0.0
            for entry in range(np.uint64(rowptr[row]), np.uint64(rowptr[row + 1])):
                result += np.float64(value[entry]) * x[np.uint64(col[entry]), 0]
            out[row, 0] = result
            continue
        for column in range(0, whole, LANES):
            store(out, row, column, row_product(matrix, row, x, column, LANES))
        for column in range(whole, x.shape[1], FEW_LANES):
            store(out, row, column, row_product(matrix, row, x, column, FEW_LANES))


@kernel
def _scatter_rows(matrix: Any, x: np.ndarray, out: np.ndarray) -> None:
    rowptr, col, value = matrix
    for row in range(len(x)):
        for column in range(0, x.shape[1], FEW_LANES):
            own = widened(load(x, row, column, FEW_LANES))
            for entry in range(rowptr[row], rowptr[row + 1]):
                before = load(out, col[entry], column, FEW_LANES)
                store(out, col[entry], column, before + own * value[entry])


@kernel
def _sample_rows(pattern: Any, left: Any, right: Any, out: Any, begin: int, end: int) -> None:
    rowptr, col = pattern
    for row in range(begin, end):
        entries = range(np.uint64(rowptr[row]), np.uint64(rowptr[row + 1]))
        if left.shape[1] == 1:
            for entry in entries:
                out[entry] = left[row, 0] * right[np.uint64(col[entry]), 0]
            continue
        for entry in entries:
            terms = zeros(left, FEW_LANES)
            for column in range(0, left.shape[1], FEW_LANES):
                own = load(left, row, column, FEW_LANES)
                terms = terms + own * load(right, col[entry], column, FEW_LANES)
            out[entry] = total(terms)
