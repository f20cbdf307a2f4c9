"""Long, dense and mixed graphs, on which a walk takes short cuts, against the oracle."""

from itertools import accumulate

import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck

from tests import oracle
from tests.graphs import ZOO, as_data, dense, random_graph, weighted, with_edges
from w2v_torch.functional import (
    clustering,
    node_walk_features,
    pagerank,
    return_probabilities,
    walk_distributions,
)
from w2v_torch.functional.spectrum import spectrum
from w2v_torch.generators import block_model
from w2v_torch.graph import as_graph
from w2v_torch.ops import blocks

pytestmark = pytest.mark.usefixtures("body")

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 40))
ROADS = {
    "grid": weighted(GRID),
    "with strays": nx.disjoint_union_all([nx.path_graph(200), ZOO["disconnected"]]),
    "one way": nx.DiGraph([*nx.cycle_graph(200, nx.DiGraph).edges, (5, 3), (7, 200)]),
}
DENSE = {
    "random": nx.gnp_random_graph(70, 0.5, seed=0),
    "weighted": weighted(nx.gnp_random_graph(70, 0.6, seed=1)),
    "complete": nx.complete_graph(70),
    "rank one": with_edges(nx.complete_graph(70), zip(range(70), range(70), strict=True)),
    "tripartite": nx.complete_multipartite_graph(20, 25, 25),
    "with a stray": nx.disjoint_union(nx.gnp_random_graph(69, 0.6, seed=2), nx.empty_graph(1)),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "CPU_BLOCK", 4000)


@pytest.mark.parametrize("length", [1, 2, 5, 16, 30, 37])
@pytest.mark.parametrize("directed", [False, True])
def test_a_batch_of_small_and_large_graphs(length, directed):
    graphs = [random_graph(seed, directed) for seed in range(12)]
    graphs[3:3] = [nx.empty_graph(0), nx.cycle_graph(101)]
    expected = np.vstack([oracle.return_probabilities(dense(g), length) for g in graphs if g])
    found = return_probabilities(graphs, length, directed=directed)
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-9)


@pytest.mark.parametrize("name", ROADS)
def test_returns_on_long_graphs(name, small_blocks):
    graph, nodes = ROADS[name], [150, 3, 3, 199, 77]
    expected = oracle.return_probabilities(dense(graph), 9)
    options = {"directed": graph.is_directed()}
    found = return_probabilities([graph, ZOO["star"]], 9, **options)[: len(graph)]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-9)
    found = return_probabilities(graph, 9, nodes=nodes, **options)
    np.testing.assert_allclose(found, expected[nodes], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("start", ["node", "ego"])
@pytest.mark.parametrize("metric", ["l2", "tv"])
@pytest.mark.parametrize("name", ROADS)
def test_distances_on_long_graphs(name, metric, start, small_blocks):
    adjacency = dense(ROADS[name])
    masses = np.eye(len(adjacency)) + (adjacency.T > 0) * (start == "ego")
    expected = oracle.upper(oracle.distances(adjacency, masses / masses.sum(0), 4, metric))
    options = {"start": start, "metric": metric, "directed": ROADS[name].is_directed()}
    found = node_walk_features(ROADS[name], 4, **options)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_clustering_with_hubs(small_blocks):
    graph = nx.powerlaw_cluster_graph(300, 2, 0.7, seed=0)
    np.testing.assert_allclose(clustering(graph), list(nx.clustering(graph).values()), atol=1e-6)


def test_gradients_on_a_long_graph(small_blocks):
    index = torch.tensor(list(GRID.edges)).T
    weight = torch.linspace(0.5, 2, index.shape[1], dtype=torch.float64).requires_grad_()
    for walk in (return_probabilities, node_walk_features):
        assert gradcheck(lambda w, f=walk: f(index, 3, edge_weight=w), weight, fast_mode=True)


@pytest.mark.parametrize("name", DENSE)
def test_distances_on_dense_graphs(name):
    adjacency = dense(DENSE[name])
    expected = oracle.upper(oracle.distances(adjacency, np.eye(70), 15))
    found = node_walk_features([ZOO["path"], DENSE[name]])[40:]
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-17)


