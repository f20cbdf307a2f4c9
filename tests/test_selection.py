import json

import networkx as nx
import numpy as np
import pytest

from w2v_torch import read_graphs, select_model
from w2v_torch.generators import matched
from w2v_torch.selection import FAMILIES
from w2v_torch.selection.families import Network
from w2v_torch.selection.inference import (
    Regression,
    family_probabilities,
    goodness_of_fit,
    interval,
    regress,
)

QUICK = {"simulations": 40, "alpha": 0.025}


def degrees(edges, n):
    return np.bincount(edges.ravel(), minlength=n)


@pytest.mark.parametrize("size", [(30, 30), (61, 40), (100, 475), (41, 650)])
@pytest.mark.parametrize("name", FAMILIES)
def test_families_give_simple_graphs_of_the_observed_size(name, size):
    (n, m), rng, family = size, np.random.default_rng(0), FAMILIES[name]
    observed = Network(n, matched.uniform(n, m, rng))
    for u in (0, 0.5, 0.999):
        edges = family.draw(observed, rng, **family.prior(observed, *[u] * family.dimensions)).edges
        assert edges.min() >= 0 and edges.max() < n and (edges[0] != edges[1]).all()
        assert nx.Graph(edges.T.tolist()).number_of_edges() == edges.shape[1]
        if m < n * n / 8:
            assert edges.shape[1] == pytest.approx(
                m, rel=0.5 * (name == "barabasi_albert") + 0.1 * (name == "configuration")
            )


def test_rewiring_keeps_the_degrees_and_forgets_the_rest():
    rng = np.random.default_rng(0)
    clustered = np.array(nx.powerlaw_cluster_graph(500, 3, 1, seed=0).edges).T
    mixed = matched.rewired(clustered, 500, rng)
    assert (degrees(mixed, 500) == degrees(clustered, 500)).all()
    assert nx.average_clustering(nx.Graph(mixed.T.tolist())) < 0.12
    assert set(degrees(matched.regular(100, 250, rng), 100)) == {5}


def test_small_worlds_match_networkx():
    rng = np.random.default_rng(0)
    ours = [nx.Graph(matched.small_world(300, 900, rng, 0.3).T.tolist()) for _ in range(10)]
    theirs = [nx.watts_strogatz_graph(300, 6, 0.3, seed) for seed in range(10)]
    for measure in (nx.transitivity, lambda graph: np.std([d for _, d in graph.degree])):
        assert np.mean([*map(measure, ours)]) == pytest.approx(
            np.mean([*map(measure, theirs)]), rel=0.07
        )


def test_p_values_are_uniform_and_intervals_cover_on_a_known_model():
    rng, p_values, covered = np.random.default_rng(0), [], []
    for _ in range(60):
        theta = rng.random(61)
        rows = theta[:, None] * np.arange(5) + rng.normal(0, 0.3, (61, 5))
        fit = regress(rows[1:], theta[1:], rows[0], 0)
        low, high = interval(fit, theta[1:], 0.9)
        covered.append(low <= theta[0] <= high)
        p_values.append(goodness_of_fit(rows[1:], rows[0], [fit])[0])
    assert 0.8 <= np.mean(covered) < 1
    assert np.quantile(p_values, [0.25, 0.75]) == pytest.approx([0.25, 0.75], abs=0.15)


def test_an_unusual_estimate_does_not_explain_away_a_misfit():
    rows = np.random.default_rng(0).normal(size=(99, 5))
    fit = Regression(2.6, np.repeat([2.0, 3.0], [9, 90]))
    assert goodness_of_fit(rows, np.full(5, 20), [fit])[0] == 0.01


def test_probabilities_approach_bayes_rule():
    rng = np.random.default_rng(0)
    classes = [rng.normal(shift, 1, (400, 4)) for shift in (-0.5, 0.5)]
    queries = rng.normal(0, 1, (200, 4))
    exact = 1 / (1 + np.exp(-queries.sum(1)))
    assert np.abs(family_probabilities(classes, queries, 0)[:, 1] - exact).mean() < 0.09


def test_blocks_are_found_and_measured():
    found = select_model(nx.planted_partition_graph(3, 60, 0.2, 0.02, seed=0))
    assert found.best == "block_model"
    assert sum(found.probabilities.values()) == pytest.approx(1)
    assert found.families["block_model"].parameters["num_blocks"].value == 3
    assert found.families["block_model"].parameters["delta"].value == pytest.approx(0.18, rel=0.2)
    assert not found.families["erdos_renyi"].fits


def test_the_simplest_of_nested_families_wins_and_the_seed_repeats():
    graph, families = nx.gnp_random_graph(120, 0.07, seed=1), ["configuration", "erdos_renyi"]
    found = select_model(graph, families=families, **QUICK)
    assert (found.best, found.indistinguishable) == ("erdos_renyi", ["configuration"])
    assert found == select_model(graph, families=families, **QUICK)


def test_a_users_own_family():
    def two_sided(num_nodes, num_edges, seed):
        return nx.bipartite.gnmk_random_graph(num_nodes // 2, num_nodes // 2, num_edges, seed)

    found = select_model(two_sided(100, 400, 7), families=["erdos_renyi", two_sided], **QUICK)
    assert found.best == "two_sided"


def test_none_of_these_names_what_stands_out_and_how_the_graph_was_read():
    graph = nx.DiGraph(list(nx.grid_2d_graph(10, 12).edges))
    graph.add_edge((0, 0), (0, 0), weight=3)
    found = select_model(graph, **QUICK)
    assert found.best is None
    assert max(map(abs, found.families[found.nearest].outliers.values())) > 3
    assert "weights ignored; 218 one-way edges made undirected; 1 self-loops dropped" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["best"] is None


@pytest.mark.parametrize("name", ["power.gml", "ca-GrQc.mtx"])
def test_real_networks_fit_none(data, name):
    assert select_model(read_graphs(data / "networks" / name), **QUICK).best is None


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        (nx.petersen_graph(), {}, "too small to judge"),
        (nx.complete_graph(40), {}, "too dense"),
        ([nx.path_graph(50)] * 2, {}, "one graph"),
        (nx.path_graph(50), {"families": ["lattice"]}, "families must be one of"),
        (nx.path_graph(50), {"simulations": 30}, "simulations"),
    ],
)
def test_refusals(graph, settings, message):
    with pytest.raises(ValueError, match=message):
        select_model(graph, **settings)


def test_the_nearest_family_is_not_just_the_vaguest():
    graph = nx.random_geometric_graph(150, 0.14, seed=0)
    graph.add_edges_from((0, node) for node in range(1, 90))
    found = select_model(graph, families=["geometric", "planted_clique"])
    assert (found.best, found.nearest) == (None, "geometric")
