"""The reproductions' quick mode, and their statistics against independent ones."""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from w2v_torch.nn import Walk2Vec

FOLDER = Path(__file__).parents[1] / "scripts/reproduce"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    def run(name, *parts):
        flags = "--quick", "--workers=1", f"--output={tmp_path}"
        monkeypatch.setattr(sys, "argv", [name, *parts, *flags])
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        return tmp_path / "quick"

    return run


def numbers(table, row):
    [line] = [line for line in table.read_text("utf-8").splitlines() if f"| {row} |" in line]
    return [float(cell) for cell in re.findall(r"\| ([-+]?[\d.]+)", line)]


def test_walk2vec(reproduce, monkeypatch, short_fits):
    jobs = import_module("walk2vec_jobs")
    monkeypatch.setattr(
        jobs, "RandomForestClassifier", lambda _, **named: RandomForestClassifier(10, **named)
    )
    folder = reproduce("walk2vec")
    for table in ("blocks.md", "cliques.md"):
        assert numbers(folder / table, "WalkProfile")[1] > 0.95
    assert len(list(folder.glob("*.png"))) == 5


def test_distinct_sites_and_resuming(reproduce):
    folder = reproduce("distinct_sites")
    assert numbers(folder / "prefactors.md", "Regular")[:2] == [2, 1]
    assert len(list(folder.glob("*.png"))) == 4
    table = (folder / "triangles.md").read_bytes()
    lost, *kept = sorted(folder.glob("jobs/count_triangles*"))
    lost.unlink()
    times = [path.stat().st_mtime_ns for path in kept]
    reproduce("distinct_sites", "triangles")
    assert (folder / "triangles.md").read_bytes() == table
    assert [path.stat().st_mtime_ns for path in kept] == times


@pytest.mark.parametrize("p", [0.03, 0.1, 0.5])
def test_topological_features_against_networkx(p):
    graph = nx.gnp_random_graph(60, p, seed=0)
    distances = [list(found.values()) for _, found in nx.all_pairs_shortest_path_length(graph)]
    by_node = (
        nx.degree_centrality(graph),
        nx.betweenness_centrality(graph, normalized=False),
        nx.closeness_centrality(graph, wf_improved=False),
        nx.clustering(graph),
        nx.triangles(graph),
    )
    expected = [[values[node] for node in graph] for values in by_node]
    expected += [[sum(d) / max(len(d) - 1, 1) for d in distances], [max(d) for d in distances]]
    found = import_module("topological").node_statistics(graph)
    np.testing.assert_allclose(found.T, expected, rtol=1e-5)


def test_the_auc_and_its_error():
    auc_and_error, rng = import_module("walk2vec_jobs").auc_and_error, np.random.default_rng(0)
    trials = [(rng.normal(0, 1, 80).round(), rng.normal(1, 1, 50).round()) for _ in range(400)]
    aucs, errors = np.transpose([auc_and_error(*trial) for trial in trials])
    assert aucs[0] == pytest.approx(roc_auc_score(np.arange(130) >= 80, np.hstack(trials[0])))
    assert errors.mean() == pytest.approx(aucs.std(), rel=0.1)


def test_a_short_walk_is_part_of_a_long_one():
    graph = nx.gnp_random_graph(50, 0.2, seed=0)
    cut = import_module("walk2vec_jobs").up_to_step(Walk2Vec(20)(graph).numpy(), 20, 15)
    np.testing.assert_allclose(cut, Walk2Vec(15)(graph), atol=1e-4)
