"""Encoder files: safetensors, with the constructor's arguments as JSON in the header."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..nn import Encoder
from ..nn.config import describe, digest, rebuild
from .atomic import atomic_path

FORMAT = "w2v_torch.encoder"
VERSION = 1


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
    """Read an encoder onto the CPU. No code from the file is run."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a model file ({error})") from None
    if header.get("format") != FORMAT:
        raise ValueError(f"{path} is not a w2v_torch model file")
    if header.get("version") != str(VERSION):
        raise ValueError(
            f"{path} has format version {header.get('version')}, and this release reads "
            f"version {VERSION}; upgrade w2v_torch"
        )
    if header.get("sha256") != digest(header.get("encoder", ""), state):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return _restore(json.loads(header["encoder"]), state)


def _restore(description: object, state: Mapping[str, Tensor]) -> Encoder:
    encoder = rebuild(description).to(state["fitted"].dtype)
    encoder.load_state_dict(state)
    return encoder.eval()
