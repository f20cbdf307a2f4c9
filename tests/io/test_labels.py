import pytest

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
