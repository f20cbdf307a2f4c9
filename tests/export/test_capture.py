import copy
import gc
import io
import subprocess
import sys
from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.export import Dim, export
from torch.nn.utils import prune
from torch.testing import assert_close
from torch_geometric.data import Batch

from tests.export.setups import GRAPHS, encoders, example
from w2v_torch import functional as F
from w2v_torch import nn
from w2v_torch.export import arguments, operators
from w2v_torch.export.shapes import FUNCTIONS
from w2v_torch.training import GraphClassifier

FIRST, SECOND = example(7, 9, 11, 12), example(5, 8, 13, 6, 9, 7)
OTHERS = SECOND, example(4, 3, 5, density=0), example(6), example(1)


class Model(torch.nn.Module):
    """A user's module around ``call``, with ``parts`` as its children."""

    def __init__(self, call, *parts):
        super().__init__()
        self.call, self.parts = call, torch.nn.ModuleList(parts)

    def forward(self, edge_index, edge_weight, batch, x, ptr):
        options = {"edge_weight": edge_weight, "batch": batch, "num_graphs": ptr.shape[0] - 1}
        return self.call(edge_index, x=x, **options)


def inputs(batch):
    weight = batch.edge_weight.clone().requires_grad_()
    return batch.edge_index, weight, batch.batch, batch.x, batch.ptr


def exported(model):
    nodes, edges = Dim("nodes"), Dim("edges")
    shapes = {1: edges}, {0: edges}, {0: nodes}, {0: nodes}, {0: Dim.DYNAMIC}
    return export(model, inputs(FIRST), dynamic_shapes=shapes)


def compiled(function, **settings):
    return torch.compile(function, **{"fullgraph": True, "backend": "eager"} | settings)


def assert_same(program, model, batch):
    """In values, and in the gradient of the weights."""
    given = inputs(batch)
    found, expected = program(*given), model(*given)
    assert_close(found, expected, rtol=1e-5, atol=1e-7)
    if expected.requires_grad:
        assert_close(*(torch.autograd.grad(y.square().sum(), given[1]) for y in (found, expected)))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def solution(graph, **options):
    found = F.cavity(graph, [0.5, 0.9], sweeps=5, **options)
    return torch.cat([found.prefactor, found.escape, found.variance, found.messages])


CALLS = {
    "returns": partial(F.return_probabilities, walk_length=6),
    "loops": partial(F.edge_loops, walk_length=6),
    "distances": lambda graph, **options: F.walk_distances(graph, options["x"], 4, **options),
    "cavity": solution,
}


@pytest.mark.parametrize("name", [*CALLS, *nn.ENCODERS, "composite"])
def test_a_saved_program_serves_every_size(name):
    model = Model(CALLS.get(name) or encoders()[name])
    torch.export.save(exported(model), file := io.BytesIO())
    program = torch.export.load(io.BytesIO(file.getvalue())).module()
    for batch in OTHERS:
        assert_same(program, model, batch)


