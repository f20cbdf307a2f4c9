import networkx as nx
import numpy as np
import pytest
import torch

from w2v_torch.functional.modes import extreme_modes
from w2v_torch.functional.triangles import shared_neighbours
from w2v_torch.graph import as_graph


def test_extreme_modes_match_a_dense_solver():
    density = [[0.3, 0.01, 0.01], [0.01, 0, 0.3], [0.01, 0.3, 0]]
    graphs = [nx.stochastic_block_model([70, 50, 30], density, seed=0)]
    graphs.append(nx.barabasi_albert_graph(150, 20, seed=0))
    values, vectors = extreme_modes(as_graph(graphs), 4, 2, seed=0)
    for graph, found, modes, error in zip(graphs, values, vectors, (1e-4, 0.01), strict=True):
        adjacency = nx.to_numpy_array(graph)
        d = adjacency.sum(1)
        scale = (d + d.mean()) ** -0.5
        matrix = scale[:, None] * (adjacency - np.outer(d, d) / d.sum()) * scale
        exact = np.linalg.eigvalsh(matrix)[[-1, 0]]
        assert found[[0, -1]].numpy() == pytest.approx(exact, abs=error)
        ends = modes[:, [0, -1]].numpy()
        assert (ends * (matrix @ ends)).sum(0) == pytest.approx(exact, abs=error)


def test_shared_neighbours():
    graph, nodes = nx.karate_club_graph(), [0, 11, 33]
    shared, ptr = shared_neighbours(as_graph(graph, weight=None), torch.tensor(nodes))
    expected = [len(nx.common_neighbors(graph, i, j)) for i in nodes for j in sorted(graph[i])]
    assert shared[:, 0].tolist() == expected
    assert ptr.diff().tolist() == [16, 1, 17]
