import copy

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.transforms import ToDense
from torch_geometric.utils import from_networkx

from tests.graphs import ZOO, as_data, dense, random_graph
from w2v_torch.graph import as_graph, as_sequence, build, convert, iter_batches


def matrix_of(graph, **options):
    batch = as_graph(graph, **options)
    return (batch.adjacency @ torch.eye(batch.num_nodes, dtype=batch.dtype)).numpy()


FORMS = {
    "networkx": lambda g: nx.relabel_nodes(g, lambda node: f"n{-node}"),
    "multigraph": lambda g: nx.MultiDiGraph(g) if g.is_directed() else nx.MultiGraph(g),
    "data": as_data,
    "batch": lambda g: Batch.from_data_list([as_data(g)]),
    "list": lambda g: [g],
    "iterator": lambda g: iter([g]),
    "numpy": dense,
    "stacked numpy": lambda g: dense(g)[None],
    "scipy array": lambda g: scipy.sparse.csc_array(dense(g)),
    "scipy matrix": lambda g: scipy.sparse.lil_matrix(dense(g)),
    "torch dense": lambda g: torch.tensor(dense(g)),
    "torch coo": lambda g: torch.tensor(dense(g)).to_sparse(),
    "torch csr": lambda g: torch.tensor(dense(g)).to_sparse_csr(),
    "adj_t": lambda g: Data(adj_t=torch.tensor(dense(g).T).to_sparse_csr(), num_nodes=len(g)),
}


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form, directed):
    for seed in range(6):
        graph = random_graph(seed, directed)
        np.testing.assert_allclose(matrix_of(FORMS[form](graph), directed=directed), dense(graph))


def test_torch_sparse_tensor():
    torch_sparse = pytest.importorskip("torch_sparse", reason="needs the 'sparse' extra")
    adjacency = torch.tensor(dense(random_graph(1, directed=True)), dtype=torch.float32)
    sparse = torch_sparse.SparseTensor.from_dense(adjacency)
    np.testing.assert_allclose(matrix_of(sparse, directed=True), adjacency)
    np.testing.assert_allclose(matrix_of(sparse.set_value(None), directed=True), adjacency > 0)
    batch = Batch.from_data_list([Data(adj_t=sparse.t(), num_nodes=len(adjacency))] * 2)
    np.testing.assert_allclose(
        matrix_of(batch, directed=True), torch.block_diag(adjacency, adjacency)
    )
    assert as_graph(batch).num_graphs == 2


def test_one_way_edges_count_both_ways_and_two_ways_give_their_mean():
    index = torch.tensor([[0, 1, 1, 2, 3, 3], [1, 0, 2, 3, 2, 3]])
    matrix = matrix_of(index, edge_weight=torch.tensor([1.0, 3, 5, 4, 0, 7]))
    assert matrix.tolist() == [[0, 2, 0, 0], [2, 0, 5, 0], [0, 5, 0, 2], [0, 0, 2, 7]]


def test_repeated_edges_count_once_without_weights_and_add_with_them():
    index = torch.tensor([[0, 0, 0], [1, 1, 1]])
    plain, heavy = Data(edge_index=index, num_nodes=2), Data(edge_index=index, num_nodes=2)
    heavy.edge_weight = torch.ones(3)
    assert as_graph([plain, heavy]).weight.tolist() == [1, 1, 3, 3]
    assert matrix_of(nx.MultiGraph([(0, 1), (0, 1)]))[0, 1] == 1
    assert matrix_of(nx.MultiGraph([(0, 1, {"weight": 2}), (0, 1)]))[0, 1] == 3


def test_weights_can_be_named_or_ignored():
    graph = nx.Graph([(0, 1, {"weight": 2, "cost": 5})])
    assert [matrix_of(graph, weight=name)[0, 1] for name in ("weight", "cost", None)] == [2, 5, 1]


