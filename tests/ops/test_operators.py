"""The two bodies against each other, and each operator under torch's own tools."""

import networkx as nx
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from tests.graphs import ZOO, random_graph, small_weighted_edges
from w2v_torch import ops
from w2v_torch.functional import cavity, node_walk_features, return_probabilities
from w2v_torch.functional.pooling import extreme_pools, quantile_pool, signed_pools
from w2v_torch.functional.spectrum import spectrum
from w2v_torch.graph import as_graph

GRAPHS = [*ZOO.values(), *map(random_graph, range(6)), nx.gnp_random_graph(260, 0.6, seed=0)]
BATCH = as_graph(GRAPHS)
# Each edge one way only, out of order, and some twice.
ORDER = torch.randperm(len(BATCH.col), generator=torch.Generator().manual_seed(0))[:20_000]
INDEX = torch.stack([BATCH.row, BATCH.col])[:, torch.cat([ORDER, ORDER[:50]])]
WEIGHT = torch.linspace(0.5, 2, INDEX.shape[1], dtype=torch.float64)
X = torch.randn(BATCH.num_nodes, 43, generator=torch.Generator().manual_seed(0)).double()
PAIRS = torch.cat([INDEX[:, ::7], INDEX[:, :50].roll(1, 1).index_fill(0, torch.tensor(1), 3)], 1)


def never_turning_back(graph):
    echo = graph.rowptr.diff().to(graph.dtype) - 1
    return ops.walk_entries(graph.normalized, graph.ptr, *PAIRS, 5, echo / 50)


FORMULAS = {
    "product": lambda graph: graph.normalized @ X,
    "transition": lambda graph: graph.transition @ X[:, :3],
    "returns": lambda graph: return_probabilities(graph, 13),
    "some returns": lambda graph: return_probabilities(graph, 6, nodes=[5, 700, 5, 0]),
    "entries": never_turning_back,
    "distances": lambda graph: node_walk_features(graph, 6).square(),
    "ego distances": lambda graph: node_walk_features(graph, 4, start="ego").square(),
    "pooling": lambda graph: torch.cat(
        [
            extreme_pools(rows := X[:, :9] * graph.degree[:, None], graph.ptr).flatten(1),
            signed_pools(rows, graph.ptr).flatten(1),
            quantile_pool(rows, graph.ptr, (0.1, 0.5)).flatten(1),
            graph.sum_nodes(rows),
        ],
        1,
    ),
}
UNDIRECTED = {
    "chebyshev": lambda graph: spectrum(graph, 9).moments.asinh(),
    "cavity": lambda graph: cavity(graph, [0.5, 0.9], tol=1e-4).escape,
}


@pytest.mark.parametrize(
    ("name", "directed"),
    [(name, False) for name in FORMULAS | UNDIRECTED]
    + [(name, True) for name in ("product", "returns", "entries")],
)
def test_the_bodies_agree_in_values_and_gradients(name, directed):
    def run(body):
        weight = WEIGHT.clone().requires_grad_()
        with ops.use_body(body):
            graph = as_graph(INDEX, edge_weight=weight, batch=BATCH.batch, directed=directed)
            value = (FORMULAS | UNDIRECTED)[name](graph)
            direction = torch.linspace(-1, 2, value.numel()).double().view_as(value)
            return value, *torch.autograd.grad(value, weight, direction), graph.col, graph.rowptr

    torch.testing.assert_close(run("compiled"), run("torch"), rtol=1e-7, atol=1e-9)


def test_the_torch_body_calls_no_kernel_but_the_checks(monkeypatch):
    monkeypatch.setattr(ops.walk_kernels, "forward", None)
    with ops.use_body("torch"):
        assert return_probabilities(nx.cycle_graph(3), 2)[0].tolist() == pytest.approx([0, 0.5])
    with pytest.raises(TypeError):
        return_probabilities(nx.cycle_graph(3), 2)


def test_components_are_numbered_alike():
    expected = sorted(map(sorted, nx.connected_components(nx.disjoint_union_all(GRAPHS))))
    for body in ("compiled", "torch"):
        with ops.use_body(body):
            label, count = ops.components(BATCH.rowptr, BATCH.col, True)
        assert [(label == k).nonzero()[:, 0].tolist() for k in range(count)] == expected