def test_a_dense_graph_that_mixes_slowly():
    graph = nx.barbell_graph(35, 0)
    expected = oracle.upper(oracle.distances(dense(graph), np.eye(70), 15))
    np.testing.assert_allclose(node_walk_features(graph), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("length", [5, 33, 140])
def test_one_walk_gives_returns_and_spectral_moments(length):
    graphs = [DENSE[name] for name in ("random", "weighted", "tripartite", "with a stray")]
    graphs += [ZOO[name] for name in ("barbell", "disconnected", "bipartite", "tree")]
    graphs += [nx.gnp_random_graph(100, 0.1, seed=0)]
    returns, found = spectrum(as_graph([as_data(graph) for graph in graphs]), length)
    expected = np.vstack([oracle.return_probabilities(dense(graph), length) for graph in graphs])
    np.testing.assert_allclose(returns, expected, rtol=1e-4, atol=1e-7)
    assert not returns[expected == 0].any()
    for graph, moments in zip(graphs, found, strict=True):
        adjacency = dense(graph)
        adjacency = adjacency[adjacency.any(1)][:, adjacency.any(1)]
        values = np.linalg.eigvalsh(adjacency / np.sqrt(np.outer(*[adjacency.sum(1)] * 2)))
        values = values[values < 1 - 1e-9]
        scaled = values / (2 * np.sqrt(np.mean(values**2)))
        expected = np.polynomial.chebyshev.chebvander(scaled, 24)
        np.testing.assert_array_less(
            abs(moments.numpy() - expected.sum(0)), 1e-4 * abs(expected).sum(0)
        )


def test_spectral_moments_do_not_overflow():
    graph = as_graph(block_model(400, 0.45, 0.88, seed=0))
    assert 1e20 < spectrum(graph, 32).moments[0, -1] < torch.inf


def test_pagerank_closes_its_series_on_a_graph_that_mixes():
    expected = nx.pagerank(DENSE["weighted"], tol=1e-16, max_iter=1000)
    found = pagerank(DENSE["weighted"], dtype=torch.float64)
    np.testing.assert_allclose(found, list(expected.values()), rtol=1e-11)


def test_forward_mode_is_not_dropped_on_a_small_graph():
    index, weight = torch.tensor([[0, 1, 2], [1, 2, 3]]), torch.ones(3, requires_grad=True)
    return_probabilities(index, 4, edge_weight=weight)[0].sum().backward()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(3), torch.tensor([1.0, 0, 0]))
        total = return_probabilities(index, 4, edge_weight=dual)[0].sum()
        assert forward_ad.unpack_dual(total).tangent == pytest.approx(weight.grad[0].item())


@pytest.mark.parametrize("name", ["mixes", "bridged", "one node"])
def test_the_gradient_of_a_walk_that_stops_early(name):
    graph, nodes = nx.gnp_random_graph(150, 0.4, seed=0), [300] if name == "one node" else None
    if name != "mixes":  # by symmetry, the walk from the bridge mixes at once; no other does
        graph = nx.disjoint_union(graph, graph)
        graph.add_edges_from((300, node) for node in range(300))
    adjacency = torch.tensor(dense(graph), requires_grad=True)
    index = adjacency.nonzero().T
    weight = torch.ones(index.shape[1], requires_grad=True)
    found = return_probabilities(index, 30, nodes=nodes, edge_weight=weight)
    scale = torch.randn(found.shape, generator=torch.Generator().manual_seed(0))
    (found * scale).sum().backward()
    step = (adjacency + adjacency.T) / (adjacency + adjacency.T).sum(1, keepdim=True)
    returns = torch.stack([p.diagonal() for p in accumulate([step] * 30, torch.matmul)], 1)
    (returns[nodes or slice(None)] * scale).sum().backward()
    expected = adjacency.grad[*index]
    assert (weight.grad - expected).abs().max() < 1e-4 * expected.abs().max()


def test_the_hub_of_a_million_leaves():
    leaves = torch.arange(1, 1_000_001)
    star = as_graph(torch.stack([torch.zeros_like(leaves), leaves]))
    found = return_probabilities(star, 16, nodes=[0, 1])
    assert found[:, -1].tolist() == pytest.approx([1, 1e-6], rel=1e-4)
    walked = walk_distributions(star, (torch.arange(1_000_001) == 0).float(), 16)
    assert walked[-1, 0].item() == pytest.approx(1, rel=1e-4)
