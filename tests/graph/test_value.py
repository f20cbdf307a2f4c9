"""A converted graph is a plain value, whose walks do not depend on the unit of its weights."""

import contextlib

import networkx as nx
import numpy as np
import pytest
import torch

from tests.graphs import ZOO, dense, weighted
from w2v_torch import functional, nn
from w2v_torch.graph import as_graph

INDEX = torch.tensor(list(nx.gnp_random_graph(150, 0.05, seed=0).edges)).T
WEIGHT = torch.linspace(0.5, 2, INDEX.shape[1])
START = torch.linspace(0, 1, 150)
CALLS = [
    lambda graph: functional.return_probabilities(graph, 6),
    lambda graph: functional.node_walk_features(graph, 3),
    lambda graph: functional.walk_distances(graph, START, 3, metric="tv"),
    lambda graph: functional.tree_return_probabilities(graph, 6),
    lambda graph: functional.cavity(graph, 0.9).escape,
    functional.pagerank,
    nn.Walk2Vec(3),
]
MODES = [torch.no_grad, torch.inference_mode, contextlib.nullcontext]


def gradient(call, graph, weight):
    return torch.autograd.grad(call(graph).square().sum(), weight, retain_graph=True)[0]


@pytest.mark.parametrize("seed", range(len(CALLS)))
def test_no_order_of_calls_changes_a_gradient(seed):
    rng, weight = np.random.default_rng(seed), WEIGHT.clone().requires_grad_()
    used, fresh = (as_graph(INDEX, edge_weight=weight) for _ in range(2))
    for k in rng.permutation(len(CALLS)):
        with MODES[rng.integers(len(MODES))]():
            CALLS[k](used)
    expected = gradient(CALLS[seed], fresh, weight)
    assert expected.any() and torch.equal(gradient(CALLS[seed], used, weight), expected)


def test_what_was_derived_in_inference_mode_can_be_differentiated_through():
    graph, start = as_graph(INDEX, edge_weight=WEIGHT), START.clone().requires_grad_()
    with torch.inference_mode():
        functional.walk_distances(graph, START, 3)
    functional.walk_distances(graph, start, 3).sum().backward()
    assert start.grad.any()


def focus(graph):
    gain = torch.ones(1)
    return functional.focusing_walk(graph, 3, gain, -3 * gain, gain).q


UNITLESS = {
    "returns": lambda graph: functional.return_probabilities(graph, 8),
    "tree returns": lambda graph: functional.tree_return_probabilities(graph, 8),
    "tv": lambda graph: functional.node_walk_features(graph, 4, metric="tv"),
    "cavity": lambda graph: functional.cavity(graph).escape,
    "sites": lambda graph: functional.distinct_sites(graph, [3, 300]),
    "simulation": lambda graph: functional.simulate_distinct_sites(graph, 9, walkers=9).mean,
    "pagerank": functional.pagerank,
    "focus": focus,
}


@pytest.mark.parametrize("unit", [1e-200, 1e-50, 1e-42, 1e38, 1e200])
@pytest.mark.parametrize("name", UNITLESS)
def test_the_unit_of_the_weights_does_not_matter(name, unit):
    adjacency = dense(ZOO["weighted"])
    expected = UNITLESS[name](adjacency)
    torch.testing.assert_close(UNITLESS[name](unit * adjacency), expected, rtol=2e-4, atol=1e-6)


def test_weights_that_span_a_hundred_orders_of_magnitude():
    path = nx.Graph([(0, 1, {"weight": 1}), (2, 3, {"weight": 1e-150}), (3, 4, {"weight": 3e-150})])
    assert functional.return_probabilities(path, 2)[:, 1].tolist() == [1, 1, 0.25, 1, 0.75]


@pytest.mark.parametrize("name", nn.ENCODERS)
def test_encoders_stay_finite_at_any_unit(name):
    adjacency = dense(weighted(nx.gnp_random_graph(30, 0.3, seed=0)))
    graphs = [adjacency, 1e-120 * adjacency, 1e38 * adjacency]
    small = {"num_atoms": 4, "num_layers": 2} if name in ("profile", "walk2vec-sc") else {}
    found = nn.ENCODERS[name](**small).fit(graphs)(graphs)
    assert found.dtype == torch.float32 and found.isfinite().all()
