"""One network's coverage from start to end, by the cheapest method that is right for it."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
import torch
from tqdm.auto import tqdm

from .functional import cavity, predict_coverage
from .functional.sites.prediction import CAVITY_TOLERANCE, checked_cavity_sites
from .graph import Graph, GraphLike, GraphOptions, as_graph
from .ops import count_sites

FRACTIONS = (0.5, 0.9, 0.99)
LARGE = 30_000
MAX_STEPS = 10**12
REASONS = {
    "cavity": f"true return probabilities at sampled nodes confirm it to {CAVITY_TOLERANCE:.1%}",
    "resolvent": "short loops, slow mixing or small size put the cavity method off",
    "factor": "the cavity method is off, and so thin a graph is cheap to factorise",
    "simulation": "the cavity method is off, and walking is cheapest on so large a graph",
}


@dataclass(frozen=True)
class CoverageCurve:
    """``S(n)`` on a geometric grid that reaches 99% coverage, unless a limit came first.

    Attributes:
        prefactor: The cavity method's ``B``.
        reachable: The mean size of the component that a uniform start lies in.
        steps, sites, error: ``n``, ``S(n)`` and its standard error.
        method, reason: What computed the long walks, and why.
    """

    prefactor: float
    reachable: float
    steps: np.ndarray
    sites: np.ndarray
    error: np.ndarray
    method: str
    reason: str

    def steps_to_cover(self, fraction: float) -> int | None:
        """When the mean share of reachable nodes seen, the start included, reaches ``fraction``."""
        unseen = np.append(self.reachable - 1, self.reachable - 1 - self.sites) / self.reachable
        steps, (done,) = np.append(0, self.steps), np.nonzero(unseen <= 1 - fraction + 1e-7)
        if len(done) == 0 or done[0] == 0:
            return 0 if len(done) else None
        around = [done[0], done[0] - 1]
        logs = np.log(unseen[around].clip(1e-9))
        return int(np.ceil(np.interp(np.log(1 - fraction), logs, steps[around]) - 1e-3))


@torch.no_grad()
def coverage_curve(
    graph: GraphLike,
    steps: list[int] | None = None,
    *,
    max_simulated: int = 20_000_000,
    seed: int = 0,
    verbose: bool = False,
    **options: Unpack[GraphOptions],
) -> CoverageCurve:
    """The curve of one undirected graph; ``steps`` are added to its grid.

    Args:
        max_simulated: If it comes to simulation, the most steps to take in search of 99%.
    """
    batch = as_graph(graph, **options)
    if batch.num_graphs != 1 or batch.num_nodes == 0:
        raise ValueError(f"coverage needs one graph with nodes, got {batch.num_graphs} graph(s)")
    prefactor, reachable = float(cavity(batch).prefactor), float(batch.reach.sum())
    method, steps = _choose_method(batch, seed), steps or []
    goal, asked = FRACTIONS[-1] * reachable - 1, max(steps, default=0)
    if method == "simulation":
        table = _simulate(batch, _grid(max_simulated, steps), goal, asked, seed, verbose)
    else:
        longest = (1024 if method == "factor" else 16) * batch.num_nodes
        table, used_cavity = _predict(batch, _grid(longest, steps), method, seed)
        while table[1, -1] < goal and table[0, -1] < MAX_STEPS:
            grid = _grid(8 * table[0, -1], [])
            table = np.hstack([table, _predict(batch, grid[grid > table[0, -1]], method, seed)[0]])
        if method == "auto":
            method = "cavity" if used_cavity else "resolvent"
    n, sites, error = table
    return CoverageCurve(prefactor, reachable, n.astype(int), sites, error, method, REASONS[method])


def _choose_method(graph: Graph, seed: int) -> str:
    probe = torch.tensor([graph.num_nodes], device=graph.device)
    if graph.num_nodes <= LARGE or checked_cavity_sites(graph, probe, seed)[1].all():
        return "auto"
    return "factor" if len(graph.col) <= 2.5 * graph.num_nodes else "simulation"


def _grid(longest: float, extra: list[int]) -> np.ndarray:
    """About four points for each doubling, the powers of ten among them."""
    grid = np.round(10 ** (np.arange(np.ceil(12 * np.log10(longest)) + 1) / 12)).astype(int)
    return np.unique(np.concatenate([grid.clip(max=int(longest)), np.array(extra, int)]))


def _predict(graph: Graph, grid: np.ndarray, method: str, seed: int) -> tuple[np.ndarray, bool]:
    steps = torch.from_numpy(grid)
    found = predict_coverage(
        graph, steps, method="factor" if method == "factor" else "auto", seed=seed
    )
    mostly_cavity = found.used_cavity[0, steps >= graph.num_nodes].float().mean() > 0.5
    return np.stack([grid, found.sites[0].cpu(), found.error[0].cpu()]), bool(mostly_cavity)


def _simulate(
    graph: Graph, grid: np.ndarray, goal: float, asked: int, seed: int, verbose: bool
) -> np.ndarray:
    """Many walkers for the short walks, and few for the long ones, which average themselves."""
    rows: dict[int, tuple[float, float]] = {}
    many, rng = min(1024, 2**29 // graph.num_nodes + 2), np.random.default_rng(seed)
    # Small components would swamp so few walkers with noise, so starts are drawn in proportion to
    # the nodes within their reach, and weighted back.
    reach = graph.reach.cpu().numpy()
    for walkers, points in ((min(16, many), grid), (many, grid[grid <= 30_000])):
        starts = rng.choice(graph.num_nodes, walkers, p=reach / reach.sum())
        counts = count_sites(graph.adjacency, points.tolist(), starts, rng)
        with tqdm(
            desc="Simulating", unit="step", unit_scale=True, delay=1, disable=not verbose
        ) as bar:
            for n, count in zip(points.tolist(), counts, strict=True):
                sites = count * reach.mean() / reach[starts]
                rows[n] = sites.mean(), sites.std(ddof=1) / walkers**0.5
                bar.update(n - bar.n)
                if n >= asked and sites.mean() >= goal:
                    break
    return np.array([(n, *rows[n]) for n in sorted(rows)]).T
