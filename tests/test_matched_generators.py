import networkx as nx
import numpy as np
import pytest

from w2v_torch.generators import circle, matched, swaps


def degrees(edges, n):
    return np.bincount(edges.ravel(), minlength=n)


def as_networkx(edges):
    return nx.Graph(edges.T.tolist())


def test_rewiring_keeps_the_degrees_and_forgets_the_rest():
    rng = np.random.default_rng(0)
    clustered = np.array(nx.powerlaw_cluster_graph(500, 3, 1, seed=0).edges).T
    mixed = swaps.rewired(clustered, 500, rng)
    assert (degrees(mixed, 500) == degrees(clustered, 500)).all()
    assert nx.average_clustering(as_networkx(mixed)) < 0.12
    assert set(degrees(matched.regular(100, 250, rng), 100)) == {5}


@pytest.mark.parametrize(("contrast", "error"), [(1, 0), (0.6, 0.04), (0, 0.04)])
def test_rewiring_keeps_a_share_of_the_edges_in_their_blocks(contrast, error):
    edges = np.array(nx.planted_partition_graph(2, 150, 0.06, 0, seed=0).edges).T
    block = np.arange(300) // 150
    mixed = swaps.rewired(edges, 300, np.random.default_rng(0), block, contrast)
    assert (degrees(mixed, 300) == degrees(edges, 300)).all()
    assert np.equal(*block[mixed]).mean() == pytest.approx((1 + contrast) / 2, abs=error)
    assert nx.intersection(as_networkx(mixed), as_networkx(edges)).size() < 0.1 * edges.shape[1]


def test_small_worlds_keep_as_much_of_the_lattice_as_networkx_does():
    def on_lattice(edges):
        gap = abs(edges[0] - edges[1])
        return (np.minimum(gap, 60 - gap) <= 7).mean()

    rng = np.random.default_rng(0)
    ours = [on_lattice(matched.small_world(60, 420, rng, 0.5)) for _ in range(100)]
    graphs = (nx.watts_strogatz_graph(60, 14, 0.5, seed) for seed in range(100))
    theirs = [on_lattice(np.array(graph.edges).T) for graph in graphs]
    assert np.mean(ours) == pytest.approx(np.mean(theirs), abs=0.01)


@pytest.mark.parametrize(("n", "beta"), [(40, 1.2), (41, 4)])
def test_each_pair_on_the_circle_links_with_the_models_chance(n, beta):
    rng, repeats = np.random.default_rng(0), 600
    place, kappa = np.sort(rng.random(n)) * n, rng.lognormal(0, 0.7, n)
    arc = abs(place[:, None] - place)
    chance = 1 / (1 + (np.minimum(arc, n - arc) / np.outer(kappa, kappa)) ** beta)
    counts = np.zeros((n, n))
    for _ in range(repeats):
        counts[*circle._links(place, kappa, beta, rng)] += 1
    z = (counts + counts.T - repeats * chance) / np.sqrt(repeats * chance * (1 - chance) + 1)
    z = z[np.triu_indices(n, 1)]
    assert abs(z).max() < 4.5 and abs(z.mean()) < 0.15


def test_the_circle_has_the_given_degrees_and_beta_sets_its_clustering():
    wanted = np.array([degree for _, degree in nx.barabasi_albert_graph(400, 4, seed=0).degree])
    rng, clustering = np.random.default_rng(0), []
    for beta in (1.1, 2, 6):
        edges = circle.popularity_similarity(wanted, beta, rng)
        assert sorted(degrees(edges, 400)) == sorted(wanted)
        clustering.append(nx.average_clustering(as_networkx(edges)))
    assert np.diff(clustering).min() > 0.1
