"""The one sparse product, with gradients that never form a dense matrix."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .segments import boundaries


@dataclass(eq=False)
class Pattern:
    """Where a square CSR matrix has entries: ``rowptr [n + 1]`` and ``col [nnz]``."""

    rowptr: Tensor
    col: Tensor
    _transposed: tuple["Pattern", Tensor] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return len(self.rowptr) - 1

    @property
    def is_thin(self) -> bool:
        """Whether a product costs no more than a few passes over its dense operand."""
        return len(self.col) < 16 * self.size

    @cached_property
    def narrow(self) -> tuple[Tensor, Tensor]:
        """``rowptr`` and ``col`` in 32 bits where they fit, which speeds up the product."""
        dtype = torch.int32 if len(self.col) < 2**31 else torch.int64
        return self.rowptr.to(dtype), self.col.to(dtype)

    def rows(self) -> Tensor:
        """The row of every entry."""
        return torch.repeat_interleave(self.rowptr.diff(), output_size=len(self.col))

    def to_scipy(self, dtype: type) -> csr_array:
        """A matrix of ones on the host, for SciPy's graph algorithms."""
        rowptr, col = (index.cpu().numpy() for index in self.narrow)
        entries = np.broadcast_to(dtype(1), len(col)), col, rowptr
        return csr_array(entries, (self.size, self.size))

    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transposed pattern, and the order in which it holds this one's entries."""
        if self._transposed is None:
            col, order = self.col.sort(stable=True)
            self._transposed = Pattern(boundaries(col, self.size), self.rows()[order]), order
        return self._transposed


@dataclass(eq=False)
class SparseMatrix:
    """A square CSR matrix held as plain tensors.

    torch's own CSR tensors allocate ``n x n`` gradients and fail under autocast and ``deepcopy``.
    """

    pattern: Pattern
    value: Tensor
    symmetric: bool = False

    @property
    def T(self) -> "SparseMatrix":
        if self.symmetric:
            return self
        pattern, order = self.pattern.transposed()
        return SparseMatrix(pattern, self.value[order])

    def repeat(self, copies: int) -> "SparseMatrix":
        """The block-diagonal matrix of ``copies`` of this one."""
        rowptr, col = self.pattern.rowptr, self.pattern.col
        copy = torch.arange(copies, device=col.device)[:, None]
        rowptr = torch.cat([rowptr[:1], (rowptr[1:] + copy * len(col)).flatten()])
        pattern = Pattern(rowptr, (col + copy * self.pattern.size).flatten())
        return SparseMatrix(pattern, self.value.repeat(copies), self.symmetric)

    def __matmul__(self, dense: Tensor) -> Tensor:
        """Multiply ``dense [*, C]``, whose leading dimensions together index the ``n`` rows."""
        if dense.numel() == 0:
            return dense.clone()
        flat = dense.reshape(-1, dense.shape[-1])
        if torch.is_grad_enabled() and (self.value.requires_grad or flat.requires_grad):
            return _Product.apply(self.value, flat, self.pattern, self.symmetric).view_as(dense)
        return _multiply(self.pattern, self.value, flat).view_as(dense)


def _as_csr(pattern: Pattern, value: Tensor) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        shape = (pattern.size, pattern.size)
        return torch.sparse_csr_tensor(
            pattern.rowptr, pattern.col, value, shape, check_invariants=False
        )


def _multiply(pattern: Pattern, value: Tensor, dense: Tensor) -> Tensor:
    if value.requires_grad or dense.requires_grad:
        value, dense = value.detach(), dense.detach()
    dense = dense.contiguous()
    if dense.dtype == torch.float64:  # embedding_bag has no vectorised float64 kernel
        return _as_csr(pattern, value) @ dense
    rowptr, col = pattern.narrow
    # The operator itself: on a small tile, torch.nn.functional's checks cost as much as it does.
    return torch.embedding_bag(dense, col, rowptr, False, 0, False, value, True)[0]


def _sampled_outer(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """The entries of ``left @ right.T`` that lie on ``pattern``."""
    if torch.is_grad_enabled():  # a second derivative is wanted
        return (left[pattern.rows()] * right[pattern.col]).sum(1)
    mask = _as_csr(pattern, left.new_zeros(len(pattern.col)))
    return torch.sparse.sampled_addmm(mask, left.contiguous(), right.T, beta=0).values()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, value: Tensor, dense: Tensor, pattern: Pattern, symmetric: bool
    ) -> Tensor:
        ctx.save_for_backward(value, dense if value.requires_grad else None)
        ctx.pattern, ctx.symmetric = pattern, symmetric
        return _multiply(pattern, value, dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        value, dense = ctx.saved_tensors
        wants_value, wants_dense = ctx.needs_input_grad[:2]
        return (
            _sampled_outer(ctx.pattern, grad, dense) if wants_value else None,
            SparseMatrix(ctx.pattern, value, ctx.symmetric).T @ grad if wants_dense else None,
            None,
            None,
        )
