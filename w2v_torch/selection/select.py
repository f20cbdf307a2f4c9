"""Model selection by simulation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Unpack

import numpy as np
from tqdm.auto import tqdm

from .._checks import check_choice, check_count, check_number
from ..graph import Graph, GraphLike, GraphOptions, as_graph
from .distance import Distance, rivals
from .families import FAMILIES, Family, own_family
from .inference import ROUNDING, family_probabilities
from .network import Network
from .partition import find_blocks
from .result import MARGINAL, Estimate, FamilyFit, Selection
from .simulate import Simulator
from .summary import with_mode_gaps
from .trial import PILOT, Examiner, Trial

MIN_NODES, MAX_NODES, MAX_EDGES = 30, 200_000, 1_000_000
MAX_DENSITY = 0.8
HANDICAP = 0.2  # without it, flexible families sometimes outbid the plain ones that they contain
LIKELY = 0.2  # so probable a family is tested again, near its estimates, even if it was rejected
OUTBID = 0.1  # a family with less than this share of a fitting one's probability is not
BIASED = {"beta"}  # by matching the degrees, so that an interval would usually miss the truth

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
    """Which family could have made ``graph``, with which parameters, or how near each comes.

    Each family is simulated at the observed size and density. A forest on walk summaries gives
    probabilities, and a Monte Carlo test says whether each family fits at all. The answer is the
    simplest fitting family that is at least half as probable as the most probable fitting one.
    In that choice, a family that takes its degrees from the network counts less.

    Args:
        families: Names from ``FAMILIES``, or functions ``generator(num_nodes, num_edges, seed)``
            that return a graph; a mapping gives them names.
        simulations: Graphs for each family that may fit, and again near its estimated parameters.
        alpha: A family whose p-value is at most this does not fit.
    """
    check_number("alpha", alpha, 1e-6, 0.5)
    check_count(
        f"simulations, to test at alpha={alpha},", simulations, max(PILOT, round(1 / alpha))
    )
    candidates = _resolve(families)
    stored = as_graph(graph, **(options | {"directed": True}))
    observed = _checked(as_graph(stored, weight=None, directed=False))
    with tqdm(desc="Simulating", unit=" graphs", delay=1, disable=not verbose) as bar:
        simulator = Simulator(observed, np.random.default_rng(seed), stored.device, bar)
        summary = simulator.summaries([observed])[0]
        pilots = {name: simulator.draws(family, PILOT) for name, family in candidates.items()}
        unit = np.vstack([summary, *(draws.features for draws in pilots.values())]).std(0)
        examiner = Examiner(simulator, summary, unit + ROUNDING, simulations, alpha, seed)
        trials, simulated = {}, {}
        for name, family in candidates.items():
            trials[name] = examiner.test(family, pilots[name])
            simulated[name] = examiner.from_prior(family, pilots[name], trials[name])
        known = [with_mode_gaps(features) for features in simulated.values()]
        votes = family_probabilities(known, with_mode_gaps(summary[None]), seed)[0]
        chances = dict(zip(candidates, votes.tolist(), strict=True))
        trials = _refined(examiner, candidates, trials, chances)
        fitting = [name for name, trial in trials.items() if trial.p_value > alpha]
        best = simplest_likely({n: chances[n] * _weight(candidates[n], trials[n]) for n in fitting})
        nearest, distances = _rank(examiner, trials, best)

    fits = {
        name: _report(trials[name], chances[name], distances[name], observed, alpha)
        for name in sorted(chances, key=lambda name: -chances[name])
    }
    close, treatment = rivals(nearest, distances), _treatment(stored, observed)
    return Selection(best, nearest, close, fits, treatment, summary, simulated)


def simplest_likely(probabilities: Mapping[str, float]) -> str | None:
    """The first family that is at least half as probable as any other."""
    top = max(probabilities.values(), default=0)
    return next((name for name, value in probabilities.items() if value >= top / 2), None)


def _weight(family: Family, trial: Trial) -> float:
    """A family that is handed the degrees counts less, and less again if it fits only just."""
    if not family.takes_degrees:
        return 1
    return HANDICAP if trial.p_value > MARGINAL else HANDICAP**2


def _refined(
    examiner: Examiner,
    candidates: Mapping[str, Family],
    trials: dict[str, Trial],
    chances: Mapping[str, float],
) -> dict[str, Trial]:
    """With sharper tests and estimates for the families that could be the answer."""
    trials, top = dict(trials), 0.0
    for name in sorted(chances, key=lambda name: -chances[name]):
        trial = trials[name]
        may_fit = trial.p_value > examiner.alpha or (chances[name] > LIKELY and not trial.is_far)
        if trial.member.dimensions and may_fit and chances[name] > OUTBID * top:
            trials[name] = examiner.refine(trial)
        if trials[name].p_value > examiner.alpha:
            top = max(top, chances[name] * _weight(candidates[name], trials[name]))
    return trials


def _rank(
    examiner: Examiner, trials: Mapping[str, Trial], best: str | None
) -> tuple[str, dict[str, Distance]]:
    """The nearest family, and every family's distance."""
    distances = {
        name: examiner.distance(trial, PILOT // 2 if trial.is_far else PILOT)
        for name, trial in trials.items()
    }
    if best is not None and trials[best].p_value > MARGINAL:
        return best, distances
    leader = min(distances, key=lambda name: distances[name].value)
    leaders = [leader, *rivals(leader, distances)]
    for name in leaders:
        if len(leaders) > 1 and distances[name].is_rough:
            distances[name] = examiner.distance(trials[name], examiner.simulations)
    return min(distances, key=lambda name: distances[name].value), distances


def _report(
    trial: Trial, probability: float, distance: Distance, observed: Network, alpha: float
) -> FamilyFit:
    memberships = trial.member.memberships
    if "num_blocks" in trial.estimates:  # equal blocks are tested without a partition
        count = int(trial.estimates["num_blocks"].value)
        memberships = find_blocks(observed, count, degree_corrected=False).labels
    biased = {name: trial.estimates[name].value for name in BIASED & trial.estimates.keys()}
    values = {**trial.member.description, **biased}
    described = {name: Estimate(x, x, x) for name, x in values.items()}
    return FamilyFit(
        probability=probability,
        p_value=trial.p_value,
        fits=trial.p_value > alpha,
        parameters=trial.estimates | described,
        outliers=distance.outliers,
        distance=distance.value,
        aspects=distance.aspects,
        memberships=memberships,
    )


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
            ranked.append((list(FAMILIES).index("configuration") - 0.5, name, own_family(family)))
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
