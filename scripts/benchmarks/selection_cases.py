"""Graphs of known origin for the model-selection benchmark, made without this package."""

import networkx as nx
import numpy as np


def blocks(n, degree, count, eigenvalue, seed):
    delta = eigenvalue * count * degree / n
    p_out = degree / n - delta / count
    return nx.planted_partition_graph(count, n // count, p_out + delta, p_out, seed), delta


def with_clique(n, degree, size, seed):
    return nx.compose(nx.fast_gnp_random_graph(n, degree / n, seed), nx.complete_graph(size))


def size_and_degree(rng):
    n = rng.choice([300, 480, 720, 1200, 1980], p=[0.4, 0.3, 0.15, 0.1, 0.05])
    return int(n), int(rng.choice([6, 8, 10, 14]))


def clear_case(family, seed):
    """A graph well clear of the detection limits, and its continuous parameter, if any."""
    rng = np.random.default_rng(seed)
    n, degree = size_and_degree(rng)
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
    if family == "popularity_similarity":
        n, beta = min(n, 720), rng.uniform(1.5, 4)  # networkx visits every pair
        graph = nx.geometric_soft_configuration_graph(
            beta=beta, n=n, gamma=rng.uniform(2.5, 3.5), mean_degree=degree, seed=seed
        )
        return graph, {}
    simple = {
        "erdos_renyi": lambda: nx.fast_gnp_random_graph(n, degree / n, seed),
        "regular": lambda: nx.random_regular_graph(degree, n, seed),
        "barabasi_albert": lambda: nx.barabasi_albert_graph(n, degree // 2, seed),
        "geometric": lambda: nx.random_geometric_graph(n, (degree / n / np.pi) ** 0.5, seed=seed),
    }
    return simple[family](), {}


BLOCK_KINDS = ("unequal", "degree-corrected", "disassortative", "two-mode", "core", "faint", "LFR")


def block_case(kind, seed):
    """A graph with blocks, and each node's block."""
    rng = np.random.default_rng(seed)
    n, degree = int(rng.choice([240, 360, 600])), int(rng.choice([8, 10, 14]))
    if kind == "LFR":
        return _lfr(n, degree, rng)
    count = int(rng.integers(2, 5)) if kind in ("unequal", "degree-corrected") else 2
    shares = rng.uniform(1, 3, count) if count > 2 else np.array([1, rng.uniform(1.3, 4)])
    sizes = (n * shares / shares.sum()).astype(int)
    labels, inside, ratio = np.repeat(range(count), sizes), np.eye(count), rng.uniform(0.04, 0.15)
    affinity = {
        "faint": np.where(inside, 1, 0.15 + ratio),
        "disassortative": np.where(inside, ratio, 1),
        "two-mode": 1 - inside,
        "core": np.array([[1, 2 * ratio], [2 * ratio, ratio / 2]]),
    }.get(kind, np.where(inside, 1, ratio))
    density = affinity * degree * sizes.sum() / (sizes @ affinity @ sizes)
    if kind not in ("degree-corrected", "two-mode", "faint"):
        return nx.stochastic_block_model(sizes, density.tolist(), seed=seed), labels
    # Each pair of blocks is a Chung-Lu graph, with heavy-tailed weights.
    weight = (1 + rng.pareto(rng.uniform(1.8, 3), len(labels))).clip(max=10)
    chance = np.outer(weight, weight) / weight.mean() ** 2 * density[np.ix_(labels, labels)]
    graph = nx.from_numpy_array(np.triu(rng.random(chance.shape) < chance, 1), edge_attr=None)
    return graph, labels


def _lfr(n, degree, rng):
    """Lancichinetti, Fortunato and Radicchi's benchmark, whose generator often gives up."""
    while True:
        try:
            graph = nx.LFR_benchmark_graph(
                n, 2.5, 1.5, rng.uniform(0.1, 0.25), min_degree=degree // 2, max_degree=n // 8,
                min_community=n // 7, max_community=n // 2, seed=int(rng.integers(2**31)),
            )  # fmt: skip
        except nx.ExceededMaxIterations:
            continue
        first = [min(members) for _, members in graph.nodes(data="community")]
        return graph, np.unique(first, return_inverse=True)[1]


def hub_case(seed, is_local):
    """A geometric graph in which one node's degree is 9 standard deviations above the mean."""
    graph, rng = nx.random_geometric_graph(150, 0.14, seed=seed), np.random.default_rng(seed)
    degrees = np.array([degree for _, degree in graph.degree])
    places = np.array([place for _, place in graph.nodes(data="pos")])
    order = np.square(places - places[0]).sum(1).argsort() if is_local else rng.permutation(150)
    strangers = [node for node in order.tolist() if node != 0 and node not in graph[0]]
    wanted = round(degrees.mean() + 9 * degrees.std())
    graph.add_edges_from((0, node) for node in strangers[: wanted - degrees[0]])
    return graph
