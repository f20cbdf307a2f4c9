"""The operator that stands for a whole call, and the one for its gradient."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..functional import CavitySolution, Coverage
from ..functional.focusing import Focus
from ..ops import is_captured, is_transformed
from .arguments import PackedModule, Packer, as_text, unpack
from .shapes import FUNCTIONS, SHAPES, Call

TUPLES: dict[str, Any] = {"predict_coverage": Coverage, "focusing_walk": Focus}
SOLVERS = ("cavity", "Cavity.solve")
LIMITS = (
    "w2v_torch cannot capture this call: make it outside the captured code. torch.export and "
    "fullgraph=True take the calls that the manual's page on export lists, on an edge_index, a "
    "dense matrix or a PyG Data or Batch, with no code of yours in an encoder and no torch.func"
)

# What autograd recorded in a forward pass. It lives as long as that pass's ticket, an empty output.
_histories = WeakIdKeyDictionary()


def capture(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """The result of a call, from one operator; None if the compiler must leave its graph for it."""
    if name not in FUNCTIONS or is_transformed():
        return None
    packer = Packer()
    try:
        packed = packer.call(name, args, kwargs)
    except ValueError:
        return None
    # An exported program may never be differentiated, and would record histories in vain.
    exported = torch.compiler.is_exporting()
    is_training = torch.is_grad_enabled() and not exported
    wanted = [k for k, t in enumerate(packer.tensors) if is_training and t.requires_grad]

    def read(*fields: str) -> list[Tensor]:
        text = as_text({**packed, "fields": list(fields), "exported": exported})
        return torch.ops.w2v_torch.call(text, packer.tensors, packer.sizes, wanted)[:-1]

    if name in SOLVERS:
        prefactor, escape, converged, sweeps = read("prefactor", "escape", "converged", "sweeps")
        return CavitySolution(prefactor, escape, converged, sweeps, lambda field: read(field)[0])
    return TUPLES[name](*read(*TUPLES[name]._fields)) if name in TUPLES else read()[0]


@torch.compiler.disable(reason=LIMITS)
def uncaptured(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """A call between two compiled graphs."""
    if is_captured():  # torch.export has no such place
        raise NotImplementedError(f"{function.__qualname__}: {LIMITS}")
    return function(*args, **kwargs)


def _run(text: str, tensors: list[Tensor], sizes: list[int]) -> list[Tensor]:
    call = unpack(text, tensors, sizes)
    function, args, kwargs = FUNCTIONS[call["name"]], call["args"], call["kwargs"]
    if args and isinstance(args[0], PackedModule):
        result = args[0].call(function.__name__, *args[1:], **kwargs)
    else:
        result = function(*args, **kwargs)
    return [getattr(result, field) for field in call["fields"]] or [result]


def _record(text: str, tensors: list[Tensor], sizes: list[int], wanted: list[int]) -> Any:
    """The ``wanted`` inputs and the outputs, joined by autograd, which an operator runs without."""
    with torch.inference_mode(False):
        # Copies, because a compiled program reuses its inputs' memory.
        own = [tensor.detach().clone() for tensor in tensors]
        return [own[k].requires_grad_() for k in wanted], _run(text, own, sizes)


def _fresh(tensor: Tensor) -> Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


@torch.compiler.disable
def _call(text: str, tensors: list[Tensor], sizes: list[int], wanted: list[int]) -> list[Tensor]:
    if is_transformed():  # torch would drop the tangents without a word
        raise NotImplementedError("a captured call has no forward_ad; use torch.func.jvp")
    ticket = torch.empty(1)
    if wanted:
        inputs, outputs = _record(text, tensors, sizes, wanted)
        _histories[ticket.untyped_storage()] = wanted, inputs, outputs
    else:
        with torch.no_grad():
            outputs = _run(text, tensors, sizes)
    return [*map(_fresh, outputs), ticket]


def _call_shapes(text: str, tensors: list[Tensor], sizes: list[int], _: Any) -> list[Tensor]:
    call = unpack(text, tensors, sizes)
    function = FUNCTIONS[call["name"]]
    bound = inspect.signature(inspect.unwrap(function)).bind(*call["args"], **call["kwargs"])
    bound.apply_defaults()
    outputs = SHAPES[function](Call(bound.arguments, call["fields"], call["exported"]))
    return [*(outputs if call["fields"] else [outputs]), torch.empty(1)]


@torch.compiler.disable
def _call_backward(
    text: str,
    tensors: list[Tensor],
    sizes: list[int],
    wanted: list[int],
    ticket: Tensor,
    grads: list[Tensor | None],
) -> list[Tensor]:
    recorded, inputs, outputs = _histories.pop(ticket.untyped_storage(), (None, [], []))
    if recorded != wanted:
        inputs, outputs = _record(text, tensors, sizes, wanted)
    with torch.inference_mode(False):
        return [_fresh(grad) for grad in _pull_back(inputs, outputs, grads, False)]


def _pull_back(inputs: Any, outputs: Any, grads: Any, create_graph: bool) -> Any:
    used = [k for k, output in enumerate(outputs) if output.requires_grad and grads[k] is not None]
    if not used:
        return [torch.zeros_like(tensor) for tensor in inputs]
    outputs, grads = [outputs[k] for k in used], [grads[k] for k in used]
    return torch.autograd.grad(
        outputs, inputs, grads, create_graph=create_graph, materialize_grads=True
    )


def _setup_context(ctx: Any, inputs: Any, output: list[Tensor]) -> None:
    ctx.text, tensors, ctx.sizes, recorded = inputs
    # torch takes an empty list for a list of tensors, and wants one back.
    ctx.no_gradients = [None if numbers else [] for numbers in (ctx.sizes, recorded)]
    ctx.wanted = [k for k, tensor in enumerate(tensors) if tensor.requires_grad]
    ctx.mark_non_differentiable(output[-1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors, output[-1])


def _backward(ctx: Any, grads: list[Tensor | None]) -> Any:
    *tensors, ticket = ctx.saved_tensors
    if torch.is_grad_enabled():  # a second derivative is wanted
        own = [tensor.view_as(tensor) for tensor in tensors]
        inputs = [own[k] for k in ctx.wanted]
        found = _pull_back(inputs, _run(ctx.text, own, ctx.sizes), grads, True)
    else:
        arguments = ctx.text, tensors, ctx.sizes, ctx.wanted, ticket, grads
        found = torch.ops.w2v_torch.call_backward(*arguments)
    by_place = dict(zip(ctx.wanted, found, strict=True))
    return None, [by_place.get(k) for k in range(len(tensors))], *ctx.no_gradients


def _define(name: str, body: Callable[..., Any], shapes: Callable[..., Any]) -> None:
    schema = torch.library.infer_schema(inspect.unwrap(body), mutates_args=())
    torch.library.define(f"w2v_torch::{name}", schema, tags=[torch.Tag.cudagraph_unsafe])
    torch.library.impl(f"w2v_torch::{name}", "CompositeExplicitAutograd", body)
    torch.library.register_fake(f"w2v_torch::{name}", shapes)


_define("call", _call, _call_shapes)
_define(
    "call_backward",
    _call_backward,
    lambda text, tensors, sizes, wanted, *_: [
        tensors[k].new_empty(tensors[k].shape) for k in wanted
    ],
)
torch.library.register_autograd("w2v_torch::call", _backward, setup_context=_setup_context)
# torch.func around an exported program goes through the eager code, which knows its transforms.
torch.library.impl(
    "w2v_torch::call",
    "FuncTorchDynamicLayerFrontMode",
    lambda text, tensors, sizes, _: [*_run(text, tensors, sizes), torch.empty(1)],
)
