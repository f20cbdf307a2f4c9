from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch.autograd import gradcheck

from tests import oracle
from tests.graphs import ZOO, as_data, dense, random_graph, relative_change, shuffled
from w2v_torch import GraphEmbedder, explain, load_encoder, save_encoder
from w2v_torch.functional.pooling import quantile_pool
from w2v_torch.functional.spectrum import OUTLIER_NAMES, returns_and_outliers
from w2v_torch.generators import block_model, erdos_renyi, planted_clique
from w2v_torch.graph import as_graph
from w2v_torch.nn import WalkProfile
from w2v_torch.plots import save_figure

GRAPHS = [as_data(random_graph(seed)) for seed in range(20)]


def outlier_scores(graph):
    return returns_and_outliers(graph, 2)[1]


def small(**settings):
    return WalkProfile(8, num_atoms=12, **settings)


def with_x(make):
    generator = torch.Generator().manual_seed(0)
    return [graph.clone().update({"x": make(graph.num_nodes, generator)}) for graph in GRAPHS]


FEATURES = {
    "signed": lambda n, g: torch.randn(n, 3, generator=g) * torch.tensor([1e-6, 1, 1e6]) - 5e-6,
    "many labels": lambda n, g: torch.eye(300)[torch.randint(300, (n,), generator=g)],
    "integer vector": lambda n, g: torch.randint(4, (n,), generator=g),
    "constant": lambda n, g: torch.ones(n, 2),
}


def test_named_columns_hold_what_they_say():
    graph = ZOO["weighted"]
    encoder = small().fit([as_data(graph).update({"x": torch.arange(40.0)})])
    encoder.standardize.mean.zero_(), encoder.standardize.scale.fill_(1)
    out = encoder(as_data(graph).update({"x": torch.arange(40.0)}))[0].tolist()
    column = dict(zip(encoder.feature_names(), out, strict=True))
    returns = oracle.return_probabilities(dense(graph), 8)
    landed = np.linalg.matrix_power(oracle.transition(dense(graph)).astype(float), 3) @ np.arange(
        40
    )
    assert column["edges"] == pytest.approx(np.log1p(graph.number_of_edges()))
    assert column["max_return_5"] == pytest.approx(returns[:, 4].max() ** 0.5, rel=1e-5)
    assert column["std_degree"] == pytest.approx(np.log(dense(graph).sum(1)).std(), rel=1e-5)
    assert column["min_x0_after_3"] == pytest.approx(landed.min() / np.arange(40).std(), rel=1e-5)


def test_quantiles_equal_numpys():
    x = torch.randn(30, 3, generator=torch.Generator().manual_seed(0)) * 50
    found = quantile_pool(x, torch.tensor([0, 9, 9, 30]), [0, 0.25, 1])
    expected = [np.quantile(part, [0, 0.25, 1], 0) for part in (x[:9], torch.zeros(1, 3), x[9:])]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("kind", FEATURES)
def test_node_features_of_any_kind(kind, tmp_path):
    graphs = with_x(FEATURES[kind])
    encoder = small().fit(graphs)
    out = encoder(graphs)
    assert out.abs().max() < 50
    assert out.shape[1] == len(set(encoder.feature_names())) <= small().out_channels + 4096
    assert relative_change(out, encoder([shuffled(graph) for graph in graphs])) < 1e-3
    save_encoder(encoder, tmp_path / "model")
    assert torch.equal(load_encoder(tmp_path / "model")(graphs), out)
    (fresh := small()).load_state_dict(encoder.state_dict())
    assert torch.equal(fresh(graphs), out)


def test_the_arrangement_of_labels_matters_unless_x_is_ignored():
    ring = as_data(nx.cycle_graph(8))
    graphs = [
        ring.clone().update({"x": torch.eye(2)[labels]})
        for labels in ([0, 1] * 4, [0] * 4 + [1] * 4)
    ]
    assert not torch.allclose(*small().fit(graphs)(graphs), atol=0.1)
    assert torch.allclose(*small(use_x=False).fit(graphs)(graphs))


