"""GraphML and GML attributes as ``x`` and ``edge_attr``."""

import networkx as nx
import pytest

from w2v_torch import read_graphs
from w2v_torch.io.parsed import ReadOptions
from w2v_torch.io.read import read_collection


@pytest.fixture(params=[nx.write_graphml, nx.write_gml])
def write(request, tmp_path):
    def run(graph, name="g"):
        request.param(graph, tmp_path / name)
        return tmp_path / name

    return run


def typed(kinds, kind=nx.Graph):
    graph = kind()
    graph.add_nodes_from((k, {"kind": own, "mass": 1.5 * k}) for k, own in enumerate(kinds))
    graph.add_edge(2, 1, bond="double", length=2.0)
    graph.add_edge(0, 1, bond="single", length=1.0)
    return graph


def test_words_are_one_hot_and_numbers_stay(write):
    lonely = nx.Graph([])
    lonely.add_node(0, mass=9.0)
    paths = [write(typed(["a,b", "c", "c"])), write(lonely, "h")]
    first, second = read_graphs(
        paths, node_features=["mass", "kind"], edge_features=["bond", "length"]
    )
    assert first.x_names == second.x_names == "mass,kind=,kind=a%2Cb,kind=c"
    assert first.x.tolist() == [[0, 0, 1, 0], [1.5, 0, 0, 1], [3, 0, 0, 1]]
    assert second.x.tolist() == [[9, 1, 0, 0]] and second.edge_attr.shape == (0, 3)
    assert first.edge_attr_names == "bond=double,bond=single,length"
    assert first.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert first.edge_attr.tolist() == [[0, 1, 1]] * 2 + [[1, 0, 2]] * 2


def test_arrows_and_parallel_edges(write):
    graph = typed("abc", nx.MultiDiGraph)
    graph.add_edge(0, 1, bond="double", length=4.0)
    (found,) = read_graphs(write(graph), edge_features=["bond", "length"], directed=True)
    assert found.edge_index.tolist() == [[0, 2], [1, 1]]
    assert found.edge_attr.tolist() == [[1, 1, 2.5], [1, 0, 2]]


def test_a_kind_once_settled_holds_for_other_files(write):
    options = read_graphs(write(typed("abc")), node_features=["kind", "mass"]).options
    assert options == ReadOptions(node_features=["kind:category", "mass:number"])
    (coded,) = read_collection(write(typed([1, 2, 2])), options)
    assert coded.x_names == "kind=1,kind=2,mass"


@pytest.mark.parametrize(
    ("kinds", "choice", "message"),
    [
        ("abc", "colour", "no such attribute, only .*'kind'"),
        (["1", "x", "2"], "kind", "g: (node 2|line 8): 'kind' is 'x', .*kind:category"),
        ([1.0, float("inf"), 2.0], "kind", "not a finite number"),
    ],
)
def test_doubtful_attributes_are_refused(write, kinds, choice, message):
    with pytest.raises(ValueError, match=message):
        read_graphs(write(typed(kinds)), node_features=choice)


def test_graphml_defaults_and_other_formats(tmp_path):
    graph = nx.path_graph(2)
    graph.graph["node_default"], graph.nodes[0]["size"] = {"size": 7}, 1
    nx.write_graphml(graph, tmp_path / "g")
    assert read_graphs(tmp_path / "g", node_features="size")[0].x.tolist() == [[1], [7]]
    (tmp_path / "g").write_text("1 2\n2 3\n")
    with pytest.raises(ValueError, match="only to GraphML and GML"):
        read_graphs(tmp_path / "g", node_features="size")
