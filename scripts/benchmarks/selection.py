"""Model selection on networkx's own graphs: accuracy, test size, coverage and hard cases."""

import os
from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import torch
from harness import data_path, in_new_process, run_cases
from scipy.stats import kurtosis, skew
from sklearn.ensemble import RandomForestClassifier
from tqdm import tqdm

from w2v_torch import select_model
from w2v_torch.cli import main
from w2v_torch.graph import as_graph
from w2v_torch.selection import FAMILIES
from w2v_torch.selection.families import Network
from w2v_torch.selection.inference import family_probabilities
from w2v_torch.selection.select import simplest_likely
from w2v_torch.selection.simulate import Simulator


def blocks(n, degree, count, eigenvalue, seed):
    delta = eigenvalue * count * degree / n
    p_out = degree / n - delta / count
    return nx.planted_partition_graph(count, n // count, p_out + delta, p_out, seed), delta


def with_clique(n, degree, size, seed):
    return nx.compose(nx.fast_gnp_random_graph(n, degree / n, seed), nx.complete_graph(size))


def clear_case(family, seed):
    """A graph well clear of the detection limits, and its continuous parameter, if any."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([300, 480, 720, 1200, 1980], p=[0.4, 0.3, 0.15, 0.1, 0.05]))
    degree = int(rng.choice([6, 8, 10, 14]))
    if family == "block_model":
        graph, delta = blocks(n, degree, int(rng.integers(2, 5)), rng.uniform(0.6, 0.9), seed)
        return graph, {"delta": delta}
    if family == "planted_clique":
        size = int(rng.integers(8, 21))
        return with_clique(n, degree, size, seed), {"clique_size": size}
    if family == "watts_strogatz":
        rewiring = rng.uniform(0.02, 0.6)
        return nx.watts_strogatz_graph(n, degree, rewiring, seed), {"rewiring": rewiring}
    if family == "configuration":
        degrees = rng.lognormal(np.log(degree) - 0.25, 0.7, n).round().clip(1, 60).astype(int)
        degrees[0] += degrees.sum() % 2
        return nx.Graph(nx.configuration_model(degrees.tolist(), seed=seed)), {}
    simple = {
        "erdos_renyi": lambda: nx.fast_gnp_random_graph(n, degree / n, seed),
        "regular": lambda: nx.random_regular_graph(degree, n, seed),
        "barabasi_albert": lambda: nx.barabasi_albert_graph(n, degree // 2, seed),
        "geometric": lambda: nx.random_geometric_graph(n, (degree / n / np.pi) ** 0.5, seed=seed),
    }
    return simple[family](), {}


def clear(arguments):
    """Prints running totals, so that it can be stopped after any round."""
    first, tally = int(os.environ.get("FIRST_SEED", 0)), Counter()
    names = [*FAMILIES, "block_model", "watts_strogatz"]
    for seed in range(first, first + int(os.environ.get("CASES", 100))):
        family = names[seed % len(names)]
        graph, truth = clear_case(family, seed)
        found = select_model(graph, seed, device=arguments.device)
        fit = found.families[family]
        tally.update(cases=1, right=found.best == family, rejected=fit.p_value <= 0.05)
        for name, value in truth.items():
            _, low, high = fit.parameters[name]
            tally.update({f"{name} intervals": 1, f"{name} covered": int(low <= value <= high)})
        if found.best != family:
            print(f"    seed {seed}: {family} taken for {found.best}, p = {fit.p_value:.2f}")
        if tally["cases"] % len(names) == 0:
            print({key: int(count) for key, count in tally.items()}, flush=True)


def intervals(arguments):
    """Coverage on more graphs than ``clear`` can afford, by simulating only the true family."""
    covered = Counter()
    for seed in range(5000, 5150):
        family = ("block_model", "planted_clique", "watts_strogatz")[seed % 3]
        graph, truth = clear_case(family, seed)
        found = select_model(graph, seed, families=[family], device=arguments.device)
        for name, value in truth.items():
            _, low, high = found.families[family].parameters[name]
            covered[name] += bool(low <= value <= high)
    print(f"90% intervals that cover the truth, of 50 each: {dict(covered)}")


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

    names, drawn = [name for name in FAMILIES if name != "configuration"], []
    for family in map(FAMILIES.get, names):
        points = rng.random((100, family.dimensions))
        drawn += [family.draw(cases[-1], rng, **family.prior(cases[-1], *u)) for u in points]
    labels = np.repeat(names, 100)
    simulator = Simulator(cases[-1], 100, rng, torch.device(arguments.device), tqdm(disable=True))
    chances = family_probabilities(
        np.split(simulator.summaries(drawn), len(names)), simulator.summaries(cases), 0
    )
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
    rng, device = np.random.default_rng(0), torch.device(arguments.device)
    simulator = Simulator(observed, 100, rng, device, tqdm(disable=True, total=0))
    known = [simulator.draws(family).features for family in FAMILIES.values()]
    simulator.count = 250
    fresh = np.vstack([simulator.draws(family).features for family in FAMILIES.values()])
    chances = family_probabilities(known, fresh, 0)
    claimed, right = chances.max(1), chances.argmax(1) == np.arange(len(fresh)) // 250
    for low, high in pairwise([0, 0.6, 0.8, 0.95, 1]):
        inside = (low < claimed) & (claimed <= high)
        print(
            f"probability {low} to {high}: {inside.sum():4} graphs, "
            f"claimed {claimed[inside].mean():.3f}, right {right[inside].mean():.3f}"
        )


def select_on_random_graph():
    select_model(nx.gnm_random_graph(1000, 5000, seed=0))


def networks(arguments):
    in_new_process("select_model, 1,000 nodes of degree 10", select_on_random_graph)
    for name in ("power.gml", "ca-GrQc.mtx", "lastfm_asia.csv"):
        path = data_path(arguments, f"networks/{name}")
        in_new_process(f"w2v select {name}", main, ["select", str(path), "--quiet"])


if __name__ == "__main__":
    run_cases(__doc__, clear, intervals, hard, calibration, networks)