def test_a_change_of_width_is_an_error():
    encoder = small().fit(with_x(FEATURES["signed"]))
    for graphs, found in ((with_x(FEATURES["constant"]), 2), (GRAPHS, 0)):
        with pytest.raises(ValueError, match=f"x with 3 columns, got {found}"):
            encoder(graphs)
    with pytest.raises(ValueError, match="graph 1: x holds NaN"):
        encoder(
            [
                g.clone().update({"x": torch.full((g.num_nodes, 3), v)})
                for g, v in zip(GRAPHS, (0, np.nan), strict=False)
            ]
        )


def test_directed_graphs():
    graphs = [random_graph(seed, directed=True) for seed in range(10)]
    encoder = small(directed=True).fit(graphs)
    assert encoder(graphs).isfinite().all()
    assert relative_change(encoder(graphs), encoder([graph.reverse() for graph in graphs])) > 0.1


def test_what_walks_can_and_cannot_tell_apart():
    atlas = [graph for graph in nx.graph_atlas_g() if len(graph) == 7]
    encoder = small().double().fit(atlas)
    assert torch.pdist(encoder(atlas)).min() > 1e-3
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.grid_2d_graph(4, 4, periodic=True)
    shrikhande.add_edges_from(((i, j), ((i + 1) % 4, (j + 1) % 4)) for i, j in list(shrikhande))
    assert not nx.is_isomorphic(rook, shrikhande)
    torch.testing.assert_close(encoder(rook), encoder(shrikhande))


def test_explanations_point_at_the_triangle(tmp_path):
    trees = [nx.random_labeled_tree(15, seed=seed) for seed in range(40)]
    for tree in trees[1::2]:
        tree.add_edge(*list(tree[max(tree, key=tree.degree)])[:2])
    labels = [0, 1] * 20
    pipeline = make_pipeline(GraphEmbedder(small()), RandomForestClassifier(50, random_state=0))
    ranking = explain.feature_importances(pipeline.fit(trees, labels))
    assert ranking.is_monotonic_decreasing
    assert ranking.filter(regex="cycles|loop|return_[357]|edges|density|atom").sum() > 0.9

    encoder = pipeline[0].encoder_
    atom = max(range(12), key=lambda k: abs(explain.describe_atom(encoder, k)["loop_share_3"]))
    uses = explain.atom_uses(encoder, trees, atom, 3)
    codes = encoder.node_features(trees)[:, atom].view(40, 15).detach()
    assert [abs(use.code) for use in uses] == pytest.approx(
        codes.abs().amax(1).topk(3).values, rel=1e-4
    )
    assert all(nx.triangles(trees[use.graph], use.node) for use in uses)
    save_figure(explain.plot_atom(encoder, trees, atom), tmp_path / "atom.png")

    linear = make_pipeline(GraphEmbedder("cavity"), LogisticRegression()).fit(trees, labels)
    assert len(explain.feature_importances(linear, trees, labels)) == 20
    with pytest.raises(ValueError, match="held-out"):
        explain.feature_importances(linear)


def test_weak_blocks_and_small_cliques_stand_out():
    """At 1.6 times the detection limit, and for a clique that barely raises its degrees."""
    cases = [
        ("upper_edge_order24_decay0.5", 0.1, partial(block_model, delta=0.055)),
        ("lower_edge_order24_decay0.5", 0.1, partial(block_model, delta=-0.055)),
        ("focus_gain1.6_energy_step8", 0.5, partial(planted_clique, clique_size=24)),
    ]
    for name, p, planted in cases:
        graphs = [make(300, p, seed=seed) for make in (erdos_renyi, planted) for seed in range(6)]
        scores = outlier_scores(as_graph(graphs))[:, OUTLIER_NAMES.index(name)]
        assert scores[:6].max() < scores[6:].min()


def test_thin_and_directed_graphs_have_no_outliers():
    assert not outlier_scores(as_graph([nx.random_regular_graph(4, 30, 0), nx.Graph()])).any()
    arrows = as_graph(nx.gnp_random_graph(30, 0.5, 0, directed=True), directed=True)
    assert not outlier_scores(arrows).any()


def test_outliers_have_the_right_gradient():
    index = torch.tensor(list(nx.gnp_random_graph(14, 0.6, 0).edges)).T
    weight = torch.linspace(0.5, 2, index.shape[1], dtype=torch.float64).requires_grad_()
    assert gradcheck(
        lambda w: outlier_scores(as_graph(index, edge_weight=w)), weight, fast_mode=True
    )
