"""What every encoder promises."""

import copy
import subprocess
import sys
import warnings

import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import gradcheck
from torch_geometric.data import Batch

from tests.graphs import (
    ZOO,
    as_data,
    dense,
    random_graph,
    relative_change,
    shuffled,
    small_weighted_edges,
)
from w2v_torch import GraphEmbedder, load_encoder, save_encoder
from w2v_torch.generators import erdos_renyi
from w2v_torch.nn import ENCODERS

MIXED = [*ZOO.values(), *map(random_graph, range(20))]
SYMMETRIC = [nx.star_graph(400), nx.complete_bipartite_graph(60, 90), nx.petersen_graph()]


@pytest.fixture(scope="module", params=ENCODERS)
def kind(request):
    return ENCODERS[request.param]


@pytest.fixture(scope="module")
def fitted(kind):
    return kind().fit(MIXED)


@pytest.fixture(scope="module")
def fitted_on_dense(kind):
    return kind().fit([erdos_renyi(150, 0.5, seed=seed) for seed in range(8)])


def assert_invariant(encoder, graphs):
    with torch.no_grad():
        expected = encoder(graphs)
        others = [shuffled(graph, seed) for seed, graph in enumerate(graphs)]
        assert relative_change(expected, encoder(others[::-1]).flip(0)) < 1e-3
        assert relative_change(expected[:40], torch.cat([encoder(g) for g in others[:40]])) < 1e-3


def test_numbering_order_and_companions_do_not_matter(fitted, fitted_on_dense):
    graphs = [as_data(graph) for graph in MIXED + SYMMETRIC] + [erdos_renyi(150, 0.5, seed=99)]
    assert_invariant(fitted, graphs)
    assert_invariant(fitted_on_dense, graphs)


@pytest.mark.parametrize("name", ["PROTEINS", "IMDB-BINARY"])
def test_invariance_on_real_graphs(kind, fitted_on_dense, collection, name):
    graphs = [graph.clone().update({"x": None}) for graph in collection(name)]
    assert_invariant(kind().fit(graphs), graphs)
    assert_invariant(fitted_on_dense, graphs)


def test_input_form_does_not_matter(fitted):
    graphs = [ZOO["tree"], ZOO["disconnected"], ZOO["barbell"]]
    batch = Batch.from_data_list([as_data(graph) for graph in graphs])
    expected = fitted(graphs)
    torch.testing.assert_close(fitted(batch), expected)
    torch.testing.assert_close(fitted(batch.edge_index, batch=batch.batch), expected)
    torch.testing.assert_close(fitted([dense(graph) for graph in graphs]), expected)
    torch.testing.assert_close(fitted(fitted.measure(graphs).unbind()), expected)


def test_one_finite_named_row_for_every_graph(fitted):
    graphs = [nx.Graph(), nx.empty_graph(1), nx.empty_graph(4), ZOO["edge"], nx.Graph()]
    for part in (graphs, graphs[:1], graphs[2:3], []):
        out = fitted(part)
        assert out.shape == (len(part), fitted.out_channels)
        assert out.isfinite().all()
    assert len(set(fitted.feature_names())) == fitted.out_channels


def test_gradients_are_finite_on_degenerate_graphs(fitted):
    for name in ("star", "disconnected", "complete", "edge", "cycle"):
        adjacency = torch.tensor(dense(ZOO[name]), dtype=torch.float32, requires_grad=True)
        (gradient,) = torch.autograd.grad(fitted(adjacency).sum(), adjacency)
        assert gradient.isfinite().all()


def test_gradcheck_for_edge_weights(fitted):
    index, weight, batch = small_weighted_edges()
    encoder = copy.deepcopy(fitted).double()
    assert gradcheck(lambda w: encoder(index, edge_weight=w, batch=batch), weight, fast_mode=True)


def test_precision_follows_the_module_or_the_weights(fitted):
    graph = ZOO["weighted"]
    expected = fitted(graph)
    for out in (copy.deepcopy(fitted).double()(graph), fitted(torch.tensor(dense(graph)))):
        assert out.dtype == torch.float64
        assert relative_change(expected, out) < 1e-3
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(fitted(graph), expected)


def test_float64_as_torchs_default(kind, fitted):
    expected = copy.deepcopy(fitted).double()(MIXED[:4])
    torch.set_default_dtype(torch.float64)
    try:
        embedder = GraphEmbedder(kind()).fit(MIXED[:4])
        assert embedder.transform(MIXED[:4]).dtype == embedder.transform([]).dtype == np.float64
        assert torch.equal(copy.deepcopy(fitted).double()(MIXED[:4]), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_fit_repeats_and_leaves_global_state_alone(kind, fitted):
    def state():
        return torch.get_rng_state().tolist(), torch.get_num_threads(), list(warnings.filters)

    before = state()
    with torch.inference_mode():
        again = kind().fit(MIXED)
        assert torch.equal(again(MIXED), fitted(MIXED))
    assert state() == before


def test_saved_encoder_gives_the_same_output(fitted, tmp_path):
    for encoder in (fitted, copy.deepcopy(fitted).double()):
        save_encoder(encoder, tmp_path / "model")
        loaded = load_encoder(tmp_path / "model")
        assert repr(loaded) == repr(encoder)
        assert torch.equal(loaded(MIXED), encoder(MIXED))


def test_measurements_from_other_settings_are_refused(kind, fitted):
    with pytest.raises(ValueError, match="weight=None"):
        fitted(kind(weight=None).measure(ZOO["weighted"]))


def test_cuda_agrees_with_the_cpu(fitted, cuda):
    results = []
    for device in ("cpu", cuda):
        adjacency = torch.tensor(dense(ZOO["weighted"]).astype(np.float32), device=device)
        out = copy.deepcopy(fitted).to(device)([adjacency.requires_grad_(), *MIXED])
        results.append((out.cpu(), torch.autograd.grad(out.sum(), adjacency)[0].cpu().view(1, -1)))
    assert relative_change(results[0][0], results[1][0]) < 5e-3
    assert relative_change(results[0][1], results[1][1]) < 5e-2


def test_the_core_imports_no_heavy_framework():
    code = (
        "import sys, w2v_torch.cli; assert 'torch' not in sys.modules\n"
        "import w2v_torch.nn, w2v_torch.functional\n"
        "assert not {'lightning', 'sklearn', 'torch_geometric'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
