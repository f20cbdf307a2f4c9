"""Makes one torch operator out of a torch body, a compiled body and a gradient."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from .._checks import check_choice

Body = TypeVar("Body", bound=Callable[..., Any])
BODIES = ("compiled", "torch")
FAKE = torch._C._TorchDispatchModeKey.FAKE

_chosen = os.environ.get("W2V_BODY", "compiled")
check_choice("W2V_BODY", _chosen, BODIES)


@contextmanager
def use_body(name: Literal["compiled", "torch"]) -> Iterator[None]:
    """Choose what runs on the CPU, in all threads. Other devices always get ``"torch"``."""
    global _chosen
    check_choice("body", name, BODIES)
    previous, _chosen = _chosen, name
    try:
        yield
    finally:
        _chosen = previous


def is_traced() -> bool:
    """Whether a compiler, or anything else, needs to see each operator."""
    return torch.compiler.is_compiling() or is_in_torch_dispatch_mode()


def is_captured() -> bool:
    """Whether ``torch.compile`` or ``torch.export`` is reading this call, without values.

    ``is_compiling()`` would say so in other threads too.
    """
    return torch.compiler.is_dynamo_compiling() or torch._C._get_dispatch_mode(FAKE) is not None


def is_transformed() -> bool:
    """Whether ``torch.func`` or forward-mode differentiation is at work."""
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def operator(
    definition: Body,
    compiled: Callable[..., Any],
    shapes: Callable[..., Any],
    gradient: Callable[..., Sequence[Tensor | None]] | None = None,
    tangent: Callable[..., Tensor] | None = None,
    *,
    saves_memory: bool = False,
) -> Body:
    """Register ``torch.ops.w2v_torch.<definition's name>``, and return a function that calls it.

    Only the first output is differentiable.

    Args:
        definition: The torch body. It gives second derivatives and ``torch.func`` by itself,
            unless there is a ``tangent``.
        compiled: The CPU body, which must check whatever its kernel relies on.
        shapes: Empty outputs, for ``torch.compile`` and ``torch.export``.
        gradient: ``(grad, wanted, outputs, *arguments)`` to a gradient, or None, for each of the
            leading arguments. Without it, the outputs are constants.
        tangent: ``(tangents, *arguments)`` to the output's tangent, for an operator whose
            ``gradient`` is made of operators too, and so has derivatives of its own.
        saves_memory: Use ``gradient`` for the torch body too, rather than autograd.
    """

    def run(*arguments: Any) -> Any:
        return (compiled if is_compiled(arguments[0]) else definition)(*arguments)

    class Function(torch.autograd.Function):
        forward = staticmethod(run)

        @staticmethod
        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            outputs = output[1:] if isinstance(output, tuple) else ()
            values = *inputs, *outputs
            tensors = [value if isinstance(value, Tensor) else None for value in values]
            ctx.others = [None if isinstance(value, Tensor) else value for value in values]
            ctx.count = len(inputs)
            ctx.mark_non_differentiable(*outputs)
            ctx.save_for_backward(*tensors)
            ctx.save_for_forward(*tensors)

        @staticmethod
        def backward(ctx: Any, grad: Tensor, *_: Tensor) -> Any:
            assert gradient is not None
            arguments, outputs = _saved(ctx)
            if tangent is None and torch.is_grad_enabled():  # a second derivative is wanted
                return _differentiate(definition, arguments, ctx.needs_input_grad, grad)
            found = gradient(grad, ctx.needs_input_grad, outputs, *arguments)
            return *found, *[None] * (len(arguments) - len(found))

        @staticmethod
        def jvp(ctx: Any, *tangents: Tensor | None) -> Tensor:
            assert tangent is not None
            return tangent(tangents, *_saved(ctx)[0])

        @staticmethod
        def vmap(info: Any, dimensions: Any, *arguments: Any) -> Any:
            pairs = list(zip(arguments, dimensions, strict=True))
            results = [
                call(*(value if dim is None else value.select(dim, k) for value, dim in pairs))
                for k in range(info.batch_size)
            ]
            return torch.stack(results), 0

    name = definition.__name__.removeprefix("_")
    qualified = f"w2v_torch::{name}"
    torch.library.define(qualified, torch.library.infer_schema(definition, mutates_args=()))
    torch.library.impl(qualified, "CompositeExplicitAutograd", run)
    torch.library.register_fake(qualified, shapes)
    if gradient is not None:
        torch.library.register_autograd(
            qualified, Function.backward, setup_context=Function.setup_context
        )
    registered = getattr(torch.ops.w2v_torch, name).default

    def call(*arguments: Any) -> Any:
        # Eager calls skip the dispatcher, which costs more than a small graph does.
        if is_traced():
            return registered(*arguments)
        if not ((transformed := is_transformed()) or _needs_gradient(arguments)):
            return run(*arguments)
        if gradient is None:
            return registered(*(a.detach() if isinstance(a, Tensor) else a for a in arguments))
        uses_gradient = not transformed and (saves_memory or is_compiled(arguments[0]))
        return (Function.apply if uses_gradient or tangent else definition)(*arguments)

    return cast(Body, call)


def is_compiled(tensor: Tensor) -> bool:
    """Whether operators on this tensor use their compiled body."""
    return tensor.is_cpu and _chosen == "compiled"


def _needs_gradient(arguments: tuple[Any, ...]) -> bool:
    for value in arguments if torch.is_grad_enabled() else ():
        if getattr(value, "requires_grad", False):
            return True
    return False


def _saved(ctx: Any) -> tuple[list[Any], list[Tensor]]:
    """The arguments, and the outputs after the first."""
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    values = [other if tensor is None else tensor for tensor, other in pairs]
    return values[: ctx.count], values[ctx.count :]


def _differentiate(
    function: Callable[..., Any], arguments: list[Any], wanted: Sequence[bool], grad: Tensor
) -> tuple[Tensor | None, ...]:
    # Views, because one argument may come from another, and must not be followed back to it.
    inputs = {k: value.view_as(value) for k, value in enumerate(arguments) if wanted[k]}
    output = function(*(inputs.get(k, value) for k, value in enumerate(arguments)))
    output = output[0] if isinstance(output, tuple) else output
    found = torch.autograd.grad(
        output, list(inputs.values()), grad, create_graph=True, materialize_grads=True
    )
    return tuple(map(dict(zip(inputs, found, strict=True)).get, range(len(arguments))))
