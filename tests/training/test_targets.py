"""Regression, several targets, missing labels and class weights."""

import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_geometric import utils
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from tests.files import MOLECULES, write_molecules
from tests.training.setups import trainer
from w2v_torch import from_smiles, read_graphs
from w2v_torch.evaluation import task_and_targets
from w2v_torch.nn import Walk2Vec
from w2v_torch.prediction.forest import Forest
from w2v_torch.prediction.task import Task
from w2v_torch.training import GraphClassifier, GraphDataModule, GraphPredictor, GraphRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
RNG = np.random.default_rng(0)
GAPS = np.where(RNG.random((48, 3)) < 0.3, np.nan, 1)
TARGETS = {
    "classification": RNG.integers(3, size=(48, 1)) * GAPS[:, :1],
    "multilabel": RNG.integers(2, size=(48, 3)) * GAPS,
    "regression": RNG.normal([0, 500], [1, 100], (48, 2)) * GAPS[:, :2],
}


def table(folder, y, name="t.csv", names="abc"):
    return write_molecules(folder / name, **dict(zip(names, y.T, strict=False)))


def expected_scores(kind, y, answers):
    if kind == "classification":
        known = ~np.isnan(y[:, 0])
        y, answers = y[known, 0], answers[known]
        return {
            "loss": metrics.log_loss(y, answers),
            "accuracy": metrics.accuracy_score(y, answers.argmax(1)),
            "auc": metrics.roc_auc_score(y, answers, multi_class="ovr"),
            "average_precision": metrics.average_precision_score(y, answers),
        }
    pairs = [(t[t == t], a[t == t]) for t, a in zip(y.T, answers.T, strict=True)]
    scorers = {
        "accuracy": lambda t, a: metrics.accuracy_score(t, a > 0.5),
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
    }
    if kind == "regression":
        scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
        scorers["r2"] = metrics.r2_score
    return {name: np.mean([scorer(*pair) for pair in pairs]) for name, scorer in scorers.items()}


@pytest.mark.parametrize("kind", TARGETS)
def test_the_task_is_found_and_scored_as_scikit_learn_does(kind, tmp_path):
    y, model, run = (
        TARGETS[kind],
        GraphPredictor(Walk2Vec(3), gnn_layers=1, hidden_channels=8),
        trainer(tmp_path, 1),
    )
    data = GraphDataModule(table(tmp_path, y), split={"test": list(range(24))}, batch_size=5)
    run.fit(model, data)
    model = GraphPredictor.load_from_checkpoint(run.checkpoint_callback.best_model_path).eval()
    assert model.task == Task(
        kind, list("012" if kind == "classification" else "abc"[: y.shape[1]])
    )
    answers = model.predict(Batch.from_data_list(data.dataset[:24])).detach().numpy()
    found = run.test(model, data, verbose=False)[0]
    for name, value in expected_scores(kind, y[:24], answers).items():
        assert found[f"test_{name}"] == pytest.approx(value, rel=1e-4, abs=1e-5)
    if kind == "regression":
        np.testing.assert_allclose(model.targets.scale, np.nanstd(y[24:], 0), 1e-5)
    if kind != "classification":  # the same targets in other columns
        other = read_graphs(
            table(tmp_path, y[:, ::-1], "u.csv", "abc"[y.shape[1] - 1 :: -1]),
            targets=list("abc"[y.shape[1] - 1 :: -1]),
        )
        assert run.test(model, DataLoader(other[:24], 7), verbose=False)[0] == pytest.approx(
            found, 1e-4
        )


