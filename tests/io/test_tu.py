import shutil

import networkx as nx
import pytest
import torch
from torch_geometric.datasets import TUDataset
from torch_geometric.io import read_tu_data

from tests.files import rings_and_random, write_tu
from w2v_torch import read_graphs
from w2v_torch.io.folds import read_folds


@pytest.fixture
def toy(tmp_path):
    return write_tu(
        tmp_path / "TOY", [nx.path_graph(3), nx.cycle_graph(4), nx.star_graph(2)], [-1, 1, -1]
    )


def test_folder_zip_and_name_agree_with_pyg(tmp_path, monkeypatch):
    folder = write_tu(tmp_path / "TOY", *rings_and_random(4))
    archive = shutil.make_archive(tmp_path / "TOY", "zip", tmp_path, "TOY")
    monkeypatch.setattr(TUDataset, "url", tmp_path.as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    expected, *_ = read_tu_data(str(folder), "TOY")
    for source in (folder, archive, "TOY"):
        graphs = read_graphs(source)
        edges = torch.cat([graph.sort().edge_index for graph in graphs], 1)
        assert torch.equal(edges, expected.edge_index)
        assert torch.equal(torch.cat([graph.x for graph in graphs]), expected.x[:, [0, 5]])
        assert torch.equal(torch.cat([graph.y for graph in graphs]), expected.y)
        assert graphs.classes == [-1, 1]
    with pytest.raises(FileNotFoundError, match="no file or folder OTHER"):
        read_graphs("OTHER")


def test_a_last_graph_without_edges_is_kept(tmp_path):
    graphs = read_graphs(write_tu(tmp_path, [nx.path_graph(3), nx.empty_graph(2)], [0, 1]))
    assert [(graph.num_nodes, graph.num_edges) for graph in graphs] == [(3, 4), (2, 0)]


@pytest.mark.parametrize(
    ("role", "damage", "message"),
    [
        ("A", lambda text: text[:-3], "TOY_A.txt: line 16: expected 2"),
        ("A", lambda text: text[: text.index("9, 8")], "TOY_A.txt: line 13: .*cut short"),
        ("A", lambda text: text + "1, 99\n", "line 17: a node index is out of range"),
        ("A", lambda text: text + "1, 5\n", "line 17: the edge joins two graphs"),
        ("A", lambda text: "a, b\n" + text, "TOY_A.txt: line 1: expected"),
        ("graph_labels", lambda text: text[:-3], "has 2 lines, not 3"),
        ("graph_indicator", lambda text: "2\n" + text[2:], "line 2: graph numbers"),
        ("node_labels", lambda text: "", "TOY_node_labels.txt: it is empty"),
    ],
)
def test_damage_is_named(toy, role, damage, message):
    path = toy / f"TOY_{role}.txt"
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        read_graphs(toy)


@pytest.mark.parametrize("role", ["A", "graph_indicator"])
def test_a_missing_file_is_named(toy, role):
    (toy / f"TOY_{role}.txt").unlink()
    with pytest.raises(ValueError, match=f"_{role}.txt"):
        read_graphs(toy)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"test": [0], "train": [0, 1]}]', "same graph twice"),
        ('[{"test": [3]}]', "3 is not a graph index"),
        ('{"test": [0]}', "expected a list of folds"),
        ('[{"test": [0', "line 1"),
        ('[{"test": [0], "dev": [1]}]', "the key 'dev'"),
        ('[{"test": [0], "test": [1]}]', "'test' twice"),
        ('[{"test": [0], "val": [1], "model_selection": [{"valid": [2]}]}]', "twice"),
    ],
)
def test_bad_fold_files(tmp_path, content, message):
    (tmp_path / "folds.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_folds(tmp_path / "folds.json", 3)


@pytest.mark.parametrize("separator", ["\t", ";", " "])
def test_other_separators_and_blank_lines(toy, separator):
    expected, path = read_graphs(toy), toy / "TOY_A.txt"
    path.write_text(path.read_text().replace(", ", separator).replace("\n", ",\n \n"))
    assert all(
        torch.equal(a.edge_index, b.edge_index)
        for a, b in zip(expected, read_graphs(toy), strict=True)
    )


def test_columns_are_named_and_only_labels_that_occur_get_one(toy):
    (toy / "TOY_node_attributes.txt").write_text("0.1, 2\n" * 10)
    (toy / "TOY_edge_labels.txt").write_text("-1\n7\n" * 8)
    graph = read_graphs(toy)[0]
    assert graph.x_names == "attribute0,attribute1,label0=0,label0=5"
    assert graph.edge_attr_names == "label0=-1,label0=7"
    assert torch.equal(graph.x, torch.tensor([[0.1, 2, 0, 1], [0.1, 2, 1, 0], [0.1, 2, 0, 1]]))


def test_timestamps_keep_their_digits(toy):
    times = [1_700_000_000 + k for k in range(10)]
    (toy / "TOY_node_attributes.txt").write_text("".join(f"{time}.0\n" for time in times))
    assert torch.cat([graph.x[:, 0] for graph in read_graphs(toy)]).tolist() == times


def test_classes_and_graph_attributes_are_both_kept(toy):
    (toy / "TOY_graph_attributes.txt").write_text("0.5\n1.5\n2.5\n")
    graph = read_graphs(toy)[1]
    assert (graph.y.tolist(), graph.label, graph.graph_attr.tolist()) == ([1], "1", [[1.5]])


@pytest.mark.parametrize("lines", ["0, 1\n0, 1, 5, 2\n", "0, 1, 5, 2\n0, 1\n"])
def test_temporal_labels_of_uneven_length_are_named(toy, lines):
    (toy / "TOY_node_labels.txt").write_text(lines * 5)
    with pytest.raises(ValueError, match=r"node_labels.txt: .*line 2.*temporal labels"):
        read_graphs(toy)


@pytest.mark.parametrize("key", ["validation", "valid", "val"])
def test_a_validation_part_is_never_trained_on(tmp_path, key):
    (tmp_path / "folds.json").write_text(f'[{{"test": [0], "{key}": [2]}}]')
    assert [part.tolist() for part in read_folds(tmp_path / "folds.json", 3)[0]] == [[1], [2], [0]]
