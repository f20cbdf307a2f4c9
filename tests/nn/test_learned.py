"""Encoders whose walks have parameters."""

import copy

import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import gradcheck
from torch.func import functional_call
from torch_geometric.data import Data

from tests.graphs import ZOO, as_data, dense, relative_change, shuffled, small_weighted_edges
from w2v_torch import GraphEmbedder, load_encoder, save_encoder
from w2v_torch.functional import focusing_walk
from w2v_torch.generators import erdos_renyi, planted_clique
from w2v_torch.graph import as_graph
from w2v_torch.nn import Cavity, Concat, LearnedStart, LearnedWalk, Reweighted, Walk2Vec, Walk2VecSC


def with_features(seed=0):
    index, weight, _ = small_weighted_edges()
    generator = torch.Generator().manual_seed(seed)
    x, edge_attr = torch.randn(9, 2, generator=generator), torch.randn(10, 3, generator=generator)
    return Data(x=x, edge_index=index, edge_weight=weight.detach().float(), edge_attr=edge_attr)


BUILDERS = {
    "walk": lambda: LearnedWalk(3, channels=2, restarts=2),
    "start": lambda: Walk2Vec(3, starts=["max_degree", LearnedStart(2, 3)]),
    "weights": lambda: Reweighted(Walk2VecSC(3, num_atoms=3, num_layers=2), 2, 3, 3),
    "both": lambda: Concat([Reweighted(Cavity(sweeps=4), 2), Walk2Vec(2)]),
}


@pytest.fixture(scope="module", params=BUILDERS)
def encoder(request):
    torch.manual_seed(0)
    return BUILDERS[request.param]().fit([with_features(seed) for seed in range(4)])


def test_gradcheck_for_edge_weights_and_every_parameter(encoder):
    encoder, data = copy.deepcopy(encoder).double(), with_features()
    names, parameters = zip(*encoder.named_parameters(), strict=True)

    def run(weight, *values):
        state = dict(zip(names, values, strict=True))
        return functional_call(encoder, state, (data,), {"edge_weight": weight})

    inputs = (data.edge_weight.double().requires_grad_(), *parameters)
    assert gradcheck(run, inputs, fast_mode=True)
    assert all(g.any() for g in torch.autograd.grad(run(*inputs).sum(), inputs))


def test_saving_and_embedding(encoder, tmp_path):
    graphs = [with_features(5), with_features(6)]
    save_encoder(encoder, tmp_path / "model")
    embedder = GraphEmbedder(load_encoder(tmp_path / "model"), frozen=True)
    expected = torch.cat([encoder(graph) for graph in graphs]).detach()
    for source in (graphs, embedder.measure(graphs)):
        assert relative_change(expected, embedder.transform(source)) < 1e-4
    assert len(set(embedder.get_feature_names_out())) == expected.shape[1]


def test_edge_features_follow_their_edges():
    data = with_features()
    graph = as_graph([data, data], keep=("edge_attr",))
    stored = {
        frozenset(e): a for e, a in zip(data.edge_index.T.tolist(), data.edge_attr, strict=True)
    }
    for i, j, attributes in zip(graph.row % 9, graph.col % 9, graph.edge_attr, strict=True):
        assert torch.equal(attributes, stored[frozenset([int(i), int(j)])])
    with pytest.raises(ValueError, match="edge_attr with 4 columns, got 3"):
        Reweighted(Cavity(), 2, 4)(data)


def test_focusing_walk_against_the_formulas():
    adjacency, (gain, bias, memory) = dense(ZOO["weighted"]), (1.2, -2.0, 0.8)
    entries = adjacency[~np.eye(40, dtype=bool)]
    q, previous, slope = np.full(40, 1 / 40), 0, 0
    for _ in range(5):
        u = (adjacency @ q - entries.mean() * (1 - q)) / entries.std()
        energy, h = q @ u / (q @ q) / 40**0.5, (u - memory * slope * previous) / np.linalg.norm(q)
        r = 1 / (1 + np.exp(-gain * (h - h.mean()) - bias))
        slope, previous, q = (
            gain * (r * (1 - r)).sum() / r.sum() / np.linalg.norm(q),
            q,
            r / r.sum(),
        )
    found = focusing_walk(as_graph(adjacency), 5, *torch.tensor([[gain], [bias], [memory]]))
    np.testing.assert_allclose(found.q[:, 0], q, rtol=1e-3)
    assert found.energy[0, 0, -1] == pytest.approx(energy, rel=1e-3)


@torch.no_grad()
def test_the_untrained_walk_finds_a_clique_at_the_linear_limit():
    graphs = [planted_clique(1000, 0.5, 31, return_members=True, seed=seed) for seed in range(3)]
    scores = LearnedWalk().node_scores(graphs).view(3, -1)
    found = [g.member[s.topk(31).indices].sum() for g, s in zip(graphs, scores, strict=True)]
    assert np.median(found) >= 28


def test_the_walk_is_invariant_and_finite():
    graphs = [*map(as_data, ZOO.values()), erdos_renyi(200, 0.5, seed=0)]
    graphs += map(as_data, [nx.barbell_graph(100, 0), nx.ring_of_cliques(6, 20)])
    encoder = LearnedWalk()
    alone = torch.cat([encoder(shuffled(graph)) for graph in graphs])
    torch.testing.assert_close(alone, encoder(graphs), rtol=1e-3, atol=1e-3)
    out = encoder([*graphs, nx.empty_graph(3), nx.empty_graph(1), nx.Graph()])
    out.sum().backward()
    assert out.isfinite().all() and all(p.grad.isfinite().all() for p in encoder.parameters())