SMALL = {
    "product": lambda graph: graph.transition @ X[:9, :2],
    "returns": lambda graph: return_probabilities(graph, 5),
    "distances": lambda graph: node_walk_features(graph, 3),
    "cavity": lambda graph: cavity(graph, 0.9, sweeps=4).escape,
}


def of_weights(name):
    index, weight, batch = small_weighted_edges()
    return lambda w: SMALL[name](as_graph(index, edge_weight=w, batch=batch)), weight


@pytest.mark.parametrize("name", SMALL)
def test_first_and_second_derivatives(name, body):
    function, weight = of_weights(name)
    assert gradcheck(function, weight, fast_mode=True, check_forward_ad=True)
    assert gradgradcheck(function, weight, fast_mode=True)


@pytest.mark.parametrize("name", SMALL)
def test_torch_func_agrees_with_autograd(name):
    function, weight = of_weights(name)
    expected, weight = torch.autograd.functional.jacobian(function, weight), weight.detach()
    torch.testing.assert_close(torch.func.jacrev(function)(weight), expected)
    torch.testing.assert_close(torch.func.jvp(function, (weight,), (weight,))[1], expected @ weight)


def operator_calls():
    graph = as_graph([ZOO["weighted"], ZOO["loops"]])
    pattern, value = (graph.rowptr, graph.col), graph.normalized.value.requires_grad_()
    x, pairs = X[:46, :3].float().requires_grad_(), torch.tensor([[0, 41], [3, 42]])
    z, is_open = torch.tensor([0.5]), torch.ones(46, 1, dtype=torch.bool)
    walk = *pattern, value, True, graph.degree, None, graph.ptr, *graph.components
    kinds, into = torch.arange(46) % 2, (graph.batch, torch.arange(4), 2, 4)
    keys = torch.tensor([0, 1, ops.SYMBOLS + 1, 3 * ops.SYMBOLS])
    return {
        "product": (*pattern, value, x, False, False),
        "sampled_product": (*pattern, x, x.flip(0).detach()),
        "segment_sum": (x, graph.batch, 2),
        "segment_owners": (graph.ptr, 46),
        "signed_sums": (x, graph.ptr),
        "segment_extremes": (x, graph.ptr),
        "extreme_rows": (x.detach(), graph.ptr),
        "segment_argsort": (x.detach(), graph.ptr),
        "walk": (*walk, None, None, 4, ops.CHEBYSHEV),
        "cavity_sweeps": (*pattern, value, z, is_open, graph.ptr, 3, 0.0, 1, False, False),
        "coalesce": (pairs, None, graph.ptr, 46, True),
        "find_entries": (*pattern, pairs),
        "label_components": (*pattern, True),
        "sequence_counts": (*pattern, graph.reverse, kinds, kinds[graph.col], keys, 2, *into),
        "arrival_counts": (*pattern, kinds, 40, graph.batch, torch.arange(8).view(2, 2, 2), 2, 8),
    }


@pytest.mark.parametrize("name", operator_calls())
def test_each_is_a_well_formed_torch_operator(name):
    torch.library.opcheck(getattr(torch.ops.w2v_torch, name), operator_calls()[name])


def test_a_walk_exports_with_dynamic_sizes():
    class Returns(torch.nn.Module):
        def forward(self, rowptr, col, value, ptr):
            return ops.walk_products(ops.SparseMatrix(rowptr, col, value, True), ptr, None, 6)

    def arguments(graph):
        return *graph.normalized[:3], graph.ptr

    shapes = [{0: torch.export.Dim.DYNAMIC}] * 4
    example = arguments(as_graph([ZOO["star"], ZOO["cycle"]]))
    program = torch.export.export(Returns(), example, dynamic_shapes=shapes).module()
    compiled = torch.compile(Returns(), fullgraph=True, backend="aot_eager")
    for module in (program, compiled):
        torch.testing.assert_close(module(*arguments(BATCH)), return_probabilities(BATCH, 6))
