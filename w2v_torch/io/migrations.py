"""Brings what earlier format versions saved up to the current one.

An encoder calls ``migrate_encoder`` whenever it loads a state, so a model file, a checkpoint
and a ``state_dict()`` inside someone's own module all take this one route.

- Version 2 added ``WalkProfile``'s outlier columns.
- Version 3 walks against the arrows too, takes an offset from ``x``, and gives ``Walk2Vec`` a
  fitted value for walks that cannot move. Whitening shortens unusually long rows.
  ``WalkProfile`` reads categories and ``edge_attr``, and has shape columns. Lightning modules gain
  a record of their data and a limit on their head's inputs, and lose their GIN.
"""

from typing import Any

import torch
from torch import Tensor

from ..functional.profiles import SHAPE_NAMES
from ..functional.spectrum import OUTLIER_NAMES

RECORD_KEY = "_extra_state"  # where torch keeps what get_extra_state() returns


def migrate_encoder(encoder: Any, state: dict[str, Tensor], prefix: str) -> None:
    """Change ``encoder`` and its entries of ``state``, so that it gives what it gave when saved."""
    if prefix + "fitted" not in state:
        return
    # Later states say so too, since a run that began in version 2 may be resumed many times.
    against_arrows = bool(state.pop(prefix + "against_arrows", False))
    if encoder.directed and encoder.against_arrows != against_arrows:
        _reconfigure(encoder, against_arrows=against_arrows)
    if prefix + "whiten.matrix" in state:
        state.setdefault(prefix + "whiten.inverse_longest", torch.zeros(()))
    if prefix + "channels.matrix" in state:  # a WalkProfile that knew no types
        _migrate_features(encoder, state, prefix)
    if prefix + "x_norm" in state:  # any WalkProfile
        _drop_later_columns(encoder, state, prefix)
    elif hasattr(encoder, "at_rest"):  # a Walk2Vec
        state.setdefault(prefix + "at_rest", torch.zeros_like(encoder.at_rest))


def migrate_module(module: Any, state: dict[str, Tensor], prefix: str) -> None:
    """Give a Lightning module its old GIN back; and ``state`` no record, scaling or limit."""
    if prefix + "gnn.embed.weight" in state:  # told by the weights, as the run may have gone on
        module.has_gin = prefix + "gnn.convs.0.nn.0.weight" in state
    if prefix + "prepared" not in state or prefix + RECORD_KEY in state:
        return
    state[prefix + RECORD_KEY] = torch.tensor([*b"{}"], dtype=torch.uint8)
    if prefix + "head.standardize.mean" in state:
        state[prefix + "head.limit"] = torch.tensor(torch.finfo(torch.float32).max)
    for name, part in module.named_modules():
        if name in ("node_features", "gnn.edge_features"):
            part.columns.names = None
            state[f"{prefix}{name}.mean"] = torch.zeros_like(part.mean)
            state[f"{prefix}{name}.scale"] = torch.ones_like(part.scale)


def _migrate_features(encoder: Any, state: dict[str, Tensor], prefix: str) -> None:
    """Every column of ``x`` was a number, and ``edge_attr`` was not read."""
    encoder.x_categories, encoder.use_edge_attr = (), False
    width, x = len(state[prefix + "channels.matrix"]), prefix + "attributes.x."
    state |= type(encoder.attributes)(False, False).state_dict(prefix=prefix + "attributes.")
    state[x + "numeric"] = state[x + "places"] = torch.arange(width)
    state[x + "channels.offset"] = torch.zeros(2, width)
    for old, new in (("channels.", "channels."), ("x_columns.", "columns.")):
        for key in [key for key in state if key.startswith(prefix + old)]:
            state[x + new + key.removeprefix(prefix + old)] = state.pop(key)


def _drop_later_columns(encoder: Any, state: dict[str, Tensor], prefix: str) -> None:
    """Told by the widths, since a run that began in an earlier version may have gone on."""
    encoder.follow(state, prefix)
    lacking = len(encoder.standardize.mean) - len(state[prefix + "standardize.mean"])
    if encoder.shape and lacking in (len(SHAPE_NAMES), len(SHAPE_NAMES) + len(OUTLIER_NAMES)):
        encoder.shape, lacking = False, lacking - len(SHAPE_NAMES)
    if encoder.outliers and lacking == len(OUTLIER_NAMES):
        encoder.outliers = False


def _reconfigure(encoder: Any, **settings: Any) -> None:
    """``set_params``, but keeping the device, the precision, the mode and what is frozen."""
    like, training = encoder.fitted, encoder.training
    trainable = {name: value.requires_grad for name, value in encoder.named_parameters()}
    encoder.set_params(**settings).to(like).train(training)
    for name, value in encoder.named_parameters():
        value.requires_grad_(trainable[name])