def test_only_torch_weights_select_float64():
    adjacency = dense(ZOO["weighted"])
    assert as_graph(adjacency).dtype == torch.float32
    assert as_graph(torch.tensor(adjacency)).dtype == torch.float64
    assert as_graph(torch.tensor(adjacency).half()).dtype == torch.float32


def test_trailing_isolated_nodes_and_empty_graphs_are_kept():
    empty = Data(edge_index=torch.empty(2, 0, dtype=torch.long), num_nodes=0)
    items = [Data(edge_index=torch.tensor([[0], [1]]), num_nodes=4), empty]
    for graphs in (items, Batch.from_data_list(items)):
        assert as_graph(graphs).ptr.tolist() == [0, 4, 4]
    assert as_graph([nx.Graph(), Data(num_nodes=2)]).ptr.tolist() == [0, 0, 2]


def test_edge_index_subclass_and_large_node_numbers():
    index = EdgeIndex([[0, 70_000], [69_999, 1]])
    graph = as_graph(Data(edge_index=index, num_nodes=70_001))
    assert graph.row.tolist() == [0, 1, 69_999, 70_000]
    assert graph.col.tolist() == [69_999, 70_000, 0, 1]


def test_inputs_are_left_alone():
    graph, data = copy.deepcopy(ZOO["weighted"]), as_data(ZOO["weighted"])
    as_graph([graph, data])
    assert nx.utils.graphs_equal(graph, ZOO["weighted"])
    assert set(data.keys()) == {"edge_index", "edge_weight", "num_nodes"}
    assert torch.equal(data.edge_index, as_data(graph).edge_index)


EDGE = torch.tensor([[0], [1]])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Data(edge_index=EDGE, num_nodes=1), "node index 1 is out of range"),
        (Data(edge_index=-EDGE, num_nodes=2), "node index -1 is out of range"),
        (Data(edge_index=EDGE.float(), num_nodes=2), "edge_index must be an integer"),
        (Data(edge_index=EDGE, edge_weight=torch.ones(2), num_nodes=2), "edge_weight must hold"),
        (nx.Graph([(0, 1, {"weight": -1})]), "edge weights must be finite and not negative"),
        (nx.Graph([(0, 1, {"weight": np.nan})]), "edge weights .* got nan"),
        (nx.Graph([(0, 1, {"weight": 1e305})]), "edge weights .* got 1e.305"),
        (nx.Graph([(0, 1, {"weight": "heavy"})]), "edge attribute 'weight' must be a number"),
        (np.ones((3, 4)), "an adjacency matrix must be square"),
        ("graph.txt", "expected a PyG Data"),
        (HeteroData(), "heterogeneous"),
    ],
)
def test_errors_name_the_graph(bad, message, monkeypatch):
    monkeypatch.setattr(convert, "BATCH_SIZE", 400)
    graphs = [nx.path_graph(4)] * 5 + [bad, nx.path_graph(4)]
    for order in (None, [6, 5, 0]):
        with pytest.raises((ValueError, TypeError), match=f"graph 5: {message}"):
            list(iter_batches(graphs, order))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": torch.tensor([1, 0])}, "sorted order"),
        ({"batch": torch.tensor([0, 1])}, "graph 0: .* joins another graph"),
        ({"num_nodes": 10**12}, "exceed the limit"),
        ({"edge_weights": None}, "edge_weights"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_graph(EDGE, **options)


def assert_same(found, expected):
    for name in ("row", "col", "weight", "ptr", "x", "edge_attr"):
        torch.testing.assert_close(getattr(found, name), getattr(expected, name), rtol=0, atol=0)


@pytest.mark.parametrize(
    "later",
    [
        {"keep": ("x", "edge_attr")},
        {"keep": ("x",), "directed": True},
        {"keep": ("x",), "weight": None},
        {"keep": ("x",), "dtype": torch.float64, "directed": True},
    ],
)
def test_converting_first_loses_nothing(later):
    items = [as_data(random_graph(seed, directed=True)) for seed in range(1, 9, 2)]
    for data in items:
        data.x, data.edge_attr = torch.rand(data.num_nodes, 2), torch.rand(data.num_edges, 1)
        data.edge_weight = data.edge_weight.double().numpy() / 3
    expected = as_graph(items, **later)
    assert_same(as_graph(as_graph(items), **later), expected)
    assert_same(as_graph([as_graph(data) for data in items], **later), expected)
    assert_same(as_graph(as_sequence(as_graph(items)), **later), expected)


def test_converting_again_keeps_what_was_asked_for():
    arrows = as_graph(nx.DiGraph([(0, 1, {"weight": 2, "cost": 5})]), directed=True)
    assert matrix_of(arrows, dtype=torch.float64).tolist() == [[0, 2], [0, 0]]
    assert matrix_of(arrows, weight=None).tolist() == [[0, 1], [0, 0]]
    assert matrix_of(as_graph(EDGE, directed=False), directed=True).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="converted without weight='cost'"):
        as_graph(arrows, weight="cost")


