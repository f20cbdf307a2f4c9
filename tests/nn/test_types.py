"""Walks over types, against listing them one by one."""

import copy
import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data

from tests.graphs import as_data, relative_change, shuffled
from tests.training.setups import trainer
from w2v_torch import GraphEmbedder, explain, load_encoder, save_encoder
from w2v_torch.functional.categories import find_variables, maybe_numbers
from w2v_torch.nn import WalkProfile
from w2v_torch.ops import use_body
from w2v_torch.plots import save_figure
from w2v_torch.training import GraphClassifier, GraphDataModule
from w2v_torch.transforms import AddGraphEmbedding, AddWalkFeatures

pytestmark = pytest.mark.usefixtures("short_fits")
COUNT = re.compile("walk_|arrival_|_with_")


def small(**settings):
    return WalkProfile(4, num_atoms=6, num_layers=2, outliers=False, **settings)


def typed(network, seed=0, kinds=3):
    """Two variables on the nodes, and one on the edges that is the same both ways."""
    rng, data = np.random.default_rng(seed), as_data(network)
    data.x = torch.tensor(rng.integers([kinds, 2], size=(len(network), 2)))
    bonds = rng.integers(2, size=(len(network),) * 2)
    data.edge_attr = torch.tensor(bonds ^ bonds.T)[tuple(data.edge_index)][:, None]
    return data


def collection(directed=False):
    networks = [nx.gnm_random_graph(6 + k, 7 + k, k, directed) for k in range(8)]
    networks[0].add_edge(1, 1)
    return [typed(network, k) for k, network in enumerate([*networks, nx.star_graph(9)])]


GRAPHS = collection()


@pytest.fixture(scope="module")
def encoder():
    return small(max_counts=1024).fit(GRAPHS).requires_grad_(False)


def counts_of(encoder, graph):
    pairs = zip(encoder.feature_names(), encoder(graph)[0].expm1().tolist(), strict=True)
    return {name: round(value) for name, value in pairs if COUNT.search(name)}


def listed(data, directed):
    """The coarse walks and arrivals of a graph, under the names of their columns."""
    network = nx.empty_graph(data.num_nodes, nx.DiGraph)
    for (i, j), bond in zip(data.edge_index.T.tolist(), data.edge_attr[:, 0].tolist(), strict=True):
        network.add_edge(i, j, bond=bond)
    node = [f"(x0={kind})" for kind in data.x[:, 0].tolist()]
    walks, found = [((i,), f"walk_{node[i]}") for i in network], {}
    for _ in range(6):
        for walk, name in walks:
            found.setdefault(name, []).append(walk)
        walks = [
            ((*walk, j), f"{name}-edge0={edge['bond']}-{node[j]}")
            for walk, name in walks
            for j, edge in network[walk[-1]].items()
            if walk[-2:-1] != (j,)
        ]
    for i, distances in nx.all_pairs_shortest_path_length(network):
        for j, steps in distances.items():
            for a, b in {
                (node[i], node[j]),
                (node[i], node[j]) if directed else (node[j], node[i]),
            }:
                found.setdefault(f"arrival_{steps}_{a}_{b}", []).append((i, j))
    return found


@pytest.mark.parametrize("body", ["compiled", "torch"])
@pytest.mark.parametrize("directed", [False, True])
def test_counts_equal_the_walks_listed_one_by_one(directed, body):
    graphs = collection(directed)
    encoder = small(directed=directed).fit(graphs)
    for graph in (graphs[0], graphs[7], graphs[8], typed(nx.complete_graph(5))):
        with use_body(body):
            found = counts_of(encoder, graph)
        expected = listed(graph, directed)
        coarse = {k: n for k, n in found.items() if k.startswith(("walk", "arr")) and " " not in k}
        assert coarse == {name: len(expected.get(name, ())) for name in coarse}
        assert any(n for name, n in coarse.items() if name.count("edge0") == 2)
        assert found["nodes_with_x1=1"] == graph.x[:, 1].sum()
        assert found["edges_with_edge0=1"] == graph.edge_attr.sum()
    assert max(name.count("edge0") for name in coarse) == 5


