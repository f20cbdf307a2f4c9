import copy

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from tests.graphs import ZOO, as_data
from tests.training.setups import labelled, small_coder, trainer
from w2v_torch import GraphEmbedder
from w2v_torch.nn import Cavity, LearnedStart, LearnedWalk, Reweighted, Walk2Vec, Walk2VecSC
from w2v_torch.training import DictionaryLearner, GraphClassifier, GraphDataModule, GraphRegressor
from w2v_torch.training.cache import WalkCache

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
GRAPHS = labelled()
BATCH = Batch.from_data_list(GRAPHS)


@pytest.fixture(autouse=True)
def restore_determinism():
    yield
    torch.use_deterministic_algorithms(False)


def data(graphs=GRAPHS, batch_size=8):
    return GraphDataModule(graphs, batch_size=batch_size, val_fraction=0.2, test_fraction=0.2)


def everything():
    steered = Reweighted(Walk2Vec(3, starts=[LearnedStart(2)]), 2, 1)
    return [small_coder(), Cavity(sweeps=3), LearnedWalk(2, restarts=2), steered]


MODELS = {
    "forest": lambda: GraphClassifier(small_coder(), frozen=True),
    "end to end": lambda: GraphClassifier(everything()),
    "gnn": lambda: GraphClassifier(small_coder(), gnn_layers=2, x_channels=2, edge_channels=1),
    "default": lambda: GraphClassifier(),
    "regressor": lambda: GraphRegressor(small_coder()),
    "dictionary": lambda: DictionaryLearner(small_coder()),
}


@pytest.mark.parametrize("name", MODELS)
def test_checkpoints_load_safely_and_hand_over_their_encoder(name, tmp_path):
    model, run = MODELS[name](), trainer(tmp_path)
    run.fit(model, data())
    path = run.checkpoint_callback.best_model_path
    loaded = type(model).load_from_checkpoint(path, weights_only=True).eval()
    assert torch.equal(loaded(BATCH), model.eval()(BATCH))
    np.testing.assert_array_equal(
        GraphEmbedder.load(path).transform(GRAPHS), model.encoder(GRAPHS).detach()
    )
    assert trainer(tmp_path).test(MODELS[name](), data(), path, False) == run.test(
        model, data(), verbose=False
    )
    assert torch.equal(copy.deepcopy(model)(BATCH), model(BATCH))
    assert model.double()(BATCH).dtype == torch.float64


@pytest.mark.parametrize("settings", [{"precision": "bf16-mixed"}, {"deterministic": True}])
def test_every_parameter_learns(tmp_path, settings):
    model, run = (
        GraphClassifier([e.fit(GRAPHS) for e in everything()]),
        trainer(tmp_path, 5, **settings),
    )
    before = copy.deepcopy(dict(model.named_parameters()))
    run.fit(model, data())
    assert all(not torch.equal(p, before[name]) for name, p in model.named_parameters())
    assert run.test(model, data(), verbose=False)[0]["test_auc"] == 1


@pytest.mark.parametrize("classify", [True, False])
def test_the_frozen_head_is_scikit_learns_forest(tmp_path, classify):
    encoder, y = small_coder().fit(GRAPHS), np.arange(40) % 3
    graphs = [g.clone().update({"y": torch.tensor([k])}) for g, k in zip(GRAPHS, y, strict=True)]
    x = encoder(graphs).detach().numpy()
    model = (
        GraphClassifier(encoder, 3, frozen=True)
        if classify
        else GraphRegressor(encoder, frozen=True)
    )
    trainer(tmp_path, 50).fit(model, DataLoader(graphs[:30], 8))
    kind = RandomForestClassifier if classify else RandomForestRegressor
    forest = kind(max_features="sqrt", random_state=0).fit(x[:30], y[:30])
    expected = forest.predict_proba(x) if classify else forest.predict(x)[:, None]
    np.testing.assert_allclose(model.predict_step(graphs).detach(), expected, atol=1e-5)
    assert model.trainer.global_step == 1


def test_the_regressor_predicts_in_the_targets_units(tmp_path):
    graphs = [g.clone().update({"y": 5000 + 100 * g.y.float()}) for g in GRAPHS]
    model, run = GraphRegressor(Walk2Vec(4), lr_decay=0.85), trainer(tmp_path, 20)
    run.fit(model, data(graphs))
    assert run.test(model, data(graphs), verbose=False)[0]["test_mae"] < 20


def test_the_dictionary_learner_lowers_the_objective(tmp_path):
    encoder = small_coder().fit([ZOO["tree"], ZOO["weighted"]])
    before = encoder.report(GRAPHS).objective
    trainer(tmp_path, 5).fit(DictionaryLearner(encoder, lr=0.02), data())
    assert encoder.report(GRAPHS).objective < 0.9 * before


