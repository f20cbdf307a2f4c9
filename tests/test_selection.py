import json

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from w2v_torch import read_graphs, select_model
from w2v_torch.generators import matched
from w2v_torch.graph import as_graph
from w2v_torch.selection import FAMILIES
from w2v_torch.selection.blocks import fitted_blocks
from w2v_torch.selection.distance import Distance, rivals
from w2v_torch.selection.inference import (
    Regression,
    family_probabilities,
    goodness_of_fit,
    interval,
    regress,
)
from w2v_torch.selection.network import Network
from w2v_torch.selection.partition import block_counts, find_blocks

QUICK = {"simulations": 40, "alpha": 0.025}


def network(graph):
    return Network.of(as_graph(graph, weight=None))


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
            slack = 0.5 if name == "barabasi_albert" else 0.1 * (family.fitted is not None)
            assert edges.shape[1] == pytest.approx(m, rel=slack)


def test_p_values_are_uniform_and_intervals_cover_on_a_known_model():
    rng, p_values, covered = np.random.default_rng(0), [], []
    for _ in range(60):
        theta = rng.random(61)
        rows = theta[:, None] * np.arange(5) + rng.normal(0, 0.3, (61, 5))
        fit = regress(rows[1:], theta[1:], rows[0], 0)
        low, high = interval(fit, theta[1:], 0.9)
        covered.append(low <= theta[0] <= high)
        p_values.append(goodness_of_fit(rows[1:], rows[0], [fit]))
    assert 0.8 <= np.mean(covered) < 1
    assert np.quantile(p_values, [0.25, 0.75]) == pytest.approx([0.25, 0.75], abs=0.15)


def test_an_unusual_estimate_does_not_explain_away_a_misfit():
    rows = np.random.default_rng(0).normal(size=(99, 5))
    fit = Regression(2.6, np.repeat([2.0, 3.0], [9, 90]))
    assert goodness_of_fit(rows, np.full(5, 20), [fit]) == 0.01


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
        (nx.path_graph(50), {"families": [lambda n, m, seed: nx.empty_graph(n)]}, "gave 50 and 0"),
    ],
)
def test_refusals(graph, settings, message):
    with pytest.raises(ValueError, match=message):
        select_model(graph, **settings)


def test_the_nearest_family_is_not_just_the_vaguest():
    graph = nx.random_geometric_graph(150, 0.14, seed=0)
    graph.add_edges_from((0, node) for node in range(1, 12))
    graph.add_edges_from((1, node) for node in range(2, 60))
    found = select_model(graph, families=["geometric", "planted_clique"], **QUICK)
    assert (found.best, found.nearest) == (None, "geometric")


def test_one_hub_rejects_a_geometric_graph():
    graph = nx.random_geometric_graph(150, 0.14, seed=0)
    assert select_model(graph, families=["geometric"]).best == "geometric"
    graph.add_edges_from((0, node) for node in range(1, 28))
    found = select_model(graph, families=["geometric"])
    assert found.best is None
    assert not found.families["geometric"].aspects["degrees"].explained


@pytest.mark.parametrize(
    ("sizes", "density"),
    [
        ([140, 60], [[0.1, 0.01], [0.01, 0.15]]),
        ([140, 60], [[0, 0.1], [0.1, 0]]),
        ([140, 60], [[0.01, 0.06], [0.06, 0.4]]),
        ([90, 70, 40], [[0.2, 0.01, 0.01], [0.01, 0, 0.25], [0.01, 0.25, 0]]),
    ],
    ids=["unequal", "two-mode", "core", "mixed"],
)
def test_planted_blocks_are_recovered(sizes, density):
    observed = network(nx.stochastic_block_model(sizes, density, seed=0))
    assert len(sizes) in block_counts(observed)
    labels = find_blocks(observed, len(sizes), degree_corrected=False).labels
    assert (labels == np.repeat(range(len(sizes)), sizes)).mean() > 0.97


