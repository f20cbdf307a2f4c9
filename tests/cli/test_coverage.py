import json

import networkx as nx
import numpy as np
import pytest

from tests import oracle
from tests.graphs import dense
from w2v_torch import coverage


def test_complete_graph_in_closed_form(w2v, tmp_path):
    nx.write_edgelist(nx.complete_graph(60), "k.txt")
    report = json.loads(w2v("coverage k.txt --json --simulate --steps 7 50 --plot k.png"))
    assert report["prefactor"] == pytest.approx(57 / 58)
    for share, steps in report["steps_to_cover"].items():
        expected = np.log((1 - int(share[:-1]) / 100) * 60 / 59) / np.log(58 / 59)
        assert steps == pytest.approx(expected + 0.5, abs=1)
    for row in report["table"]:
        assert row["sites"] == pytest.approx(59 * (1 - (58 / 59) ** row["steps"]), rel=1e-4)
        assert abs(row["simulated"] - row["sites"]) < 4 * row["simulated_error"]
    assert (tmp_path / "k.png").stat().st_size > 1000
    assert "To cover 50% of them: 40 steps" in w2v("coverage k.txt")


@pytest.mark.parametrize(
    ("graph", "method", "tolerance"),
    [(nx.path_graph(40), "factor", 0.01), (nx.grid_2d_graph(12, 12), "simulation", 0.1)],
)
def test_the_methods_for_large_graphs(monkeypatch, graph, method, tolerance):
    monkeypatch.setattr(coverage, "LARGE", 10)
    curve = coverage.coverage_curve(graph)
    assert curve.method == method
    steps = [curve.steps_to_cover(fraction) for fraction in coverage.FRACTIONS]
    unseen = 1 - oracle.visit_probabilities(dense(graph), steps).mean(0)
    np.testing.assert_allclose(unseen, [0.5, 0.1, 0.01], rtol=tolerance)


def test_a_collection_is_refused(w2v):
    with pytest.raises(SystemExit, match="one graph"):
        w2v("coverage TOY")
