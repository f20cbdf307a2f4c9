import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch_geometric.transforms import AddRandomWalkPE

from tests import oracle
from tests.graphs import ZOO, as_data, dense, random_graph, small_weighted_edges
from w2v_torch.functional import return_probabilities, walk_distributions
from w2v_torch.generators import erdos_renyi

pytestmark = pytest.mark.usefixtures("body")


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_against_the_oracle(seed, directed):
    graph = random_graph(seed, directed)
    start = np.eye(len(graph))
    walked = walk_distributions(graph, start, 6, directed=directed)
    np.testing.assert_allclose(walked, oracle.distributions(dense(graph), start, 6), atol=1e-6)
    returns = return_probabilities(graph, 9, directed=directed)
    np.testing.assert_allclose(returns, oracle.return_probabilities(dense(graph), 9), atol=1e-6)


def test_return_probabilities_equal_pygs_on_simple_graphs():
    graphs = [as_data(graph) for name, graph in ZOO.items() if name != "weighted"]
    graphs += [erdos_renyi(300, p, seed=0) for p in (0.01, 0.1, 0.6)]
    expected = [AddRandomWalkPE(30)(graph).random_walk_pe for graph in graphs]
    together = return_probabilities(graphs, 30)
    torch.testing.assert_close(together, torch.cat(expected), rtol=2e-5, atol=1e-9)
    for graph, values in zip(graphs, expected, strict=True):
        torch.testing.assert_close(return_probabilities(graph, 30), values, rtol=2e-5, atol=1e-9)


@pytest.mark.parametrize("weight", [1e-20, 0.5, 1e20])
def test_a_uniform_weight_changes_nothing(weight):
    returns = return_probabilities(weight * (1 - np.eye(3)), 4)
    torch.testing.assert_close(returns[0], torch.tensor([0, 0.5, 0.25, 0.375]))


def test_no_walker_crosses_a_zero():
    index, weight = torch.tensor([[0, 1], [1, 2]]), torch.tensor([1.0, 0.0])
    assert return_probabilities(index, 2, edge_weight=weight).tolist() == [[0, 1], [0, 1], [0, 0]]


def test_a_subset_of_nodes_in_any_order():
    graphs, nodes = list(ZOO.values()), [300, 3, 41, 3, 0]
    everything = return_probabilities(graphs, 5)
    torch.testing.assert_close(return_probabilities(graphs, 5, nodes=nodes), everything[nodes])
    assert return_probabilities(graphs, 5, nodes=[]).shape == (0, 5)
    assert return_probabilities([], 5).shape == (0, 5)


@pytest.mark.parametrize("directed", [False, True])
def test_gradients(directed):
    index, weight, batch = small_weighted_edges()
    start = torch.linspace(0, 1, 18, dtype=torch.float64).view(9, 2).requires_grad_()
    options = {"batch": batch, "directed": directed}

    def returns(w):
        return return_probabilities(index, 5, edge_weight=w, **options)

    assert gradcheck(returns, weight)
    assert gradgradcheck(returns, weight, fast_mode=True)
    assert gradcheck(
        lambda w, s: walk_distributions(index, s, 3, edge_weight=w, **options), (weight, start)
    )


def test_autocast_changes_nothing():
    with torch.autocast("cpu", torch.bfloat16):
        inside = return_probabilities(ZOO["weighted"], 8)
    assert torch.equal(inside, return_probabilities(ZOO["weighted"], 8))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: return_probabilities(g, 0), "walk_length"),
        (lambda g: return_probabilities(g, 2.5), "walk_length"),
        (lambda g: return_probabilities(g, 2, nodes=[3]), "nodes: index 3"),
        (lambda g: walk_distributions(g, torch.ones(2, 1)), "start must have shape"),
        (lambda g: walk_distributions(g, torch.full((3, 1), torch.nan)), "start holds NaN"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(nx.path_graph(3))
