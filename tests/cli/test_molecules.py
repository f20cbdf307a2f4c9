"""From a table of SMILES, through every command, to predictions on another."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import mean_absolute_error, root_mean_squared_error
from torch_geometric import utils

from tests.files import MOLECULES, write_molecules
from w2v_torch import GraphEmbedder, read_graphs
from w2v_torch.io import read, smiles_table
from w2v_torch.nn import Walk2Vec, WalkProfile
from w2v_torch.prediction.model import Model
from w2v_torch.training import GraphDataModule

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
SMALL = "--encoder walk2vec --walk-length 3 --trees 10"
FIT = "fit --trainer.accelerator cpu --trainer.max_epochs 1 --model.hidden_channels 8"
PROFILE = "{class_path: w2v_torch.nn.WalkProfile, init_args: {walk_length: 4, num_atoms: 4}}"
NEW = ["CCO", "nonsense", "C/C=C/Br", "[He]", "c1ccccc1N", "C1CC", "C1CC"]
SIZES = [len(smiles) + 0.5 for smiles in MOLECULES]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(smiles_table, "ROWS_PER_PART", 3)
    monkeypatch.setattr(read, "FILES_PER_PART", 2)


def table(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


def test_evaluate_follows_the_split_column_and_agrees_with_scikit_learn(w2v):
    write_molecules(Path("t.csv"), size=SIZES, split=["test", "valid", "train"] * 16)
    report = json.loads(w2v(f"evaluate t.csv {SMALL} --json --plot p.png"))
    assert (report["task"], report["targets"], report["split"]) == (
        "regression",
        ["size"],
        "column",
    )
    graphs, train, y = read_graphs("t.csv"), np.r_[2:48:3, 1:48:3], np.array(SIZES)
    x = GraphEmbedder(Walk2Vec(3)).fit([graphs[k] for k in train]).transform(graphs)
    forest = RandomForestRegressor(10, max_features="sqrt", random_state=0).fit(x[train], y[train])
    predicted = forest.predict(x[::3])
    assert report["rmse"] == pytest.approx(root_mean_squared_error(y[::3], predicted))
    assert report["mae"] == pytest.approx(mean_absolute_error(y[::3], predicted))
    first = w2v(f"evaluate t.csv {SMALL} --folds 2 --task classification").splitlines()[0]
    assert first.startswith("48 graphs, 2 scaffold folds; classification into 7 classes (6.5, ")


def test_neither_a_scaffold_nor_a_copy_leaks_its_labels(w2v):
    """The labels are random, but shared by a scaffold in one table and by copies in the other."""
    rng = np.random.default_rng(0)
    rings = [f"{tail}C1{'C' * size}C1" for size in range(1, 25) for tail in ("F", "Cl", "Br")]
    labels = {name: rng.permutation([0, 1] * 12).repeat(3) for name in "ab"}
    write_molecules(Path("t.csv"), rings, **labels)
    write_molecules(Path("u.csv"), np.repeat(rings[::3], 3), **labels)

    def auc(flags):
        report = json.loads(w2v(f"evaluate {flags} {SMALL} --walk-length 12 --folds 3 --json"))
        assert np.mean(report["auc_per_target"]) == pytest.approx(report["auc"])
        return report["auc"]

    assert auc("t.csv --split random") > 0.85
    assert auc("t.csv --class-weight balanced") < 0.65 and auc("u.csv --split random") < 0.65


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "name their columns with --targets"),
        ("--targets a --split column", "no split column"),
        ("--targets a --folds 9", "8 distinct scaffolds"),
        ("--targets b --class-weight balanced --folds 2", "do not apply to regression"),
        ("--targets a b --task classification", "must be 0, 1 or missing"),
    ],
)
def test_evaluate_says_what_is_wrong(w2v, flags, message):
    write_molecules(Path("t.csv"), a=[0, 1] * 24, b=SIZES)
    with pytest.raises(SystemExit, match=message):
        w2v(f"evaluate t.csv {SMALL} {flags}")


def test_fit_test_and_predict_with_and_without_lightning(w2v):
    write_molecules(Path("t.csv"), [*MOLECULES, "?"], size=[*SIZES, 1], other=range(49))
    write_molecules(Path("new.csv"), NEW, id=["=a", *"bcdefg"])
    flags = f"--model.encoder '{PROFILE}' --model.gnn_layers 1 --targets size --skip-invalid"
    report = json.loads(w2v(f"{FIT} --data.dataset t.csv {flags}"))
    path = report["checkpoint"]
    assert report["task"] == "regression" and "test_rmse" in w2v(f"test --ckpt_path {path}")
    assert table(w2v(f"predict --ckpt_path {path}")).index.tolist() == MOLECULES

    predict = f"predict --ckpt_path {path} --data.dataset new.csv"
    with pytest.raises(SystemExit, match=r"new\.csv: line 3: .*'nonsense'"):
        w2v(predict)
    routes = [
        f"{predict} --skip-invalid",
        f"{predict} --data.skip_invalid true --trainer.devices 1",
    ]
    quick, full = (table(w2v(route)) for route in routes)
    assert (list(quick.index), list(quick)) == (["'=a", "c", "d", "e"], ["prediction_size"])
    pd.testing.assert_frame_equal(quick, full, rtol=1e-4)
    for route in routes:
        w2v(f"{route} -o p.npy")
        expected = quick.rename({"'=a": "a"}).reindex(list("abcdefg"))
        np.testing.assert_allclose(np.load("p.npy"), expected, 1e-4)

    commands = [f"{predict} --skip-invalid -o p.csv", "embed TOY/ --model m -o x.npy"]
    w2v("embed TOY --encoder walk2vec --save-model m")
    calls = "".join(f"main({command.split()}); " for command in commands)
    script = f"import sys; from w2v_torch.cli import main; {calls}print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = {"lightning", "torch_geometric", "torchmetrics", "sklearn", "pandas", "torch._dynamo"}
    assert not slow.intersection(loaded) and "rdkit" in loaded


def test_fit_reads_a_table_once_and_says_what_it_found(w2v, monkeypatch):
    write_molecules(Path("t.csv"), ["C" * k for k in range(1, 21)], size=np.arange(20) / 3)
    said = []
    monkeypatch.setattr("w2v_torch.training.data.rank_zero_info", said.append)
    w2v(f"{FIT} --data.dataset t.csv --model.encoder walk2vec")
    assert said == ["Read 20 molecules, 210 atoms, 190 bonds; 1 target from column size"]
    with pytest.warns(UserWarning, match="too few scaffolds"):
        assert len(GraphDataModule("t.csv").split.train) == 20


def test_a_saved_encoder_streams_and_a_failure_leaves_the_old_output(w2v, monkeypatch, capsys):
    write_molecules(Path("t.csv"))
    whole = table(w2v("embed t.csv --encoder walk2vec --save-model m"))
    pd.testing.assert_frame_equal(table(w2v("embed t.csv --model m")), whole, atol=1e-5)

    events, parse, predict = [], smiles_table.parse_smiles, Model.predict
    monkeypatch.setattr(smiles_table, "parse_smiles", lambda s: events.append("r") or parse(s))
    monkeypatch.setattr(Model, "predict", lambda *a: events.append("P") or predict(*a))
    write_molecules(Path("t.csv"), [*MOLECULES[:7], "C1"])
    for name in ("x.csv", "x.npy"):
        Path(name).write_text("earlier")
    before = sorted(Path().iterdir())
    for output in ("-o x.csv", "-o x.npy", ""):
        with pytest.raises(SystemExit, match="line 9"):
            w2v(f"embed t.csv --model m {output}")
    assert "".join(events) == "rrrPrrrPrr" * 3
    assert sorted(Path().iterdir()) == before and capsys.readouterr().out == ""
    assert Path("x.csv").read_text() == Path("x.npy").read_text() == "earlier"


def test_attributes_keep_their_columns_in_files_that_are_read_apart(w2v):
    Path("D").mkdir()
    for k, kinds in enumerate(["abc", "aab", "ccc", "ccc", "bab"]):
        graph = nx.path_graph(3)
        nx.set_node_attributes(graph, dict(enumerate(kinds)), "kind")
        nx.set_edge_attributes(graph, kinds[0], "bond")
        nx.write_graphml(graph, f"D/{k}.graphml")
    whole = table(w2v("embed D --node-features kind --edge-features bond --save-model m"))
    pd.testing.assert_frame_equal(table(w2v("embed D --model m")), whole, atol=1e-4)
    assert len(whole.round(3).drop_duplicates()) == 4


def test_a_model_of_a_table_refuses_pygs_molecules(w2v):
    graphs = read_graphs(write_molecules(Path("t.csv")))
    embedder = GraphEmbedder(WalkProfile(4, num_atoms=4)).fit(graphs)
    with pytest.raises(ValueError, match=r"w2v_torch\.from_smiles"):
        embedder.transform([utils.from_smiles("CCO")])


def test_coverage_of_one_molecule(w2v):
    Path("m.smi").write_text("c1ccccc1 benzene\n")
    nx.write_edgelist(nx.cycle_graph(6), "ring.txt", data=False)
    assert w2v("coverage m.smi --json") == w2v("coverage ring.txt --json")