@pytest.mark.parametrize("degree_corrected", [False, True])
def test_blocks_found_in_noise_are_not_simulated_as_real(degree_corrected):
    def modularity(graph):
        observed = network(graph)
        blocks = next(fitted_blocks(observed, np.random.default_rng(0), degree_corrected))
        as_found = blocks._replace(contrast=1).describe(observed)["modularity"]
        return blocks.describe(observed)["modularity"] / as_found

    assert modularity(nx.gnm_random_graph(300, 1200, seed=0)) < 0.75
    assert modularity(nx.planted_partition_graph(2, 150, 0.05, 0.004, seed=0)) > 0.95


def test_blocks_of_70_and_30_percent_get_a_block_family_and_their_members():
    graph = nx.stochastic_block_model([140, 60], [[0.1, 0.01], [0.01, 0.1]], seed=0)
    found = select_model(graph, **QUICK)
    assert found.best == "unequal_block_model" and not found.families["block_model"].fits
    assert adjusted_rand_score(np.arange(200) < 140, found.memberships) > 0.9
    largest = found.families[found.best].parameters["largest_block"].value
    assert largest == pytest.approx(0.7, abs=0.02)


def test_popularity_and_similarity_are_found_and_measured():
    graph = nx.geometric_soft_configuration_graph(beta=2, n=200, gamma=3, mean_degree=8, seed=0)
    found = select_model(graph, families=["configuration", "popularity_similarity"], **QUICK)
    assert found.best == "popularity_similarity" and found.memberships is None
    beta = found.families[found.best].parameters["beta"]
    assert beta.low == beta.high == beta.value == pytest.approx(2, rel=0.2)
    aspects = found.families["configuration"].aspects
    assert aspects["degrees"] == (0, True) and not aspects["clustering"].explained


def test_the_ranking_of_a_network_that_nothing_fits_holds_for_any_seed():
    families = ["erdos_renyi", "configuration", "degree_corrected_block_model"]
    for seed in range(2):
        found = select_model(nx.les_miserables_graph(), seed, families=families, **QUICK)
        assert (found.best, found.ranking, found.too_close_to_call) == (None, families[::-1], [])
    assert "Nearest: degree_corrected_block_model\nIt explains: degrees" in str(found)
    labels = found.plot().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == found.ranking


def test_a_family_is_too_close_to_call_against_itself():
    families = {"one": "erdos_renyi", "same": "erdos_renyi", "other": "regular"}
    found = select_model(nx.barabasi_albert_graph(100, 3, seed=0), families=families, **QUICK)
    assert {found.nearest, *found.too_close_to_call} == {"one", "same"}
    assert "Too close to call" in str(found)


def test_noise_widens_a_tie():
    exact = {"a": Distance(1, 0, {}, {}), "b": Distance(1.3, 0, {}, {})}
    assert rivals("a", exact) == []
    assert rivals("a", exact | {"b": Distance(1.3, 0.2, {}, {})}) == ["b"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "graph",
    [
        nx.star_graph(40),
        nx.Graph(zip(range(0, 60, 2), range(1, 60, 2), strict=True)),
        nx.complete_multipartite_graph(10, 10, 10, 10),
        nx.disjoint_union(nx.complete_graph(12), nx.empty_graph(100)),
    ],
    ids=["star", "matching", "dense", "isolated"],
)
def test_extreme_graphs_get_a_finite_report(graph):
    found = select_model(graph, simulations=20, alpha=0.05)
    report = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert len(report["memberships"]) == len(graph)
    assert sorted(report["ranking"]) == sorted(FAMILIES)


def test_the_camps_of_polblogs(data):
    text = (data / "networks/polblogs.gml").read_text()
    graph = nx.Graph(nx.parse_gml(text.replace("directed 1", "directed 1 multigraph 1"), "id"))
    graph = graph.subgraph(max(nx.connected_components(graph), key=len))
    observed, camps = network(graph), [camp for _, camp in graph.nodes("value")]
    labels = next(fitted_blocks(observed, np.random.default_rng(0), True)).labels
    assert max((labels == camps).mean(), (1 - labels == camps).mean()) > 0.9


def test_a_core_and_its_periphery_are_blocks():
    graph = nx.stochastic_block_model([150, 50], [[0.01, 0.06], [0.06, 0.4]], seed=0)
    found = select_model(graph, families=["unequal_block_model", "configuration"], **QUICK)
    assert (found.best, found.indistinguishable) == ("unequal_block_model", ["configuration"])
