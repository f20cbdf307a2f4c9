"""Files written by each released format version must keep giving the same output."""

import json
from pathlib import Path

import networkx as nx
import pytest
import torch
from safetensors.torch import load_file

from tests.graphs import as_data
from tests.training.setups import labelled, trainer
from w2v_torch import load_encoder, save_encoder
from w2v_torch.nn import Walk2Vec, WalkProfile
from w2v_torch.training import GraphClassifier, GraphDataModule

FOLDER = Path(__file__).parent / "released"
EXPECTED = json.loads((FOLDER / "outputs.json").read_text())
DIRECTED = json.loads((FOLDER / "directed.json").read_text())


def probe(clique=4):
    return with_features(nx.lollipop_graph(clique, 3))


def with_features(network):
    graph = as_data(network)
    graph.x = torch.arange(2.0 * graph.num_nodes).view(-1, 2).cos()
    graph.edge_attr = torch.ones(graph.num_edges, 1)
    return graph


def output_of(path):
    load = GraphClassifier.load_from_checkpoint if path.suffix == ".ckpt" else load_encoder
    return load(path).cpu().eval()(probe(8 if path.name.startswith("v2") else 4))[0].tolist()


@pytest.mark.filterwarnings("ignore:these graphs have node features")
@pytest.mark.parametrize("name", EXPECTED)
def test_released_files(name):
    assert output_of(FOLDER / name) == pytest.approx(EXPECTED[name], rel=1e-3, abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_a_profile_from_before_the_outlier_columns_trains_on(tmp_path):
    model = GraphClassifier(WalkProfile(4, num_atoms=4, num_layers=2), hidden_channels=2)
    run = trainer(tmp_path, 2, enable_checkpointing=False)
    run.fit(
        model, GraphDataModule(labelled(16), batch_size=4), ckpt_path=FOLDER / "v1-profile.ckpt"
    )
    run.save_checkpoint(path := tmp_path / "later.ckpt")
    assert run.current_epoch == 2 and not load_encoder(path).outliers
    assert output_of(path) != output_of(FOLDER / "v1-profile.ckpt")


ARROWS, MUTUAL = with_features(nx.gnp_random_graph(12, 0.5, 0, directed=True)), probe(8)


@pytest.mark.parametrize("name", DIRECTED)
def test_directed_models_keep_their_one_way_columns(name, tmp_path):
    if name.endswith(".ckpt"):
        models = [GraphClassifier.load_from_checkpoint(FOLDER / name).cpu().eval()]
        together = models[0]([ARROWS, MUTUAL])
        torch.testing.assert_close(together, torch.tensor(DIRECTED[name]), rtol=1e-3, atol=1e-3)
    else:
        save_encoder(load_encoder(FOLDER / name), tmp_path / "again")
        models = [load_encoder(FOLDER / name), load_encoder(tmp_path / "again")]
    for model in models:
        found = torch.cat([model(ARROWS), model(MUTUAL)])
        torch.testing.assert_close(found, torch.tensor(DIRECTED[name]), rtol=1e-3, atol=1e-3)


def test_old_profiles_keep_their_columns_on_graphs_with_types():
    old = load_encoder(FOLDER / "v2-directed.ckpt")
    settings = {"x_categories": (), "use_edge_attr": False, "shape": False, "x_channels": 2}
    assert settings.items() <= old.get_params().items()
    names = old.feature_names()
    assert len(names) == WalkProfile(**old.get_params()).out_channels == old(ARROWS).shape[1]
    assert "mean_x1_after_3" in names and not any("unused" in name for name in names)


def test_an_old_state_loads_inside_ones_own_module():
    state = load_file(FOLDER / "v2-directed.safetensors")
    state = {k.replace("parts.4.encoder", "0"): v for k, v in state.items() if ".4.encoder" in k}
    model = torch.nn.Sequential(Walk2Vec(2, directed=True))
    model.load_state_dict(state)
    assert model(ARROWS).shape == (1, 12)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_a_one_way_profile_is_resumed_twice(tmp_path):
    graphs = [
        graph.clone().update({"y": torch.tensor([k % 2])})
        for k, graph in enumerate([ARROWS, MUTUAL] * 8)
    ]
    path = FOLDER / "v2-directed.ckpt"
    for epochs in (2, 3):
        encoder = WalkProfile(4, num_atoms=4, num_layers=2, directed=True, outliers=False)
        run = trainer(tmp_path, epochs, enable_checkpointing=False)
        model = GraphClassifier(encoder, hidden_channels=2)
        run.fit(model, GraphDataModule(graphs, batch_size=4), ckpt_path=path)
        run.save_checkpoint(path := tmp_path / f"{epochs}.ckpt")
    assert run.current_epoch == 3 and not load_encoder(path).against_arrows