def test_the_vocabulary_is_the_walks_that_most_graphs_have():
    names = small(max_counts=256).fit(GRAPHS).feature_names()
    kept = {name for name in names if name.startswith("walk") and " " not in name}
    support = Counter(k for graph in GRAPHS for k in listed(graph, False) if k.startswith("walk"))
    backwards = {"walk_" + "-".join(name[5:].split("-")[::-1]) for name in kept}
    others = support.keys() - kept - backwards
    assert len(kept) == 31 and len(kept | backwards) > 48
    assert min(map(support.get, kept)) >= max(map(support.get, others))
    assert sum(map(bool, map(COUNT.search, names))) <= 256


def test_explain_finds_the_counted_walks(encoder, tmp_path):
    graph = GRAPHS[7]
    counts, expected = counts_of(encoder, graph), listed(graph, False)
    present = [name for name, count in counts.items() if count]
    for name in present[:: len(present) // 25]:
        walks = explain.find_walks(encoder, graph, name)
        assert len(walks) == counts[name]
        if name in expected:
            ends = [(walk[0], walk[-1]) for walk in walks] if name[0] == "a" else walks
            assert sorted(ends) == sorted(expected[name])
    save_figure(explain.plot_walk(encoder, GRAPHS, present[40], 2), tmp_path / "walk.png")
    with pytest.raises(ValueError, match="'nodes' is not a column"):
        explain.find_walks(encoder, graph, "nodes")


def test_numbering_order_and_companions_do_not_matter(encoder):
    lone = Data(x=torch.tensor([[1, 0]]), edge_index=torch.empty(2, 0).long())
    graphs = [*GRAPHS, typed(nx.barabasi_albert_graph(300, 3, seed=0)), lone]
    expected, others = encoder(graphs), [shuffled(graph) for graph in graphs]
    assert relative_change(expected, encoder(others[::-1]).flip(0)) < 1e-5
    assert relative_change(expected, torch.cat([encoder(graph) for graph in others])) < 1e-5
    apart = [encoder.measure(graph) for graph in [*others, nx.Graph()]]
    assert relative_change(expected, encoder(apart)[:-1]) < 1e-5
    with use_body("torch"):  # the large graph's searches run out of budget
        assert relative_change(expected, encoder(others)) < 1e-5
    assert encoder(nx.Graph()).shape == (1, encoder.out_channels)
    assert small(max_counts=1024).fit(others[8::-1]).feature_names() == encoder.feature_names()


def test_how_categories_are_written_does_not_matter(encoder):
    def recoded(graph, x, bonds):
        return graph.clone().update({"x": x(graph.x), "edge_attr": bonds(graph.edge_attr)})

    def counts(graphs):
        fitted = small(max_counts=1024).fit(graphs)
        return fitted(graphs)[:, [bool(COUNT.search(name)) for name in fitted.feature_names()]]

    def one_hot(x):
        return torch.cat([torch.eye(3)[x[:, 0]], x[:, 1:]], 1)

    for forms in (
        (lambda x: x * 10**12 - 5, lambda e: e.bool()),
        (lambda x: x.float(), lambda e: e[:, 0]),
        (one_hot, lambda e: torch.eye(2)[e[:, 0]]),
    ):
        assert torch.equal(counts([recoded(graph, *forms) for graph in GRAPHS]), counts(GRAPHS))


def test_networkx_graphs_have_types(encoder):
    data, network = GRAPHS[3], nx.Graph()
    network.add_nodes_from((k, {"x": row}) for k, row in enumerate(data.x.tolist()))
    for (i, j), row in zip(data.edge_index.T.tolist(), data.edge_attr.tolist(), strict=True):
        network.add_edge(i, j, edge_attr=row)
    torch.testing.assert_close(encoder(network), encoder(data))


def test_an_unseen_type_only_drops_its_own_walks(encoder):
    graph, other = GRAPHS[7].clone(), GRAPHS[7].clone()
    graph.x[0, 0], other.x[0, 0] = 99, -(10**15)
    expected = listed(graph, False)
    for name, count in counts_of(encoder, graph).items():
        if name.startswith("walk") and " " not in name:
            assert count == len(expected.get(name, ()))
    assert torch.equal(encoder(graph), encoder(other))


def test_cis_and_trans_differ_even_where_both_are_rare():
    def butene(stereo):
        bonds = torch.tensor([[1, 0], [2, stereo], [1, 0]]).repeat(2, 1)
        index = torch.tensor([[0, 1, 2, 1, 2, 3], [1, 2, 3, 0, 1, 2]])
        return Data(torch.tensor([[6, 3], [6, 1], [6, 1], [6, 3]]), index, bonds)

    rest = [g.clone().update({"edge_attr": g.edge_attr * torch.tensor([1, 0])}) for g in GRAPHS]
    for graphs in ([butene(2), butene(3)], [*rest, butene(2), butene(3)]):
        fitted = small(max_counts=256).fit(graphs)
        assert (fitted(butene(2)) - fitted(butene(3))).abs().max() > 1
        assert (
            fitted.node_features(butene(2)) - fitted.node_features(butene(3))
        ).abs().max() > 0.01


def test_node_features_hold_the_counts(encoder):
    graph = GRAPHS[7]
    rows = encoder.node_features(graph)
    assert rows.shape == (13, encoder.node_channels) == (13, 6 + 64)
    torch.testing.assert_close(encoder.node_features(graph, nodes=[9, 2, 9]), rows[[9, 2, 9]])
    torch.testing.assert_close(encoder.node_features(encoder.measure(GRAPHS))[-23:-10], rows)
    new_id = torch.randperm(13, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(encoder.node_features(shuffled(graph))[new_id], rows)
    # Nodes count each sequence both ways round, and graphs only one way.
    total = sum(counts_of(encoder, graph).values())
    assert total <= (4 * rows[:, 6:]).expm1().sum() <= 2.5 * total
    torch.testing.assert_close(AddWalkFeatures(encoder=encoder)(graph).walk_features, rows)
    torch.testing.assert_close(AddGraphEmbedding(encoder)(graph).graph_embedding, encoder(graph))


def test_a_hub_and_thousands_of_types_are_counted_exactly():
    leaves = 30_000  # its walks of two steps number nearly a billion
    index = torch.stack([torch.zeros(leaves).long(), torch.arange(1, leaves + 1)])
    x = torch.arange(leaves + 1).where(torch.arange(leaves + 1) % 2 == 0, 1) % 6000
    x[0] = 0
    star = Data(x, index)
    with pytest.warns(UserWarning, match="sampled"):
        fitted = small(num_starts=16).double().fit([star])
        counts = counts_of(fitted, star)
    assert counts["fine_walk_(x0=1)-(x0=0)-(x0=1)"] == 15_000 * 14_999
    assert len(counts) <= 4096


TABLES = {
    "integers": ([[6, 0], [7, 1], [8, 1]], [[0], [1]]),
    "a label, then a flag": ([[1, 0, 1], [0, 1, 1], [0, 1, 0]], [[0, 1], [2]]),
    "two labels": ([[1, 0, 0, 1], [0, 1, 0, 1], [0, 1, 1, 0]], [[0, 1], [2, 3]]),
    "beside fractions": ([[0.5, 6], [0.1, 7], [0.2, 6]], [[1]]),
    "a constant first": ([[1, 6], [1, 7]], [[1], [0]]),
    "only constants": ([[1, 6], [1, 6]], []),
    "identifiers": ([[k] for k in range(50)], []),
    "a length beside a label": ([[k % 20, k % 2, 1 - k % 2] for k in range(60)], [[1, 2]]),
    "a bag of words": (np.random.default_rng(0).integers(2, size=(60, 40)).tolist(), []),
}


@pytest.mark.parametrize("name", TABLES)
def test_which_columns_are_categories(name):
    rows, expected = TABLES[name]
    assert find_variables(torch.tensor(rows).double(), None) == expected


def test_counts_beside_fractions_stay_numbers_too():
    table = torch.tensor([[k % 20, k % 3, k / 7] for k in range(60)])
    assert maybe_numbers(table, find_variables(table, None)) == [0]


@pytest.mark.parametrize("room", [64, 1024])
def test_numbers_take_their_share_of_the_room(room):
    noise = torch.rand(99, 27, generator=torch.Generator().manual_seed(0))
    graphs = [g.clone().update({"x": torch.cat([g.x, noise[: len(g.x)]], 1)}) for g in GRAPHS]
    names = counts_of(small(max_counts=room).fit(graphs), graphs[0])
    assert room / 20 < sum("_with_" not in name for name in names) <= room * 3 / 30


def test_the_user_says_which_are_categories():
    named = [g.clone().update({"x_names": "kind,age", "edge_attr_names": "bond"}) for g in GRAPHS]
    for categories in (["kind"], [0], np.arange(1)):
        names = small(x_categories=categories, edge_categories=()).fit(named).feature_names()
        assert {"nodes_with_kind=2", "walk_(kind=0)-(kind=1)", "mean_x1", "max_edge0"} <= set(names)
        assert not any("age=" in name or "bond=" in name for name in names)
    assert not any(
        "edge0" in name for name in small(use_edge_attr=False).fit(named).feature_names()
    )
    with pytest.raises(ValueError, match="'size' is not one of its 2 columns, named kind, age"):
        small(x_categories=["size"]).fit(named)
    with pytest.raises(ValueError, match="x: column 0 holds fractions"):
        small(x_categories=[0]).fit([GRAPHS[0].clone().update({"x": GRAPHS[0].x / 3})])
    with pytest.raises(ValueError, match="x_categories must be a list"):
        small(x_categories="kind")


def test_edge_numbers_are_pooled_and_differentiated():
    path = as_data(nx.path_graph(4))
    lengths = torch.tensor([0.5, 0.5, 2.5, 2.5, 1.5, 1.5], dtype=torch.float64)

    def with_lengths(values):
        return Data(edge_index=path.edge_index, edge_attr=values, num_nodes=4)

    fitted = small().double().fit([with_lengths(lengths)])
    row = dict(zip(fitted.feature_names(), fitted(with_lengths(lengths))[0].tolist(), strict=True))
    spread = float(lengths.std(correction=0))
    assert row["max_edge0"] == pytest.approx(2.5 / spread)
    assert row["max_node_edge0"] == pytest.approx(2.0 / spread)
    rows = [fitted.node_features(with_lengths(values)) for values in (lengths, lengths.flip(0))]
    assert not torch.allclose(*rows)
    assert torch.autograd.gradcheck(
        lambda values: fitted(with_lengths(values)), lengths.requires_grad_(), fast_mode=True
    )


@pytest.mark.parametrize("is_one_hot", [False, True])
def test_parallel_edges_of_two_types_are_not_a_third(is_one_hot):
    def path(*labels):  # its first two edges join the same nodes
        index = torch.tensor([[0, 1, 1, 2, 3], [1, 0, 2, 3, 4]])
        bonds = torch.eye(4)[list(labels)] if is_one_hot else torch.tensor(labels)
        return Data(None, index, bonds, num_nodes=5)

    graphs = [path(1, 3, 1, 2, 3), path(2, 2, 1, 2, 3), path(1, 2, 1, 2, 3)]
    fitted = small(max_counts=256).fit(graphs)
    for graph, expected in zip(graphs, ([2, 2], [4, 0], [2, 2]), strict=True):
        found = {k.split("=")[1]: n for k, n in counts_of(fitted, graph).items() if "with" in k}
        assert [found["edge2" if is_one_hot else "2"], found["mixed"]] == expected
    torch.testing.assert_close(fitted(fitted.measure(graphs).unbind()), fitted(graphs))


def test_types_on_the_edges_alone():
    graphs = [Data(None, g.edge_index, g.edge_attr, num_nodes=g.num_nodes) for g in GRAPHS]
    fitted, edgeless = small(max_counts=64).fit(graphs), nx.empty_graph(3)
    assert counts_of(fitted, edgeless)["edges_with_edge0=1"] == 0
    torch.testing.assert_close(fitted([fitted.measure(edgeless)]), fitted(edgeless))
    with pytest.warns(UserWarning, match="use_x=False"):
        assert counts_of(small(max_counts=64, x_channels=0).fit(GRAPHS), GRAPHS[7]) == counts_of(
            fitted, graphs[7]
        )


def test_missing_or_unexpected_edge_features_are_reported(encoder):
    plain = [graph.clone().update({"edge_attr": None}) for graph in GRAPHS]
    with pytest.raises(ValueError, match="edge_attr with 1 columns"):
        encoder(plain)
    with pytest.warns(UserWarning, match="use_edge_attr=False"):
        small().fit(plain)(GRAPHS)


def test_the_vocabulary_is_saved(encoder, tmp_path):
    save_encoder(encoder, tmp_path / "model")
    (other := small(max_counts=1024).fit(GRAPHS[:2])).load_state_dict(encoder.state_dict())
    for loaded in (load_encoder(tmp_path / "model"), other):
        assert loaded.feature_names() == encoder.feature_names()
        assert torch.equal(loaded.requires_grad_(False)(GRAPHS), encoder(GRAPHS))


def test_what_was_built_before_the_fit_still_fits():
    sized, plain = small(x_channels=2), small()
    widths, shapes = (
        (sized.out_channels, sized.node_channels),
        [p.shape for p in sized.parameters()],
    )
    parameters = list(plain.parameters())
    with torch.inference_mode():
        sized.fit(GRAPHS)
    assert (sized(GRAPHS).shape[1], sized.node_features(GRAPHS).shape[1]) == widths
    assert [p.shape for p in sized.parameters()] == shapes
    assert counts_of(sized, GRAPHS[7]) == counts_of(plain.fit(GRAPHS), GRAPHS[7])
    plain(GRAPHS).sum().backward()
    assert all(parameter.grad is not None for parameter in parameters)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("frozen", [True, False])
def test_lightning_learns_from_edge_types(frozen, tmp_path):
    def ring(k):
        graph = typed(nx.cycle_graph(5 + k % 3), k)
        return graph.update({"edge_attr": 0 * graph.edge_attr + k % 2, "y": torch.tensor([k % 2])})

    graphs, run = list(map(ring, range(32))), trainer(tmp_path, 20, enable_checkpointing=False)
    model = GraphClassifier(small(max_counts=64), frozen=frozen, hidden_channels=8, lr=0.03)
    run.fit(model, GraphDataModule(graphs, batch_size=8))
    run.save_checkpoint(tmp_path / "model.ckpt")
    batch = Batch.from_data_list(list(map(ring, range(32, 44))))
    loaded = GraphClassifier.load_from_checkpoint(tmp_path / "model.ckpt").cpu().eval()
    assert torch.equal(loaded(batch).argmax(1), batch.y)


def test_measurements_stand_in_for_typed_graphs(encoder):
    embedder = GraphEmbedder(small(max_counts=1024))
    measured = embedder.measure(GRAPHS)
    found = embedder.fit(measured).transform(measured)
    np.testing.assert_allclose(found, embedder.fit_transform(GRAPHS), atol=1e-5)


def test_a_device_agrees_with_the_cpu(encoder, cuda):
    moved, batch = copy.deepcopy(encoder).to(cuda), Batch.from_data_list(GRAPHS).to(cuda)
    assert relative_change(encoder(GRAPHS), moved(batch).cpu()) < 1e-3
    assert relative_change(encoder.node_features(GRAPHS), moved.node_features(batch).cpu()) < 1e-2
    # Without layers to tune, whose backward pass the imitation device cannot run.
    fitted = small(max_counts=1024).set_params(num_layers=None).to(cuda).fit(GRAPHS)
    assert counts_of(fitted, GRAPHS[7]) == counts_of(encoder, GRAPHS[7])
