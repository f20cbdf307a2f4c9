"""A second torch device, backed by the CPU, that is as strict as a GPU about mixing devices.

It counts operations (kernel launches) and the points where the host would wait for the device, and
says nothing about a GPU's speed or rounding. Importing it changes the whole process.
"""

import collections
import traceback

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("standin")
torch.standin.get_amp_supported_dtype = lambda: [torch.bfloat16]
torch.autograd.set_multithreading_enabled(False)  # the engine has no queue for this device
DEVICE = torch.device("standin", 0)
aten = torch.ops.aten
counts: collections.Counter = collections.Counter()
waits: collections.Counter = collections.Counter()

TRANSFERS = {aten._to_copy, aten.copy_, aten.to}
HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
WAITING = {
    aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.nonzero, aten.masked_select,
    aten.bincount, aten.equal, aten._unique2, aten.unique_consecutive, aten.unique_dim,
    aten._linalg_check_errors,
}  # fmt: skip


def _wait():
    counts["waits"] += 1
    own = [frame for frame in traceback.extract_stack() if "w2v_torch" in frame.filename]
    if own:
        waits[f"{own[-1].filename.split('w2v_torch/')[-1]}:{own[-1].lineno}"] += 1


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {}
        if held.layout == torch.strided:
            layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        self = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        self.held = held
        torch._C._set_conj(self, held.is_conj())
        torch._C._set_neg(self, held.is_neg())
        return self

    def __repr__(self):
        return f"Remote({self.held!r})"

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy.__dict__.update({k: v for k, v in self.__dict__.items() if k != "held"})
        return memo.setdefault(id(self), copy)

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, *args, **(kwargs or {}))


def _run(op, *args, **kwargs):
    name, tensors = (
        op.overloadpacket,
        [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)],
    )
    indices = tree_leaves(args[1]) if name in HOST_INDICES else []
    local = [
        t
        for t in tensors
        if not isinstance(t, Remote) and t.dim() and not any(t is i for i in indices)
    ]
    if local and name not in TRANSFERS and name is not aten._has_compatible_shallow_copy_type:
        raise RuntimeError(f"{op}: expected all tensors on one device, found {DEVICE} and cpu")
    to_host = kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cpu"
    counts["operations"] += not op.is_view
    if (
        name in WAITING
        or (name in TRANSFERS and (to_host or not isinstance(args[0], Remote)))
        or any(i is not None and i.dtype == torch.bool for i in indices)
        or (name is aten.repeat_interleave and kwargs.get("output_size") is None)
    ):
        _wait()
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{op}: a cpu generator cannot draw on {DEVICE}")
    if kwargs.get("device") is not None:
        kwargs["device"] = torch.device("cpu")
    known = {id(t.held if isinstance(t, Remote) else t): t for t in tensors}
    args, kwargs = tree_map(lambda t: t.held if isinstance(t, Remote) else t, (args, kwargs))
    out = op(*args, **kwargs)

    def wrap(t):
        if not isinstance(t, torch.Tensor) or to_host:
            return t
        if op._schema.is_mutable and id(t) in known:
            if (
                known[id(t)].shape != t.shape
            ):  # arange and eye fill an empty tensor that they resize
                known[id(t)].data = Remote(t)
            return known[id(t)]
        with torch.inference_mode(
            tensors[0].is_inference() if op.is_view else torch.is_inference_mode_enabled()
        ):
            return Remote(t)

    return tree_map(wrap, out)


_everything = torch.library.Library("_", "IMPL")
_everything.fallback(_run, "PrivateUse1")
_copies = torch.library.Library("aten", "IMPL")
_copies.impl(
    "_copy_from",
    lambda source, target, non_blocking=False: _run(aten.copy_.default, target, source),
    "PrivateUse1",
)
