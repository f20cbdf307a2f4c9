"""The paper's empirical form for the whole curve: ``S(n) = B n f(B n / V)``."""

import numpy as np
import torch
from torch import Tensor


def scaling_function(x: Tensor, a: float | Tensor, b: float | Tensor = 1.0) -> Tensor:
    """``f(x) = a / ln(b + (e^a - b) e^(a x))``, which falls from 1 to ``1 / x``."""
    x = torch.as_tensor(x)
    decay = a * x
    return a / (
        a + decay + torch.log1p(b * torch.exp(-a * torch.ones_like(x)) * torch.expm1(-decay))
    )


def fit_scaling_function(x: Tensor, f: Tensor, *, fit_b: bool = False) -> tuple[float, float]:
    """The ``(a, b)`` of least relative error against values ``f = S / (B n)`` at ``x = B n / V``.

    Args:
        fit_b: Fit ``b`` too, as the paper does for scale-free graphs. Otherwise it is 1.
    """
    from scipy.optimize import least_squares  # a slow import

    x, f = (torch.as_tensor(t).detach().cpu().double().flatten() for t in (x, f))
    if len(x) != len(f) or len(x) <= fit_b or not ((x >= 0) & (f > 0) & (x + f).isfinite()).all():
        raise ValueError("x and f must be equally many finite values, with x >= 0 and f > 0")

    def parameters(free: np.ndarray) -> tuple[float, float]:
        """``b`` is fitted as a fraction of ``e^a``, which it must stay below."""
        return float(free[0]), float(free[1] * np.exp(free[0])) if fit_b else 1.0

    def residuals(free: np.ndarray) -> np.ndarray:
        return (scaling_function(x, *parameters(free)) / f - 1).numpy()

    count = 1 + fit_b
    bounds = [1e-6, -np.inf][:count], [50, 1 - 1e-9][:count]
    return parameters(least_squares(residuals, [1, 0.4][:count], bounds=bounds).x)
