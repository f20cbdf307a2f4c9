"""From a user's files, through a checkpoint, to other files."""

import io
import json
import os
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.files import distinct_graphs, write_folder, write_tu

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
FOREST = "--model.encoder walk2vec --model.frozen true --model.trees 20 --trainer.accelerator cpu"
RELEASES = Path(__file__).parents[1] / "io/released"
RELEASED = json.loads((RELEASES / "commands.json").read_text())


@pytest.fixture(autouse=True)
def restore_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


def fit(w2v, settings):
    return json.loads(w2v(f"fit {settings}"))["checkpoint"]


def table(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


def test_the_test_part_is_the_stored_one_wherever_the_files_go(w2v):
    graphs, labels = distinct_graphs(30), np.random.default_rng(0).choice(["a", "b"], 30)
    write_folder(Path("D"), graphs, labels)
    Path("f.json").write_text(json.dumps([{"test": list(range(12)), "valid": [12, 13]}]))
    path = fit(w2v, f"{FOREST} --data.dataset D --data.labels D.csv --data.folds f.json")
    right = table(w2v(f"predict --ckpt_path {path}")).predicted_class == labels
    assert right[14:].mean() > 0.9 and right[:12].mean() < 0.8
    Path("f.json").unlink()
    write_folder(Path("moved"), graphs[::-1], labels[::-1])
    for data in ("--data.dataset D", "--data.dataset moved --labels moved.csv"):
        scores = json.loads(w2v(f"test --ckpt_path {path} {data}"))
        assert scores["test_accuracy"] == pytest.approx(right[:12].mean())
    with pytest.raises(SystemExit, match="no longer labels these graphs"):
        w2v(f"test --ckpt_path {path} --data.dataset moved")


def test_arrows_reader_options_and_class_names_reach_every_command(w2v):
    def write(name, seeds, kinds):
        trees = [nx.gn_graph(15, seed=seed) for seed in seeds]
        graphs = [t if kind == "in" else t.reverse() for t in trees for kind in kinds]
        write_folder(Path(name), graphs, kinds * len(trees), Path(name, "kinds.csv"))
        for file in Path(name).glob("*.txt"):
            file.write_text(file.read_text().replace("\n", " -1\n"))

    write("D", range(8), ["in", "=out"])
    write("new", [20, 21], ["=out"])
    encoder = "--model.encoder '{class_path: w2v_torch.nn.Walk2Vec, init_args: {directed: true}}'"
    path = fit(w2v, f"{FOREST} {encoder} --data.dataset D --labels D/kinds.csv --weight none")
    scores = json.loads(w2v(f"test --ckpt_path {path} --data.dataset new"))
    assert (scores["test_accuracy"], scores["test_auc"]) == (1, None)
    predicted = table(w2v(f"predict --ckpt_path {path} --data.dataset new"))
    assert list(predicted) == ["probability_=out", "probability_in", "predicted_class"]
    assert predicted.predicted_class.to_dict() == {"g00.txt": "'=out", "g01.txt": "'=out"}
    assert len(table(w2v(f"embed new --model {path}"))) == 2
    first = w2v("embed new/g00.txt --encoder walk2vec --weight none --save-model m.ckpt")
    assert w2v("embed new/g00.txt --model m.ckpt") == first


def test_a_saved_encoder_finds_its_node_labels_in_another_collection(w2v):
    def write(name, labels):
        graphs = [nx.path_graph(4)] * len(labels)
        write_tu(Path(name), graphs, [0] * len(labels))
        np.savetxt(f"{name}/TOY_node_labels.txt", np.ravel(labels), "%d")
        return name

    shared = [1, 2, 2, 1]
    first = table(w2v(f"embed {write('A', [shared, [0, 1, 2, 0]])} --save-model m"))
    for name in (write("B", [shared, [1, 2, 3, 3]]), write("C", [shared])):
        np.testing.assert_allclose(
            table(w2v(f"embed {name} --model m")).iloc[0], first.iloc[0], atol=1e-4
        )


def test_evaluate_refuses_an_encoder_that_learned_the_labels(w2v):
    Path("f.json").write_text('[{"test": [1, 3, 4]}]')
    settings = "--model.encoder cavity --trainer.max_epochs 1 --trainer.accelerator cpu"
    path = fit(w2v, f"{settings} --data.dataset TOY --data.folds f.json")
    with pytest.raises(SystemExit, match="learned from the labels of 17 graphs"):
        w2v(f"evaluate TOY --model {path}")
    assert "1 folds" in w2v(f"evaluate TOY --model {path} --folds f.json --trees 5")


def test_no_command_changes_a_byte_of_its_inputs(w2v):
    write_folder(Path("D"), distinct_graphs(6), "ababab")
    Path("D/g00.txt").rename("D/g00.txt.csv")
    Path("f.json").write_text('[{"test": [0, 1]}]')
    Path("c.yaml").write_text("data: {batch_size: 4}")
    Path("d.yaml").write_text("batch_size: 4")
    Path("L.csv").write_text(Path("D.csv").read_text().replace(".txt", ""))
    shutil.make_archive("TOY", "zip", ".", "TOY")
    Path("runs").mkdir()
    shutil.copy(fit(w2v, f"{FOREST} --data.dataset TOY"), "runs/last.ckpt")
    shutil.copy("c.yaml", "config.yaml")
    model, saver = "runs/last.ckpt", "--trainer.callbacks ModelCheckpoint"
    predict = f"predict --ckpt_path {model} --config c.yaml --data d.yaml --data.dataset D"
    predict += " --data.labels L.csv --data.folds f.json -o {}.csv"
    folder, tu = "D/g00.txt.csv", "TOY/TOY_A.txt"
    cases = {
        f"embed D --labels L.csv --model {model} -o {{}}.csv": [folder, "L.csv", model],
        "embed TOY --save-model {}.csv": [tu],
        "embed TOY.zip --save-model {}.csv": ["TOY.zip"],
        "evaluate D --labels L.csv --folds f.json --plot {}.png": [folder, "L.csv", "f.json"],
        "select D --plot {}.png": [folder],
        "coverage D/g01.txt --plot {}.png": ["D/g01.txt"],
        predict: [folder, "L.csv", "f.json", "c.yaml", "d.yaml", model],
    }
    commands = [
        f"embed D -o D/../{folder}",
        f"fit --ckpt_path {model} {saver} --trainer.callbacks.dirpath runs"
        " --trainer.callbacks.save_last true",
        "fit --config config.yaml --data.dataset TOY --trainer.logger false",
    ]
    for command, inputs in cases.items():
        for file in inputs:
            commands.append(command.format(f"link{len(commands)}"))
            link = os.symlink if len(commands) % 2 else os.link
            link(file, commands[-1].split()[-1])
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for command in commands:
        with pytest.raises(SystemExit, match="is an input"):
            w2v(command)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", RELEASED)
def test_a_checkpoint_of_version_2_tests_predicts_and_resumes(w2v, name):
    Path("TOY/TOY_graph_attributes.txt").write_text("0.5\n2.5\n" * 10)
    same = f"--ckpt_path {RELEASES / name} --data.dataset TOY --trainer.accelerator cpu"
    scores, expected = json.loads(w2v(f"test {same}")), RELEASED[name]
    assert {key: scores[key] for key in expected["scores"]} == pytest.approx(
        expected["scores"], 1e-3
    )
    w2v(f"predict {same} -o p.npy")
    assert np.load("p.npy")[1, :3].tolist() == pytest.approx(expected["row"], 1e-3, 1e-4)
    path = fit(w2v, f"{same} --trainer.max_epochs 2")
    assert "epoch=1" in path and "test_loss" in w2v(f"test --ckpt_path {path}")
