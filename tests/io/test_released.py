"""Files written by each released format version must keep giving the same output."""

import json
from pathlib import Path

import networkx as nx
import pytest
import torch

from tests.graphs import as_data
from tests.training.setups import labelled, trainer
from w2v_torch import load_encoder
from w2v_torch.nn import WalkProfile
from w2v_torch.training import GraphClassifier, GraphDataModule

FOLDER = Path(__file__).parent / "released"
EXPECTED = json.loads((FOLDER / "outputs.json").read_text())


def probe(clique=4):
    graph = as_data(nx.lollipop_graph(clique, 3))
    graph.x = torch.arange(2.0 * graph.num_nodes).view(-1, 2).cos()
    graph.edge_attr = torch.ones(graph.num_edges, 1)
    return graph


def output_of(path):
    load = GraphClassifier.load_from_checkpoint if path.suffix == ".ckpt" else load_encoder
    return load(path).cpu().eval()(probe(8 if path.name.startswith("v2") else 4))[0].tolist()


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
