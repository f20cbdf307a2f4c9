import networkx as nx
import pytest

from tests.files import write_folder
from w2v_torch import read_graphs


@pytest.fixture
def read(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text("1 2\n2 3\n")

    def run(table):
        (tmp_path / "labels.csv").write_text(table)
        return read_graphs(tmp_path, labels=tmp_path / "labels.csv")

    return run


@pytest.mark.parametrize(
    "table",
    ["file,gap\nz,9\na,0.5\nb,-2\nc,1e1\n", "file;gap\nc.txt;10\nb.txt;\u22122,0\na.txt;0,50\n"],
)
def test_fractions_are_targets(read, table):
    graphs = read(table)
    assert [graph.y.item() for graph in graphs] == [0.5, -2, 10]
    assert (graphs.classes, graphs.targets) == (None, ["gap"])


def test_whole_numbers_are_classes_however_they_are_written(read):
    graphs = read("a,10.0\nb,9\nc,10\n")
    assert graphs.classes == ["9", "10"]
    assert [(g.name, g.label, g.y.item()) for g in graphs[:2]] == [
        ("a.txt", "10", 1),
        ("b.txt", "9", 0),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,1\nb,NA\nc,2\n", "line 2: 'NA' is a missing label"),
        ("a;1,250\nb;7\nc;2\n", "line 1: .* decimals or thousands"),
        ("a;3\nb;12.000\nc;2\n", "line 2: .* decimals or thousands"),
        ("a,0.5\nb,1.5\nc,#DIV/0!\n", "line 3: '#DIV/0!' is not a number"),
        ("a,1\nb,\nc,2\n", "no class for b.txt"),
    ],
)
def test_doubtful_labels_are_named(read, table, message):
    with pytest.raises(ValueError, match=message):
        read(table)


def test_classes_that_differ_only_in_case_are_pointed_out(read):
    with pytest.warns(UserWarning, match="'Ring' and 'ring'"):
        read("a,ring\nb,Ring\nc,tree\n")


def test_a_label_table_is_not_taken_for_a_graph(read, tmp_path):
    read("a,x\nb,y\nc,x\n")
    with pytest.raises(ValueError, match=r"labels\.csv"):
        read_graphs(tmp_path)


def test_files_may_be_named_after_their_nodes(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text("a b\nb c\nc a\n")
    assert len(read_graphs(tmp_path)) == 3


def test_row_numbers_are_not_taken_for_the_names_of_numbered_graphs(tmp_path):
    folder, table = write_folder(tmp_path / "D", []), tmp_path / "labels.csv"
    for k in range(3):
        (folder / f"{k}.txt").write_text("7 8\n8 9\n")
    table.write_text(",file,label\n0,2.txt,c\n1,0.txt,a\n2,1.txt,b\n")
    assert [graph.label for graph in read_graphs(folder, labels=table)] == ["a", "b", "c"]
    table.write_text("label,id\n0,1\n1,2\n2,0\n")
    assert [graph.label for graph in read_graphs(folder, labels=table)] == ["2", "0", "1"]
    table.write_text("row,file,label\n0,2,c\n1,0,a\n2,1,b\n")
    with pytest.raises(ValueError, match="columns 1 and 2 may each name"):
        read_graphs(folder, labels=table)


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for name in ("a.1", "b"):
        write_folder(tmp_path / name, [nx.path_graph(3)])
    files, table = sorted(tmp_path.glob("*/*")), tmp_path / "labels.csv"
    table.write_text("b/g00.txt,y\na.1/g00,x\n")
    graphs = read_graphs(files, labels=table)
    assert [(g.name, g.label) for g in graphs] == [("a.1/g00.txt", "x"), ("b/g00.txt", "y")]
    table.write_text("g00.txt,y\n")
    with pytest.raises(ValueError, match="no class for"):
        read_graphs(files, labels=table)
