import weakref

import networkx as nx
import numpy as np
import pytest
import torch
from torch.autograd import gradcheck

from tests import oracle
from tests.graphs import ZOO, dense, small_weighted_edges, weighted, with_edges
from w2v_torch.functional import ConvergenceWarning, cavity
from w2v_torch.generators import giant_component, random_regular
from w2v_torch.nn import Cavity
from w2v_torch.ops.cavity import _Sweeps

pytestmark = pytest.mark.usefixtures("body")

THETA = with_edges(nx.cycle_graph(60), [(0, 30)])  # converges slowly


@pytest.mark.parametrize("k", [3, 4, 10])
def test_regular_graphs(k):
    solution = cavity(random_regular(200, k, seed=0))
    assert solution.prefactor.item() == pytest.approx((k - 2) / (k - 1), abs=1e-5)
    np.testing.assert_allclose(solution.messages, 1 / (k - 1), atol=1e-5)


def test_random_graph_with_the_papers_stopping_rule():
    graph = giant_component(50_000, 4, seed=0)
    solution = cavity(graph, tol=1e-5, patience=10)
    assert solution.prefactor.item() == pytest.approx(0.684, abs=0.003)
    assert solution.sweeps == cavity(graph, tol=1e-5).sweeps + 9


@pytest.mark.parametrize("power", [1, 5])
def test_variances_are_the_resolvent_on_weighted_trees_with_loops(power):
    adjacency = dense(weighted(with_edges(ZOO["tree"], [(3, 3), (7, 7)]))) ** power
    root, z = np.sqrt(adjacency.sum(1)), [0, 0.5, 0.99]
    exact = [np.linalg.inv(np.eye(50) - v * adjacency / np.outer(root, root)).diagonal() for v in z]
    np.testing.assert_allclose(cavity(adjacency, z).variance.T, exact, rtol=1e-4)


@pytest.mark.parametrize("sweeps", [1, 4])
def test_a_fixed_number_of_sweeps(sweeps):
    adjacency = dense(weighted(with_edges(ZOO["weighted"], [(0, 0)])))
    variance, message = oracle.cavity_variances(adjacency, 1, sweeps)
    solution = cavity(adjacency, sweeps=sweeps)
    np.testing.assert_allclose(solution.variance, variance, rtol=1e-5)
    np.testing.assert_allclose(solution.messages, message[*solution.edge_index], rtol=1e-5)
    assert (solution.sweeps.item(), solution.converged.item()) == (sweeps, False)


def test_recurrent_graphs_have_no_prefactor_and_finite_gradients():
    shapes = [
        ZOO["tree"],
        nx.cycle_graph(6),
        nx.tadpole_graph(5, 3),
        ZOO["loops"],
        nx.empty_graph(2),
    ]
    parts = [
        torch.tensor(dense(weighted(g)), dtype=torch.float32, requires_grad=True) for g in shapes
    ]
    z = torch.tensor(1.0, requires_grad=True)
    solution = cavity([*parts, nx.Graph()], z)
    assert solution.prefactor.tolist() == [0] * 6
    assert solution.converged.all()
    assert solution.variance.tolist() == [np.inf] * 70 + [1, 1]
    gradients = torch.autograd.grad(solution.prefactor.sum(), [z, *parts])
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_components_count_by_their_nodes():
    graph = nx.disjoint_union_all([nx.complete_graph(5), nx.path_graph(3), nx.empty_graph(2)])
    assert cavity(graph).prefactor.item() == pytest.approx(0.5 * 2 / 3)


def test_slow_companions_change_nothing():
    alone, together = cavity(ZOO["regular"], tol=1e-2), cavity([THETA, ZOO["regular"]], tol=1e-2)
    assert together.sweeps[0] > together.sweeps[1] == alone.sweeps
    assert torch.equal(together.escape[60:], alone.escape)


def test_non_convergence_names_the_setting():
    with pytest.warns(ConvergenceWarning, match="graph 1.*max_sweeps"):
        solution = cavity([ZOO["complete"], THETA], max_sweeps=20)
    assert solution.converged.tolist() == [True, False]


@pytest.mark.parametrize("stopping", [{"sweeps": 1}, {"sweeps": 75}, {"tol": 1e-4}])
def test_gradients(stopping):
    index, weight, batch = small_weighted_edges()
    z = torch.tensor([0.6, 0.95], dtype=torch.float64, requires_grad=True)

    def solve(weight, z):
        solution = cavity(index, z, edge_weight=weight, batch=batch, **stopping)
        return solution.prefactor, solution.variance, solution.messages

    assert gradcheck(solve, (weight, z), fast_mode=True)


def test_gradient_at_z_equal_to_one():
    index = torch.tensor(list(nx.wheel_graph(5).edges)).T
    weight = torch.linspace(1, 2, 8, dtype=torch.float64).requires_grad_()
    assert gradcheck(lambda w: cavity(index, edge_weight=w, tol=1e-12).prefactor, weight)


def test_deep_unrolls_hold_few_states(monkeypatch):
    states, most, sweep = [], 0, _Sweeps.sweep

    def counted(self, *arguments):
        nonlocal most
        result = sweep(self, *arguments)
        states[:] = [*(state for state in states if state() is not None), weakref.ref(result)]
        most = max(most, len(states))
        return result

    monkeypatch.setattr(_Sweeps, "sweep", counted)
    z = torch.tensor(0.999, requires_grad=True)
    cavity(THETA, z, sweeps=500).prefactor.backward()
    assert z.grad < 0
    assert most < 30


def test_the_layer_learns_z():
    layer = Cavity([0.5, 1.0])
    optimizer = torch.optim.Adam(layer.parameters(), 0.2)
    goal = cavity(ZOO["regular"], [0.8, 1.0]).escape
    for _ in range(100):
        optimizer.zero_grad()
        (layer.node_features(ZOO["regular"]) - goal).square().sum().backward()
        optimizer.step()
    assert layer.current_z.tolist() == pytest.approx([0.8, 1.0], abs=0.01)


def test_measurements_go_stale_when_z_moves():
    layer = Cavity()
    measured = layer.measure(THETA)
    layer.shift.data += 1
    with pytest.raises(ValueError, match="measurements of"):
        layer(measured)


@pytest.mark.parametrize("bad", [{"z": 1.1}, {"z": np.nan}, {"sweeps": 0}, {"directed": True}])
def test_bad_arguments(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        cavity(nx.DiGraph([(0, 1)]), **bad)
