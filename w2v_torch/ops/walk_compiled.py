"""The walk's CPU body: checks the arguments, plans the work, and hands it to the kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._checks import check_choice, check_count
from .._memory import check_memory
from . import validation, walk_kernels, walk_plan
from .kernels import as_array, in_threads, thread_count
from .lanes import LANES
from .product import SparseMatrix
from .walk_kernels import CHANGES, CHEBYSHEV, POWERS

NO_NODES, NO_VALUES = np.empty(0, np.int64), np.empty(0, np.float32)
CACHE_LINE = 64


def count_steps(
    symmetric: bool, degree: Tensor | None, targets: Tensor | None, length: int, kind: int
) -> int:
    """How many products a walk of these settings makes."""
    check_count("length", length)
    check_choice("kind", kind, (POWERS, CHEBYSHEV, CHANGES))
    if kind != POWERS and (degree is None or targets is not None):
        raise ValueError("this kind of walk needs degrees, and gives only inner products")
    if targets is None and not symmetric:
        raise ValueError("inner products need a symmetric matrix")
    return length if targets is not None else (length + 1) // 2


def check(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    degree: Tensor | None,
    echo: Tensor | None,
    starts: Tensor | None,
    targets: Tensor | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Require consistent arguments; returns the matrix's pattern."""
    pattern = validation.pattern(rowptr, col)
    size = len(pattern[0]) - 1
    dtype = None if value is None else value.dtype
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
    job = _Job(*arguments, skips_leaves=True)
    out = np.zeros((job.rows, job.length), job.dtype if job.kind == POWERS else np.float64)
    taken = [1] * job.threads

    def task(share: int, stop: np.ndarray) -> None:
        settings = job.kind, job.steps, share, job.threads, stop
        taken[share] = walk_kernels.forward(*job.plan, *settings, job.trail(2), out)

    job.check_memory(2, "use a subgraph")
    in_threads(job.work, job.threads, task)
    if len(job.leaves):
        walk_plan.fill_leaves(job.plan[0], job.order, job.leaves, out)
    # That one walk has mixed bounds its later values. It takes all of them, which proves a
    # spectral gap, to bound the gradient too.
    steps = max(*taken, 1) + bool(len(job.leaves)) if job.is_everywhere else job.steps
    return torch.from_numpy(out), torch.from_numpy(np.array(min(steps, job.steps)))


def backward(grad: Tensor, taken: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    job = _Job(*arguments, skips_leaves=False)
    check_count("steps", steps := int(taken), 1 if job.is_everywhere else job.steps, job.steps)
    seeds = validation.numbers("grad", grad.double(), torch.float64, job.rows, job.length)
    if job.is_everywhere and 2 * steps < job.length:  # later values equal the last one
        seeds, later = seeds[:, : 2 * steps].copy(), seeds[:, 2 * steps :]
        seeds[:, -1] += later.sum(1)
    for_value = np.zeros((job.threads, len(job.matrix[1])))
    for_degree = np.zeros((job.threads, len(job.order)))

    def task(share: int, stop: np.ndarray) -> None:
        settings = job.kind, steps, share, job.threads, stop
        trails = job.trail(steps + 1), job.trail(2)
        sums = for_value[share], for_degree[share]
        walk_kernels.backward(*job.plan, *settings, *trails, seeds, *sums)

    job.check_memory(steps + 3, "lower walk_length, or work under torch.no_grad()")
    in_threads(3 * job.work, job.threads, task)
    found = walk_plan.restore(job.back[0], job.order, for_value, for_degree)
    value_grad, degree_grad = (torch.from_numpy(a.astype(job.dtype, copy=False)) for a in found)
    if job.back_order is not None:
        value_grad = torch.empty_like(value_grad).scatter_(0, job.back_order, value_grad)
    return value_grad, degree_grad / arguments[4] if job.kind == CHEBYSHEV else degree_grad


class _Job:
    """One call's checked arguments, and the plan that the kernels follow."""

    def __init__(self, *arguments: Any, skips_leaves: bool) -> None:
        rowptr, col, value, symmetric, degree, echo, _, starts, targets, length, kind = arguments
        self.steps = count_steps(symmetric, degree, targets, length, kind)
        pattern = check(rowptr, col, value, degree, echo, starts, targets)
        self.matrix = self.back = (*pattern, NO_VALUES if value is None else as_array(value))
        self.dtype, self.length, self.kind = self.matrix[2].dtype, length, kind
        self.back_order = None
        if not symmetric:
            if value is None:
                raise ValueError("a matrix without values must be symmetric")
            back, self.back_order = SparseMatrix(rowptr, col, value.detach()).transposed()
            self.back = as_array(back.rowptr), as_array(back.col), as_array(back.value)

        size = len(pattern[0]) - 1
        self.is_everywhere = starts is None and targets is None and kind == POWERS and echo is None
        nodes = np.arange(size) if starts is None else as_array(starts)
        self.rows, nothing = len(nodes), self.matrix[2][:0]
        self.plan, self.order, self.leaves, self.largest, work = walk_plan.make(
            self.matrix,
            self.back,
            symmetric,
            nothing if degree is None else as_array(degree),
            nothing if echo is None or targets is None else as_array(echo),
            nodes,
            NO_NODES if targets is None else as_array(targets),
            skips_leaves and self.is_everywhere,
        )
        self.work = work * self.steps
        self.threads = min(thread_count(self.work), max(len(self.plan[-1]), 1))

    def trail(self, steps: int) -> np.ndarray:
        """Zeros ``[steps, nodes, LANES]`` whose rows begin on a cache line."""
        count = steps * self.largest * LANES
        room = np.zeros(count + CACHE_LINE, self.dtype)
        skip = -walk_plan.address(room) % CACHE_LINE // room.itemsize
        return room[skip : skip + count].reshape(steps, self.largest, LANES)

    def check_memory(self, steps: int, advice: str) -> None:
        size = self.threads * steps * self.largest * LANES * self.dtype.itemsize
        check_memory(size, "cpu", "the walkers", advice)