def test_a_program_runs_in_a_new_process(tmp_path):
    model = Model(encoders()["profile"])
    torch.export.save(exported(model), tmp_path / "model.pt2")
    torch.save([(inputs(b), model(*inputs(b))) for b in OTHERS], tmp_path / "cases.pt")
    script = (
        "import sys, torch, w2v_torch.export\n"
        "program = torch.export.load(sys.argv[1] + '/model.pt2').module()\n"
        "for given, expected in torch.load(sys.argv[1] + '/cases.pt'):\n"
        "    assert torch.allclose(program(*given), expected, 1e-5, 1e-7)\n"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_the_default_back_end_trains_an_encoder_on_batches_of_any_size():
    eager, twin = (copy.deepcopy(encoders()["walk2vec-sc"]) for _ in range(2))
    fast = torch.compile(twin, fullgraph=True, dynamic=True)
    for step, batch in enumerate([FIRST, SECOND, example(9, 5, 14)]):
        for model in (eager, fast):
            model.zero_grad()
            with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
                model(batch).square().sum().backward()
            torch.optim.SGD(model.parameters(), 0.01).step()
    assert_close(twin.state_dict(), eager.state_dict())
    assert not torch.equal(twin.lista.atoms, encoders()["walk2vec-sc"].lista.atoms)


def every_call(graph, **options):
    x, pairs, gain = FIRST.x, FIRST.edge_index[:, :5], torch.ones(2)
    parts = encoders()["composite"].encoders
    solved = F.cavity(graph, **options), parts[0].solve(graph, **options)
    return [
        F.return_probabilities(graph, 3, nodes=[0, 4], **options),
        F.return_probabilities(graph, 3, nodes=x[:, 0] > 0, **options),
        F.tree_return_probabilities(graph, 4, **options),
        F.edge_loops(graph, 4, **options),
        F.transition_probabilities(graph, pairs, 3, **options),
        F.walk_distributions(graph, x[:, 0].double(), 3, **options),
        F.walk_distances(graph, x, **options),
        F.node_walk_features(graph, 3, nodes=pairs[0], **options),
        F.pagerank(graph, **options),
        F.clustering(graph, **options),
        F.start_distribution(graph, "uniform", **options),
        F.degree_starts(graph, **options),
        F.visit_probabilities(graph, 3, **options),
        *F.predict_coverage(graph, [2, 5], **options),
        *F.focusing_walk(graph, 3, gain, gain, gain, **options),
        *(t for s in solved for t in (s.prefactor, s.converged, s.sweeps, s.edge_index)),
        F.solve_lasso(x, torch.eye(3), 0.1),
        encoders()["walk2vec-sc"].lista(torch.ones(2, 4, 10)),
        encoders()["profile"](graph, **options),
        *(e.node_features(graph, **options) for e in (encoders()["composite"], *parts)),
        encoders()["profile"].node_features(graph, nodes=[3], **options),
    ]


@pytest.mark.parametrize("is_double", [False, True])
def test_every_call_promises_the_shapes_and_dtypes_that_it_gives(is_double):
    batch = FIRST.clone()
    batch.edge_weight = batch.edge_weight.double() if is_double else batch.edge_weight
    encoders()  # fitted before, and not during, the export

    def call(edge_index, edge_weight, x, **_):
        own = batch.clone().update({"edge_index": edge_index, "edge_weight": edge_weight, "x": x})
        return every_call(own)

    model = Model(call, *encoders().values())
    program = export(model, inputs(batch))
    promised = [node.meta["val"] for node in program.graph.output_node().args[0]]
    for promise, result in zip(promised, model(*inputs(batch)), strict=True):
        assert promise.dtype == result.dtype
        for size, found in zip(promise.shape, result.shape, strict=True):
            assert isinstance(size, torch.SymInt) or size == found
    code = program.graph_module.code
    assert [name for name in FUNCTIONS if f'"name": "{name}"' not in code] == ["find_leaves"]


@pytest.mark.parametrize("head", [None, "mlp", "forest"])
def test_encoders_and_classifiers_export_by_themselves(head):
    model = encoder = copy.deepcopy(encoders()["cavity"])
    if head is not None:
        model = GraphClassifier(encoder, head=head, frozen=True, trees=3).eval()
    if head == "forest":
        model.head.fit(encoder(GRAPHS).detach(), torch.arange(16)[:, None] % 2, model.task, 0)
    shapes = {"graph": {1: Dim("edges")}, "batch": {0: Dim("nodes")}}
    program = export(model, (FIRST.edge_index,), {"batch": FIRST.batch}, dynamic_shapes=shapes)
    for batch in OTHERS:
        found = program.module()(batch.edge_index, batch=batch.batch)
        assert_close(found, model(batch.edge_index, batch=batch.batch))
    if head is not None:
        assert_close(compiled(model)(SECOND), model(SECOND))


def test_compiled_code_follows_settings_and_fits():
    run = compiled(lambda encoder: encoder(FIRST))
    encoder = nn.Walk2Vec(np.int64(2))
    assert_close(run(encoder), encoder(FIRST))
    encoder.metric = "tv"
    assert_close(run(encoder), encoder(FIRST))
    assert_close(run(encoder.fit(GRAPHS)), encoder(FIRST))


def test_columns_are_lined_up_by_name(short_fits):
    named = [graph.clone().update({"x_names": "a,b,c"}) for graph in GRAPHS]
    encoder = nn.WalkProfile(4, num_atoms=4).fit(named)
    moved = [g.clone().update({"x": g.x.roll(1, 1), "x_names": "c,a,b"}) for g in GRAPHS[:3]]
    assert_close(compiled(encoder)(Batch.from_data_list(moved)), encoder(named[:3]))


def test_bad_input_is_refused_when_the_program_runs():
    model = Model(CALLS["returns"])
    index, weight, *rest = inputs(SECOND)
    for program in (exported(model).module(), compiled(model)):
        with pytest.raises(ValueError, match="graph 0: edge weights must be finite and not neg"):
            program(index, -weight, *rest)
        with pytest.raises(ValueError, match="node index is out of range"):
            program(index - 1, weight, *rest)
    exported(Model(encoders()["walk2vec-sc"])).module()(index, weight, *rest)
    with pytest.raises(nn.NotFittedError):  # of the same settings as the fitted one
        exported(Model(nn.Walk2VecSC(4, num_atoms=6))).module()(index, weight, *rest)


def test_the_convolution_refuses_a_negative_index_too():
    program = compiled(nn.CavityConv(3, 4))
    with pytest.raises(RuntimeError, match="node index is out of range"):
        program(FIRST.x, FIRST.edge_index - 1)


def test_what_cannot_be_captured_says_so_or_runs_between_graphs():
    own_start = nn.Walk2Vec(2, starts=[lambda graph: graph.degree])
    for call in (own_start, encoders()["cavity"].measure):
        with pytest.raises(NotImplementedError, match="cannot capture this call"):
            exported(Model(call))
    with pytest.raises(Exception, match="cannot capture this call"):
        compiled(F.pagerank)(nx.path_graph(3))
    assert_close(compiled(own_start, fullgraph=False)(FIRST), own_start(FIRST))


def test_a_pruned_encoder_is_refused():
    encoder = copy.deepcopy(encoders()["walk2vec-sc"])
    prune.l1_unstructured(encoder.lista, "atoms", 0.5)
    with pytest.raises(ValueError, match=r"lista\.atoms was replaced"):
        exported(Model(encoder)).module()(*inputs(FIRST))


def test_a_program_has_every_kind_of_derivative_or_refuses():
    model = Model(nn.Cavity(0.7, sweeps=2))
    index, weight, *rest = inputs(example(4, 3))
    program = partial(lambda module, w: module(index, w, *rest).square().sum())
    ours, eager = partial(program, exported(model).module()), partial(program, model)
    assert_close(*(torch.func.grad(f)(weight) for f in (ours, eager)))
    assert_close(*(torch.func.jvp(f, (weight,), (weight**2,)) for f in (ours, eager)))
    assert_close(*(torch.autograd.functional.hvp(f, weight, weight**2) for f in (ours, eager)))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward_ad"):
        ours(forward_ad.make_dual(weight.detach(), weight.detach()))


def test_training_walks_once_and_keeps_nothing(monkeypatch):
    program, given, runs = compiled(Model(CALLS["returns"])), inputs(FIRST), []
    monkeypatch.setattr(operators, "unpack", lambda *a: runs.append(1) or arguments.unpack(*a))
    program(*given)  # whose result is dropped
    gc.collect()
    assert len(operators._histories) == 0
    runs.clear()
    loss = program(*given).sum()
    first = torch.autograd.grad(loss, given[1], retain_graph=True)
    assert (len(runs), len(operators._histories)) == (1, 0)
    assert_close(torch.autograd.grad(loss, given[1]), first)


def test_a_program_leaves_the_seed_alone_and_names_its_version(monkeypatch):
    program = exported(Model(encoders()["composite"])).module()
    arguments._shell.cache_clear()
    before = torch.get_rng_state()
    program(*inputs(FIRST))
    assert torch.equal(torch.get_rng_state(), before)
    monkeypatch.setattr(arguments, "__version__", "99")
    with pytest.raises(ValueError, match="export the model again"):
        program(*inputs(FIRST))
