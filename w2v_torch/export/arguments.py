"""A call as what an operator can take: a JSON text, a list of tensors and a list of sizes."""

import json
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .. import __version__
from ..graph.forms import OTHER_EDGE_KEYS
from ..nn import Encoder
from ..nn.columns import Columns
from ..nn.config import Configured, describe, rebuild

DATA_KEYS = ("edge_index", "edge_weight", "adj_t", "x", "edge_attr", "num_nodes", *OTHER_EDGE_KEYS)
DTYPES = {"torch.float32": torch.float32, "torch.float64": torch.float64}


class Packer:
    """Gathers ``tensors`` and ``sizes``, which may change from call to call, out of arguments.

    The compiler traces this class, and so watches every setting that goes into the text.
    """

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.sizes: list[int] = []
        self.keeps: tuple[str, ...] = ()

    def call(self, name: str, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
        """Raises ``ValueError`` for an argument that a program cannot hold."""
        return {
            "version": __version__,
            "name": name,
            "args": [self._pack(value) for value in args],
            "kwargs": [[key, self._pack(value)] for key, value in kwargs.items()],
        }

    def _pack(self, value: Any) -> Any:
        if isinstance(value, Tensor) and value.layout == torch.strided:
            self.tensors.append(value)
            return {"tensor": len(self.tensors) - 1}
        if isinstance(value, Configured):
            return self._module(value)
        if hasattr(type(value), "edge_stores") and not hasattr(type(value), "to_homogeneous"):
            return self._data(value)
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        return self._plain(value)

    def _plain(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | str | float):
            return _constant(value)
        if isinstance(value, int | torch.SymInt):
            self.sizes.append(value)  # type: ignore[arg-type]
            return {"size": len(self.sizes) - 1}
        if isinstance(value, torch.device):
            return str(value)
        if isinstance(value, torch.dtype) and str(value) in DTYPES:
            return {"dtype": str(value)}
        raise ValueError("a program cannot hold this argument")

    def _data(self, data: Any) -> Any:
        # A Batch has names for each graph, so reading them ties a program to its number of graphs.
        keys = [*DATA_KEYS, *(f"{feature}_names" for feature in self.keeps)]
        store = data.stores[0]._mapping
        read = [key for key in store if key in keys or isinstance(store[key], Tensor)]
        return {"data": [[key, self._pack(store[key])] for key in read]}

    def _module(self, module: Configured) -> Any:
        state = _state(module)
        parts = [(path, part) for path, part in module.named_modules() if isinstance(part, Columns)]
        names = [[path, part.names] for path, part in parts]
        widths = []
        if isinstance(module, Encoder):
            self.keeps, widths = module.keeps, [module.out_channels, module.node_channels]
        first = len(self.tensors)
        self.tensors += list(state.values())
        return {
            "module": as_text([_constant(describe(module)), names]),
            "state": list(state),
            "first": first,
            "widths": widths,
        }


class PackedModule(NamedTuple):
    """A module's description, its parameters and buffers, and an encoder's two output widths."""

    text: str
    state: dict[str, Tensor]
    widths: list[int]

    def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Run a method of the module, as it would be with ``state``."""
        shapes = tuple((key, tensor.shape) for key, tensor in self.state.items())
        shell = _shell(self.text, shapes, threading.get_ident())
        before = shell.swap(self.state.values())
        try:
            return getattr(shell.module, method)(*args, **kwargs)
        finally:
            shell.swap(before)


class _Shell:
    """A rebuilt module, whose tensors are swapped for a program's own during each call.

    ``torch.func.functional_call`` would take a third as long as embedding a molecule.
    """

    def __init__(self, text: str, shapes: Any) -> None:
        description, columns = json.loads(text)
        self.module = module = rebuild(description)
        stand_ins = {key: torch.ones(shape) for key, shape in shapes}
        # Loading sets whatever fitting has made of the shapes.
        module.load_state_dict(module.state_dict() | stand_ins, strict=False)
        for path, names in columns:
            module.get_submodule(path).names = names
        if changed := stand_ins.keys() ^ _state(module).keys():
            raise ValueError(f"a module whose {min(changed)} was replaced cannot be captured")
        self.encoders = [part for part in module.modules() if isinstance(part, Encoder)]
        self.slots = []
        for path, _, name in (key.rpartition(".") for key in stand_ins):
            owner = module.get_submodule(path)
            self.slots.append(
                (owner._buffers if name in owner._buffers else owner._parameters, name)
            )

    def swap(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        """Put ``tensors`` in, and return those that were there."""
        before = [table[name] for table, name in self.slots]
        for (table, name), tensor in zip(self.slots, tensors, strict=True):
            table[name] = tensor
        for encoder in self.encoders:
            encoder._seen_fitted = False
        return before


@lru_cache(64)
def _shell(text: str, shapes: Any, thread: int) -> _Shell:
    """One for each thread, since a call changes it. It outlives the modes of its first call."""
    with torch.random.fork_rng([]), torch.inference_mode(False), torch._C._DisableFuncTorch():
        return _Shell(text, shapes)


def unpack(text: str, tensors: list[Tensor], sizes: list[int]) -> dict[str, Any]:
    """The inverse of ``Packer.call``."""

    def restore(item: dict[str, Any]) -> Any:
        match item:
            case {"tensor": number}:
                return tensors[number]
            case {"size": number}:
                return sizes[number]
            case {"dtype": name}:
                return DTYPES[name]
            case {"module": description, "state": keys, "first": first, "widths": widths}:
                return PackedModule(description, dict(zip(keys, tensors[first:])), widths)  # noqa: B905
            case {"data": attributes}:
                return _as_data(dict(attributes))
        return item

    call = json.loads(text, object_hook=restore)
    if call["version"] != __version__:
        raise ValueError(
            f"this program was exported with w2v_torch {call['version']}, and this is "
            f"{__version__}: install that version, or export the model again"
        )
    return call | {"kwargs": dict(call["kwargs"])}


@torch.compiler.assume_constant_result
def as_text(value: Any) -> str:
    return json.dumps(value)


def _state(module: nn.Module) -> dict[str, Tensor]:
    parameters = module.named_parameters(remove_duplicate=False)
    return dict([*parameters, *module.named_buffers(remove_duplicate=False)])


def _constant(value: Any) -> Any:
    """``value`` with its numbers fixed, which ``dynamic=True`` leaves symbolic."""
    if isinstance(value, dict):
        return {key: _constant(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_constant(item) for item in value]
    return guard_scalar(value) if isinstance(value, int | float) else value


def _as_data(attributes: dict[str, Any]) -> Any:
    from torch_geometric.data import Data  # a slow import

    if "ptr" in attributes:
        attributes["num_graphs"] = attributes["ptr"].shape[0] - 1
    return Data.from_dict(attributes)
