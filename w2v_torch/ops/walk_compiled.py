"""The walk's CPU body: checks the arguments, plans the work, and hands it to the kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._checks import check_choice, check_count
from .._memory import check_memory
from . import validation, walk_adjoint, walk_kernels, walk_plan
from .edges import small_symmetric_pattern
from .kernels import as_array, in_threads, thread_count
from .lanes import LANES
from .product import SparseMatrix
from .walk_kernels import CHANGES, CHEBYSHEV, EGO_CHANGES, POWERS

NO_NODES, NO_VALUES = np.empty(0, np.int64), np.empty(0, np.float32)
CACHE_LINE = 64


def count_steps(
    symmetric: bool, degree: Tensor | None, targets: Tensor | None, length: int, kind: int
) -> int:
    """How many products a walk of these settings makes."""
    check_count("length", length)
    check_choice("kind", kind, (POWERS, CHEBYSHEV, CHANGES, EGO_CHANGES))
    if kind != POWERS and (degree is None or targets is not None):
        raise ValueError("this kind of walk needs degrees, and gives only inner products")
    if targets is None and not symmetric:
        raise ValueError("inner products need a symmetric matrix")
    return length if targets is not None else (length + 1) // 2


def check(*arguments: Any) -> tuple[np.ndarray, np.ndarray]:
    """Require consistent arguments of the operator; returns the matrix's pattern."""
    rowptr, col, value, symmetric, degree, echo, _, _, _, starts, targets, *_ = arguments
    pattern = validation.pattern(rowptr, col)
    size, dtype = len(pattern[0]) - 1, None if value is None else value.dtype
    if value is None and not symmetric:
        raise ValueError("a matrix without values must be symmetric")
    if value is not None and (dtype not in validation.FLOATS or value.shape != col.shape):
        raise ValueError("value must hold one float32 or float64 for each entry")
    for name, per_node in (("degree", degree), ("echo", echo)):
        if per_node is not None and (per_node.shape != (size,) or per_node.dtype != dtype):
            raise ValueError(f"{name} must hold a number of the values' dtype for each node")
    if starts is not None:
        validation.indices("starts", starts, size, None)
    if targets is not None:
        validation.indices("targets", targets, size, size if starts is None else len(starts))
    return pattern


def forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    job, _ = _checked_job(arguments, skips_leaves=True)
    out, steps = job.forward()
    return torch.from_numpy(out), torch.from_numpy(np.array(steps))


