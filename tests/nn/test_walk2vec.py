import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.nn.aggr import SoftmaxAggregation

from tests import oracle
from tests.graphs import ZOO, as_data, dense, random_graph, relative_change, shuffled
from w2v_torch.functional import lasso_objective, node_walk_features, solve_lasso
from w2v_torch.generators import erdos_renyi
from w2v_torch.nn import NotFittedError, Walk2Vec, Walk2VecSC

GRAPHS = [random_graph(seed) for seed in range(30)]


@pytest.fixture(scope="module")
def coder():
    return Walk2VecSC().fit(GRAPHS)


def test_walk2vec_averages_over_tied_nodes():
    adjacency = dense(ZOO["tree"])
    degree = adjacency.sum(1)
    rows = oracle.upper(oracle.distances(adjacency, np.eye(len(degree)), 15))
    gaps = [abs(degree - f(degree)) for f in (np.max, np.min, np.median, np.mean)]
    expected = np.concatenate([rows[gap == gap.min()].mean(0) for gap in gaps])
    np.testing.assert_allclose(Walk2Vec(rescale=False)(adjacency)[0], expected, rtol=1e-3)


def test_walk2vec_with_other_starts():
    graph = ZOO["weighted"]
    encoder = Walk2Vec(4, starts=["pagerank", "uniform", lambda g: g.degree**2], rescale=False)
    scores = [list(nx.pagerank(graph, tol=1e-12).values()), np.ones(40), dense(graph).sum(1) ** 2]
    start = np.transpose(scores) / np.sum(scores, 1)
    expected = oracle.upper(oracle.distances(dense(graph), start, 4)).ravel()
    np.testing.assert_allclose(encoder(graph)[0], expected, rtol=1e-3)
    assert encoder.feature_names()[10] == "uniform_steps_0_1"


@pytest.mark.parametrize("metric", ["l2", "tv", "kl", "cosine"])
def test_spread_starts_are_invariant_on_symmetric_graphs(metric):
    encoder = Walk2Vec(starts=["uniform", "clustering", "pagerank", "max_degree"], metric=metric)
    graphs = [as_data(graph) for graph in ZOO.values()]
    assert relative_change(encoder(graphs), encoder([shuffled(g) for g in graphs])) < 1e-3


def test_late_steps_are_far_enough_apart_for_a_forest():
    out = Walk2Vec()([erdos_renyi(200, 0.5, seed=seed) for seed in range(4)])
    assert out.std(0).min() > 1e-4


def test_an_unfitted_coder_says_so():
    for call in (Walk2VecSC(), Walk2VecSC().node_features):
        with pytest.raises(NotFittedError, match="Walk2VecSC is not fitted"):
            call(ZOO["star"])


def test_embedding_pools_the_node_codes(coder):
    codes = coder.node_features(ZOO["disconnected"])
    expected = torch.cat([codes.mean(0), codes.abs().amax(0)])
    torch.testing.assert_close(coder(ZOO["disconnected"])[0], expected)
    assert codes.any(1).tolist() == [d > 0 for _, d in ZOO["disconnected"].degree]


def test_default_codes_are_within_two_percent_of_the_lasso(coder):
    x, atoms = coder.coder_inputs([random_graph(s) for s in range(30, 60)]), coder.lista.dictionary
    exact = lasso_objective(x, solve_lasso(x, atoms, 0.15), atoms, 0.15).mean()
    assert exact <= coder.lista.objective(x).mean() < 1.02 * exact
    assert coder.report(GRAPHS).dead_atoms < 10


def test_the_papers_recipe_codes_raw_distances_exactly():
    encoder = Walk2VecSC.paper(5).fit(GRAPHS[:5])
    codes = solve_lasso(node_walk_features(GRAPHS[7], 5), encoder.lista.dictionary, 0.15)
    torch.testing.assert_close(encoder(GRAPHS[7])[0], codes.mean(0))


def test_pyg_aggregations():
    pooling = ["sum", SoftmaxAggregation(learn=True)]
    encoder = Walk2VecSC(3, num_atoms=4, num_layers=None, pooling=pooling).fit(GRAPHS[:5])
    out = encoder([GRAPHS[0], nx.Graph()])
    torch.testing.assert_close(out[0, :4], encoder.node_features(GRAPHS[0]).sum(0))
    out.sum().backward()
    assert pooling[1].t.grad != 0
    assert out.shape == (2, 8)


@pytest.mark.parametrize(
    "arguments",
    [{"walk_length": 0}, {"alpha": -1}, {"num_atoms": 0}, {"pooling": "best"}, {"metric": "l1"}],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        Walk2VecSC(**arguments)


def test_a_walk_too_long_to_whiten_is_refused_before_it_takes_memory():
    encoder = Walk2VecSC(200)
    assert sum(value.nbytes for value in encoder.state_dict().values()) < 2**24
    with pytest.raises(ValueError, match="walk_length=200 gives 20,100 distances"):
        encoder.fit(GRAPHS)
