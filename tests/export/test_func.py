"""Autograd, torch.func in both modes and a finite difference must all give one derivative."""

import copy

import pytest
import torch
from torch.func import functional_call, grad, jacrev, jvp, vmap
from torch.testing import assert_close

from tests.export.setups import encoders, example
from w2v_torch import functional as F
from w2v_torch import nn
from w2v_torch.training import GraphClassifier

BATCH = example(8, 1, 6, density=0.75)  # the first graph is dense enough for the outlier scores
INDEX, WEIGHT, X = BATCH.edge_index, BATCH.edge_weight.double(), BATCH.x.double()
STEP = 1e-7


def assert_one_derivative(function, *values):
    generator = torch.Generator().manual_seed(0)
    tangents = tuple(torch.randn(v.shape, generator=generator, dtype=v.dtype) for v in values)
    mix = torch.randn(function(*values).shape, generator=generator, dtype=torch.float64)

    def along(step):
        return (
            function(*(v + step * t for v, t in zip(values, tangents, strict=True))) * mix
        ).sum()

    zero, leaf = X.new_zeros(()), X.new_zeros((), requires_grad=True)
    with torch.no_grad():  # which must not stop forward mode
        expected = (along(STEP) - along(-STEP)) / (2 * STEP)
        found = [jvp(along, (zero,), (zero + 1,))[1]]
    found += [*torch.autograd.grad(along(leaf), leaf), grad(along)(zero), jacrev(along)(zero)]
    assert expected.abs() > 1e-3
    assert_close(found, [expected] * 4, rtol=1e-4, atol=1e-6)


FUNCTIONS = {
    "returns": lambda x, **graph: F.return_probabilities(walk_length=5, directed=True, **graph),
    "tree": lambda x, **graph: F.tree_return_probabilities(walk_length=6, **graph),
    "pairs": lambda x, **graph: F.transition_probabilities(pairs=INDEX, walk_length=3, **graph),
    "distributions": lambda x, **graph: F.walk_distributions(start=x, walk_length=3, **graph),
    "distances": lambda x, **graph: F.walk_distances(start=x, walk_length=3, **graph),
    "kl": lambda x, **graph: F.node_walk_features(walk_length=2, start="ego", metric="kl", **graph),
    "pagerank": lambda x, **graph: F.pagerank(damping=0.3, **graph),
    "messages": lambda x, **graph: F.cavity(z=x[0].sigmoid(), sweeps=4, **graph).messages,
    "sites": lambda x, **graph: F.distinct_sites(steps=[3, 9], **graph),
    "lasso": lambda x, **graph: F.solve_lasso(x[4:], x[:4], 0.1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    def function(weight, x):
        return FUNCTIONS[name](x, graph=INDEX, edge_weight=weight, batch=BATCH.batch)

    assert_one_derivative(function, WEIGHT, X)


@pytest.mark.parametrize("name", [*nn.ENCODERS, "composite"])
def test_encoders_in_their_inputs_and_parameters(name):
    encoder = copy.deepcopy(encoders()[name]).double()
    parameters = {key: value.detach() for key, value in encoder.named_parameters()}

    def function(weight, x, *values):
        options = {"edge_weight": weight, "x": torch.cat([x, X[:, 2:]], 1), "batch": BATCH.batch}
        return functional_call(encoder, dict(zip(parameters, values, strict=True)), INDEX, options)

    assert_one_derivative(function, WEIGHT, X[:, :2], *parameters.values())


def test_a_gnn_in_its_weights():
    torch.manual_seed(0)
    model = GraphClassifier(nn.Cavity(sweeps=3), gnn_layers=1, x_channels=3).double().eval()
    assert_one_derivative(lambda w: 100 * model(BATCH.clone().update({"edge_weight": w})), WEIGHT)


def test_what_has_no_derivative_says_so():
    def total(function, **options):
        return lambda weight: function(INDEX, 3, edge_weight=weight, **options)[0].sum()

    with pytest.raises(ValueError, match="no gradient"):
        jvp(total(F.distinct_sites, method="factor"), (WEIGHT,), (WEIGHT,))
    with pytest.raises(ValueError, match="no gradient"):
        grad(total(F.simulate_distinct_sites))(WEIGHT)
    with pytest.raises(NotImplementedError, match="as one batch"):
        vmap(total(F.return_probabilities))(WEIGHT.expand(2, -1))
