"""Encoder files: safetensors, with the constructor's arguments as JSON in the header."""

import json
import pickle
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..nn import Encoder
from ..nn.config import describe, digest, rebuild
from .atomic import atomic_path

FORMAT = "w2v_torch.encoder"
VERSION = 2
CHECKPOINT_KEY = "w2v_torch"
CHECKPOINT_CLASSES = ("GraphClassifier", "GraphRegressor", "DictionaryLearner")


def save_encoder(encoder: Encoder, path: str | PathLike[str]) -> None:
    """Write ``encoder`` to one file, atomically."""
    encoder.check_fitted()
    description = json.dumps(describe(encoder))
    state = {name: value.cpu().contiguous().clone() for name, value in encoder.state_dict().items()}
    header = {
        "format": FORMAT,
        "version": str(VERSION),
        "encoder": description,
        "sha256": digest(description, state),
    }
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(state, header))


def load_encoder(path: str | PathLike[str]) -> Encoder:
    """Read an encoder file, or a Lightning checkpoint's encoder, onto the CPU. No code is run."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    if Path(path).suffix == ".ckpt":
        checkpoint = read_checkpoint(path)
        return _restore(checkpoint["hyper_parameters"]["encoder"], encoder_state(checkpoint))
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a model file ({error})") from None
    if header.get("format") != FORMAT:
        raise ValueError(f"{path} is not a w2v_torch model file")
    check_version(path, header.get("version"))
    if header.get("sha256") != digest(header.get("encoder", ""), state):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return _restore(json.loads(header["encoder"]), state)


def read_checkpoint(path: str | PathLike[str]) -> dict[str, Any]:
    """A checkpoint of one of this package's Lightning modules, naming no other code."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch does not verify the checksums that it writes
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, "cpu", weights_only=True)
        origin = checkpoint[CHECKPOINT_KEY]
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, KeyError, TypeError):
        raise ValueError(f"{path} is damaged, or is not a w2v_torch checkpoint") from None
    check_version(path, origin["version"])
    description = checkpoint["hyper_parameters"]["encoder"]
    if origin["class"] not in CHECKPOINT_CLASSES or description is None:
        raise ValueError(f"{path} needs your own code; load it in Python with load_from_checkpoint")
    _build(description)
    return checkpoint


def encoder_state(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    entries = checkpoint["state_dict"].items()
    return {k.removeprefix("encoder."): v for k, v in entries if k.startswith("encoder.")}


def check_version(name: object, version: object) -> None:
    if str(version) not in map(str, range(1, VERSION + 1)):
        raise ValueError(
            f"{name} has format version {version}, and this release reads up to {VERSION}; "
            "upgrade w2v_torch"
        )


def _build(description: object) -> Encoder:
    with torch.random.fork_rng([]):  # new layers draw their initial weights
        return rebuild(description)


def _restore(description: object, state: Mapping[str, Tensor]) -> Encoder:
    encoder = _build(description).to(state["fitted"].dtype)
    encoder.load_state_dict(state)
    return encoder.eval()
