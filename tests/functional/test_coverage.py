import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import gradcheck

from tests import oracle
from tests.graphs import ZOO, as_data, dense, random_graph, small_weighted_edges, weighted
from w2v_torch import generators, read_graphs
from w2v_torch.functional import (
    ConvergenceWarning,
    cavity,
    distinct_sites,
    fit_scaling_function,
    predict_coverage,
    scaling_function,
    simulate_distinct_sites,
    visit_probabilities,
)

SMALL = [*ZOO.values(), *map(random_graph, range(10))]
ENSEMBLES = {
    "regular": lambda: generators.random_regular(10_000, 4, seed=0),
    "RER": lambda: generators.regular_plus_random(10_000, 3, 1, seed=0),
    "ER": lambda: generators.giant_component(10_000, 4, seed=0),
    "scale-free": lambda: generators.preferential_attachment(10_000, 2, seed=0),
}


def exact_sites(graph, steps):
    return oracle.visit_probabilities(dense(graph), steps).sum(0) - 1


@pytest.mark.parametrize("method", ["auto", "factor"])
def test_small_graphs_against_absorbing_walks(method):
    short, long = [5, 0, 1, 2, 127], [128, 500, 20_000]
    found = distinct_sites(SMALL, short + long, method=method)
    exact = np.array([exact_sites(graph, short + long) for graph in SMALL])
    np.testing.assert_allclose(found[:, :5], exact[:, :5], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(found[:, 5:], exact[:, 5:], rtol=3e-3, atol=1e-5)


def test_chances_of_chosen_nodes():
    graph, steps, nodes = ZOO["disconnected"], [0, 3, 300], [14, 12, 0, 20]
    exact = oracle.visit_probabilities(dense(graph), steps)[nodes]
    np.testing.assert_allclose(visit_probabilities(graph, steps, nodes=nodes), exact, rtol=1e-3)


def test_graphs_without_edges_or_nodes():
    for method in ("auto", "cavity"):
        sites = distinct_sites([nx.empty_graph(3), nx.Graph()], [1, 1000], method=method)
        assert sites.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("name", ENSEMBLES)
def test_the_papers_ensembles_within_one_percent(name):
    graph, steps = ENSEMBLES[name](), [1, 3, 30, 1000, 10_000, 30_000]
    result = predict_coverage(graph, steps)
    short = simulate_distinct_sites(graph, steps[:3], walkers=20_000).mean
    long = simulate_distinct_sites(graph, steps[3:], walkers=300).mean
    torch.testing.assert_close(result.sites, torch.cat([short, long], 1), rtol=0.01, atol=0)
    assert result.sites[0, 0] == pytest.approx(1, abs=1e-5)
    assert result.used_cavity[0, [0, -1]].tolist() == [False, True]


def test_loops_and_bottlenecks_are_not_left_to_the_cavity_method():
    halves = nx.disjoint_union(*(nx.random_regular_graph(4, 1500, seed=s) for s in (0, 1)))
    halves.add_edge(0, 1500)
    for graph in (nx.grid_2d_graph(50, 50), halves):
        result, steps = predict_coverage(graph, [300, 6000]), [300, 6000]
        simulated = simulate_distinct_sites(graph, steps).mean
        assert not result.used_cavity.any()
        torch.testing.assert_close(result.sites, simulated, rtol=0.03, atol=0)
        assert (distinct_sites(graph, steps, method="cavity") / simulated)[0, 1] > 1.1


def test_sampling_error_is_honest_and_seeded_per_graph():
    graph, steps = nx.powerlaw_cluster_graph(500, 2, 0.8, seed=0), [5, 500]
    exact = distinct_sites(graph, steps)
    runs = [
        predict_coverage(graph, steps, method="resolvent", samples=60, seed=s) for s in range(20)
    ]
    scores = torch.cat([(run.sites - exact) / run.error for run in runs])
    assert 0.4 < scores.square().mean().sqrt() < 1.6
    together = distinct_sites([ZOO["barbell"], graph], steps, method="resolvent", samples=60)
    torch.testing.assert_close(together[1:], runs[0].sites)


@pytest.mark.parametrize("name", ["ca-GrQc.mtx", "power.gml", "lastfm_asia.csv", "wiki-Vote.txt"])
def test_real_networks(data, name):
    (graph,) = read_graphs(data / "networks" / name)
    steps = [graph.num_nodes // 10, graph.num_nodes, 3 * graph.num_nodes]
    simulated = simulate_distinct_sites(graph, steps, walkers=2000).mean
    torch.testing.assert_close(distinct_sites(graph, steps), simulated, rtol=0.06, atol=0)


@pytest.mark.parametrize("method", ["auto", "cavity"])
def test_gradients(method):
    index = torch.cat([small_weighted_edges()[0][:, :7], torch.tensor([[0, 4], [3, 5]])], 1)
    weight = torch.logspace(0, -2, 9, dtype=torch.float64).requires_grad_()

    def sites(w):
        return distinct_sites(index, [2, 9, 200], edge_weight=w, num_nodes=7, method=method)

    assert gradcheck(sites, weight, fast_mode=True)


def test_an_unfinished_series_is_reported(monkeypatch):
    from w2v_torch.functional.sites import first_visits

    monkeypatch.setattr(first_visits.found_by_series, "__defaults__", (128,))
    with pytest.warns(ConvergenceWarning, match="method='factor'"):
        distinct_sites(nx.path_graph(400), [50_000])


@pytest.mark.parametrize("directed", [False, True])
def test_simulation_agrees_with_absorbing_walks(directed):
    graphs, steps = [random_graph(seed, directed) for seed in range(8)], [20, 1, 4]
    mean, error = simulate_distinct_sites(graphs, steps, walkers=4000, directed=directed)
    exact = torch.tensor(np.array([exact_sites(graph, steps) for graph in graphs]))
    assert ((mean - exact).abs() <= 4 * error + 2e-3).all()
    alone = simulate_distinct_sites(graphs[3], steps, walkers=4000, directed=directed)
    assert torch.equal(alone.mean[0], mean[3])


def test_simulations_standard_error():
    mean, error = simulate_distinct_sites(nx.complete_graph(3), 2, walkers=10_000)
    assert error.item() == pytest.approx(0.005, rel=0.01)
    assert mean.item() == pytest.approx(1.5, abs=0.02)


def test_scaling_function_and_its_fit():
    x = torch.logspace(-2, 1, 30, dtype=torch.float64)
    literal = 1.3 / torch.log(0.4 + (np.exp(1.3) - 0.4) * torch.exp(1.3 * x))
    torch.testing.assert_close(scaling_function(x, 1.3, 0.4), literal)
    assert scaling_function(torch.tensor(1e6), 1.3).item() == pytest.approx(1e-6, rel=1e-5)
    assert fit_scaling_function(x, literal, fit_b=True) == pytest.approx((1.3, 0.4), rel=1e-4)
    assert fit_scaling_function(x, scaling_function(x, 2.0)) == pytest.approx((2, 1), rel=1e-4)


@pytest.mark.parametrize("steps", [[], [-1], [1.5], [np.nan]])
def test_bad_steps(steps):
    with pytest.raises(ValueError, match="steps"):
        distinct_sites(ZOO["star"], steps)


def test_cuda_agrees_with_the_cpu(cuda):
    graph = as_data(weighted(nx.powerlaw_cluster_graph(300, 3, 0.5, seed=0)))
    results = []
    for device in ("cpu", cuda):
        weight = graph.edge_weight.to(device).detach().requires_grad_()
        options = {"edge_weight": weight, "device": device}
        sites = distinct_sites(graph, [5, 500], **options) + cavity(graph, **options).prefactor
        results.append([sites.cpu(), torch.autograd.grad(sites.sum(), weight)[0].cpu()])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("leaves", [10**4, 10**5])
def test_a_star_in_closed_form(leaves):
    ends = torch.arange(1, leaves + 1)
    # Every second step draws a leaf, and all but one of the walkers start on a leaf.
    expected = 1 + (leaves - 1) * (1 - (1 - 1 / leaves) ** (leaves // 2))
    found = distinct_sites(torch.stack([0 * ends, ends]), leaves, samples=32)
    assert found.item() == pytest.approx(expected, rel=2e-4)
