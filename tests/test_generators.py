from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric.utils import to_dense_adj

from w2v_torch import generators
from w2v_torch.generators import GeneratedGraphs, block_model, erdos_renyi, planted_clique
from w2v_torch.graph import as_graph

FAMILIES = [
    partial(erdos_renyi, 200, 0.05),
    partial(block_model, 200, 0.05, 0.04),
    partial(planted_clique, 200, 0.5, 20),
]


@pytest.mark.parametrize("family", FAMILIES)
def test_graphs_are_simple_undirected_and_seeded(family):
    graph = family(seed=0)
    assert graph.is_undirected() and graph.is_coalesced() and not graph.has_self_loops()
    assert torch.equal(graph.edge_index, family(seed=0).edge_index)
    assert not torch.equal(graph.edge_index, family(seed=1).edge_index)


@pytest.mark.parametrize("size", [0, 1, 2, 7, 8])
def test_every_pair_can_be_drawn(size):
    assert erdos_renyi(size, 1.0).num_edges == size * (size - 1)
    assert erdos_renyi(size, 0.0).num_edges == 0


@pytest.mark.parametrize("p", [0.02, 0.4])
def test_edge_count_is_binomial(p):
    counts = np.array([erdos_renyi(60, p, seed=seed).num_edges / 2 for seed in range(300)])
    variance = 1770 * p * (1 - p)
    assert abs(counts.mean() - 1770 * p) < 4 * np.sqrt(variance / 300)
    assert counts.var() == pytest.approx(variance, rel=0.3)


@pytest.mark.parametrize("num_blocks", [2, 3])
def test_block_densities(num_blocks):
    graph = block_model(900, 0.1, 0.06, num_blocks=num_blocks, return_blocks=True, seed=0)
    adjacency, same = to_dense_adj(graph.edge_index)[0], graph.block[:, None] == graph.block
    assert adjacency.mean() == pytest.approx(0.1, abs=0.002)
    assert adjacency[same].mean() - adjacency[~same].mean() == pytest.approx(0.06, abs=0.004)
    assert (graph.block.diff() != 0).sum() > 300


def test_the_clique_is_complete_and_scattered():
    graph = planted_clique(100, 0.1, 12, return_members=True, seed=0)
    assert graph.subgraph(graph.member).num_edges == 12 * 11
    assert graph.member[:12].sum() < 6


def test_a_dataset_repeats_and_knows_its_labels():
    dataset = GeneratedGraphs(FAMILIES, 2, seed=5)
    assert [int(graph.y) for graph in dataset] == dataset.y.tolist() == [0, 1, 2] * 2
    assert torch.equal(dataset[3].edge_index, dataset[[3]][0].edge_index)
    assert not torch.equal(dataset[0].edge_index, dataset[3].edge_index)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (partial(erdos_renyi, 5, 1.5), "p must"),
        (partial(block_model, 10, 0.1, 0.5), "delta"),
        (partial(planted_clique, 5, 0.5, 6), "clique_size"),
    ],
)
def test_bad_arguments(call, name):
    with pytest.raises(ValueError, match=name):
        call()


def test_the_cavity_papers_ensembles():
    def degrees(graph):
        assert graph.is_undirected() and not graph.has_self_loops()
        assert as_graph(graph).components[1] == 1
        return graph.edge_index[0].bincount().float()

    assert degrees(generators.random_regular(100, 5, seed=0)).unique().tolist() == [5]
    mixed = degrees(generators.regular_plus_random(2000, 3, 1.5, seed=0))
    assert (mixed.min(), mixed.mean()) == (3, pytest.approx(4.5, abs=0.15))
    assert len(degrees(generators.giant_component(5000, 2, seed=0))) == pytest.approx(
        3984, rel=0.04
    )
    attached = degrees(generators.preferential_attachment(2000, 3, seed=0))
    assert attached.sum() == 2 * 3 * 1997 and attached.max() > 60
    assert attached[:20].mean() < 15
