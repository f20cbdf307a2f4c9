"""Values and gradients on a GPU against the CPU, with TF32 and autocast on."""

import copy
from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from tests import oracle
from tests.graphs import ZOO, as_data, dense, relative_change, weighted
from w2v_torch import GraphEmbedder, functional, nn, select_model, transforms
from w2v_torch.cli import main
from w2v_torch.ops import blocks

GRAPHS = [*map(ZOO.get, ("tree", "regular", "disconnected")), nx.gnp_random_graph(150, 0.3, 0)]
DATA = [as_data(weighted(graph)) for graph in GRAPHS]
START = torch.rand(sum(map(len, GRAPHS)), 3, generator=torch.Generator().manual_seed(0))
FUNCTIONS = {
    "returns": partial(functional.return_probabilities, walk_length=30),
    "directed": partial(functional.return_probabilities, walk_length=8, directed=True),
    "tree returns": partial(functional.tree_return_probabilities, walk_length=8),
    "distributions": partial(functional.walk_distributions, start=START),
    "node features": functional.node_walk_features,
    "ego features": partial(functional.node_walk_features, start="ego"),
    "pagerank": functional.pagerank,
    **{
        metric: partial(functional.walk_distances, start=START, metric=metric)
        for metric in ("l2", "tv", "kl", "cosine")
    },
}
ENCODERS = {
    "learned walk": nn.LearnedWalk,
    "reweighted": lambda: nn.Reweighted(nn.Walk2Vec()),
    "exact codes": lambda: nn.Walk2VecSC(num_atoms=8, num_layers=None),
    "sampled": lambda: nn.WalkProfile(num_atoms=8, exact_nodes=100, num_starts=32),
}


def value_and_gradient(function, graphs, device):
    batch = Batch.from_data_list(graphs).to(device)
    out = function(batch, edge_weight=batch.edge_weight.requires_grad_())
    assert (out.device.type, out.dtype) == (torch.device(device).type, torch.float32)
    out.square().sum().backward()
    return out.cpu().reshape(1, -1), batch.edge_weight.grad.cpu()[None]


def assert_agree(on_cpu, on_gpu, graphs, cuda, tolerance):
    expected = value_and_gradient(on_cpu, graphs, "cpu")
    found = value_and_gradient(on_gpu, graphs, cuda)
    assert relative_change(expected[0], found[0]) < tolerance
    torch.testing.assert_close(
        found[1],
        expected[1],
        rtol=0,
        atol=max(10 * tolerance * float(expected[1].abs().max()), 1e-4),
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name, cuda):
    assert_agree(FUNCTIONS[name], FUNCTIONS[name], DATA, cuda, 1e-4)


@pytest.mark.parametrize("metric", ["l2", "tv", "kl", "cosine"])
def test_tiny_distances_keep_their_relative_precision(metric, cuda):
    graph = nx.gnp_random_graph(150, 0.3, seed=0)
    expected = oracle.upper(oracle.distances(dense(graph), np.eye(150)[:, :8], 15, metric))
    assert expected.min() < 1e-8
    found = functional.node_walk_features(graph, nodes=range(8), metric=metric, device=cuda)
    np.testing.assert_allclose(found.cpu(), expected, rtol=1e-3)


def test_weights_on_the_device_take_a_networkx_graph_there(cuda):
    found = functional.return_probabilities(nx.path_graph(2), 2, edge_weight=torch.ones(2).to(cuda))
    assert (found.device.type, found.tolist()) == (cuda.type, [[0, 1], [0, 1]])


def test_a_batch_too_large_for_one_block(cuda, monkeypatch):
    monkeypatch.setattr(blocks, "DEVICE_BLOCK", 2**17)
    road = [as_data(weighted(nx.path_graph(600))), *DATA]
    assert_agree(FUNCTIONS["returns"], FUNCTIONS["returns"], road, cuda, 1e-4)


@pytest.mark.filterwarnings("ignore::w2v_torch.nn.SamplingWarning")
@pytest.mark.parametrize("name", ENCODERS)
def test_encoders(name, cuda):
    encoder = ENCODERS[name]().fit(DATA)
    assert_agree(encoder, copy.deepcopy(encoder).to(cuda), DATA, cuda, 1e-2)


@pytest.mark.parametrize("kind", [transforms.AddRandomWalkPE, transforms.AddWalkFeatures])
def test_transforms(kind, cuda):
    transform = kind(16, "out")
    for data in DATA:
        found = transform(data.clone().to(cuda)).out
        assert found.device.type == cuda.type
        torch.testing.assert_close(found.cpu(), transform(data).out, rtol=1e-4, atol=1e-5)


def test_fitting_and_the_command_line(cuda, tmp_path):
    embedder = GraphEmbedder(device=cuda).fit(GRAPHS)
    embedder.save(model := tmp_path / "model.safetensors")
    nx.write_edgelist(GRAPHS[-1], edges := tmp_path / "graph.txt", data=False)
    main(["embed", str(edges), f"--model={model}", f"--device={cuda}", f"-o{tmp_path}/out.npy"])
    expected = GraphEmbedder.load(model).transform(GRAPHS[-1:])
    assert relative_change(expected, np.load(tmp_path / "out.npy")) < 1e-2


def test_model_selection(cuda):
    graph, families = nx.random_regular_graph(4, 60, 0), ["erdos_renyi", "regular"]
    assert select_model(graph, families=families, device=cuda).best == "regular"
