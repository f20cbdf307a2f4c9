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
