import gzip

import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch

from w2v_torch import read_graphs
from w2v_torch.io import text


@pytest.fixture
def read(tmp_path):
    def edges(content, name="out.graph", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (graph,) = read_graphs(tmp_path / name, **options)
        weights = [1] * graph.num_edges if graph.edge_weight is None else graph.edge_weight.tolist()
        pairs = [tuple(graph.node_names[k] for k in pair) for pair in graph.edge_index.T]
        keep = options.get("directed")
        return {p: w for p, w in zip(pairs, weights, strict=True) if keep or p[0] <= p[1]}

    return edges


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3\n1 3\n3 4",
        "  1\t 2 \n2   3\n\n\n1 3\n3 4\n\n",
        "\ufeff1,2\r\n2,3\r\n1,3\r\n3,4\r\n",
        "1;2;\r2;3;\r1;3;\r3;4;\r;;\r",
        '"Source", "Target"\n"1", "2"\n"2", "3"\n"1", "3"\n"3", "4"\n',
        "# a comment, with commas\n% another\n1 2 # first\n2 3\n# more\n1 3\n3 4\n",
        "My network,\n,\nleft,right\n1,2\n2,3\n1,3\n3,4\n",
        "A small test network\nu v\n1 2\n2 3\n1 3\n3 4\n",
        ",source,target\n0,1,2\n1,2,3\n2,1,3\n3,3,4\n",
        "sep=;\nid_1;id_2\n1;2\n2;3\n1;3\n3;4\n",
        "Id,Target,Source,Type\n7,2,1,Undirected\n8,3,2,Undirected\n9,3,1,Undirected\n6,4,3,x\n",
        "1 2 {}\n2 3 {}\n1 3 {'color': 'red', 'a': 1}\n3 4 {}\n",
        "1,2.0\n2,3.0\n1,3.0\n3,4.0\n",
        "1,2\n2e+00,3\n1,3\n3,4.000E+00\n",
        "1 2\n2 1\n1 2\n2 3\n1 3\n4 3\n",
    ],
)
def test_spellings_of_one_graph(read, content):
    assert read(content) == {("1", "2"): 1, ("2", "3"): 1, ("1", "3"): 1, ("3", "4"): 1}


@pytest.mark.parametrize(
    "content",
    [
        "a b 0.5\nb c 2\n",
        "a b 0,5\nb c 2,0\n",
        "a;b;0,5\nb;c;2\n",
        "Weight,from,to,timestamp\n.5,a,b,1\n2e0,b,c,2\n",
        "left\tright\tWEIGHT\na\tb\t0.5\nb\tc\t2\n",
        "a b {'weight': 0.5}\nb c {'x': 1, 'weight': np.float64(2.0)}\n",
        "a b 0.25\na b 0.25\nb c 1\nc b 3\n",
    ],
)
def test_spellings_of_weights(read, content):
    assert read(content) == {("a", "b"): 0.5, ("b", "c"): 2}


def test_names_stay_as_typed(read):
    assert set(read("a,\u00e9\nb,e\u0301\n")) == {("a", "\u00e9"), ("b", "\u00e9")}
    assert set(read("007,7\n7,1000000000000\n")) == {("007", "7"), ("1000000000000", "7")}
    assert set(read('NA,null\nnull,"Doe, J"\n')) == {("NA", "null"), ("Doe, J", "null")}
    assert set(read("NA 1\n1 2\n2 3\n")) == {("1", "NA"), ("1", "2"), ("2", "3")}
    assert set(read("New York\tRome\nRome\tOslo\n")) == {("New York", "Rome"), ("Oslo", "Rome")}


def test_konect_keeps_the_two_sides_apart(read):
    assert set(read("% bip unweighted\n1 1\n1 2\n")) == {
        ("left 1", "right 1"),
        ("left 1", "right 2"),
    }


def test_gzip_and_direction(read):
    assert read(gzip.compress(b"2 1\n2 3\n"), "g.gz", directed=True) == {
        ("2", "1"): 1,
        ("2", "3"): 1,
    }


