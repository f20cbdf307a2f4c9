"""The cavity solver's speed, and coverage predictions against simulation."""

from functools import partial

import networkx as nx
import numpy as np
from harness import compare, data_path, in_new_process, run_cases, seconds

from w2v_torch import generators, read_graphs
from w2v_torch.cli import main
from w2v_torch.functional import cavity, distinct_sites, predict_coverage, simulate_distinct_sites


def numpy_cavity(graph):
    """The same iteration, stopping rule and precision as ``cavity``."""
    source, target = graph.edge_index.numpy()
    size = graph.num_nodes
    reverse = np.argsort(target * size + source)
    degree = np.bincount(source, minlength=size).astype(np.float32)
    m, change = np.zeros(len(source), np.float32), 1
    while change > 1e-6:
        free = degree - np.bincount(target, m, size).astype(np.float32)
        new = 1 / (free[source] + m[reverse])
        m, change = new, np.abs(new - m).max()
    return (degree - np.bincount(target, m, size)).sum() / degree.sum()


def solve_million():
    cavity(generators.giant_component(10**6, 4, seed=0))


def solver(arguments):
    for size in (10**5, 10**6):
        graphs = [generators.giant_component(size, 4, seed=seed) for seed in range(4)]
        ours = partial(cavity, device=arguments.device)
        compare(f"Cavity, ER of {size:,} nodes and degree 4; NumPy", ours, numpy_cavity, graphs)
    print(f"    B = {cavity(graphs[0]).prefactor.item():.4f} and {numpy_cavity(graphs[0]):.4f}")
    in_new_process("Generate and solve the larger one", solve_million)


def show_errors(name, graph, size, device):
    steps = np.round(size * np.array([0.1, 0.3, 1, 3])).astype(int)
    mean, error = simulate_distinct_sites(graph, steps, walkers=4000 if size < 9000 else 1000)
    took = seconds(partial(distinct_sites, graph, steps, device=device))
    found = predict_coverage(graph, steps, device=device)
    default = (found.sites.cpu() / mean - 1).abs().max()
    plain = (distinct_sites(graph, steps, method="cavity") / mean - 1).abs().max()
    print(
        f"{name:18} default {default:6.2%} in {took:4.1f} s, cavity at {found.used_cavity.sum()} "
        f"of 4; cavity alone {plain:7.2%}; simulation +- {(error / mean).max():.2%}",
        flush=True,
    )


def ensembles(arguments):
    graphs = {
        "regular": generators.random_regular(10_000, 4, seed=1),
        "RER": generators.regular_plus_random(10_000, 3, 1, seed=1),
        "ER": generators.giant_component(10_000, 4, seed=1),
        "scale-free": generators.preferential_attachment(10_000, 2, seed=1),
        "square grid": nx.grid_2d_graph(100, 100),
    }
    for name, graph in graphs.items():
        show_errors(name, graph, 10_000, arguments.device)


def networks(arguments):
    names = ["ca-GrQc.mtx", "power.gml", "lastfm_asia.csv", "wiki-Vote.txt", "polblogs.gml"]
    for name in [*names, "bitcoin_otc.csv"]:
        (graph,) = read_graphs(data_path(arguments, f"networks/{name}"), weight=None)
        show_errors(name, graph, graph.num_nodes, arguments.device)


def command(arguments):
    for name in ("luxembourg.mtx", "caida.edges.gz"):
        path = data_path(arguments, f"networks/{name}")
        in_new_process(f"w2v coverage {name}", main, ["coverage", str(path), "--quiet"])


if __name__ == "__main__":
    run_cases(__doc__, solver, ensembles, networks, command)
