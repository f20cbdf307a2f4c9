import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.io

from tests.graphs import dense, weighted
from w2v_torch import read_graphs
from w2v_torch.graph import as_graph

GRAPH = weighted(nx.disjoint_union(nx.lollipop_graph(4, 2), nx.empty_graph(1)))
WRITERS = {
    "mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
    "gml": nx.write_gml,
    "graphml": nx.write_graphml,
    "net": nx.write_pajek,
}


def matrix(path, **options):
    (data,) = read_graphs(path, **options)
    graph = as_graph(data, directed=True)
    out = np.zeros((graph.num_nodes, graph.num_nodes))
    out[graph.row, graph.col] = graph.weight
    return out


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("suffix", WRITERS)
def test_formats_with_any_name_line_end_and_compression(tmp_path, suffix, directed):
    graph = nx.DiGraph(GRAPH) if directed else GRAPH
    graph.remove_edges_from([(0, 1)] * directed)
    WRITERS[suffix](graph, path := tmp_path / f"g.{suffix}")
    windows = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "g.gz").write_bytes(gzip.compress(windows))
    for source in (path, tmp_path / "g.gz"):
        np.testing.assert_allclose(matrix(source, directed=True), dense(graph), rtol=1e-6)
    np.testing.assert_array_equal(matrix(path, weight=None), dense(GRAPH) > 0)


@pytest.mark.parametrize("suffix", ["mtx", "gml", "graphml"])
def test_truncated_files_are_refused(tmp_path, suffix):
    WRITERS[suffix](GRAPH, path := tmp_path / f"g.{suffix}")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    with pytest.raises(ValueError, match=f"g.{suffix}: "):
        read_graphs(path)


def test_gml_without_labels_and_with_repeated_edges(tmp_path):
    edge = "edge [ source 7 target 9 value 2 ]"
    (tmp_path / "g").write_text(
        f'Creator "x"\ngraph\n[ node [ id 7 ] node [ id 9 ] {edge} {edge} ]'
    )
    assert matrix(tmp_path / "g").tolist() == [[0, 4], [4, 0]]


def test_pajek_with_comments_equal_labels_and_unlisted_vertices(tmp_path):
    text = '% a\n*Vertices 5\n1 "a b"\n2 "a b"\n\n*Arcs\n% b\n1 2 3 c Blue\n*Edgeslist\n2 3 4\n'
    (tmp_path / "g.net").write_text(text)
    assert read_graphs(tmp_path / "g.net")[0].node_names == ["a b", "a b", "3", "4", "5"]
    found = matrix(tmp_path / "g.net", directed=True)
    assert (found[0, 1], found[1, 0], found[2, 1], found[1, 3], found.sum()) == (3, 0, 1, 1, 7)


def test_graph6_holds_many_graphs(tmp_path):
    graphs = [nx.petersen_graph(), nx.empty_graph(3)]
    (tmp_path / "g.g6").write_bytes(b"".join(nx.to_graph6_bytes(g, header=False) for g in graphs))
    found = read_graphs(tmp_path / "g.g6")
    assert [(graph.num_nodes, graph.num_edges) for graph in found] == [(10, 30), (3, 0)]
    assert found.names == ["g.g6:0", "g.g6:1"]


BANNER = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = BANNER.replace("general", "symmetric")


def gml(edges, extra=""):
    return f"graph [ {extra}\nnode [ id 1 ] node [ id 2 ]\n{edges} ]"


def graphml(graphs, keys=""):
    keys += '<key id="w" for="edge" attr.name="weight" attr.type="double"><default/></key>'
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}{graphs}</graphml>'


def pair(direction="directed", weight="150", extra=""):
    edge = f'<edge source="a" target="b" {extra}><data key="w">{weight}</data></edge>'
    nodes = '<node id="a"><data key="f"> true </data></node><node id="b"/>'
    return f'<graph edgedefault="{direction}">{nodes}{edge}</graph>'


