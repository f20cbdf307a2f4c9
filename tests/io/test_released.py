"""Files written by each released format version must keep giving the same output."""

import json
from pathlib import Path

import networkx as nx
import pytest
import torch

from tests.graphs import as_data
from w2v_torch import load_encoder
from w2v_torch.training import GraphClassifier

FOLDER = Path(__file__).parent / "released"


def probe():
    graph = as_data(nx.lollipop_graph(4, 3))
    graph.x, graph.edge_attr = torch.arange(14.0).view(7, 2).cos(), torch.ones(graph.num_edges, 1)
    return graph


def output_of(path):
    load = GraphClassifier.load_from_checkpoint if path.suffix == ".ckpt" else load_encoder
    return load(path).cpu().eval()(probe())[0].tolist()


@pytest.mark.parametrize("name", ["v1.safetensors", "v1-forest.ckpt", "v1-gnn.ckpt"])
def test_released_files(name):
    expected = json.loads((FOLDER / "outputs.json").read_text())[name]
    assert output_of(FOLDER / name) == pytest.approx(expected, rel=1e-3, abs=1e-3)
