import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import gradcheck

from tests import oracle
from tests.graphs import ZOO, dense, random_graph, small_weighted_edges
from w2v_torch.functional import node_walk_features, walk_distances

pytestmark = pytest.mark.usefixtures("body")
METRICS = ["l2", "tv", "kl", "cosine"]


def assert_exact(found, expected):
    allowed = 1e-3 * expected + 1e-4 * expected.max(-1, keepdims=True) + 1e-15
    assert found.dtype == torch.float32
    assert (abs(found.numpy() - expected) <= allowed).all()


def some_starts(size, seed=0):
    spread = np.random.default_rng(seed).dirichlet(np.ones(size), 2).T.astype(np.float32)
    return np.hstack([np.eye(size)[:, [0, size // 2, -1]], spread])


@pytest.mark.parametrize("name", ZOO)
def test_node_features_are_exact(name):
    adjacency = dense(ZOO[name])
    expected = oracle.upper(oracle.distances(adjacency, np.eye(len(adjacency)), 15))
    assert_exact(node_walk_features(ZOO[name]), expected)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_is_exact_in_a_batch(metric, directed):
    graphs = [*ZOO.values(), *(random_graph(seed, directed) for seed in range(10))]
    starts = [some_starts(len(graph)) for graph in graphs]
    found = walk_distances(graphs, np.vstack(starts), metric=metric, directed=directed)
    for graph, start, distances in zip(graphs, starts, found, strict=True):
        assert_exact(distances, oracle.distances(dense(graph), start, 15, metric))


@pytest.mark.parametrize("metric", METRICS)
def test_tiny_distances_keep_their_relative_precision(metric):
    graph = nx.gnp_random_graph(250, 0.25, seed=0)
    expected = oracle.upper(oracle.distances(dense(graph), np.eye(250)[:, :20], 15, metric))
    assert expected.min() < 1e-9
    found = node_walk_features(graph, nodes=range(20), metric=metric)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_complete_graph_in_closed_form_far_below_rounding():
    n = 200
    s, t = np.triu_indices(16, 1)
    expected = abs((-1 / (n - 1)) ** s - (-1 / (n - 1)) ** t) / np.sqrt(n)
    np.testing.assert_allclose(node_walk_features(1 - np.eye(n))[0], expected, rtol=1e-3)


@pytest.mark.parametrize("directed", [False, True])
def test_ego_starts(directed):
    for seed in range(6):
        graph = random_graph(seed, directed)
        ego = (dense(graph).T + np.eye(len(graph)) > 0).astype(np.longdouble)
        expected = oracle.upper(oracle.distances(dense(graph), ego / ego.sum(0), 5))
        assert_exact(node_walk_features(graph, 5, start="ego", directed=directed), expected)


@pytest.mark.parametrize("length", [1, 2, 60])
def test_other_lengths(length):
    graph = ZOO["weighted"]
    start = some_starts(len(graph))
    assert_exact(
        walk_distances(graph, start, length)[0], oracle.distances(dense(graph), start, length)
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_gradients(metric, directed):
    index, weight, batch = small_weighted_edges()
    start = torch.linspace(0.1, 1, 9, dtype=torch.float64)[:, None].sqrt().requires_grad_()
    options = {"batch": batch, "metric": metric, "directed": directed}
    assert gradcheck(
        lambda w, s: walk_distances(index, s, 3, edge_weight=w, **options),
        (weight, start),
        fast_mode=True,
    )


@pytest.mark.parametrize("start", ["node", "ego"])
def test_node_feature_gradients(start):
    index, weight, batch = small_weighted_edges()
    assert gradcheck(
        lambda w: node_walk_features(index, 5, edge_weight=w, batch=batch, start=start),
        weight,
        fast_mode=True,
    )


@pytest.mark.parametrize("metric", METRICS)
def test_zero_distances_have_finite_gradients(metric):
    for name in ("regular", "star", "disconnected", "complete"):
        adjacency = torch.tensor(dense(ZOO[name]), dtype=torch.float32, requires_grad=True)
        start = torch.ones(len(adjacency), 2) * torch.tensor([1.0, 0.0])
        uniform = walk_distances(adjacency, start.requires_grad_(), metric=metric)
        (uniform.sum() + node_walk_features(adjacency, metric=metric).sum()).backward()
        assert adjacency.grad.isfinite().all()
        assert start.grad.isfinite().all()
        assert name != "regular" or not uniform.any()


def test_graphs_without_edges_or_nodes():
    graphs = [nx.empty_graph(3), nx.Graph()]
    assert torch.equal(node_walk_features(graphs), torch.zeros(3, 120))
    assert torch.equal(walk_distances(graphs, torch.ones(3, 1), 2), torch.zeros(2, 1, 3, 3))
    assert torch.equal(walk_distances(nx.Graph(), torch.ones(0, 1), 2), torch.zeros(1, 1, 3, 3))
