"""Graphs too large to walk from every node."""

import copy

import networkx as nx
import numpy as np
import pytest
import torch

from tests.graphs import ZOO, as_data, relative_change
from w2v_torch import GraphEmbedder, explain
from w2v_torch.functional.pooling import mean_pool, quantile_pool, std_pool, sum_pool
from w2v_torch.functional.sampling import sample_starts
from w2v_torch.generators import preferential_attachment
from w2v_torch.graph import as_graph
from w2v_torch.nn import (
    Concat,
    SamplingWarning,
    Walk2Vec,
    Walk2VecSC,
    WalkProfile,
    sampling_error,
)
from w2v_torch.training import GraphClassifier

pytestmark = pytest.mark.filterwarnings("ignore::w2v_torch.nn.SamplingWarning")

LARGE, SMALL = preferential_attachment(1200, 3, seed=0), as_data(ZOO["barbell"])


@pytest.fixture(scope="module", params=[WalkProfile, Walk2VecSC])
def sampled(request):
    with pytest.warns(SamplingWarning, match="over 1,000 nodes.*num_starts"):
        return request.param(num_atoms=16, exact_nodes=1000, num_starts=200).fit([LARGE, SMALL])


def exact_copy(encoder):
    (encoder := copy.deepcopy(encoder)).exact_nodes = None
    return encoder


def test_weights_act_as_repeats():
    x, ptr = torch.randn(90, 400, generator=torch.Generator().manual_seed(0)), [0, 70, 70, 90]
    weight, ptr = torch.arange(90) % 4 + 1, torch.tensor(ptr)
    repeated, ends = x.repeat_interleave(weight, 0), torch.cat([ptr[:1], weight.cumsum(0)])[ptr]
    for pool in (sum_pool, mean_pool, std_pool):
        torch.testing.assert_close(
            pool(x, ptr, weight.float()), pool(repeated, ends), atol=1e-4, rtol=0
        )
    np.testing.assert_allclose(sum_pool(x, ptr)[0], x[:70].double().sum(0), atol=1e-5)
    levels = 0, 0.1, 0.5, 1
    assert torch.equal(
        quantile_pool(x, ptr, levels, weight.float()), quantile_pool(repeated, ends, levels)
    )


def test_a_sample_holds_the_extreme_degrees_and_stands_for_all_nodes():
    graph = as_graph(nx.disjoint_union(nx.barabasi_albert_graph(900, 3, 0), nx.empty_graph(1)))
    for seed in range(5):
        nodes, weight = sample_starts(graph, torch.tensor([30]), seed)
        assert graph.degree[nodes].aminmax() == graph.degree.aminmax()
        assert len(nodes) <= 47 and weight.sum().item() == pytest.approx(901)


@torch.no_grad()
def test_estimates_lie_within_their_error(sampled):
    names = sampled.feature_names()
    kept = [not name.startswith(("max_", "min_")) for name in names]
    gap = (sampled(LARGE) - exact_copy(sampled)(LARGE))[0, kept].abs()
    error = sampling_error(sampled, LARGE)[0, kept]
    assert (gap > 1e-4).float().mean() > 0.5
    assert (gap <= 3 * error + 1e-4).float().mean() > 0.9
    assert (gap / error)[error > 1e-4].median() > 0.3


@torch.no_grad()
def test_the_seed_is_per_graph_and_small_graphs_stay_exact(sampled):
    together = sampled([SMALL, LARGE, SMALL])
    assert relative_change(sampled(LARGE), together[1:2]) < 1e-3
    assert relative_change(exact_copy(sampled)(SMALL), together[:1]) < 1e-3
    assert not sampling_error(sampled, SMALL).any()
    embedder = GraphEmbedder(sampled, frozen=True)
    measured = embedder.measure([SMALL, LARGE, SMALL])
    assert [item.is_sampled for item in measured] == [False, True, False]
    np.testing.assert_allclose(embedder.transform(measured), together, atol=1e-3)


@torch.no_grad()
def test_node_features_are_never_sampled(sampled):
    expected = exact_copy(sampled).node_features(LARGE)
    assert torch.equal(Concat([sampled]).node_features(LARGE), expected)
    assert explain.atom_uses(sampled, [LARGE], 0)[0].node == expected[:, 0].abs().argmax()
    assert GraphClassifier(sampled, gnn_layers=1).eval()(LARGE).shape == (1, 2)
    with pytest.raises(ValueError, match="only sampled nodes"):
        sampled.node_features(sampled.measure(LARGE))


def test_gradients_reach_the_weights_through_a_sample(sampled):
    weight = torch.ones(LARGE.num_edges, requires_grad=True)
    sampled(LARGE, edge_weight=weight).sum().backward()
    assert weight.grad.isfinite().all() and weight.grad.any()


@torch.no_grad()
def test_what_costs_linear_time_is_never_sampled():
    flagged = LARGE.clone().update({"x": (torch.arange(1200) % 48 == 7).float()})
    encoder = WalkProfile(4, num_atoms=4, exact_nodes=100, num_starts=16).fit([flagged])
    found, exact = encoder(flagged)[0], exact_copy(encoder)(flagged)[0]
    names = encoder.feature_names()
    linear = ["x0" in name or "degree" in name or "focus" in name for name in names]
    torch.testing.assert_close(found[linear], exact[linear])
    assert found[names.index("nodes_with_x0=1")].expm1() == pytest.approx(25, rel=1e-4)


def test_a_pyg_aggregation_sees_every_node():
    assert len(Walk2VecSC(pooling="sum", exact_nodes=100).measure(LARGE).nodes) == 1200


def test_walk2vec_samples_the_ties_of_a_symmetric_graph():
    ring = nx.cycle_graph(600)
    with pytest.warns(SamplingWarning):
        found = Walk2Vec(exact_nodes=100, num_starts=16)(ring)
    torch.testing.assert_close(found, Walk2Vec()(ring), rtol=1e-4, atol=1e-4)
