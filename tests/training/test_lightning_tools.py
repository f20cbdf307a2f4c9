import copy

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import callbacks
from lightning.pytorch.tuner import Tuner
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import ToSparseTensor

from tests.training.setups import labelled, small_coder, trainer
from w2v_torch import load_encoder
from w2v_torch.nn import Cavity, LearnedStart, LearnedWalk, Reweighted, Walk2Vec, WalkProfile
from w2v_torch.training import (
    DictionaryLearner,
    GraphClassifier,
    GraphDataModule,
    GraphRegressor,
    PredictionWriter,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
    pytest.mark.usefixtures("short_fits"),
]
GRAPHS = labelled(12)
BATCH = Batch.from_data_list(GRAPHS)


def profile():
    return WalkProfile(4, num_atoms=4, num_layers=2, outliers=False)


MODELS = {
    "profile": lambda: GraphClassifier(profile()),
    "walk2vec": lambda: GraphRegressor(Walk2Vec(3)),
    "learned": lambda: GraphClassifier(
        [
            Cavity(sweeps=2),
            LearnedWalk(2, restarts=1),
            Reweighted(Walk2Vec(2, starts=[LearnedStart(2)])),
        ]
    ),
    "gnn": lambda: GraphClassifier(small_coder(), gnn_layers=1, x_channels=2, edge_channels=1),
    "forest": lambda: GraphClassifier(profile(), frozen=True, trees=5),
    "dictionary": lambda: DictionaryLearner(profile()),
}


def data(graphs=GRAPHS):
    return GraphDataModule(graphs, batch_size=4, val_fraction=1 / 6, test_fraction=1 / 6)


@pytest.mark.parametrize("name", MODELS)
def test_the_tuners_findings_are_used(name, tmp_path):
    model, module, run = MODELS[name](), data(), trainer(tmp_path, 1)
    size = Tuner(run).scale_batch_size(model, module, max_trials=1, steps_per_trial=1)
    run.fit_loop.max_epochs = 50
    found = Tuner(run).lr_find(model, module, min_lr=1e-5, max_lr=1e-3, num_training=14)
    run.fit_loop.max_epochs = 1
    run.fit(model, module)
    assert run.train_dataloader.batch_size == size
    assert run.checkpoint_callback.best_model_path
    if name != "forest":
        assert run.optimizers[0].param_groups[0]["initial_lr"] == found.suggestion() <= 1e-3


def test_a_forest_is_saved_after_the_batch_size_finder(tmp_path):
    run = trainer(tmp_path, callbacks=[callbacks.BatchSizeFinder(max_trials=1)])
    run.fit(MODELS["forest"](), data())
    assert run.checkpoint_callback.best_model_path


@pytest.mark.parametrize("name", MODELS)
def test_averaging_accumulation_and_early_stopping(name, tmp_path):
    stopper = callbacks.EarlyStopping("val_loss", min_delta=1e9, patience=1)
    tools = [callbacks.EMAWeightAveraging(decay=0.9), stopper]
    model = MODELS[name]()
    run = trainer(tmp_path, 9, callbacks=tools, accumulate_grad_batches=2)
    run.fit(model, data())
    assert run.current_epoch == (1 if name == "forest" else 2)
    loaded = type(model).load_from_checkpoint(run.checkpoint_callback.best_model_path)
    assert torch.equal(loaded.eval()(BATCH), model.eval()(BATCH))
    assert loaded.record == model.record and len(loaded.record.split["test"]) == 2


@pytest.mark.parametrize(
    "tool",
    [
        lambda: callbacks.EMAWeightAveraging(decay=0.7),
        callbacks.WeightAveraging,
        lambda: callbacks.StochasticWeightAveraging(1e-3, swa_epoch_start=1),
    ],
)
def test_averaging_leaves_a_frozen_encoder_exactly_as_fitted(tool, tmp_path):
    graphs = [g.clone().update({"x": 1e3 + torch.randn(20, 40)}) for g in GRAPHS]
    model = GraphClassifier(profile().fit(graphs), frozen=True, head="mlp")
    before = copy.deepcopy(model.encoder.state_dict())
    trainer(tmp_path, 3, callbacks=[tool()]).fit(model, data(graphs))
    torch.testing.assert_close(model.encoder.state_dict(), before, rtol=0, atol=0)