@pytest.mark.parametrize(
    "content",
    [
        BANNER + "2 2 1\n1 2 1.5D+02\n",
        BANNER + "% a title\n% 2 2 1\n1 2 150\n",
        BANNER + "% 2 2 1\n2 2 1 % rows, columns, entries\n\n1 2 150",
        "%%MatrixMarket matrix array real general\n2 2\n0\n0.0\n150\n0\n",
        gml("edge [ source 1 target 2 weight 15e+01 ]", "directed 1"),
        gml('edge [ source 1 target 2 weight 150 score Inf note "a ]\n\nb" ]', "directed 1"),
        gml("edge [ source 1 target 2 value 150.0 directed 1 ] # one\n", "Creator Gephi"),
        graphml(pair(weight=" 150 "), '<key id="f" for="node" attr.type="boolean"/>'),
        graphml(pair("undirected", extra='directed="true"')),
        "*Partition p\n*Vertices 2\n1\n2\n*Network n\n*Vertices 2\n*Arcs\n1 2 150\n",
        "*Vertices 2\n*Arcs\n1 2 150\n*Vector v\n*Vertices 2\n0.5\n0.1\n",
        "*Network n\n*Description a test\nof two lines\n*Vertices 2\n*Arcs\n1: 1 2 150\n",
        '*Vertices 2\n*Matrix :1 "likes"\n0 150\n0 0\n',
    ],
)
def test_spellings_of_one_arc(tmp_path, content):
    (tmp_path / "g").write_text(content)
    assert matrix(tmp_path / "g", directed=True).tolist() == [[0, 150], [0, 0]]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        SYMMETRIC + "2 2 1\n2 1 150\n",
        SYMMETRIC + "2 2 2\n2 1 150\n1 2 150\n",
        "%%MatrixMarket matrix array real symmetric\n2 2\n0\n150\n0\n",
        gml("edge [ source 1 target 2 weight 100 ] edge [ source 2 target 1 weight 50 ]"),
        graphml(pair("undirected")),
        graphml(pair(extra='directed="false"')),
        "*Vertices 2\n*Edges\n1 2 100\n2 1 50\n",
        "*Vertices 2 1\n*Matrix\n150\n",
    ],
)
def test_spellings_of_one_edge(tmp_path, content, directed):
    (tmp_path / "g").write_text(content)
    assert matrix(tmp_path / "g", directed=directed).tolist() == [[0, 150], [150, 0]]


def test_pajek_matrix_of_two_modes(tmp_path):
    (tmp_path / "g.net").write_text("*Vertices 5 2\n*Matrix\n1 0 2\n0 3 0\n")
    expected = np.zeros((5, 5))
    expected[:2, 2:] = [[1, 0, 2], [0, 3, 0]]
    np.testing.assert_array_equal(matrix(tmp_path / "g.net"), expected + expected.T)


def test_graphml_with_a_graph_in_a_node(tmp_path):
    outer = f'<node id="c"/><node id="group">{pair()}</node><edge source="c" target="a"/>'
    (tmp_path / "g").write_text(graphml(f'<graph edgedefault="directed">{outer}</graph>'))
    assert read_graphs(tmp_path / "g")[0].node_names == ["c", "group", "a", "b"]
    found = matrix(tmp_path / "g", directed=True)
    assert (found[0, 2], found[2, 3], found.sum()) == (1, 150, 151)


