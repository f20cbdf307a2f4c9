"""A graph gets the same row whichever other labels its collection holds."""

import copy

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.transforms import Constant

from tests.graphs import as_data, relative_change
from w2v_torch import GraphEmbedder, load_encoder, save_encoder
from w2v_torch.graph import as_graph
from w2v_torch.nn import Cavity, Concat, LearnedStart, Reweighted, Walk2Vec, WalkProfile
from w2v_torch.nn.columns import Columns
from w2v_torch.transforms import AddGraphEmbedding, AddRandomWalkPE


def collection(vocabulary, used=(1, 2), count=4):
    """Graphs whose labels are among ``used``, as they are read from a folder of ``vocabulary``."""
    graphs, labels = [], [f"label0={label}" for label in vocabulary]
    for seed in range(count):
        rng, graph = np.random.default_rng(seed), as_data(nx.gnm_random_graph(9, 14, seed))
        nodes, edges = (torch.tensor(rng.choice(used, (n, 1)) == vocabulary) for n in (9, 28))
        graph.x = torch.cat([torch.tensor(rng.normal(size=(9, 1))), nodes], 1).float()
        graph.x_names = ",".join(["attribute0", *labels])
        graph.edge_attr, graph.edge_attr_names = edges.float(), ",".join(labels)
        graphs.append(graph)
    return graphs


def profile(**settings):
    return WalkProfile(4, num_atoms=6, num_layers=2, **settings)


BUILDERS = {
    "profile": profile,
    "start": lambda: Walk2Vec(3, starts=[LearnedStart(4)]),
    "composite": lambda: Concat([Reweighted(profile(), 4, 3), Reweighted(Cavity(sweeps=3), 0, 3)]),
}
TRAINING = collection([0, 1, 2], used=(0, 1, 2), count=8)
OTHERS = [[1, 2], [1, 2, 3], [2, 1, 0], [-1, 1, 2, 5, 7]]


@pytest.fixture(scope="module", params=BUILDERS)
def build(request):
    return BUILDERS[request.param]


@pytest.fixture(scope="module")
def encoder(build):
    torch.manual_seed(0)
    return build().fit(TRAINING).requires_grad_(False)


@pytest.mark.parametrize("vocabulary", OTHERS)
def test_every_route_lines_columns_up(encoder, vocabulary):
    expected, graphs = encoder(collection([0, 1, 2])), collection(vocabulary)
    embedder = GraphEmbedder(encoder, frozen=True)
    mixed = [*graphs[:2], *collection([1, 2, 9])[2:]]
    routes = [
        encoder(graphs),
        encoder(mixed),
        encoder(as_graph(graphs)),
        encoder(Batch.from_data_list(graphs)),
        embedder.transform(graphs),
        embedder.transform([embedder.measure([graph])[0] for graph in mixed]),
        torch.cat([g.graph_embedding for g in AddGraphEmbedding(encoder).apply_to(graphs)]),
    ]
    assert max(relative_change(expected, found) for found in routes) < 1e-4


def test_names_are_saved(build, encoder, tmp_path):
    save_encoder(encoder, tmp_path / "model")
    torch.save(encoder.state_dict(), tmp_path / "state")
    (fresh := build()).load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    for restored in (fresh, load_encoder(tmp_path / "model")):
        assert (
            relative_change(encoder(collection([0, 1, 2])), restored(collection([1, 2, 3]))) < 1e-4
        )


def test_names_are_learned_from_measurements(build):
    embedder = GraphEmbedder(build())
    embedder.fit(embedder.measure(TRAINING))
    expected = embedder.transform(collection([0, 1, 2]))
    assert relative_change(expected, embedder.transform(collection([1, 2, 3]))) < 1e-4
    if not embedder.encoder.has_fixed_walks:
        with pytest.raises(ValueError, match="steered by other columns"):
            embedder.transform(embedder.measure(collection([1, 2, 3])))


def test_an_unseen_label_is_no_label(encoder):
    graphs, blank = collection([1, 2, 3], used=(1, 3)), collection([0, 1, 2], used=(1, 3))
    assert relative_change(encoder(blank), encoder(graphs)) < 1e-4


def test_a_missing_number_or_a_missing_label_is_an_error(encoder):
    graph = collection([1, 2])[0]
    for columns, missing in ((slice(1, None), "attribute0"), (slice(1), "label0")):
        names = ",".join(graph.x_names.split(",")[columns])
        with pytest.raises(ValueError, match=f"x lacks '{missing}'"):
            encoder(graph.clone().update({"x": graph.x[:, columns], "x_names": names}))


def test_changed_features_are_lined_up_or_refused():
    extend = AddRandomWalkPE(3, attr_name=None)
    encoder = profile().fit(extend.apply_to(TRAINING))
    expected = encoder(extend.apply_to(collection([0, 1, 2])))
    assert (
        relative_change(expected, encoder(extend(Batch.from_data_list(collection([1, 2]))))) < 1e-4
    )

    def replace(graph):
        return graph.clone().update({"x": graph.x.cos()})

    for change in (Constant(), replace):
        encoder = profile().fit([change(graph) for graph in TRAINING])
        assert encoder(change(TRAINING[0])).isfinite().all()
        with pytest.raises(ValueError, match="x has changed since its columns were named"):
            encoder(change(collection([1, 2, 3])[0]))


def test_a_batch_of_two_collections_is_lined_up_for_a_gnn():
    batch = Batch.from_data_list([*collection([1, 2, 3])[:2], *collection([2, 0, 1])[2:]])
    for attribute, width in (("x", 4), ("edge_attr", 3)):
        (columns := Columns(attribute, width)).fit(TRAINING)
        assert torch.equal(columns(batch), Batch.from_data_list(collection([0, 1, 2]))[attribute])


def with_x(make):
    return [as_data(nx.path_graph(6 + k)).update({"x": make(6 + k)}) for k in range(20)]


def test_features_that_were_absent_from_the_fit_are_reported(recwarn):
    encoder = profile().fit(with_x(lambda n: None))
    with pytest.warns(UserWarning, match="fitted without any"):
        encoder(TRAINING)
    (silenced := copy.deepcopy(encoder)).use_x = False
    silenced(TRAINING)
    assert not recwarn


@pytest.mark.parametrize(
    ("offset", "dtype"), [(1.7e9, torch.float64), (1.7e12, torch.int64), (1e6, torch.float32)]
)
def test_a_large_offset_does_not_hide_the_signal(offset, dtype):
    def rows(offset):
        rng = np.random.default_rng(0)
        graphs = with_x(lambda n: torch.tensor(offset + rng.integers(-10, 11, n)).to(dtype))
        encoder = profile(x_categories=()).fit(graphs)
        wanted = [name.startswith(("mean_x", "std_x", "max_x")) for name in encoder.feature_names()]
        return encoder(graphs)[:, wanted]

    torch.testing.assert_close(rows(offset), rows(0), atol=1e-3, rtol=0)


def test_very_wide_features_keep_their_main_direction():
    torch.manual_seed(0)
    direction = torch.randn(10_000)
    graphs = with_x(lambda n: n * direction + torch.randn(n, 10_000))
    encoder = profile().fit(graphs)
    column = encoder(graphs)[:, encoder.feature_names().index("mean_xmix0")].detach()
    assert abs(np.corrcoef(column, range(20))[0, 1]) > 0.999


def test_the_width_can_be_fixed_before_the_fit():
    encoder = profile(x_channels=4)
    assert encoder.out_channels == encoder.fit(TRAINING)(TRAINING).shape[1]