@pytest.mark.parametrize(
    ("content", "message", "option", "count"),
    [
        ("left,right\na,b\nb,c\n", "line 1 .* --header", {"header": True}, 2),
        ("x,y\na,b\nb,c\n", "line 1 .* --no-header", {"header": False}, 3),
        (
            "1,2,4,1289241912\n2,3,-1,1289241942\n",
            "negative.*timestamps.*--weight",
            {"weight": None},
            2,
        ),
        ("1 2 1289241912\n2 3 1289241942\n", "timestamps.*--weight", {"weight": 3}, 2),
        ("source,target,km\n1,2,5\n2,3,6\n", "'km'.*--weight", {"weight": "KM"}, 2),
        ("1 2 1\n# c\n2 3 -1\n", "line 3: .*negative.*--weight none", {"weight": None}, 2),
        ("#a,#b\nc,#a\nc,d\n", "line 1: .*--comments", {"comments": ""}, 3),
        ("é,b\nb,c\n".encode("latin-1"), "--encoding", {"encoding": "latin-1"}, 2),
        ("1,2\n2,3\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, 2),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, content, message, option, count):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert len(read(content, **option)) == count


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("source,target\n", "no edges"),
        ("source,weight\na,1\nb,2\n", "two node columns"),
        ("1 2\n2 3\n3", "line 3 does not name two nodes"),
        ("1 2 1\n2 3 1\n3 4", "line 3: there is no weight"),
        ("1 2 1\n2 3 nan\n", "line 2: .*not a finite number"),
        ("1;2;1,200\n2;3;5\n", "line 1: .*thousands"),
        ("a b\nb New York\nb c\n", "line 2 .* has a different number of fields"),
        ("from,to\n1,2\nfrom,to\n2,3\n", "line 3 repeats the header"),
        ("1 2\n" * 300 + "1 2 3\n", "line 301"),
    ],
)
def test_broken_files_name_the_line(read, content, message):
    with pytest.raises(ValueError, match=f"out.graph: .*{message}"):
        read(content)


def test_truncated_and_oversized_gzip(read, monkeypatch):
    packed = gzip.compress(b"1 2\n" * 1000)
    with pytest.raises(ValueError, match="truncated"):
        read(packed[:-10], "g.gz")
    monkeypatch.setattr(text, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        read(packed, "g.gz")


def test_a_folder_with_a_label_table(tmp_path):
    for size in (3, 4, 5):
        nx.write_edgelist(nx.path_graph(size), tmp_path / f"g{size}.txt")
    table = tmp_path / "labels.csv"
    table.write_text("class;file\nodd;g5\neven;g4.txt\nodd;g3\n")
    graphs = read_graphs(tmp_path, labels=table)
    assert graphs.names == ["g3.txt", "g4.txt", "g5.txt"]
    assert [graphs.classes[graph.y] for graph in graphs] == ["odd", "even", "odd"]
    assert graphs.summary == "3 graphs, 12 nodes, 9 undirected edges; unweighted; 2 classes"
    table.write_text("g3,a\ng4,b\n")
    with pytest.raises(ValueError, match=r"no class for g5\.txt"):
        read_graphs(tmp_path, labels=table)


@pytest.mark.parametrize("delimiter", " \t,")
@pytest.mark.parametrize("opening", ["", "# made by hand\n% two comments\n"])
def test_plain_integers_are_read_as_any_other_table(tmp_path, monkeypatch, delimiter, opening):
    rows = [(9, 10), (10**12, 9), (0, 10), (10, 9), (7, 7)]
    (path := tmp_path / "g").write_text(opening + "\n".join(f"{a}{delimiter}{b}" for a, b in rows))
    table = read_graphs(path, columns=[1, 2], header=False)
    monkeypatch.delattr("w2v_torch.io.edgelist.read_table")
    plain = read_graphs(path)
    assert plain.summary == table.summary
    assert plain[0].node_names == table[0].node_names == ["0", "7", "9", "10", "1000000000000"]
    assert plain[0].edge_index.tolist() == table[0].edge_index.tolist()


RING = "1 2\n2 3\n3 4\n4 1\n1 3\n"
RING_EDGES = dict.fromkeys([("1", "2"), ("2", "3"), ("3", "4"), ("1", "4"), ("1", "3")], 1)


def test_networkx_grids_and_attributes(read):
    grid = nx.grid_2d_graph(4, 4)
    lines = "\n".join(nx.generate_edgelist(grid))
    assert set(read(lines)) == {(str(u), str(v)) for u, v in grid.edges}
    lines = "a b {'note': \"'weight': 9\", 'cost': 3}\nb c {'in': {'weight': 5}, 'weight': 2}\n"
    assert read(lines) == {("a", "b"): 1, ("b", "c"): 2}
    assert read(lines, weight="cost") == {("a", "b"): 3, ("b", "c"): 1}


@pytest.mark.parametrize(
    "content",
    [
        "id,u,v,weight\n7,a,b,0.5\n8,b,c,2\n",
        '"from" "to" "weight"\n"1" "a" "b" 0.5\n"2" "b" "c" 2\n',
        "Unnamed: 0,left,right,weight\n4,a,b,0.5\n9,b,c,2\n",
        "a,b,weight\na,b,0.5\nb,c,2\n",
        "start,end,from,to,weight\nMay,June,a,b,0.5\nMay,July,b,c,2\n",
        'source,target,note,weight\na,b,"two\nlines",0.5\nb,c,,2\n',
        "# weight source target\n0.5 a b\n2 b c\n",
        "a b 5D-01\nb c 2\n",
    ],
)
def test_the_header_says_which_columns_are_nodes(read, content):
    assert read(content) == {("a", "b"): 0.5, ("b", "c"): 2}


@pytest.mark.parametrize(
    ("template", "opening", "message", "options"),
    [
        ("{u} pp {v}", "", "line 1 .*which two", {"columns": [1, 3]}),
        ("{k};{v};{u}", "", "line 1 .*which two", {"columns": [3, 2]}),
        ("0.5 {u} {v}", "", "line 1 .*fractions", {"columns": [2, 3], "weight": None}),
        ("e{k},{u},{v}", "from,to\n", "line 2 .*one field more", {"columns": [2, 3]}),
        ("{k}7,{u},{v}", "id,x,y\n", "line 2 .*which two", {"columns": ["x", "y"]}),
        ("db,{u},{v}", "source,from,to\n", "several sources", {"columns": ["from", "to"]}),
        ("{u},{v}", "0,1\n", "line 1 .*pandas", {"header": True}),
        ("{u}\t{v}\t1", "0\t1\t2\n", "line 1 .*pandas", {"header": True}),
        ("{u} {v}", "4 5\n", "line 1 .*numbers of nodes and edges", {"header": True}),
        ("{u} {v} 1", "4 4 5\n", "line 1 .*numbers of nodes and edges", {"header": True}),
        ("{u} {v}", "4\n", "line 1 .*--header", {"header": True}),
        ("{u} {v}", "Nodes 4\n", "line 1 .*--header", {"header": True}),
        ("{u} {v} 199{k}", "", "line 1 .*years", {"weight": None}),
        ("{u} {v} 2020011{k}", "", "line 1 .*dates", {"weight": None}),
        ("{u} {v} 2020-01-1{k}", "", "line 1 .*which two", {"columns": [1, 2]}),
        ("{u} {v}", "# Nodes: 4 Edges: 9\n", "line 1 declares .*--comments", {"comments": "#"}),
        ("{u} {v}", "% sym\n% 5 3 3\n", "line 2 declares .*--comments", {"comments": "%"}),
    ],
)
def test_unexplained_fields_name_their_flag(read, template, opening, message, options):
    rows = [line.split() for line in RING.splitlines()]
    content = opening + "\n".join(template.format(k=k, u=u, v=v) for k, (u, v) in enumerate(rows))
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **options) == RING_EDGES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("(0, 0) (0, 1)\n(0, 0) (1, 0)\n", "--delimiter"),
        ("(0, 1)\n(1, 2)\n", "line 1 .*brackets"),
        ("Ann Lee Bob Ray\nAnn Lee Cy Fox\n", "line 1 .*which two of its 4 fields"),
        ("Ann Room 2 {}\nAnn Room 3 {}\n", "line 1: .* is not two names"),
        ("a pp b\nb pp c\n", "line 1 .*--columns"),
        ("x,1 y,2\nx,1 z,3\n", "blanks or at ','; pass --delimiter"),
        ("node1 node2\nnode2 node3\n", "line 1 .*--no-header"),
        ("a b\nstart end\nc d\n", "line 2 .*--no-header"),
        ("source,target\n" + RING.replace(" ", ",") + "Total,115\n", "line 7 .*footer"),
        ("a,b\nb,c\nTotal,2\n", "line 3 .*footer"),
        ("from to\nid id\n" + RING, "line 2 .*--header"),
        (RING + "Part two\n" + RING, "line 6 .*only word"),
        (RING + "3 NA\n4 NA\n", "line 6 .*lacks a node's number"),
        (RING + "(5 rows)\n", "line 6 .*footer"),
        ("a,b\nb,Room # 5\n", "line 2: .*--comments"),
        ("#tag b\nb c\nc d\n", "line 1: .*--comments"),
        ('from,to,note\na,b,"open\nb,c,x\n', "line 2 has a stray quote"),
        ("from,to\n1,2\n2,3,4\n3,1\n", "line 3 .*different number of fields"),
        ("1 2 1e-400\n2 3 1\n", "line 1: .*too small"),
        ("1 2 1e308\n1 2 1e308\n", "to 1e.300"),
        ("0 1 1\n1 0 1\n1 1 0\n", "adjacency matrix"),
        (",a,b\na,0,1\nb,1,0\n", "adjacency matrix"),
        ("3 3\n70 80\n80 90\n70 90\n", "line 1 .*numbers of nodes and edges"),
        ("1: 2 3\n2: 1 3\n3: 1 2\n", "ends in ':'"),
        ("[[0, 1], [1, 2]]", "seems to be JSON"),
        ('{"source": 1, "target": 2}\n', "seems to be JSON"),
        ("CC(=O)O,1\nc1ccccc1,0\nCCN,0\n", "SMILES"),
        ("file,size\na,1\nb,2\nc,1\n", "one row for each item"),
        (nx.to_sparse6_bytes(nx.petersen_graph(), header=False), "seems to be sparse6"),
        ("p edge 3 2\ne 1 2\ne 2 3\n", "seems to be DIMACS"),
        ("digraph {\n a -> b\n}\n", "seems to be Graphviz"),
        ('<?xml version="1.0"?>\n<gexf/>', "<gexf>"),
    ],
)
def test_other_tables_are_not_taken_for_edges(read, content, message):
    with pytest.raises(ValueError, match=f"out.graph: .*{message}"):
        read(content)


