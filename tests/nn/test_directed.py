"""A directed embedding sees both directions, whatever else is in the batch."""

import networkx as nx
import pytest
import torch

from tests.graphs import as_data, random_graph, relative_change, shuffled
from w2v_torch.graph import as_graph
from w2v_torch.nn import Concat, LearnedWalk, Reweighted, Walk2Vec, Walk2VecSC, WalkProfile

CODER = {"num_atoms": 8, "num_layers": 2, "directed": True}
BUILDERS = {
    "profile": lambda: WalkProfile(6, **CODER),
    "walk2vec": lambda: Walk2Vec(4, directed=True),
    "walk2vec-sc": lambda: Walk2VecSC(4, **CODER),
    "learned": lambda: LearnedWalk(3, channels=2, restarts=2, directed=True),
    "composite": lambda: Concat([Reweighted(Walk2Vec(3, directed=True)), Walk2Vec(3)]),
}
TREES = [nx.gn_graph(20, seed=seed) for seed in range(20)]


@pytest.fixture(scope="module", params=BUILDERS)
def encoder(request):
    torch.manual_seed(0)
    return BUILDERS[request.param]().fit(TREES).requires_grad_(False)


def test_stars_and_paths_differ_by_their_arrows(encoder):
    out_star = nx.DiGraph((0, leaf) for leaf in range(1, 20))
    rows = encoder([out_star, out_star.reverse(), nx.path_graph(20, nx.DiGraph)])
    assert torch.pdist(rows).min() > 0.1
    assert len(set(encoder.feature_names())) == rows.shape[1]
    if encoder.node_channels:
        assert encoder.node_features(TREES[0]).shape == (20, encoder.node_channels)


def test_companions_numbering_and_conversion_do_not_matter(encoder):
    graphs = [as_data(random_graph(seed, directed=seed % 3 == 0)) for seed in range(12)]
    graphs.append(as_data(nx.gnp_random_graph(30, 0.4, seed=0)))
    together = encoder(graphs)
    assert relative_change(together, torch.cat([encoder(shuffled(g)) for g in graphs])) < 1e-3
    assert torch.equal(encoder(as_graph(graphs)), together)


def test_reversing_a_graph_swaps_its_columns():
    graph, encoder = random_graph(5, directed=True), Walk2Vec(4, directed=True)
    forward, backward = encoder(graph).chunk(2, 1)
    torch.testing.assert_close(encoder(graph.reverse()), torch.cat([backward, forward], 1))
    torch.testing.assert_close(Walk2Vec(4, directed=True, against_arrows=False)(graph), forward)
    with pytest.raises(ValueError, match="when making the encoder"):
        Walk2Vec()(graph, directed=True)


def test_features_are_met_against_the_arrows_too():
    path = as_data(nx.path_graph(3, nx.DiGraph)).update({"x": torch.tensor([1.0, 0, 0])})
    encoder = WalkProfile(6, x_categories=(), **CODER).fit([path])
    column = dict(zip(encoder.feature_names(), encoder(path)[0].tolist(), strict=True))
    assert column["mean_x0_after_1"] == 0
    assert column["mean_x0_after_1_reversed"] == pytest.approx(2 * column["mean_x0"])
