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
