"""Model selection on graphs that other generators made: accuracy, test size, coverage and speed.

FIRST_SEED and CASES choose the graphs. Running totals are printed, so a run can be cut short.
"""

import os
from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import torch
from harness import data_path, in_new_process, run_cases
from scipy.stats import kurtosis, skew
from selection_cases import BLOCK_KINDS, block_case, blocks, clear_case, hub_case, with_clique
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import adjusted_rand_score, confusion_matrix
from tqdm import tqdm

from w2v_torch import select_model
from w2v_torch.cli import main
from w2v_torch.graph import as_graph
from w2v_torch.selection import FAMILIES
from w2v_torch.selection.inference import family_probabilities
from w2v_torch.selection.network import Network
from w2v_torch.selection.select import simplest_likely
from w2v_torch.selection.simulate import Simulator
from w2v_torch.selection.summary import with_mode_gaps

UNFITTED = [name for name, family in FAMILIES.items() if family.fitted is None]


def in_turn(kinds, first_seed, cases):
    """Yields a kind, a seed and that kind's tally; prints the tallies after every twenty cases."""
    first, cases = (
        int(os.environ.get("FIRST_SEED", first_seed)),
        int(os.environ.get("CASES", cases)),
    )
    tallies = {kind: Counter() for kind in kinds}
    for number in range(cases):
        kind = kinds[number % len(kinds)]
        yield kind, first + number, tallies[kind]
        tallies[kind].update(cases=1)
        if (number + 1) % 20 == 0 or number + 1 == cases:
            for name, tally in {**tallies, "all": sum_of(tallies.values())}.items():
                counts = ", ".join(f"{key} {count:.4g}" for key, count in tally.items())
                print(f"{name:24} {counts}", flush=True)


def sum_of(tallies):
    total = Counter()
    for tally in tallies:
        total.update(tally)
    return total


def score_families(kinds, first_seed, cases, device, alone=False):
    for family, seed, tally in in_turn(kinds, first_seed, cases):
        graph, truth = clear_case(family, seed)
        found = select_model(
            graph, seed, families=[family] if alone else list(FAMILIES), device=device
        )
        fit = found.families[family]
        tally.update(right=int(found.best == family), rejected=int(fit.p_value <= 0.05))
        tally.update({"given blocks": int("block" in (found.best or ""))})
        for name, value in truth.items():
            _, low, high = fit.parameters[name]
            tally.update({f"{name} covered": int(low <= value <= high)})
        if found.best != family:
            print(f"    seed {seed}: {family} taken for {found.best}, p = {fit.p_value:.2f}")


def clear(arguments):
    kinds = [*UNFITTED, "configuration", "block_model", "watts_strogatz"]
    score_families(kinds, 20_000, 100, arguments.device)


def circle(arguments):
    score_families(["popularity_similarity"], 11_000, 20, arguments.device)


def no_blocks(arguments):
    score_families(["erdos_renyi", "configuration"], 12_000, 40, arguments.device)


def intervals(arguments):
    """Coverage on more graphs than ``clear`` can afford, by simulating only the true family."""
    kinds = ["block_model", "planted_clique", *["watts_strogatz"] * 4]
    score_families(kinds, 13_000, 150, arguments.device, alone=True)


def any_blocks(arguments):
    for kind, seed, tally in in_turn(BLOCK_KINDS, 24_000, 70):
        graph, labels = block_case(kind, seed)
        found = select_model(graph, seed, device=arguments.device)
        tally.update({"given blocks": int("block" in (found.best or ""))})
        tally.update({"blocks nearest": int("block" in found.nearest)})
        tally.update({"sum of ARI": adjusted_rand_score(labels, found.memberships)})
        if "block" not in (found.best or ""):
            print(f"    seed {seed}: {kind} taken for {found.best}")


def hubs(arguments):
    for kind, seed, tally in in_turn(["hub to its nearest", "hub to any"], 15_000, 60):
        graph = hub_case(seed, is_local="nearest" in kind)
        found = select_model(graph, seed, families=["geometric"], device=arguments.device)
        tally.update(rejected=int(found.best is None))


def baseline_features(network):
    """The spectral density of the adjacency matrix, and classical statistics."""
    adjacency = np.zeros((network.n, network.n))
    adjacency[*network.edges] = adjacency[*network.edges[::-1]] = 1
    degree = adjacency.sum(1)
    grid = np.linspace(-3, 7, 200)[:, None] * degree.mean() ** 0.5
    density = np.exp(-(((grid - np.linalg.eigvalsh(adjacency)) / 0.4) ** 2) / 2).mean(1)
    closed = ((adjacency @ adjacency) * adjacency).sum(1)
    pairs, (i, j) = (degree * (degree - 1)).clip(1), adjacency.nonzero()
    shape = [0, 0, 0]
    if degree.std():
        shape = [skew(degree), kurtosis(degree), np.corrcoef(degree[i], degree[j])[0, 1]]
    classical = [degree.std(), *shape, (closed / pairs).mean(), closed.sum() / pairs.sum()]
    return density, classical