def test_declared_counts_hold(tmp_path):
    (path := tmp_path / "g").write_text("6 5\n" + RING)
    assert read_graphs(path, header=True)[0].node_names == list("123456")
    path.write_text("# Nodes: 6 Edges: 5\n" + RING)
    assert read_graphs(path)[0].num_nodes == 6
    path.write_text("4 6\n" + RING)
    with pytest.raises(ValueError, match="line 1 declares 4 nodes and 6 edges"):
        read_graphs(path, header=True)


@pytest.mark.parametrize(
    "content",
    [
        "% sym positive\n1 2\t3\n",
        "# Undirected graph: ../g.txt\n1\t2\t3\n",
        "Source,Target,Type,Weight\n1,2,Undirected,3\n",
    ],
)
def test_lists_that_call_themselves_undirected_go_both_ways(read, content):
    assert read(content, directed=True) == {("1", "2"): 3, ("2", "1"): 3}


@pytest.mark.parametrize("unit", [1e-50, 1e-42, 1e38, 1e299])
def test_weights_past_float32_are_kept(read, unit):
    found = read(f"a b {unit}\nb c {3 * unit}\nc b {5 * unit}\n")
    assert found == pytest.approx({("a", "b"): unit, ("b", "c"): 4 * unit}, rel=1e-15, abs=0)


def test_weighted_and_unweighted_files_share_a_batch(tmp_path):
    (tmp_path / "a").write_text("1 2\n")
    (tmp_path / "b").write_text("1 2 0.5\n2 3 0\n")
    graphs = read_graphs(tmp_path)
    weight = Batch.from_data_list(graphs).edge_weight
    assert weight.dtype == torch.float32 and weight.tolist() == [1, 1, 0.5, 0.5]
    assert "1 of weight zero left out" in graphs.summary and "merged" not in graphs.summary
