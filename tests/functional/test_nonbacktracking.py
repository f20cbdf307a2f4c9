import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import ToSparseTensor

from tests.graphs import ZOO, as_data, dense, random_graph, shuffled, with_edges
from w2v_torch.functional import edge_loops, nonbacktracking


def by_definition(edges, length):
    """Diagonals of the powers of B, which is built and multiplied without any subtraction."""
    edges = [tuple(edge) for edge in np.asarray(edges).T.tolist()]
    distinct = sorted({(i, j) for i, j in edges if i != j})
    source, target = np.array(distinct).reshape(-1, 2).T
    step = scipy.sparse.csr_array(1.0 * ((target[:, None] == source) & (source[:, None] != target)))
    power, diagonals = np.eye(len(distinct)), []
    for _ in range(length):
        power = step @ power
        diagonals.append(power.diagonal())
    rows = dict(zip(distinct, np.transpose(diagonals), strict=True))
    return np.reshape([rows.get(edge, np.zeros(length)) for edge in edges], (-1, length))


def check(data, length, rtol=1e-9, **options):
    found = edge_loops(data, length, dtype=torch.float64, **options)
    np.testing.assert_allclose(found, by_definition(data.edge_index, length), rtol=rtol)


def small(seed, directed=False):
    graph = random_graph(seed, directed)
    return shuffled(as_data(graph.subgraph(range(9))))


@pytest.mark.parametrize("directed", [False, True])
def test_a_batch_equals_powers_of_the_non_backtracking_matrix(directed, body):
    batch = Batch.from_data_list([small(seed, directed) for seed in range(0, 16, 2)])
    for length in (1, 2, 3, 9):
        check(batch, length, rtol=0, directed=directed)


def clique_with_rings():
    """A few long rings beside astronomically many short ones, a bridge, and a tail."""
    graph = nx.complete_graph(12)
    nx.add_cycle(graph, [0, *range(12, 35)])
    nx.add_path(graph, [1, *range(35, 42)])
    nx.add_cycle(graph, [41, 42, 43])
    nx.add_path(graph, [2, 44, 45])
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        clique_with_rings(),
        nx.complete_bipartite_graph(2, 60),
        nx.windmill_graph(30, 3),
        with_edges(nx.complete_bipartite_graph(9, 10), [(0, 1)]),
        nx.barabasi_albert_graph(60, 2, seed=0),
    ],
    ids=["clique with rings", "two hubs", "windmill", "almost bipartite", "hubs"],
)
def test_counts_past_the_exact_range_keep_their_digits(graph):
    check(shuffled(as_data(graph)), 26)


def test_edges_are_recounted_in_several_rounds(monkeypatch):
    monkeypatch.setattr(nonbacktracking, "MESSAGES_AT_ONCE", 1000)
    graphs = [nx.cycle_graph(5), clique_with_rings(), nx.Graph(), nx.barbell_graph(8, 14)]
    check(Batch.from_data_list([as_data(graph) for graph in graphs]), 24)


def test_trees_have_exactly_none():
    deep_hubs = nx.path_graph(60)
    deep_hubs.add_edges_from((k % 60, k) for k in range(60, 1000))
    star = torch.stack([torch.zeros(200_000).long(), torch.arange(1, 200_001)])
    for tree in (ZOO["tree"], ZOO["star"], deep_hubs, star):
        assert not edge_loops(tree, 12).any()


def test_a_ring_shows_at_multiples_of_its_length():
    assert edge_loops(nx.cycle_graph(4), 9).tolist() == [[0, 0, 0, 1, 0, 0, 0, 1, 0]] * 4


def test_rows_follow_the_callers_edges_in_every_form():
    graph = nx.relabel_nodes(nx.tadpole_graph(3, 2), dict(enumerate("ebadc")))
    graph.add_edges_from(["ce", "aa"])
    data, matrix = as_data(graph), dense(graph)
    table = np.zeros((5, 5, 6))
    table[*data.edge_index] = by_definition(data.edge_index, 6)
    number = {node: k for k, node in enumerate(graph)}
    named = torch.tensor([[number[u], number[v]] for u, v in graph.edges]).T
    mixed = named[:, [3, 0, 0, 6, 5, 1, 4, 2]].flip(0)
    coo = scipy.sparse.coo_array((np.ones(8), mixed.numpy()), shape=(5, 5))
    forms = [
        (graph, named),
        (nx.MultiGraph(graph), named),
        (mixed, mixed),
        (coo, mixed),
        (matrix, data.edge_index),
        (ToSparseTensor(layout=torch.sparse_coo)(data), data.edge_index.flip(0)),
        (iter([graph, Data(num_nodes=2), mixed]), torch.cat([named, mixed], 1)),
    ]
    for form, edges in forms:
        np.testing.assert_array_equal(edge_loops(form, 6), table[*edges])
    assert edge_loops([], 6).shape == edge_loops(Data(num_nodes=2), 6).shape == (0, 6)


@pytest.mark.parametrize("weight", ["weight", None])
def test_a_weight_only_says_whether_the_edge_is_there(weight):
    index = torch.tensor([[0, 1, 2, 2, 3], [1, 2, 0, 3, 0]])
    data = Data(edge_index=index, edge_weight=torch.tensor([0.5, 7, 2, 0, 1]), num_nodes=4)
    assert edge_loops(data, 4, weight=weight).tolist() == [[0, 0, 1, 0]] * 3 + [[0] * 4] * 2


def test_overflow_and_bad_lengths_are_errors():
    with pytest.raises(ValueError, match=r"dtype=torch\.float64"):
        edge_loops(nx.complete_graph(12), 45)
    with pytest.raises(ValueError, match="lower walk_length"):
        edge_loops(nx.complete_graph(8), 420, dtype=torch.float64)
    with pytest.raises(ValueError, match="walk_length"):
        edge_loops(nx.complete_graph(3), 0)


@pytest.mark.parametrize("directed", [False, True])
def test_on_the_device(directed, cuda):
    data = as_data(nx.lollipop_graph(9, 2))
    found = edge_loops(data.clone().to(cuda), 20, directed=directed)
    assert found.device.type == cuda.type
    torch.testing.assert_close(found.cpu(), edge_loops(data, 20))