def test_from_networkx_keeps_its_weights():
    graph = nx.les_miserables_graph()
    nx.set_edge_attributes(graph, {edge: 1 + len(edge[0]) for edge in graph.edges}, "cost")
    for name in ("weight", "cost", None):
        assert_same(as_graph(from_networkx(graph), weight=name), as_graph(graph, weight=name))
    molecule = as_data(nx.path_graph(3)).update({"weight": torch.tensor([18.0])})
    assert as_graph(molecule).weight.tolist() == [1] * 4


def test_dense_data_is_refused_and_a_batchs_subgraph_is_read():
    ring = as_data(nx.cycle_graph(4))
    with pytest.raises(ValueError, match="ToDense"):
        as_graph(ToDense()(ring.clone()))
    batch = Batch.from_data_list([ring] * 3)
    assert as_graph(batch.subgraph(torch.arange(1, 7))).ptr.tolist() == [0, 3, 6, 6]
    with pytest.raises(ValueError, match="sorted order"):
        as_graph(batch.subgraph(torch.arange(12).flip(0)))


def test_collections_with_other_labels_are_joined_by_name():
    def pair(names):
        table = {"x": torch.eye(2), "edge_attr": torch.eye(2)[:1]}
        return Data(edge_index=EDGE, x_names=names, edge_attr_names=names, **table)

    items = [pair("a=2,a=3"), pair("a=1,a=2"), pair("a=2,a=3")]
    for graphs in (items, Batch.from_data_list(items)):
        graph = as_graph(graphs, keep=("x", "edge_attr"))
        assert graph.x_names == graph.edge_attr_names == "a=1,a=2,a=3"
        assert graph.x.argmax(1).tolist() == [1, 2, 0, 1, 1, 2]
        assert graph.edge_attr.argmax(1).tolist() == [1, 1, 0, 0, 1, 1]
    for other, message in ((pair(None), "graph 1 has no x_names"), (pair("a=1,b"), "lacks 'b'")):
        with pytest.raises(ValueError, match=message):
            as_graph([items[0], other], keep=("x",))


def test_weights_on_another_device_take_a_networkx_graph_there():
    edges = convert._read_one(nx.path_graph(2), {"edge_weight": torch.ones(2, device="meta")})
    assert build._home(edges).type == "meta"


def test_features_and_counts_go_with_a_bare_edge_index():
    index, x, edge_attr = torch.tensor([[0], [1]]), torch.rand(3, 2), torch.tensor([[5.0]])
    graph = as_graph(index, x=x, edge_attr=edge_attr, keep=("x", "edge_attr"))
    assert torch.equal(graph.x, x) and graph.edge_attr.tolist() == [[5], [5]]
    batch = torch.tensor([0, 0, 1])
    assert as_graph(index, batch=batch, num_graphs=3).sizes.tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match="num_graphs is 1, but the input holds 2"):
        as_graph(index, batch=batch, num_graphs=1)
    with pytest.raises(ValueError, match="x= goes with one input"):
        as_graph([index], x=x)
