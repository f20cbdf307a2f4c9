import copy

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck
from torch.export import Dim, export
from torch.func import functional_call
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.nn import GPSConv, Sequential

from w2v_torch.nn.cavity_conv import STEPS, CavityConv


def both_ways(pairs):
    return pairs + [(j, i) for i, j in pairs]


RING = [(i, (i + 1) % 5) for i in range(5)]
GRAPHS = {
    "ring with a tail": both_ways([*RING, (4, 5), (5, 6)]),
    "complete": both_ways([(i, j) for i in range(7) for j in range(i)]),
    "one-way": [*RING, (1, 0), (2, 6)],
    "self-loops": [*both_ways(RING), (0, 0), (0, 0), (6, 6)],
    "repeated": [*both_ways(RING), (0, 1), (0, 1), (1, 0), (3, 2)],
    "edgeless": [],
    "random": np.random.default_rng(0).integers(7, size=(40, 2)).tolist(),
}


def inputs(pairs, num_nodes=7, dtype=torch.float64):
    edge_index = torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T.contiguous()
    return (
        torch.randn(num_nodes, 4, dtype=dtype),
        edge_index,
        torch.randn(len(pairs), 3, dtype=dtype),
    )


def oracle(conv, x, edge_index, edge_attr):
    """The docstring's formulas, with the non-backtracking matrix written out."""
    p = {name: value.numpy() for name, value in conv.state_dict().items()}
    x, (source, target) = x.numpy(), edge_index.numpy()
    e = np.zeros((len(source), 0)) if edge_attr is None else edge_attr.numpy()
    arrives = (np.arange(len(x))[:, None] == target).astype(float)
    follows = (source[:, None] == target) & (target[:, None] != source)
    mean = follows / follows.sum(1, keepdims=True).clip(1)

    value, gate = np.split(x[source] @ p["value_and_gate.weight"].T, 2, axis=1)
    w = 1 / (1 + np.exp(-gate - e @ p["edge_gate"][:-1] - p["edge_gate"][-1]))
    parts = [x + arrives @ (x[source] * (e @ p["edge_filter"][:-1] + p["edge_filter"][-1]))]
    messages = w * value
    for _ in range(STEPS - 1):
        messages = w * (mean @ messages)
        parts.append(arrives @ messages)
    scaled = np.hstack(parts) / np.sqrt(arrives.sum(1, keepdims=True).clip(1))
    first = np.hstack([p["from_neighbours.weight"], p["from_walks.weight"]])
    hidden = np.maximum(scaled @ first.T + p["from_neighbours.bias"], 0)
    return torch.tensor(hidden @ p["output.weight"].T + p["output.bias"])


@pytest.mark.parametrize("edge_dim", [None, 3])
@pytest.mark.parametrize("name", GRAPHS)
def test_equals_the_dense_oracle(name, edge_dim):
    conv = CavityConv(4, 6, edge_dim).double()
    x, edge_index, edge_attr = inputs(GRAPHS[name])
    graph = x, edge_index, edge_attr if edge_dim else None
    assert_close(conv(*graph), oracle(conv, *graph), atol=1e-12, rtol=0)


def test_walks_reach_four_steps_along_a_path_and_never_come_back():
    conv = CavityConv(4, 16).double()
    torch.nn.init.zeros_(conv.from_neighbours.weight)
    x, edge_index, _ = inputs(both_ways([(i, i + 1) for i in range(6)]))
    (gradient,) = torch.autograd.grad(conv(x.requires_grad_(), edge_index)[0].sum(), x)
    heard = gradient.abs().amax(1) > 1e-12
    assert heard.tolist() == [False, True, True, True, True, False, False]


