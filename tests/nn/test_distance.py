"""The default embedding under the Euclidean distance."""

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.stats import skew
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from w2v_torch import GraphEmbedder
from w2v_torch.functional import return_probabilities
from w2v_torch.functional.profiles import shape_profiles
from w2v_torch.graph import as_graph


def shape(network):
    return shape_profiles(as_graph(network), return_probabilities(network, 3)[:, 2])[0]


def test_shape_columns_have_their_stated_values():
    assert shape(nx.cycle_graph(50))[:2].tolist() == pytest.approx([0, 0], abs=1e-6)
    for p in (0.005, 0.1):
        assert shape(nx.fast_gnp_random_graph(800, p, 0))[::2].tolist() == pytest.approx(
            [0.5, 0], abs=0.04
        )
    hubs = nx.barabasi_albert_graph(200, 2, 0)
    logs = np.log([degree for _, degree in hubs.degree])
    expected = np.tanh(skew(logs) * (logs.var() / (logs.var() + 0.02)) ** 1.5) / 2
    assert shape(hubs)[1] == pytest.approx(expected, rel=1e-5)
    assert torch.allclose(shape(hubs), shape(nx.disjoint_union(hubs, nx.empty_graph(9))))


def test_k_means_finds_kinds_of_graphs_at_mixed_sizes_and_degrees(short_fits):
    rng, graphs = np.random.default_rng(0), []
    for seed in range(12):
        n, k = int(rng.integers(30, 200)), int(rng.choice([4, 6, 8]))
        graphs += [
            nx.gnm_random_graph(n, n * k // 2, seed),
            nx.barabasi_albert_graph(n, k // 2, seed),
            nx.watts_strogatz_graph(n, k, 0.1, seed),
        ]
    found = KMeans(3, n_init=10, random_state=0).fit_predict(GraphEmbedder().fit_transform(graphs))
    assert adjusted_rand_score([0, 1, 2] * 12, found) >= 0.9
