import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from w2v_torch import GraphEmbedder, read_graphs
from w2v_torch.cli import main, options
from w2v_torch.nn import ENCODERS


def test_embed_saves_a_model_that_repeats_its_output(w2v):
    assert w2v("embed TOY -o x.npy --save-model m.safetensors") == ""
    printed = pd.read_csv(io.StringIO(w2v("embed TOY --model m.safetensors")), index_col=0)
    np.testing.assert_array_equal(printed.to_numpy(np.float32), np.load("x.npy"))
    np.testing.assert_array_equal(
        GraphEmbedder().fit_transform(read_graphs("TOY")), np.load("x.npy")
    )


def test_names_stay_text_in_a_spreadsheet(w2v, tmp_path):
    (tmp_path / "=1+1.txt").write_text("1 2\n2 3\n")
    w2v("embed =1+1.txt --encoder walk2vec -o x.csv")
    assert list(pd.read_csv("x.csv").graph) == ["'=1+1.txt"]


def test_evaluate_with_a_fold_file_and_a_picture(w2v, tmp_path):
    (tmp_path / "f.json").write_text('[{"test": [0, 1, 2, 3]}, {"test": [4, 6]}]')
    report = json.loads(w2v("evaluate TOY --encoder walk2vec --folds f.json --json --plot p.png"))
    assert (report["accuracy"], report["auc"], report["auc_per_fold"]) == (1, 1, [1, None])
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "accuracy  1.000" in w2v("evaluate TOY --encoder walk2vec --folds 2")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("embed missing.txt -o x.npy", "no file missing.txt"),
        ("embed bad.csv -o x.npy", "bad.csv: line 2: .*negative"),
        ("embed bad.csv -o bad.csv", "named twice"),
        ("embed TOY -o x.npy --model bad.csv", "bad.csv is damaged"),
        ("embed TOY -o x.npy --model bad.csv --walk-length 3", "--model fixes"),
        ("embed TOY -o x.npy --walk-length 0", "walk_length"),
        ("embed TOY -o x.npy --device abacus", "--device abacus"),
        ("embed TOY -o x.txt", ".npy or .csv"),
        ("embed TOY -o nowhere/x.npy", "no folder nowhere"),
        ("evaluate bad.csv --weight none", "--labels"),
        ("evaluate TOY --folds 50", "fewer folds"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(w2v, tmp_path, command, message):
    (tmp_path / "bad.csv").write_text("1,2,1\n2,3,-1\n")
    with pytest.raises(SystemExit, match=f"^w2v: error: .*{message}"):
        w2v(command)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["TOY", "bad.csv"]


def test_every_encoder_is_offered():
    assert set(options.ENCODER_NAMES) == set(ENCODERS)


def test_sampling_is_reported_and_can_be_turned_off(tmp_path, capsys):
    nx.write_edgelist(nx.barabasi_albert_graph(200, 2, 0), path := tmp_path / "g.txt", data=False)
    common = ["embed", str(path), "--num-starts=20"]
    main([*common, "--exact-nodes=100", f"--save-model={tmp_path}/m"])
    assert "over 100 nodes from about 20 sampled starts" in capsys.readouterr().err
    main([*common, "--exact-nodes=200", f"--model={tmp_path}/m"])
    assert "sampled" not in capsys.readouterr().err
