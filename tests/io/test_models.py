import json
import pickle
from pathlib import Path

import pytest
from safetensors.torch import save_file

from w2v_torch import load_encoder, save_encoder
from w2v_torch.io import models
from w2v_torch.nn import Walk2Vec, Walk2VecSC


@pytest.fixture
def path(tmp_path):
    save_encoder(Walk2Vec(3), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-5],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"100", b"101", 1),
        lambda data: b"",
        lambda data: pickle.dumps(Walk2Vec(3)),
    ],
)
def test_damaged_files_are_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        load_encoder(path)


def test_a_later_version_is_refused(path, monkeypatch):
    monkeypatch.setattr(models, "VERSION", 0)
    with pytest.raises(ValueError, match="upgrade"):
        load_encoder(path)


def test_a_file_can_name_only_this_packages_modules(path):
    description = json.dumps({"class_path": "collections.Counter"})
    header = {"format": models.FORMAT, "version": "1", "encoder": description}
    save_file({}, path, {**header, "sha256": models.digest(description, {})})
    with pytest.raises(ValueError, match="not one of w2v_torch's modules"):
        load_encoder(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="not fitted"):
        save_encoder(Walk2VecSC(), path)
    with pytest.raises(ValueError, match="your own code"):
        save_encoder(Walk2Vec(starts=[lambda graph: graph.degree]), path)

    def fill_the_disk(self, data):
        self.write_text("half")
        raise OSError("no space left")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        save_encoder(Walk2Vec(4), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
