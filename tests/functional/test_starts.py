import networkx as nx
import numpy as np
import pytest
import torch

from tests.graphs import ZOO, as_data, random_graph, shuffled
from w2v_torch.functional import clustering, degree_starts, pagerank, start_distribution


@pytest.mark.parametrize("directed", [False, True])
def test_pagerank_equals_networkx(directed):
    graphs = [random_graph(seed, directed) for seed in range(8)]
    expected = [list(nx.pagerank(g, tol=1e-12, max_iter=500).values()) for g in graphs]
    np.testing.assert_allclose(
        pagerank(graphs, directed=directed), np.concatenate(expected), rtol=1e-5
    )


def test_clustering_equals_networkx():
    graphs = [random_graph(seed) for seed in range(8)]
    expected = np.concatenate([list(nx.clustering(graph).values()) for graph in graphs])
    np.testing.assert_allclose(clustering(graphs), expected, rtol=1e-6)


def test_degree_starts_keep_all_the_nearest_nodes():
    graphs = [random_graph(seed) for seed in range(0, 20, 2)]
    masks = degree_starts(graphs).split([len(graph) for graph in graphs])
    for graph, mask in zip(graphs, masks, strict=True):
        degree = nx.to_numpy_array(graph).sum(1)
        gap = abs(degree[:, None] - [degree.max(), degree.min(), np.median(degree), degree.mean()])
        assert (mask.numpy() == np.isclose(gap, gap.min(0))).all()


def test_ties_are_narrowed_by_pagerank_whatever_the_numbering():
    graph = nx.gnp_random_graph(300, 0.02, seed=1)
    rank = torch.tensor(list(nx.pagerank(graph, tol=1e-12, max_iter=500).values()))
    everyone, few = (
        degree_starts(graph, max_ties=None)[:, 2],
        degree_starts(graph, max_ties=3)[:, 2],
    )
    assert set(few.nonzero()[:, 0].tolist()) == set((rank * everyone).topk(3).indices.tolist())
    star = shuffled(as_data(ZOO["star"]))
    assert degree_starts(star, max_ties=3).sum(0).tolist() == [1, 40, 40, 40]


def test_distributions_sum_to_one_even_without_triangles():
    graphs = [nx.path_graph(4), nx.lollipop_graph(3, 1)]
    expected = torch.tensor([0.25] * 4 + [3 / 7, 3 / 7, 1 / 7, 0])
    torch.testing.assert_close(start_distribution(graphs, "clustering"), expected)
    own = start_distribution(nx.path_graph(3), lambda graph: graph.degree**2)
    torch.testing.assert_close(own, torch.tensor([1, 4, 1]) / 6)


@pytest.mark.parametrize("start", ["degree", lambda g: -g.degree, lambda g: g.degree[1:]])
def test_bad_starts(start):
    with pytest.raises(ValueError, match="start"):
        start_distribution(nx.path_graph(3), start)
