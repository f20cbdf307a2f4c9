import copy
from pathlib import Path

import pytest
import torch
import yaml
from torch_geometric.data import Batch

from tests.training.setups import labelled, trainer
from w2v_torch.nn import Walk2Vec
from w2v_torch.prediction.networks import Head
from w2v_torch.training import GraphClassifier, GraphDataModule, GraphRegressor, cache
from w2v_torch.training.muon import MuonAdamW
from w2v_torch.transforms import AddLoopFeatures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
GRAPHS = labelled(8)
RELEASED = Path(__file__).parents[1] / "io/released"


def model(**settings):
    torch.manual_seed(0)
    return GraphClassifier(Walk2Vec(2), gnn_layers=2, hidden_channels=8, **settings)


def data(graphs=GRAPHS):
    return GraphDataModule(graphs, batch_size=4, val_fraction=0, test_fraction=0)


def test_the_optimiser_takes_the_steps_of_torchs_muon_and_adamw():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in ((5,), (8, 8), (8, 8), (4, 12))]
    ours, theirs = ([p.clone().requires_grad_() for p in start] for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.2}
    optimizers = [
        MuonAdamW([{"params": ours[:1]}, {"params": ours[1:], "muon": True}], **settings),
        torch.optim.AdamW(theirs[:1], **settings),
        torch.optim.Muon(theirs[1:], adjust_lr_fn="match_rms_adamw", **settings),
    ]
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours[0], theirs[0])
    for mine, other, first in zip(ours, theirs, start, strict=True):
        assert (mine - other).norm() < 0.03 * (other - first).norm()  # theirs is in bfloat16
        assert torch.equal(mine.grad, other.grad)


def test_loops_are_the_transforms_and_are_counted_once(tmp_path, monkeypatch):
    counted, count = [], cache.loop_features

    def counting(graph, length):
        counted.append(graph.num_graphs)
        return count(graph, length)

    monkeypatch.setattr(cache, "loop_features", counting)
    trainer(tmp_path, 3).fit(network := model(), data())
    assert 0 < sum(counted) <= len(GRAPHS)
    batch = Batch.from_data_list(GRAPHS[::-1])
    batch.edge_index = batch.edge_index.flip(1)
    expected = AddLoopFeatures()(batch)
    found = network._loops(batch, network.cache.loop_features)
    torch.testing.assert_close(found, (expected.node_loops, expected.edge_loops))
    (serving := model().eval())(batch)
    assert not serving.cache.entries


def test_the_zinc_config_fits_the_standard_split_and_its_columns(tmp_path):
    config = yaml.safe_load((Path(__file__).parents[2] / "configs/zinc.yaml").read_text())
    atoms, bonds = torch.eye(22)[:20], torch.eye(3)
    graphs = [
        g.clone().update({"x": atoms, "edge_attr": bonds[g.edge_index.sum(0) % 3]}) for g in GRAPHS
    ]
    split = GraphDataModule(graphs * 1500, split=config["data"]["split"]).split
    assert [(part[0], len(part)) for part in split] == [(0, 10_000), (10_000, 1000), (11_000, 1000)]
    settings = config["model"]["init_args"]
    assert settings["cycle_epochs"] == config["trainer"]["max_epochs"]
    (run := trainer(tmp_path, 1)).fit(GraphRegressor(**settings), data(graphs))
    assert run.callback_metrics["train_loss"].isfinite()


def test_a_cycle_resumes_exactly_and_then_stays_level(tmp_path):
    def run(epochs, path=None):
        runner, network = trainer(tmp_path, epochs), model(cycle_epochs=3, lr=0.03)
        runner.fit(network, data(), ckpt_path=path)
        rates = [group["lr"] for group in runner.optimizers[0].param_groups]
        return network.state_dict(), runner.checkpoint_callback.best_model_path, rates

    first, whole = run(1), run(4)
    torch.testing.assert_close(run(4, first[1])[0], whole[0], rtol=0, atol=0)
    assert first[2][::2] == pytest.approx([0.02, 0.02])
    assert whole[2][::2] == pytest.approx([0.01, 0.01])


@pytest.mark.parametrize("precision", ["bf16-mixed", "64-true"])
def test_precisions_and_clipping(precision, tmp_path):
    network = model(x_channels=2, edge_channels=1)
    before = copy.deepcopy(network.gnn.square_weights())
    trainer(tmp_path, 1, precision=precision, gradient_clip_val=1).fit(network, data())
    for old, new in zip(before, network.gnn.square_weights(), strict=True):
        assert 0 < (new - old).abs().max() < 0.1


@pytest.mark.parametrize("name", ["v1-gnn", "v2-gnn"])
def test_a_released_gin_is_resumed_twice(name, tmp_path):
    path = RELEASED / f"{name}.ckpt"
    saved = torch.load(path, weights_only=True)
    for more in (2, 3):
        network = GraphClassifier(**saved["hyper_parameters"])
        run = trainer(tmp_path, saved["epoch"] + more, enable_checkpointing=False)
        run.fit(network, data(), ckpt_path=path)
        run.save_checkpoint(path := tmp_path / f"{more}.ckpt")
    key = "gnn.convs.0.nn.0.weight"
    moved = GraphClassifier.load_from_checkpoint(path).state_dict()[key].cpu()
    assert 0 < (moved - saved["state_dict"][key]).abs().max() < 0.1


@pytest.mark.parametrize("unit", [1e-20, 0])
def test_targets_in_any_unit_give_a_loss_of_order_one(unit, tmp_path):
    graphs = [g.clone().update({"y": unit * (1.0 + g.y)}) for g in GRAPHS]
    (run := trainer(tmp_path, 1)).fit(regressor := GraphRegressor(Walk2Vec(2)), data(graphs))
    assert regressor.targets.scale.item() == pytest.approx(unit / 2 or 1, rel=1e-5, abs=0)
    assert run.callback_metrics["train_loss"] < 3


def test_a_column_that_never_varied_cannot_carry_a_prediction_away():
    head = Head(2, 0, 0, 0, 1).eval()
    head.layers[0].running_var.zero_()
    weight, bias = head.layers[-1].parameters()
    torch.testing.assert_close(head(torch.tensor([[20.0, 0]]))[0], 8 * weight[:, 0] + bias)