@pytest.mark.parametrize("kind", ["classification", "multilabel"])
def test_losses_pass_over_gaps_and_weigh_classes(kind):
    task, y = Task(kind, "abc"), torch.tensor(TARGETS[kind])
    out = torch.randn(48, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    weights, known = task.class_weights(y, "balanced"), ~y.isnan()
    if kind == "classification":
        expected = cross_entropy(out[known[:, 0]], y[known].long(), weights[0].double())
    else:
        rates = y.nanmean(0)
        each = (0.5 * (y / rates + (1 - y) / (1 - rates)))[known]
        expected = binary_cross_entropy_with_logits(out[known], y[known], each)
    (loss := task.loss(out.requires_grad_(), y, weights)).backward()
    assert loss.item() == pytest.approx(expected.item(), 1e-6)
    assert torch.equal(out.grad != 0, known.expand(-1, 3))
    assert task.loss(out, y * torch.nan) == 0


def test_each_target_has_scikit_learns_forest_on_its_known_rows():
    task, y, x = Task("multilabel", "abc"), torch.tensor(TARGETS["multilabel"]), torch.rand(48, 4)
    (forest := Forest(10)).fit(x, y, task, 0, task.class_weights(y, [1, 4]))
    for column, found in zip(y.T, forest(x).detach().T, strict=True):
        known = ~column.isnan()
        expected = RandomForestClassifier(10, random_state=0)
        expected.fit(x[known], column[known], 1 + 3 * column[known])
        np.testing.assert_allclose(found, expected.predict_proba(x)[:, 1], atol=1e-6)


def test_class_weights_come_from_the_training_part_and_are_saved(tmp_path):
    path = table(tmp_path, np.array([[1]] * 30 + [[0]] * 18))
    model, run = GraphClassifier(Walk2Vec(2), class_weight="balanced"), trainer(tmp_path, 1)
    run.fit(model, GraphDataModule(path, split={"test": list(range(24))}))
    loaded = GraphClassifier.load_from_checkpoint(run.checkpoint_callback.best_model_path)
    assert loaded.record.class_weights[0] == pytest.approx([24 / 36, 24 / 12])
    with pytest.raises(ValueError, match="do not apply to regression"):
        trainer(tmp_path).fit(
            GraphRegressor(Walk2Vec(2), class_weight=[1, 2]), GraphDataModule(path)
        )


@pytest.mark.parametrize(
    ("y", "kind", "outputs"),
    [
        ([[0], [2]], "classification", 3),
        ([[[0.0]], [[np.nan]], [[1.0]]], "classification", 2),
        ([[0.5], [1.5]], "regression", 1),
        ([[-1], [1]], "regression", 1),
        ([[k] for k in range(12)], "regression", 1),
        ([[[0.0, np.nan]], [[1.0, 1.0]]], "multilabel", 2),
        ([[[0.0, 2.0]], [[1.0, 1.0]]], "regression", 2),
    ],
)
def test_the_task_of_graphs_in_memory(y, kind, outputs):
    graphs = [utils.from_smiles("C").update({"y": torch.tensor(own)}) for own in y]
    task = task_and_targets(graphs)[0]
    assert (task.kind, len(task.names)) == (kind, outputs)


def test_the_gnn_reads_integers_as_categories(tmp_path):
    """Carbon and oxygen are one class and nitrogen, between them, the other."""
    graphs = from_smiles([end + core for core in MOLECULES[:12:2] for end in "CNO"])
    for graph in graphs:
        graph.y = (graph.x[:, 0] == 7).any().long()[None]
    torch.manual_seed(0)
    model = GraphClassifier(Walk2Vec(2), gnn_layers=1, hidden_channels=16, lr=0.02)
    trainer(tmp_path, 25, enable_checkpointing=False).fit(model, DataLoader(graphs, 18))
    assert model.record.features["x"][1][0] == [6, 7, 8]
    batch = Batch.from_data_list(graphs)
    assert torch.equal(model.eval()(batch).argmax(1), batch.y)
    silicon, germanium = from_smiles(["C[SiH2]C", "C[GeH2]C"])  # both unseen
    assert torch.equal(model(silicon), model(germanium))
    with pytest.raises(ValueError, match="x with 10 columns, got 9"):
        model(utils.from_smiles("CCO"))


def test_a_table_is_split_by_its_column_or_by_scaffold(tmp_path):
    parts = ["test", "valid", "train"] * 16
    path = write_molecules(tmp_path / "t.csv", y=[0, 1] * 24, split=parts)
    assert GraphDataModule(path).split.test.tolist() == list(range(0, 48, 3))
    for settings in (
        {"test_fraction": 0.25, "val_fraction": 0},
        {"split": "scaffold"},
        {"split_column": "none"},
    ):
        split = GraphDataModule(path, **settings).split
        assert len(split.test) and set(split.test // 6).isdisjoint(split.train // 6)
    write_molecules(path, MOLECULES[:24] * 2, y=[0, 1] * 24)
    split = GraphDataModule(path, split="random", test_fraction=0.3).split
    assert len(split.test) and set(split.test % 24).isdisjoint(split.train % 24)


def test_a_molecule_is_known_in_any_spelling_but_not_by_its_skeleton(tmp_path):
    chains = ["C" * k for k in range(2, 12)]
    model, run = GraphPredictor(Walk2Vec(2), frozen=True, trees=2), trainer(tmp_path)
    path = write_molecules(tmp_path / "t.csv", [f"{c}O" for c in chains], y=[0, 1] * 5)
    run.fit(model, GraphDataModule(path, split={"test": []}))
    other = write_molecules(
        tmp_path / "u.csv", ["OCC", *(f"{c}N" for c in chains[1:])], y=[0, 1] * 5
    )
    run.test(model, GraphDataModule(other), verbose=False)
    assert run.test_dataloaders.dataset.indices == list(range(1, 10))
