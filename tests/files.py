"""Writes small inputs for the readers and commands."""

import networkx as nx


def write_tu(folder, graphs, labels, name="TOY"):
    folder.mkdir(parents=True, exist_ok=True)
    union = nx.disjoint_union_all(graphs).to_directed()
    tables = {
        "A": [f"{i + 1}, {j + 1}" for i, j in union.edges],
        "graph_indicator": [k + 1 for k, graph in enumerate(graphs) for _ in graph],
        "graph_labels": labels,
        "node_labels": [degree % 2 * 5 for _, degree in union.out_degree],
    }
    for role, lines in tables.items():
        (folder / f"{name}_{role}.txt").write_text("".join(f"{line}\n" for line in lines))
    return folder


def rings_and_random(count=20):
    graphs = [nx.connected_watts_strogatz_graph(20, 4, k % 2, seed=k) for k in range(count)]
    return graphs, [2 * (k % 2) - 1 for k in range(count)]
