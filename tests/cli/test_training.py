import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import accuracy_score

from tests.files import rings_and_random, write_tu
from w2v_torch import read_graphs
from w2v_torch.training import GraphClassifier, GraphDataModule

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
CONFIGS = Path(__file__).parents[2] / "configs"
QUICK = "--trainer.max_epochs 1 --trainer.accelerator cpu --data.batch_size 4"


@pytest.fixture(autouse=True)
def restore_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.mark.parametrize("name", ["frozen_forest", "end_to_end", "gnn_plugin"])
def test_a_config_trains_and_its_checkpoint_serves_every_command(w2v, name):
    width = "--model.x_channels 2" * (name == "gnn_plugin")
    report = json.loads(
        w2v(f"fit --config {CONFIGS / name}.yaml --data.dataset TOY {QUICK} {width}")
    )
    same = f"--ckpt_path {report['checkpoint']} --data.dataset TOY"
    assert json.loads(w2v(f"validate {same}"))["val_accuracy"] == report["val_accuracy"]
    assert "test_auc" in json.loads(w2v(f"test {same}"))
    w2v(f"predict {same} -o p.csv")
    w2v(f"embed TOY --model {report['checkpoint']} -o x.npy")
    model = GraphClassifier.load_from_checkpoint(report["checkpoint"], weights_only=True).eval()
    np.testing.assert_allclose(
        np.load("x.npy"), model.encoder(read_graphs("TOY")).detach(), atol=1e-5
    )
    assert pd.read_csv("p.csv").shape == (20, 4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model.head forest", "head='forest' has no gradient"),
        ("--model.encoder.init_args.walk_length=8", "an encoder's arguments have no flags"),
    ],
)
def test_a_bad_model_gets_its_own_message(w2v, flags, message):
    with pytest.raises(SystemExit, match=f"^w2v: error: {message}"):
        w2v(f"fit --data.dataset TOY {flags}")


def test_the_clique_config_on_small_graphs(w2v, tmp_path):
    config = yaml.safe_load((CONFIGS / "planted_clique.yaml").read_text())
    config["data"]["dataset"]["per_class"] = 40
    for family in config["data"]["dataset"]["families"]:
        family["num_nodes"] = 80
    (tmp_path / "small.yaml").write_text(yaml.dump(config))
    report = w2v(f"fit --config small.yaml {QUICK} --trainer.check_val_every_n_epoch 1")
    assert json.loads(report)["val_auc"] == 1


def test_the_zinc_encoder_config_moves_the_dictionary_unless_frozen(w2v, tmp_path):
    (tmp_path / "TOY/TOY_graph_labels.txt").unlink()
    (tmp_path / "TOY/TOY_graph_attributes.txt").write_text("0.5\n1.5\n" * 10)
    config = yaml.safe_load((CONFIGS / "zinc_encoder.yaml").read_text())
    config["data"] = {"dataset": "TOY"}
    (tmp_path / "small.yaml").write_text(yaml.dump(config))
    atoms = []
    for frozen in ("true", "false"):
        report = json.loads(w2v(f"fit --config small.yaml {QUICK} --model.frozen {frozen}"))
        atoms.append(torch.load(report["checkpoint"])["state_dict"]["encoder.lista.atoms"])
    assert torch.cosine_similarity(*atoms).median() < 0.95


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("--model.hiden_channels 3", "hiden_channels"),
        ("--model.lr -1", "lr must"),
        ("--model.encoder walk3vec", "encoder must"),
        ("--model.encoder '{class_path: w2v_torch.nn.Cavity, init_args: {zz: 1}}'", "zz"),
        ("--data.dataset '{families: [{name: erdos_renyi, n: 5}], per_class: 2}'", "num_nodes"),
    ],
)
def test_a_bad_config_names_the_key(w2v, capsys, change, key):
    with pytest.raises(SystemExit) as stopped:
        w2v(f"fit --config {CONFIGS}/end_to_end.yaml --data.dataset TOY {change}")
    assert key in str(stopped.value) + capsys.readouterr().err.rpartition("error:")[2]


def test_a_checkpoint_cannot_name_other_code(w2v):
    hyper = {"encoder": {"class_path": "pathlib.Path"}}
    torch.save(
        {"w2v_torch": {"version": 1, "class": "GraphClassifier"}, "hyper_parameters": hyper},
        "c.ckpt",
    )
    with pytest.raises(SystemExit, match="not one of w2v_torch's modules"):
        w2v("test --ckpt_path c.ckpt --data.dataset TOY")


@pytest.mark.parametrize("flag", ["", "--ckpt_path last"])
def test_an_untrained_model_predicts_nothing(w2v, flag):
    with pytest.raises(SystemExit, match="needs a trained model"):
        w2v(f"predict --model.encoder cavity --data.dataset TOY --trainer.accelerator cpu {flag}")


def test_two_processes_over_gloo(tmp_path):
    """Odd counts make Lightning pad the shards, and random labels make any repeat show."""
    labels = np.random.default_rng(0).integers(2, size=23)
    folder = write_tu(tmp_path / "TOY", rings_and_random(23)[0], labels)
    shared = "--data.dataset TOY --data.val_fraction 0.3 --data.batch_size 3 --trainer.devices 2"
    shared += " --trainer.accelerator cpu --trainer.strategy ddp"
    coder = "{class_path: w2v_torch.nn.Walk2VecSC, init_args: {walk_length: 4, num_atoms: 4}}"
    commands = [
        f"fit --config {CONFIGS / name}.yaml --trainer.max_epochs 2 --model.encoder '{encoder}'"
        for name, encoder in (("frozen_forest", coder), ("end_to_end", f"[{coder}, cavity]"))
    ]
    saver = "{class_path: ModelCheckpoint, init_args: {dirpath: saved, filename: model}}"
    commands[-1] += f" --trainer.callbacks '[{saver}]'"
    commands.append("predict --ckpt_path saved/model.ckpt -o p.npy")
    # One script for all, since starting two processes takes longer than their work.
    calls = [f"main({shlex.split(f'{command} {shared}')})" for command in commands]
    (tmp_path / "run.py").write_text("\n".join(["from w2v_torch.cli import main", *calls]))
    done = subprocess.run(
        [sys.executable, "run.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr

    reports = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    held = GraphDataModule(folder, val_fraction=0.3).split.validation
    assert (len(reports), len(held)) == (2, 7)
    for report in reports:
        model = GraphClassifier.load_from_checkpoint(tmp_path / report["checkpoint"]).eval()
        expected = model.predict_step(read_graphs(folder)).detach().numpy()
        assert report["val_accuracy"] == pytest.approx(
            accuracy_score(labels[held], expected[held].argmax(1))
        )
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), expected, atol=1e-4)