def backward(grad: Tensor, taken: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    job, back_order = _checked_job(arguments, skips_leaves=False)
    check_count("steps", steps := int(taken), 1 if job.is_everywhere else job.steps, job.steps)
    seeds = validation.floats("grad", grad, job.rows, job.length).astype(np.float64)
    for_value, for_log_degree = map(torch.from_numpy, job.backward(seeds, steps))
    if back_order is not None:
        for_value = torch.empty_like(for_value).scatter_(0, back_order, for_value)
    degree = arguments[4]
    return for_value, for_log_degree if degree is None else for_log_degree / degree


def small_graph_returns(edge_index: Tensor, size: int, length: int) -> Tensor | None:
    """Return probabilities straight from a small graph's edges; None for any other input.

    On one molecule, passing tensors from operator to operator takes twice as long as the work.
    """
    if (pattern := small_symmetric_pattern(edge_index, size)) is None:
        return None
    matrix = *pattern, NO_VALUES
    job = _Job(matrix, matrix, NO_VALUES, NO_VALUES, None, None, length, POWERS, True)
    return torch.from_numpy(job.forward()[0])


def _checked_job(arguments: Any, skips_leaves: bool) -> tuple["_Job", Tensor | None]:
    """Also the order in which the transpose holds the entries, unless it is the matrix itself."""
    rowptr, col, value, symmetric, degree, echo, *_, starts, targets, length, kind = arguments
    count_steps(symmetric, degree, targets, length, kind)
    matrix = back = *check(*arguments), NO_VALUES if value is None else as_array(value)
    back_order, nothing = None, matrix[2][:0]
    if not symmetric:
        turned, back_order = SparseMatrix(rowptr, col, value.detach()).transposed()
        back = as_array(turned.rowptr), as_array(turned.col), as_array(turned.value)
    job = _Job(
        matrix,
        back,
        nothing if degree is None else as_array(degree),
        nothing if echo is None or targets is None else as_array(echo),
        None if starts is None else as_array(starts),
        None if targets is None else as_array(targets),
        length,
        kind,
        skips_leaves,
    )
    return job, back_order


class _Job:
    """One walk on checked arrays, and the plan that the kernels follow."""

    def __init__(
        self,
        matrix: Any,
        back: Any,
        degree: np.ndarray,
        echo: np.ndarray,
        starts: np.ndarray | None,
        targets: np.ndarray | None,
        length: int,
        kind: int,
        skips_leaves: bool,
    ) -> None:
        self.back, self.dtype, self.length, self.kind = back, matrix[2].dtype, length, kind
        self.steps = (length + 1) // 2 if targets is None else length
        self.is_everywhere = starts is None and targets is None and kind == POWERS
        starts = np.arange(len(matrix[0]) - 1) if starts is None else starts
        requests = starts, NO_NODES if targets is None else targets
        self.plan, self.order, self.leaves, self.largest, work = walk_plan.make(
            matrix, back, back is matrix, degree, echo, *requests, skips_leaves & self.is_everywhere
        )
        self.rows, self.work, self.reads_entries = len(starts), work * self.steps, len(requests[1])
        self.threads = min(thread_count(self.work), max(len(self.plan[-1]), 1))

    def forward(self) -> tuple[np.ndarray, int]:
        """The read-out, and how many steps its gradient must follow."""
        allocate = np.zeros if self.reads_entries else np.empty  # no walker reaches some entries
        columns = self.length if self.kind == POWERS else 0
        outs = (
            allocate((self.rows, columns), self.dtype),
            np.empty((self.rows, self.length - columns)),
        )
        out = outs[self.kind != POWERS]
        taken = [1] * self.threads

        def task(share: int, stop: np.ndarray) -> None:
            settings = self.kind, self.steps, share, self.threads
            taken[share] = walk_kernels.forward(self.plan, settings, stop, self._trail(2), outs)

        self._check_memory(2, "use a subgraph")
        in_threads(self.work, self.threads, task)
        if len(self.leaves):
            walk_plan.fill_leaves(self.plan[0], self.order, self.leaves, out)
        # That one walk has mixed bounds its later values. It takes all of them, which proves a
        # spectral gap, to bound the gradient too. A leaf is one step behind its neighbour.
        needed = max(*taken, 1) + bool(len(self.leaves))
        return out, min(needed, self.steps) if self.is_everywhere else self.steps

    def backward(self, seeds: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of the transpose's entries, and of the degrees' logarithms."""
        if self.is_everywhere and 2 * steps < self.length:  # later values equal the last one
            seeds[:, 2 * steps - 1] += seeds[:, 2 * steps :].sum(1)
        for_value = np.zeros((self.threads, len(self.back[1])))
        for_degree = np.zeros((self.threads, len(self.order)))

        def task(share: int, stop: np.ndarray) -> None:
            settings = self.kind, steps, share, self.threads
            trails = self._trail(steps + 1), self._trail(2)
            sums = for_value[share], for_degree[share]
            walk_adjoint.backward(self.plan, settings, stop, trails, seeds, sums)

        self._check_memory(steps + 3, "lower walk_length, or work under torch.no_grad()")
        in_threads(3 * self.work, self.threads, task)
        entries, nodes = walk_plan.restore(self.back[0], self.order, for_value, for_degree)
        return entries.astype(self.dtype), nodes.astype(self.dtype)

    def _trail(self, steps: int) -> np.ndarray:
        """Zeros ``[steps, nodes, LANES]`` whose rows begin on a cache line."""
        count = steps * self.largest * LANES
        room = np.zeros(count + CACHE_LINE, self.dtype)
        skip = -walk_plan.address(room) % CACHE_LINE // room.itemsize
        return room[skip : skip + count].reshape(steps, self.largest, LANES)

    def _check_memory(self, steps: int, advice: str) -> None:
        size = self.threads * steps * self.largest * LANES * self.dtype.itemsize
        check_memory(size, "cpu", "the walkers", advice)
