import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso
from torch.autograd import gradcheck
from torch.func import functional_call
from torch.nn.functional import normalize

from w2v_torch.functional import lasso_objective, solve_lasso
from w2v_torch.nn import LISTA


def normal(*shape, seed=1):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize("channels", [20, 6])
def test_a_new_layer_is_fista(channels):
    layer, x = LISTA(channels, 30, num_layers=7).double(), normal(5, channels).numpy()
    atoms = layer.dictionary.detach().numpy()
    step = 1 / np.linalg.norm(atoms, 2) ** 2
    y = z = np.zeros((5, 30))
    t = 1
    for _ in range(7):
        moved = z + step * (x - z @ atoms) @ atoms.T
        new = np.sign(moved) * np.maximum(abs(moved) - 0.15 * step, 0)
        next_t = (1 + np.sqrt(1 + 4 * t * t)) / 2
        y, z, t = new, new + (t - 1) / next_t * (new - y), next_t
    np.testing.assert_allclose(layer(torch.tensor(x)).detach(), y, atol=1e-4)


@pytest.mark.parametrize("shape", [(40, 15), (10, 30)])
def test_converged_codes_match_scikit_learn(shape):
    layer, x = LISTA(*shape, num_layers=None), normal(20, shape[0])
    lasso = Lasso(0.15 / shape[0], fit_intercept=False, tol=1e-14, max_iter=100_000)
    expected = lasso.fit(layer.dictionary.detach().double().T, x.T).coef_
    np.testing.assert_allclose(layer(x).detach(), expected, atol=1e-6)


def test_exact_codes_are_optimal_on_nearly_parallel_and_repeated_atoms():
    atoms = normalize(1 + 0.01 * normal(30, 20)).repeat(2, 1)
    x = 1 + 0.1 * normal(50, 20, seed=2)
    codes = solve_lasso(x, atoms, 0.01)
    pull = (x - codes @ atoms) @ atoms.T
    assert pull.abs().max() < 0.01 + 1e-8
    torch.testing.assert_close(pull[codes != 0], 0.01 * codes.sign()[codes != 0])


def test_fit_finds_planted_atoms_and_a_near_exact_solver():
    truth = normalize(normal(12, 30))
    x = ((normal(3000, 12, seed=2) * (normal(3000, 12, seed=3) > 1)) @ truth).float()
    layer = LISTA(30, 16).fit(x[:2000])
    assert (truth.float() @ layer.dictionary.T).abs().amax(1).min() > 0.98
    best = lasso_objective(x, solve_lasso(x, layer.dictionary, 0.15), layer.dictionary, 0.15)
    assert layer.objective(x)[2000:].mean() < 1.02 * best[2000:].mean()


def test_report():
    layer = LISTA(4, 4, alpha=0.5)
    layer.atoms.data = torch.eye(4)
    layer.num_layers = None
    report = layer.report(torch.tensor([[2.0, 0, 0, 0], [0, -2, 0, 0]]))
    assert report == pytest.approx((0.75, 2, 0.25, 0.875))


@pytest.mark.parametrize(("num_atoms", "num_layers"), [(4, 3), (12, 3), (4, None)])
def test_gradients_reach_the_input_and_every_parameter(num_atoms, num_layers):
    layer = LISTA(5, num_atoms, num_layers=num_layers).double()
    names, parameters = zip(*layer.named_parameters(), strict=True)

    def codes(x, *values):
        return functional_call(layer, dict(zip(names, values, strict=True)), x)

    assert gradcheck(codes, (normal(3, 5).requires_grad_(), *parameters), fast_mode=True)


@pytest.mark.parametrize("num_layers", [3, None])
def test_shapes(num_layers):
    layer = LISTA(5, 4, num_layers=num_layers)
    for leading in [(), (0,), (2, 3)]:
        assert layer(torch.zeros(*leading, 5)).shape == (*leading, 4)
    with pytest.raises(ValueError, match=r"\[\*, 5\]"):
        layer(torch.zeros(6))


def test_inference_follows_every_change_to_the_parameters():
    layer, x = LISTA(6, 9), torch.randn(5000, 6, generator=torch.Generator().manual_seed(0))
    for parameter in layer.parameters():
        parameter.data += 0.1  # autograd's version counter does not see this
        with torch.no_grad():
            found = layer(x)
        torch.testing.assert_close(found, layer(x))