@pytest.mark.parametrize(
    "content",
    [
        graphml(pair(weight="1") + pair(weight="2")),
        "\n".join(gml(f"edge [ source 1 target 2 weight {weight} ]") for weight in (1, 2)),
        "".join(f"*Network n\n*Vertices 2\n*Edges\n1 2 {weight}\n" for weight in (1, 2)),
    ],
)
def test_every_graph_of_a_file_is_read_and_named(tmp_path, content):
    (tmp_path / "g").write_text(content)
    graphs = read_graphs(tmp_path / "g")
    assert graphs.names == ["g:0", "g:1"]
    assert [graph.edge_weight.tolist() for graph in graphs] == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.mtx", BANNER + "1000000000000 1000000000000 1\n1 2 1\n", "past the limit"),
        ("g.mtx", BANNER + "5 5 1000000000\n1 2 1\n", "too short"),
        ("g.mtx", BANNER + "2 3 1\n1 2 1\n", "not an adjacency matrix"),
        ("g.mtx", BANNER + "2 2 1\n1 2 -1\n", "negative.*--weight none"),
        ("g.net", "*Vertices 1000000000000\n", "past the limit"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: vertex '3'"),
        ("g.net", "*Vertices 2\n*Edges\n1\n", "line 3: it is incomplete"),
        ("g.mtx", BANNER + "2 2 1\n1 2 1\n2 1 1\n", "too long"),
        ("g.mtx", BANNER + "2 2 1\n1 2 1,5\n", "line 3: the weight '1,5'"),
        ("g.mtx", BANNER + "2 2 1\n0 1 1\n", "line 3: .*from 1 to 2"),
        ("g.mtx", BANNER + f"2 2 1\n1 {10**20} 1\n", "line 3 "),
        ("g.mtx", BANNER.replace("real", "integer") + f"2 2 1\n1 2 {10**20}\n", "line 3: .*64"),
        ("g.mtx", BANNER.replace("real", "pattern") + "2 2 1\n1 2 7\n", "line 3 .*--weight none"),
        ("g.mtx", BANNER, "size line"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 NaN\n", "line 3: the weight 'NaN'"),
        ("g.net", "*Vertices 4\n*Edges\n1 2 3 4\n", "line 3 holds several numbers"),
        ("g.net", "*Vertices 2\n*Edges 2\n1 2\n", "line 2 declares 2 links"),
        ("g.net", "*Vertices 2\n*Matrix\n0 1\n", "line 2: .*not 2 x 2"),
        ("g.net", "*Vertices 2\n1 a\n2 b\n1 2\n", "line 4 lists vertex 1 again"),
        ("g.net", "*Partition p\n*Vertices 2\n1\n2\n", "no graphs"),
        ("g.gml", gml("edge [ source 1 target 3 ]"), "line 3: .*'3', which is not a node"),
        ("g.gml", gml("edge [ source 1 target 2 weight NaN ]"), "line 3: the weight 'NaN'"),
        ("g.gml", gml("edge [ source 1 target 2 weight 1 5 ]"), "line 3 is not a GML key"),
        ("g.gml", gml("") + " edge [ source 1 target 2 ]", "line 3: .*outside any graph"),
        ("g.gml", gml("node [ id 1 ]"), "line 3: .*repeated"),
        ("g.graphml", graphml(pair(weight="NaN")), "edge 1: the weight 'NaN'"),
        ("g.graphml", graphml('<graph parse.nodes="2"><node id="a"/></graph>'), "declares 2"),
        ("g.graphml", graphml("<graph><hyperedge/></graph>"), "hyperedge"),
        ("g.g6", ":Fa@x^\n", "seems to be sparse6"),
        ("g.g6", "IheA@GUAo\nIheA\n", "line 2"),
        ("g.graphml", '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><graphml/>', "entities"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        read_graphs(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "nodes", "lines"),
    [
        ("wiki-Vote.txt", 7115, 103_689),
        ("lastfm_asia.csv", 7624, 27_806),
        ("bitcoin_otc.csv", 5881, 35_592),
        ("ca-GrQc.mtx", 5242, 14_496),
        ("luxembourg.mtx", 114_599, 119_666),
        ("power.gml", 4941, 6594),
        ("polblogs.gml", 1490, 19_090),
        ("caida.edges.gz", 190_914, 607_610),
    ],
)
def test_published_networks(data, name, nodes, lines):
    graphs = read_graphs(data / "networks" / name, weight=None if "bitcoin" in name else "auto")
    assert graphs[0].num_nodes == nodes
    assert f" {lines:,} " in graphs.summary
