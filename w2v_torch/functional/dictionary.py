"""Unsupervised fitting of a dictionary, and of the unrolled solver that goes with it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .coding import fista_momentum, lasso_objective, unrolled_lasso


def random_atoms(num_atoms: int, width: int, generator: torch.Generator) -> Tensor:
    """``[num_atoms, width]`` random unit vectors."""
    return normalize(torch.randn(num_atoms, width, generator=generator), dim=1)


@torch.no_grad()
def learn_dictionary(
    x: Tensor,
    num_atoms: int,
    solve: Callable[[Tensor, Tensor], Tensor],
    generator: torch.Generator,
    *,
    rounds: int = 30,
    batch_size: int = 1024,
) -> Tensor:
    """Online dictionary learning (Mairal et al. 2010): ``[B, F] -> [num_atoms, F]``.

    Each round codes a batch with ``solve(batch, dictionary)``, then improves the atoms one at a
    time against running sums of the codes. Unused atoms restart at rows of the batch.
    """
    atoms = _atoms_like(_sample(x, num_atoms, generator), generator)
    usage, pull = x.new_zeros(num_atoms, num_atoms), torch.zeros_like(atoms)
    for done in range(rounds):
        batch = _sample(x, batch_size, generator)
        codes = solve(batch, atoms)
        usage, pull = usage / 2 + codes.T @ codes, pull / 2 + codes.T @ batch
        used = usage.diagonal() > 0
        residual = pull - usage @ atoms
        for k in used.nonzero()[:, 0].tolist():
            atom = torch.addcmul(residual[k], atoms[k], usage[k, k])
            atom /= atom.norm()
            residual.addr_(usage[k], atom - atoms[k], alpha=-1)
            atoms[k] = atom
        if done < rounds // 2 and not used.all():
            atoms[~used] = _atoms_like(_sample(batch, int((~used).sum()), generator), generator)
    return atoms


def tune_solver(
    x: Tensor,
    dictionary: Tensor,
    alpha: float,
    num_layers: int,
    generator: torch.Generator,
    *,
    rounds: int = 100,
    batch_size: int = 256,
) -> tuple[Tensor, Tensor, Tensor]:
    """Log steps, log thresholds and momenta that lower the LASSO objective, starting at FISTA."""
    with torch.inference_mode(False), torch.enable_grad():
        x, dictionary = x.detach().clone(), dictionary.detach().clone()
        # Per-layer factors learn in a few rounds; per-atom ones then refine them.
        shared, per_atom = (
            x.new_zeros(2, num_layers, 1),
            x.new_zeros(2, num_layers, len(dictionary)),
        )
        momentum = fista_momentum(num_layers).to(x)
        groups = [
            {"params": [tensor.requires_grad_()], "lr": rate}
            for tensor, rate in ((shared, 0.05), (per_atom, 0.02), (momentum, 0.02))
        ]
        optimizer = torch.optim.Adam(groups, betas=(0.8, 0.95), eps=1e-12)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, rounds)
        for _ in range(rounds):
            batch = _sample(x, batch_size, generator)
            step, threshold = (shared + per_atom).exp()
            codes = unrolled_lasso(batch, dictionary, alpha, step, threshold, momentum)
            optimizer.zero_grad()
            lasso_objective(batch, codes, dictionary, alpha).mean().backward()
            optimizer.step()
            schedule.step()
    log_step, log_threshold = (shared + per_atom).detach()
    return log_step, log_threshold, momentum.detach()


def _sample(x: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return x[torch.randint(len(x), (count,), generator=generator)]


def _atoms_like(rows: Tensor, generator: torch.Generator) -> Tensor:
    """Unit vectors near ``rows``; the jitter separates repeated rows and replaces zero ones."""
    jitter = random_atoms(len(rows), rows.shape[1], generator).to(rows)
    return normalize(normalize(rows, dim=1) + 0.01 * jitter, dim=1)
