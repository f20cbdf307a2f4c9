"""Encoder files: safetensors, with the constructor's arguments as JSON in the header."""

import json
import pickle
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..nn import Encoder
from ..nn.config import describe, digest, rebuild
from .atomic import atomic_path
from .migrations import RECORD_KEY
from .record import DataRecord

FORMAT = "w2v_torch.encoder"
VERSION = 3
CHECKPOINT_KEY = "w2v_torch"
CHECKPOINT_CLASSES = ("GraphPredictor", "GraphClassifier", "GraphRegressor", "DictionaryLearner")
ZIP_OPENING = b"PK\x03\x04"


class SavedModel(NamedTuple):
    """An encoder, what is known of its data, and whether it learned from their labels."""

    encoder: Encoder
    record: DataRecord
    is_supervised: bool = False


def save_encoder(
    encoder: Encoder, path: str | PathLike[str], record: DataRecord | None = None
) -> None:
    """Write ``encoder`` to one file, atomically; ``record`` tells commands how to read its data."""
    encoder.check_fitted()
    description = json.dumps(describe(encoder))
    state = {name: value.cpu().contiguous().clone() for name, value in encoder.state_dict().items()}
    if record is not None:
        state[RECORD_KEY] = record.to_tensor()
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
    return load_model(path).encoder


def load_model(path: str | PathLike[str]) -> SavedModel:
    """Like ``load_encoder``. The file's content tells which kind it is, whatever its name."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    with Path(path).open("rb") as stream:
        is_checkpoint = stream.read(len(ZIP_OPENING)) == ZIP_OPENING
    if is_checkpoint:
        checkpoint = read_checkpoint(path)
        settings, state = checkpoint["hyper_parameters"], checkpoint["state_dict"]
        encoder = _restore(settings["encoder"], encoder_state(state))
        has_learned = not settings.get("frozen", True) and any(True for _ in encoder.parameters())
        return SavedModel(encoder, _take_record(state), has_learned)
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
    record = _take_record(state)
    return SavedModel(_restore(json.loads(header["encoder"]), state), record)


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


def encoder_state(state: Mapping[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
    """The encoder's entries of the state of a Lightning module."""
    start = f"{prefix}encoder."
    return {k.removeprefix(start): v for k, v in state.items() if k.startswith(start)}


def check_version(name: object, version: object) -> None:
    if str(version) not in map(str, range(1, VERSION + 1)):
        raise ValueError(
            f"{name} has format version {version}, and this release reads up to {VERSION}; "
            "upgrade w2v_torch"
        )


def _take_record(state: dict[str, Tensor]) -> DataRecord:
    return DataRecord.from_tensor(state.pop(RECORD_KEY)) if RECORD_KEY in state else DataRecord()


def _build(description: object) -> Encoder:
    with torch.random.fork_rng([]):  # new layers draw their initial weights
        return rebuild(description)


def _restore(description: object, state: Mapping[str, Tensor]) -> Encoder:
    encoder = _build(description).to(state["fitted"].dtype)
    encoder.load_state_dict(state)
    return encoder.eval()
