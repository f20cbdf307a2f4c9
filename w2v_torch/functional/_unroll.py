"""The gradient of a long iteration, in memory that grows with the logarithm of its length."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

BRANCHES = 8


def unrolled(
    step: Callable[..., Tensor], count: int, result: Tensor, first: Tensor, *inputs: Tensor
) -> Tensor:
    """Attach a gradient to ``result``, which was computed without one.

    ``result`` must be what ``state = step(k, state, *inputs)`` makes of ``first`` for
    ``k = 0 .. count - 1``. The backward pass replays those steps from nested checkpoints.
    """
    return _Unrolled.apply(step, count, result, first, *inputs) if count else first


class _Unrolled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, step: Callable[..., Tensor], count: int, result: Tensor, *tensors: Tensor
    ) -> Tensor:
        ctx.save_for_backward(*tensors)
        ctx.step, ctx.count = step, count
        return result.view_as(result)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first, *inputs = (tensor.detach() for tensor in ctx.saved_tensors)
        for tensor, wanted in zip(inputs, ctx.needs_input_grad[4:], strict=True):
            tensor.requires_grad_(wanted)

        def reverse(state: Tensor, steps: range, grad: Any) -> Any:
            if len(steps) == 1:
                with torch.enable_grad():
                    state = state.detach().requires_grad_()
                    ctx.step(steps[0], state, *inputs).backward(grad)
                return state.grad
            span = -(-len(steps) // BRANCHES)
            pieces = [steps[begin : begin + span] for begin in range(0, len(steps), span)]
            checkpoints = [state]
            for piece in pieces[:-1]:
                for k in piece:
                    state = ctx.step(k, state, *inputs)
                checkpoints.append(state)
            for piece in reversed(pieces):
                grad = reverse(checkpoints.pop(), piece, grad)
            return grad

        grad = reverse(first, range(ctx.count), grad)
        return None, None, None, grad, *(tensor.grad for tensor in inputs)
