"""Model selection by simulation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from tqdm.auto import tqdm

from .._checks import check_choice, check_count, check_number
from ..graph import Graph, GraphLike, GraphOptions, as_graph
from .families import FAMILIES, Family, Network, own_family
from .inference import ROUNDING, family_probabilities, goodness_of_fit, interval, regress
from .result import Estimate, FamilyFit, Selection
from .simulate import Draws, Simulator
from .summary import NAMES

MIN_NODES, MAX_NODES, MAX_EDGES = 30, 200_000, 1_000_000
MAX_DENSITY = 0.8

Candidate = str | Callable[[int, int, int], GraphLike]


def select_model(
    graph: GraphLike,
    seed: int = 0,
    *,
    families: Sequence[Candidate] | Mapping[str, Candidate] = tuple(FAMILIES),
    simulations: int = 100,
    alpha: float = 0.01,
    verbose: bool = False,
    **options: Unpack[GraphOptions],
) -> Selection:
    """Which family could have made ``graph``, with which parameters, or that none could.

    Each family is simulated at the observed size and density. A forest on walk summaries gives
    probabilities, and a Monte Carlo test says whether each family fits at all. The answer is the
    simplest fitting family that is at least half as probable as the most probable fitting one.

    Args:
        families: Names from ``FAMILIES``, or functions ``generator(num_nodes, num_edges, seed)``
            that return a graph; a mapping gives them names.
        simulations: Graphs for each family, and as many again near its estimated parameters.
        alpha: A family whose p-value is at most this does not fit.
    """
    check_number("alpha", alpha, 1e-6, 0.5)
    check_count(f"simulations, to test at alpha={alpha},", simulations, max(20, round(1 / alpha)))
    candidates = _resolve(families)
    stored = as_graph(graph, **(options | {"directed": True}))
    observed = _checked(as_graph(stored, weight=None, directed=False))
    total = simulations * len(candidates) + 1
    with tqdm(desc="Simulating", total=total, unit="graph", delay=1, disable=not verbose) as bar:
        simulator = Simulator(
            observed, simulations, np.random.default_rng(seed), stored.device, bar
        )
        summary = simulator.summaries([observed])
        draws = {name: simulator.draws(family) for name, family in candidates.items()}
        simulated = {name: found.features for name, found in draws.items()}
        chances = family_probabilities(list(simulated.values()), summary, seed)[0].tolist()
        fits = {}
        for (name, family), chance in zip(candidates.items(), chances, strict=True):
            p_value, away, estimates = _examine(
                simulator, family, draws[name], summary[0], chance, alpha, seed
            )
            outliers = {NAMES[k]: float(away[k]) for k in np.argsort(-abs(away))[:3]}
            fits[name] = FamilyFit(chance, p_value, p_value > alpha, estimates, outliers)

    best = simplest_likely({name: fit.probability for name, fit in fits.items() if fit.fits})
    ranked = dict(sorted(fits.items(), key=lambda item: -item[1].probability))
    nearest = best or _nearest(simulated, summary)
    return Selection(best, nearest, ranked, _treatment(stored, observed), summary[0], simulated)


def simplest_likely(probabilities: Mapping[str, float]) -> str | None:
    """The first family that is at least half as probable as any other."""
    top = max(probabilities.values(), default=0)
    return next((name for name, value in probabilities.items() if value >= top / 2), None)


def _nearest(simulated: Mapping[str, np.ndarray], observed: np.ndarray) -> str:
    """The family of the closest simulation. Each family's own units would favour vague ones."""
    scale = np.vstack([*simulated.values(), observed]).std(0) + ROUNDING
    return min(simulated, key=lambda name: (abs(simulated[name] - observed) / scale).sum(1).min())


def _resolve(families: Sequence[Candidate] | Mapping[str, Candidate]) -> dict[str, Family]:
    """The families by name, the simplest first. Users' own come just before ``configuration``."""
    if not isinstance(families, Mapping):
        names = [
            getattr(f, "__name__", f"family_{k}") if callable(f) else f
            for k, f in enumerate(families)
        ]
        if len(set(names)) < len(names):
            raise ValueError(f"families must have different names, got {names}; pass a dict")
        families = dict(zip(names, families, strict=True))
    check_count("the number of families", len(families))
    ranked = []
    for name, family in families.items():
        if callable(family):
            ranked.append((len(FAMILIES) - 1.5, name, own_family(family)))
        else:
            check_choice("families", family, FAMILIES)
            ranked.append((list(FAMILIES).index(family), name, FAMILIES[family]))
    return {name: family for _, name, family in sorted(ranked, key=lambda entry: entry[0])}


def _checked(graph: Graph) -> Network:
    if graph.num_graphs != 1:
        raise ValueError(f"model selection needs one graph, got {graph.num_graphs}")
    network = Network.of(graph)
    size = f"{network.n:,} nodes and {network.m:,} edges"
    if network.n < MIN_NODES or network.m < max(MIN_NODES, network.n / 2):
        raise ValueError(
            f"a graph of {size} is too small to judge: it needs {MIN_NODES} of each, and a mean "
            "degree of at least 1"
        )
    if network.n > MAX_NODES or network.m > MAX_EDGES:
        raise ValueError(f"{size} exceed the limit of {MAX_NODES:,} nodes and {MAX_EDGES:,} edges")
    if network.density > MAX_DENSITY:
        raise ValueError(f"a graph of {size} is too dense to judge; try its complement")
    return network


def _treatment(stored: Graph, observed: Network) -> str:
    loops = int((stored.row == stored.col).sum())
    weighted = bool((stored.weight != 1).any())
    one_way = 2 * observed.m + loops - len(stored.row)
    notes = [
        "weights ignored" if weighted else "no weights",
        f"{one_way:,} one-way edges made undirected" if one_way else "taken as undirected",
        f"{loops:,} self-loops dropped" if loops else "no self-loops",
    ]
    return f"Judged as {observed.n:,} nodes and {observed.m:,} edges: {'; '.join(notes)}."


def _examine(
    simulator: Simulator,
    family: Family,
    draws: Draws,
    observed: np.ndarray,
    probability: float,
    alpha: float,
    seed: int,
) -> tuple[float, np.ndarray, dict[str, Estimate]]:
    """The p-value, the features' distances and the estimates, refined if the family may fit."""
    if family.draw_null is not None:
        draws = draws._replace(features=simulator.features(family.draw_null, draws.parameters))
    result = _test_and_estimate(draws, observed, seed)
    if family.dimensions and (result[0] > alpha or probability > 0.2):
        # A part of the prior that surely holds the truth gives the same posterior, more sharply.
        box = [
            interval(regress(draws.features, u, observed, seed), u, 0.98, 0.3)
            for u in draws.points.T
        ]
        low, high = (np.transpose(box) + np.array([[-0.03], [0.03]])).clip(0, 1)
        result = _test_and_estimate(simulator.draws(family, low, high), observed, seed)
    return result


def _test_and_estimate(
    draws: Draws, observed: np.ndarray, seed: int
) -> tuple[float, np.ndarray, dict[str, Estimate]]:
    fits, estimates = [], {}
    for name, example in draws.parameters[0].items():
        values = np.array([parameters[name] for parameters in draws.parameters], float)
        fits.append(fit := regress(draws.features, values, observed, seed))
        numbers: list[Any] = [fit.observed, *interval(fit, values, 0.9)]
        estimates[name] = Estimate(*(map(round, numbers) if isinstance(example, int) else numbers))
    return *goodness_of_fit(draws.features, observed, fits), estimates
