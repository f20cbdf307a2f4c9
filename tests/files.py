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


def write_folder(folder, graphs, labels=None, table=None):
    """One edge list for each graph, and a table of ``labels``, by default beside the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for k, graph in enumerate(graphs):
        nx.write_edgelist(graph, folder / f"g{k:02}.txt", data=False)
    if labels is not None:
        rows = "".join(f"g{k:02}.txt,{label}\n" for k, label in enumerate(labels))
        (table or folder.with_suffix(".csv")).write_text("file,kind\n" + rows)
    return folder


def distinct_graphs(count, seed=0):
    return [nx.barabasi_albert_graph(12 + k % 7, 2, seed=seed + k) for k in range(count)]


CORES = ["c1ccccc1", "C1CCCCC1", "C1CCCC1", "c1ccncc1", "C1CC1", "c1ccsc1", "C1CCOC1", "C1CCC1"]
TAILS = ["C", "OC", "CC", "OCC", "CCC", "OCCC"]
MOLECULES = [tail + core for core in CORES for tail in TAILS]


def write_molecules(path, smiles=MOLECULES, **columns):
    rows = zip(smiles, *columns.values(), strict=True)
    lines = [["smiles", *columns], *(["" if c is None else str(c) for c in row] for row in rows)]
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    return path