def test_gradcheck():
    conv = CavityConv(4, 3, 3).double()
    x, edge_index, edge_attr = inputs(GRAPHS["random"])
    names, parameters = zip(*conv.named_parameters(), strict=True)

    def run(x, edge_attr, *parameters):
        state = dict(zip(names, parameters, strict=True))
        return functional_call(conv, state, (x, edge_index, edge_attr))

    leaves = x.requires_grad_(), edge_attr.requires_grad_(), *parameters
    assert gradcheck(run, leaves, fast_mode=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_numbering_and_edge_order_do_not_matter(name):
    conv = CavityConv(4, 6, 3).double()
    x, edge_index, edge_attr = inputs(GRAPHS[name])
    label, order = torch.randperm(7), torch.randperm(len(edge_attr))
    shuffled = conv(x[label.argsort()], label[edge_index[:, order]], edge_attr[order])
    assert_close(shuffled[label], conv(x, edge_index, edge_attr))


def test_graphs_in_a_batch_do_not_affect_each_other():
    conv = CavityConv(4, 6, 3).double()
    graphs = [inputs(pairs) for pairs in GRAPHS.values()]
    xs, indices, attrs = zip(*graphs, strict=True)
    edge_index = torch.cat([index + 7 * g for g, index in enumerate(indices)], 1)
    together = conv(torch.cat(xs), edge_index, torch.cat(attrs))
    assert_close(together, torch.cat([conv(*graph) for graph in graphs]))


@pytest.mark.parametrize("num_nodes", [0, 3])
def test_without_edges_every_parameter_still_gets_a_gradient(num_nodes):
    conv = CavityConv(4, 6, 3).double()
    out = conv(*inputs([], num_nodes))
    out.sum().backward()
    assert out.shape == (num_nodes, 6)
    assert all(p.grad.isfinite().all() for p in conv.parameters())


def test_two_hubs_that_share_100_000_leaves():
    leaves = torch.arange(2, 100_002).repeat(2)
    edges = torch.stack([torch.arange(2).repeat_interleave(100_000), leaves])
    edge_index = torch.cat([edges, edges.flip(0)], 1).int()  # pairs of these overflow int32
    conv, x = CavityConv(4, 6), torch.rand(100_002, 4) + 1  # of one sign, so that nothing cancels
    exact = copy.deepcopy(conv).double()(x.double(), edge_index).float()
    assert exact[2:].abs().max() < 10
    assert exact[:2].abs().max() < 10 * 100_000**0.5

    out = conv(x, edge_index)
    out.mean().backward()
    assert all(p.grad.abs().max() < 10 for p in conv.parameters())
    size = exact.norm(dim=1)
    assert ((out - exact).norm(dim=1) < 1e-3 * size).all()
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype):
            out = conv(x.to(dtype), edge_index)
        assert ((out - exact).norm(dim=1) < 0.05 * size).all()


@pytest.mark.parametrize("autocast", [True, False])
def test_trains_in_half_precision(autocast):
    conv = CavityConv(4, 6, 3)
    x, edge_index, edge_attr = inputs(GRAPHS["random"], dtype=torch.float32)
    expected = conv(x, edge_index, edge_attr)
    if not autocast:
        conv, x = conv.bfloat16(), x.bfloat16()
    with torch.autocast("cpu", enabled=autocast):
        out = conv(x, edge_index, edge_attr)
    out.sum().backward()
    assert out.dtype == torch.bfloat16
    assert_close(out.float(), expected, atol=0.03, rtol=0)
    assert all(p.grad.isfinite().all() for p in conv.parameters())


def test_works_inside_gps_and_sequential():
    conv = CavityConv(4, 4, 3)
    x, edge_index, edge_attr = inputs(GRAPHS["random"], dtype=torch.float32)
    gps = GPSConv(4, conv, heads=2)
    gps(x, edge_index, torch.zeros(7, dtype=torch.long), edge_attr=edge_attr)[0, 0].backward()
    assert all(p.grad.any() for p in conv.parameters())

    before = copy.deepcopy(conv.state_dict())
    gps.reset_parameters()
    assert not any(torch.equal(before[name], value) for name, value in conv.state_dict().items())

    model = Sequential("x, index, attr", [(conv, "x, index, attr -> x"), torch.nn.ReLU()])
    expected = conv(x, edge_index, edge_attr).relu()
    assert_close(model(x, edge_index, edge_attr), expected)
    assert_close(model(x, EdgeIndex(edge_index), edge_attr), expected)


def test_one_traced_graph_serves_every_size():
    conv = CavityConv(4, 6, 3).double()
    first, second = inputs(GRAPHS["repeated"]), inputs(GRAPHS["random"], 9)
    nodes, edges = Dim("nodes"), Dim("edges", min=2)
    exported = export(conv, first, dynamic_shapes=[{0: nodes}, {1: edges}, {0: edges}]).module()
    assert_close(exported(*second), conv(*second))

    compiled = torch.compile(conv, backend="eager", fullgraph=True, dynamic=True)
    compiled(*first)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(compiled(*second), conv(*second))


def test_bad_input_is_named():
    x, edge_index, edge_attr = inputs(RING, dtype=torch.float32)
    conv = CavityConv(4, 6, 3)
    with pytest.raises(ValueError, match=r"x must have shape \[N, 4\], got \[7, 2\]"):
        conv(x[:, :2], edge_index, edge_attr)
    with pytest.raises(ValueError, match="edge_index must be integers"):
        conv(x, torch.eye(7).to_sparse(), edge_attr)
    with pytest.raises(ValueError, match=r"edge_dim=3 needs edge_attr \[5, 3\], got None"):
        conv(x, edge_index)
    with pytest.raises(ValueError, match=r"needs edge_attr \[5, 3\], got \[1, 3\]"):
        conv(x, edge_index, edge_attr[:1])
    with pytest.raises(ValueError, match="edge_dim=None"):
        CavityConv(4, 6)(x, edge_index, edge_attr)
    with pytest.raises(ValueError, match="in_channels"):
        CavityConv(-1, 6)