def test_a_resumed_run_is_exact(tmp_path):
    straight = GraphClassifier([small_coder(), Cavity(sweeps=3)])
    halted, first = copy.deepcopy(straight), trainer(tmp_path / "a", 2)
    trainer(tmp_path / "b", 4).fit(straight, data())
    first.fit(halted, data())
    resumed = GraphClassifier([small_coder(), Cavity(sweeps=3)])
    trainer(tmp_path / "c", 4).fit(
        resumed, data(), ckpt_path=first.checkpoint_callback.best_model_path
    )
    torch.testing.assert_close(resumed.state_dict(), straight.state_dict(), rtol=0, atol=0)


def test_each_graph_is_walked_once_and_only_training_graphs_are_fitted(tmp_path, monkeypatch):
    walked, measure = [], Walk2VecSC._measure
    monkeypatch.setattr(
        Walk2VecSC, "_measure", lambda e, g: walked.append(g.num_graphs) or measure(e, g)
    )
    distinct = [
        as_data(nx.path_graph(k + 2)).update({"y": torch.tensor([k % 2])}) for k in range(40)
    ]
    trainer(tmp_path, 4).fit(GraphClassifier(small_coder()), data(distinct))
    assert walked[0] == 24
    assert sum(walked[1:]) == 32


def test_the_cache_cannot_go_stale():
    cache, graph = WalkCache(1e9), as_data(ZOO["weighted"])
    for change in (
        lambda: None,
        lambda: graph.edge_weight[0].add_(1),
        lambda: graph.edge_index[1, 0].add_(1),
    ):
        change()
        for encoder in (Walk2Vec(3), Walk2Vec(4), Walk2Vec(3, weight=None)):
            assert torch.equal(encoder(cache.measure(encoder, graph)), encoder(graph))
    assert len(cache.entries) == 8
    full = WalkCache(0)
    assert torch.equal(encoder(full.measure(encoder, graph)), encoder(graph))
    assert not full.entries


@pytest.mark.parametrize("name", ["end to end", "gnn", "dictionary"])
def test_single_and_edgeless_graphs_train_without_nan(name, tmp_path):
    lonely = as_data(nx.empty_graph(1))
    lonely.update({"x": torch.ones(1, 2), "edge_attr": torch.ones(0, 1), "y": torch.tensor([0])})
    model = MODELS[name]()
    trainer(tmp_path, 1).fit(model, DataLoader([*GRAPHS[:3], lonely], 1))
    assert all(value.isfinite().all() for value in model.state_dict().values())


def test_inference_then_training_then_compiling(tmp_path):
    model = GraphClassifier([encoder.fit(GRAPHS) for encoder in everything()])
    trainer(tmp_path).validate(model, data(), verbose=False)
    with torch.inference_mode():
        model.eval()(BATCH)
    trainer(tmp_path, 1).fit(model.train(), data())
    compiled = torch.compile(model.eval(), backend="aot_eager")(BATCH)
    torch.testing.assert_close(compiled, model(BATCH))
    compiled.sum().backward()
    assert model.encoder.encoders[0].lista.atoms.grad.any()


def test_wrong_labels_name_the_setting(tmp_path):
    graphs = [g.clone().update({"y": 2 * g.y}) for g in GRAPHS]
    with pytest.raises(ValueError, match="num_classes"):
        trainer(tmp_path).fit(GraphClassifier("cavity"), data(graphs))


def test_splits_are_seeded_disjoint_and_stratified():
    graphs = [g.clone().update({"y": torch.tensor([k < 10])}) for k, g in enumerate(GRAPHS)]
    modules = [
        GraphDataModule(graphs, val_fraction=0.2, test_fraction=0.3, seed=s) for s in (0, 0, 1)
    ]
    for module in modules:
        module.setup()
    first, again, other = (np.concatenate(module.split).tolist() for module in modules)
    assert first == again != other
    assert sorted(first) == list(range(40))
    assert [(part < 10).sum() for part in modules[0].split] == [5, 2, 3]


def test_training_on_cuda(cuda, tmp_path):
    if cuda.type != "cuda":
        pytest.skip("Lightning does not know the imitation")
    model = GraphClassifier(everything(), gnn_layers=1)
    run = trainer(tmp_path, 5, accelerator="cuda", devices=1, precision="bf16-mixed")
    run.fit(model, data())
    assert run.test(model, data(), verbose=False)[0]["test_auc"] > 0.9
