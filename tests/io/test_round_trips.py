"""Whatever other libraries write is read back equal, or refused."""

import random
from functools import partial

import igraph
import networkx as nx
import pandas as pd
import pytest
import scipy.io

from w2v_torch import read_graphs

NAMES = {
    "from 0": lambda k: k,
    "from 1": lambda k: k + 1,
    "sparse ids": lambda k: 37 * k + 1990,
    "words": lambda k: ["ann", "NA", "null", "é", "007", "to", "from", "end", "nan", "w"][k],
    "numbered": lambda k: f"node{k + 1}",
    "two words": lambda k: f"{'AB'[k % 2]}nn L{k}",
    "word and number": lambda k: f"Room {k}",
    "some of two words": lambda k: f"n{k}" if k % 3 else f"New Y{k}",
    "pairs": lambda k: divmod(k, 3),
    "commas": lambda k: f"{k // 3},{k % 3}",
    "marks": lambda k: ["#a", "%b", "c;d", "e|f", "g,h", "i'j", 'k"l', "m&n", "<o>", "p\\q"][k],
}
WEIGHTS = {
    "none": None,
    "counts": lambda rng: rng.randint(1, 9),
    "fractions": lambda rng: rng.random(),
    "tiny": lambda rng: rng.randint(1, 9) * 1e-50,
    "huge": lambda rng: rng.randint(1, 9) * 1e38,
}


def to_igraph(graph):
    converted = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    converted.vs["name"] = list(map(str, graph))
    return converted


def with_igraph(method, graph, path):
    getattr(to_igraph(graph), method)(str(path))


def with_pandas(graph, path, columns, **options):
    rows = [(u, v, *data.values()) for u, v, data in graph.edges(data=True)]
    frame = pd.DataFrame(rows, columns=columns and columns[: len(rows[0])])
    frame.to_csv(path, **options)


def with_text_names(write, graph, path):
    write(nx.relabel_nodes(graph, str), path)


WHOLE = {  # these keep names and isolated nodes, and leave no doubt
    "nx.gml": partial(with_text_names, nx.write_gml),
    "nx.graphml": partial(with_text_names, nx.write_graphml),
    "nx.net": nx.write_pajek,
    "igraph.gml": partial(with_igraph, "write_gml"),
    "igraph.graphml": partial(with_igraph, "write_graphml"),
    "igraph.net": partial(with_igraph, "write_pajek"),
    "scipy.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
    "dense.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_numpy_array(graph)),
}
LISTS = {
    **{
        f"nx {write.__name__} {ord(delimiter)}.txt": partial(write, delimiter=delimiter)
        for write in (nx.write_edgelist, nx.write_weighted_edgelist)
        for delimiter in " \t,;"
    },
    **{
        f"pandas {columns and columns[0]} {ord(sep)} {index} {header}.csv": partial(
            with_pandas, columns=columns, sep=sep, index=index, header=header
        )
        for columns, header in [
            (["source", "target", "weight"], True),
            (["u", "v", "weight"], True),
            (None, True),
            (None, False),
        ]
        for sep in ",\t"
        for index in (False, True)
    },
    "igraph.ncol": partial(with_igraph, "write_ncol"),
    "igraph.lgl": partial(with_igraph, "write_lgl"),
    "nx.adjacency": nx.write_adjlist,
    "pandas matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
}


def random_graph(rng, names, weights):
    size = rng.randint(6, 10)
    graph = nx.gnm_random_graph(size - 1, rng.randint(size, 2 * size), rng, rng.random() < 0.5)
    graph.add_node(size - 1)
    graph.add_edges_from([(2, 2)] * (rng.random() < 0.3))
    for *_, data in graph.edges(data=True) if weights else []:
        data["weight"] = weights(rng)
    return nx.relabel_nodes(graph, names)


def arcs(graph):
    return {(str(u), str(v)): w for u, v, w in graph.to_directed().edges(data="weight", default=1)}


def outcome(name, graph, path):
    try:
        (WHOLE | LISTS)[name](graph, path)
    except igraph.InternalError:  # some of its formats take only plain names
        return "unwritable"
    try:
        (data,) = read_graphs(path, directed=graph.is_directed() or name in WHOLE)
    except ValueError as error:
        assert name in LISTS and any(word in str(error) for word in ("line ", "--")), error
        return "refused"
    names = list(map(str, graph)) if name.endswith(".mtx") else data.node_names
    weights = [1] * data.num_edges if data.edge_weight is None else data.edge_weight.tolist()
    ends = [(names[u], names[v]) for u, v in data.edge_index.T.tolist()]
    found = dict(zip(ends, weights, strict=True))
    assert found == pytest.approx(arcs(graph), rel=1e-6, abs=0), path.read_text()
    nodes = [node for node in graph if name in WHOLE or graph.degree[node]]
    assert sorted(names) == sorted(map(str, nodes)) and data.num_nodes == len(nodes)
    return "equal"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # igraph, on names that are not ASCII
@pytest.mark.parametrize("kind", NAMES)
def test_written_graphs_are_read_back_equal_or_refused(tmp_path, kind):
    rng = random.Random(kind)
    for weights in WEIGHTS.values():
        graph = random_graph(rng, NAMES[kind], weights)
        outcomes = {name: outcome(name, graph, tmp_path / name) for name in WHOLE | LISTS}
        # Only a name that starts like a comment leaves these in doubt.
        plain = [
            name for name in LISTS if name.startswith(("pandas source", "nx write_edgelist 9"))
        ]
        assert all(outcomes[name] == "equal" for name in [*WHOLE, *plain * (kind != "marks")])
