"""Sparse coding as a learnable layer."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from .._checks import check_count, check_number
from ..functional.coding import Layers, fista_momentum, lasso_objective, solve_lasso, unrolled_lasso
from ..functional.dictionary import learn_dictionary, random_atoms, tune_solver
from ..graph import full_precision
from ..ops import is_transformed
from .config import Configured

BLOCK_ROWS = 2048  # their codes stay in the cache through all the layers


class CodingReport(NamedTuple):
    """How well a dictionary codes some data.

    Attributes:
        sparsity: The fraction of codes that are zero.
        dead_atoms: How many atoms no row uses.
        reconstruction_error: ``|x - y D| / |x|`` over all rows.
        objective: The mean LASSO objective.
    """

    sparsity: float
    dead_atoms: int
    reconstruction_error: float
    objective: float


class LISTA(Configured):
    """Learned ISTA (Gregor and LeCun 2010): ``[*, in_channels] -> [*, num_atoms]``.

    Approximates ``argmin_y |x - y D|^2 / 2 + alpha |y|_1`` with
    ``w2v_torch.functional.unrolled_lasso``. A new layer is exactly FISTA on a random
    dictionary; the dictionary, steps, thresholds and momenta are all parameters.

    Args:
        num_layers: How many steps to unroll. None solves the LASSO exactly instead.
    """

    _kept: tuple[Tensor, Layers] | None = None

    def __init__(
        self,
        in_channels: int,
        num_atoms: int = 100,
        *,
        alpha: float = 0.15,
        num_layers: int | None = 10,
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels)
        check_count("num_atoms", num_atoms)
        check_number("alpha", alpha)
        self.in_channels, self.num_atoms = in_channels, num_atoms
        self.alpha, self.num_layers = alpha, num_layers
        self.atoms = nn.Parameter(torch.empty(num_atoms, in_channels))
        if num_layers is not None:
            check_count("num_layers", num_layers)
            self.log_step = nn.Parameter(torch.empty(num_layers, num_atoms))
            self.log_threshold = nn.Parameter(torch.empty(num_layers, num_atoms))
            self.momentum = nn.Parameter(torch.empty(num_layers))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Return to FISTA on a fixed random dictionary."""
        generator = torch.Generator().manual_seed(0)
        self.atoms.copy_(random_atoms(self.num_atoms, self.in_channels, generator))
        if self.num_layers is not None:
            self.log_step.zero_()
            self.log_threshold.zero_()
            self.momentum.copy_(fista_momentum(self.num_layers))

    def resize(self, in_channels: int) -> None:
        """Start again with another input width, in the same ``Parameter`` objects."""
        if in_channels != self.in_channels:
            with torch.inference_mode(self.atoms.is_inference()):
                empty = self.atoms.new_empty(self.num_atoms, in_channels)
                torch.utils.swap_tensors(self.atoms, nn.Parameter(empty, self.atoms.requires_grad))
            self.in_channels = in_channels
            self.reset_parameters()

    @property
    def dictionary(self) -> Tensor:
        """``[num_atoms, in_channels]``: the parameter ``atoms``, with rows of unit norm."""
        return nn.functional.normalize(self.atoms, dim=1)

    @full_precision
    def forward(self, x: Tensor) -> Tensor:
        rows = self._as_rows(x)
        if self.num_layers is None:
            codes = solve_lasso(rows, self.dictionary.to(rows.dtype), self.alpha)
        elif torch.is_grad_enabled() or is_transformed() or not rows.is_cpu:
            codes = self._layers(rows.dtype).solve(rows, self.alpha)
        else:
            layers, codes = self._kept_layers(rows.dtype), rows.new_empty(len(rows), self.num_atoms)
            for start in range(0, len(rows), BLOCK_ROWS):
                block = slice(start, start + BLOCK_ROWS)
                codes[block] = layers.solve(rows[block], self.alpha)
        return codes.view(*x.shape[:-1], self.num_atoms)

    def objective(self, x: Tensor) -> Tensor:
        """The LASSO objective of this layer's codes, ``[*]``: an unsupervised loss."""
        codes = self(x)
        return lasso_objective(x, codes, self.dictionary.to(codes.dtype), self.alpha)

    @full_precision
    @torch.no_grad()
    def fit(self, x: Tensor, *, seed: int = 0) -> Self:
        """Learn the dictionary from the rows of ``x``, then tune the solver to it."""
        rows = self._as_rows(x)
        if len(rows) == 0 or not rows.isfinite().all():
            raise ValueError("x must hold at least one row, and only finite values")
        self.reset_parameters()
        generator = torch.Generator().manual_seed(seed)
        self.atoms.copy_(learn_dictionary(rows, self.num_atoms, self._classical, generator))
        if self.num_layers is not None:
            dictionary = self.dictionary.to(rows.dtype)
            tuned = tune_solver(rows, dictionary, self.alpha, self.num_layers, generator)
            for parameter, value in zip(self._solver_parameters(), tuned, strict=True):
                parameter.copy_(value)
        return self

    @torch.no_grad()
    def report(self, x: Tensor) -> CodingReport:
        """Sparsity, dead atoms and reconstruction error on the rows of ``x``."""
        rows = self._as_rows(x)
        codes, dictionary = self(rows), self.dictionary.to(rows.dtype)
        return CodingReport(
            sparsity=float((codes == 0).float().mean()),
            dead_atoms=int((codes == 0).all(0).sum()),
            reconstruction_error=float((rows - codes @ dictionary).norm() / rows.norm()),
            objective=float(lasso_objective(rows, codes, dictionary, self.alpha).mean()),
        )

    def _as_rows(self, x: Tensor) -> Tensor:
        if x.shape[-1:] != (self.in_channels,):
            raise ValueError(f"x must have shape [*, {self.in_channels}], got {list(x.shape)}")
        double = torch.float64 in (x.dtype, self.atoms.dtype)
        return x.reshape(-1, self.in_channels).to(torch.float64 if double else torch.float32)

    def _solver_parameters(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.log_step, self.log_threshold, self.momentum

    def _layers(self, dtype: torch.dtype) -> Layers:
        step, threshold, momentum = (p.to(dtype) for p in self._solver_parameters())
        return Layers.of(self.dictionary.to(dtype), step.exp(), threshold.exp(), momentum)

    def _kept_layers(self, dtype: torch.dtype) -> Layers:
        """Making the layers costs more than coding a small graph. Any new value remakes them."""
        parameters = self.atoms, *self._solver_parameters()
        values = torch.cat([parameter.flatten() for parameter in parameters]).to(dtype)
        kept = self._kept
        if kept is None or kept[0].dtype != dtype or not torch.equal(kept[0], values):
            kept = self._kept = values, self._layers(dtype)
        return kept[1]

    def _classical(self, x: Tensor, dictionary: Tensor, steps: int = 30) -> Tensor:
        if self.num_layers is None:
            return solve_lasso(x, dictionary, self.alpha)
        ones = x.new_ones(steps, self.num_atoms)
        return unrolled_lasso(x, dictionary, self.alpha, ones, ones, fista_momentum(steps).to(x))
