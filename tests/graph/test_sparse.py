import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from tests.graphs import ZOO, random_graph, small_weighted_edges
from w2v_torch.functional import node_walk_features, return_probabilities, walk_distances
from w2v_torch.graph import as_graph, tiles


@pytest.mark.parametrize("directed", [False, True])
def test_product_has_first_and_second_derivatives(directed):
    index, weight, _ = small_weighted_edges()
    x = torch.linspace(-1, 1, 18, dtype=torch.float64).view(9, 2).requires_grad_()

    def product(weight, x):
        return as_graph(index, edge_weight=weight, directed=directed).normalized @ x

    assert gradcheck(product, (weight, x))
    assert gradgradcheck(product, (weight, x))


def test_tile_size_changes_neither_values_nor_gradients(monkeypatch):
    graphs = as_graph([*ZOO.values(), *map(random_graph, range(10))])
    index, weight = torch.stack([graphs.row, graphs.col]), graphs.weight.double().requires_grad_()
    start = torch.rand(graphs.num_nodes, 5, generator=torch.Generator().manual_seed(0))
    options = {"edge_weight": weight, "batch": graphs.batch}

    def results():
        values = [
            return_probabilities(index, 7, **options),
            node_walk_features(index, 3, **options).square(),
            walk_distances(index, start, 3, **options).square(),
        ]
        return values + [torch.autograd.grad(value.sum(), weight)[0] for value in values]

    expected = results()
    monkeypatch.setattr(tiles, "CPU_TILE_PER_THREAD", 300)
    monkeypatch.setattr(tiles, "MIN_COLUMNS", 4)
    torch.testing.assert_close(results(), expected)
