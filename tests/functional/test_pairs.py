import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch

from tests.graphs import ZOO, dense, random_graph, small_weighted_edges
from w2v_torch.functional import return_probabilities, transition_probabilities


@pytest.mark.parametrize("directed", [False, True])
def test_shuffled_and_repeated_pairs_equal_dense_powers(directed, body):
    graphs = [random_graph(seed, directed) for seed in range(6)]
    graphs += map(ZOO.get, ("star", "complete", "loops", "disconnected"))
    adjacency = scipy.linalg.block_diag(*map(dense, graphs))
    adjacency += np.diag(adjacency.any(0) & ~adjacency.any(1))  # a sink keeps its walker
    step = adjacency / adjacency.sum(1, keepdims=True).clip(1e-30)
    pairs = np.argwhere(scipy.linalg.block_diag(*(np.ones((len(g), len(g))) for g in graphs)))
    pairs = np.random.default_rng(0).choice(pairs, 3000).T
    expected = np.stack([np.linalg.matrix_power(step, t)[*pairs] for t in range(1, 8)], 1)
    found = transition_probabilities(graphs, pairs, 7, directed=directed)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-30)
    diagonal = torch.arange(len(step)).expand(2, -1)
    torch.testing.assert_close(
        transition_probabilities(graphs, diagonal, 7, directed=directed),
        return_probabilities(graphs, 7, directed=directed),
    )


@pytest.mark.parametrize("directed", [False, True])
def test_gradient_in_the_weights(directed, body):
    index, weight, batch = small_weighted_edges()
    pairs = torch.tensor([[0, 3, 0, 8, 6, 5], [4, 1, 0, 6, 8, 5]])

    def walk(weight):
        options = {"edge_weight": weight, "batch": batch, "directed": directed}
        return transition_probabilities(index, pairs, 4, **options)

    assert torch.autograd.gradcheck(walk, weight, fast_mode=True)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([[0], [6]], "node 6 is out of range for 6 nodes"),
        ([[-1], [0]], "node -1 is out of range"),
        ([[0, 1], [2, 4]], "node 1 is in graph 0, but node 4 is in graph 1"),
        ([[0, 1], [1, 2], [2, 0]], r"shape \[2, P\]"),
        ([[0.5], [1]], "integers"),
    ],
)
def test_bad_pairs_are_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        transition_probabilities([nx.path_graph(3)] * 2, pairs, 2)


def test_no_pairs():
    assert transition_probabilities(nx.path_graph(3), [[], []], 2).shape == (0, 2)


def test_on_the_device(cuda):
    pairs = torch.tensor([[0, 5, 5], [3, 5, 1]])
    found = transition_probabilities(ZOO["weighted"], pairs, 5, device=cuda)
    assert found.device.type == cuda.type
    torch.testing.assert_close(found.cpu(), transition_probabilities(ZOO["weighted"], pairs, 5))