def test_an_averaged_run_resumes_exactly(tmp_path):
    def run(epochs, path=None):
        torch.manual_seed(0)
        model = MODELS["profile"]()
        runner = trainer(tmp_path, epochs, callbacks=[callbacks.EMAWeightAveraging(decay=0.5)])
        runner.fit(model, data(), ckpt_path=path)
        return model.state_dict(), runner.checkpoint_callback.best_model_path

    torch.testing.assert_close(run(2, run(1)[1])[0], run(2)[0], rtol=0, atol=0)


@pytest.mark.parametrize("name", ["walk2vec", "forest", "dictionary"])
def test_each_loader_is_scored_and_predicted_by_itself(name, tmp_path):
    model, loaders = MODELS[name](), [DataLoader(GRAPHS[:5], 2), DataLoader(GRAPHS[5:], 3)]
    run = trainer(tmp_path, 1, callbacks=[PredictionWriter(tmp_path / "p.csv")])
    run.fit(model, DataLoader(GRAPHS, 4), loaders)
    together = run.test(model, loaders, verbose=False)
    for k, loader in enumerate(loaders):
        alone = run.test(model, loader, verbose=False)[0]
        assert together[k] == {f"{key}/dataloader_idx_{k}": value for key, value in alone.items()}
    run.predict(model, loaders)
    table = pd.read_csv(tmp_path / "p.csv")
    assert table.dataloader.tolist() == [0] * 5 + [1] * 7
    np.testing.assert_allclose(
        table.iloc[:, 1], model.eval().predict_step(BATCH)[:, 0].detach(), atol=1e-4
    )


def test_the_loss_is_the_mean_over_graphs_and_one_class_has_no_auc(tmp_path):
    model, run = GraphClassifier(Walk2Vec(3)), trainer(tmp_path, 1)
    run.validate(model, DataLoader(GRAPHS, 5), verbose=False)
    run.fit(model, DataLoader(GRAPHS, 5))
    scores = run.validate(model, DataLoader(GRAPHS, 5), verbose=False)[0]
    assert scores["val_loss"] == pytest.approx(
        cross_entropy(model.eval()(BATCH), BATCH.y).item(), 1e-4
    )
    assert np.isnan(run.test(model, DataLoader(GRAPHS[::2], 5), verbose=False)[0]["test_auc"])


def test_numpys_numbers_are_saved_as_plain_ones(tmp_path):
    model = GraphClassifier(Walk2Vec(3), np.int64(2), lr=np.float64(0.01), head=np.str_("linear"))
    model.hparams.lr = np.float32(0.5)
    module = GraphDataModule(GRAPHS, val_fraction=np.float64(0.2), seed=np.int64(3))
    (run := trainer(tmp_path, 1)).fit(model, module)
    assert load_encoder(run.checkpoint_callback.best_model_path).walk_length == 3


def test_a_gnn_reads_adj_t_as_it_reads_edge_index(tmp_path):
    graphs = [g.clone().update({"edge_attr": torch.rand(g.num_edges, 1)}) for g in GRAPHS]
    sparse = [ToSparseTensor(layout=torch.sparse_coo)(graph) for graph in graphs]
    model = MODELS["gnn"]()
    trainer(tmp_path, 1).fit(model, data(sparse))
    model.eval()
    torch.testing.assert_close(
        model(Batch.from_data_list(sparse)), model(Batch.from_data_list(graphs))
    )


def test_a_gnn_sees_small_differences_between_large_features(tmp_path):
    graphs = [g.clone() for g in GRAPHS[::2] * 4]
    for k, graph in enumerate(graphs):
        graph.x, graph.y = torch.full((20, 1), 1_700_000_000 + k % 2 * 10), torch.tensor([k % 2])
    model, run = GraphClassifier(Walk2Vec(2), gnn_layers=1, x_channels=1), trainer(tmp_path, 3)
    run.fit(model, DataLoader(graphs, 4))
    assert run.test(model, DataLoader(graphs, 4), verbose=False)[0]["test_accuracy"] == 1


@pytest.mark.parametrize("name", ["walk2vec", "gnn", "forest"])
def test_float64_as_torchs_default(name, tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        model, run = MODELS[name](), trainer(tmp_path, 1)
        run.fit(model, data())
        loaded = type(model).load_from_checkpoint(run.checkpoint_callback.best_model_path)
        predicted = torch.cat(run.predict(loaded, data()))
    finally:
        torch.set_default_dtype(torch.float32)
    assert predicted.dtype == torch.float64 and predicted.isfinite().all()