def hard(arguments):
    """All three methods choose among the same simulations, of 400 nodes and 2,000 edges."""
    n, m, rng = 400, 2000, np.random.default_rng(1)
    makers = {
        "erdos_renyi": lambda seed: nx.fast_gnp_random_graph(n, 10 / n, seed),
        "block_model": lambda seed: blocks(n, 10, 2, rng.uniform(0.38, 0.5), seed)[0],
        "planted_clique": lambda seed: with_clique(n, 10, int(rng.integers(5, 8)), seed),
        "watts_strogatz": lambda seed: nx.watts_strogatz_graph(n, 10, rng.uniform(0.7, 1), seed),
    }
    truth, cases = np.repeat(list(makers), 100), []
    for family in truth:
        while (graph := makers[family](int(rng.integers(2**31)))).number_of_edges() not in range(
            m - 5, m + 6
        ):
            pass
        cases.append(Network.of(as_graph(graph)))

    names, drawn = UNFITTED, []
    for family in map(FAMILIES.get, names):
        points = rng.random((100, family.dimensions))
        drawn += [family.draw(cases[-1], rng, **family.prior(cases[-1], *u)) for u in points]
    labels = np.repeat(names, 100)
    simulator = Simulator(cases[-1], rng, torch.device(arguments.device), tqdm(disable=True))
    known, asked = (with_mode_gaps(simulator.summaries(graphs)) for graphs in (drawn, cases))
    chances = family_probabilities(np.split(known, len(names)), asked, 0)
    spectra, classical = map(np.array, zip(*map(baseline_features, drawn + cases), strict=True))
    gaps = [abs(spectra[: len(drawn)] - row).sum(1) for row in spectra[len(drawn) :]]
    forest = RandomForestClassifier(400, random_state=0).fit(classical[: len(drawn)], labels)
    answers = {
        "walk summaries": [simplest_likely(dict(zip(names, row, strict=True))) for row in chances],
        "nearest spectral density": labels[np.argmin(gaps, 1)],
        "forest on classical statistics": forest.predict(classical[len(drawn) :]),
    }
    for method, answer in answers.items():
        wrong = (np.array(answer) != truth).reshape(len(makers), -1).sum(1)
        print(f"{method:32} {wrong.sum()} errors of {len(truth)}: {wrong} for {', '.join(makers)}")


def calibration(arguments):
    """How often the most probable family is right, on fresh graphs from the families' priors."""
    observed = Network.of(as_graph(nx.gnm_random_graph(300, 1200, seed=0)))
    rng, device = np.random.default_rng(16_000), torch.device(arguments.device)
    simulator, forests = Simulator(observed, rng, device, tqdm(disable=True)), []
    for seed in range(4):
        known = [simulator.draws(family, 100).features for family in FAMILIES.values()]
        fresh = [simulator.draws(family, 60).features for family in FAMILIES.values()]
        known, fresh = list(map(with_mode_gaps, known)), with_mode_gaps(np.vstack(fresh))
        forests.append(family_probabilities(known, fresh, seed))
    chances, truth = np.vstack(forests), np.tile(np.repeat(range(len(FAMILIES)), 60), 4)
    claimed, right = chances.max(1), chances.argmax(1) == truth
    for low, high in pairwise([0, 0.6, 0.8, 0.95, 1]):
        inside = (low < claimed) & (claimed <= high)
        print(
            f"probability {low} to {high}: {inside.sum():4} graphs, "
            f"claimed {claimed[inside].mean():.3f}, right {right[inside].mean():.3f}"
        )


def polblogs(arguments):
    """The giant component, as an undirected graph; each node's ``value`` is its camp."""
    text = data_path(arguments, "networks/polblogs.gml").read_text()
    graph = nx.Graph(nx.parse_gml(text.replace("directed 1", "directed 1 multigraph 1"), "id"))
    return graph.subgraph(max(nx.connected_components(graph), key=len))


def walk_through(arguments):
    """The manual's three networks, with several seeds. Draws its pictures in this folder."""
    examples = [
        ("karate", nx.karate_club_graph(), "club", 5),
        ("les_miserables", nx.les_miserables_graph(), None, 5),
        ("polblogs", polblogs(arguments), "value", 3),
    ]
    for name, graph, attribute, seeds in examples:
        runs = [select_model(graph, seed, device=arguments.device) for seed in range(seeds)]
        runs[0].plot(name).savefig(f"selection_{name}.png", dpi=90)
        print(runs[0])
        for run in runs:
            print(f"best {run.best}, nearest {run.nearest}, close to {run.too_close_to_call}")
            if attribute:
                camps = np.unique([camp for _, camp in graph.nodes(attribute)], return_inverse=True)
                print("    camps by block:", confusion_matrix(camps[1], run.memberships).tolist())


def select_on_random_graph():
    select_model(nx.gnm_random_graph(1000, 5000, seed=0))


def speed(arguments):
    in_new_process("select_model, 1,000 nodes of degree 10", select_on_random_graph)
    path = data_path(arguments, "networks/lastfm_asia.csv")
    in_new_process("w2v select lastfm_asia.csv", main, ["select", str(path), "--quiet"])


if __name__ == "__main__":
    accuracy = clear, circle, any_blocks, no_blocks, intervals, hubs, hard, calibration
    run_cases(__doc__, *accuracy, walk_through, speed)
