import copy

import networkx as nx
import numpy as np
import pytest
import torch
import torch_geometric.transforms as pyg
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader

from tests.graphs import ZOO, as_data, dense, random_graph, shuffled, weighted
from w2v_torch.functional import cavity, edge_loops, return_probabilities, tree_return_probabilities
from w2v_torch.graph import MemoryLimitError
from w2v_torch.nn import Cavity, NotFittedError, Walk2Vec, Walk2VecSC
from w2v_torch.transforms import (
    AddGraphEmbedding,
    AddLoopFeatures,
    AddRandomWalkPE,
    AddRRWP,
    AddWalkFeatures,
)

GRAPHS = [as_data(random_graph(seed)) for seed in range(0, 24, 2)] + [as_data(nx.empty_graph(2))]
TRANSFORMS = [
    AddRandomWalkPE(5),
    AddRandomWalkPE(5, attr_name=None),
    AddWalkFeatures(6),
    AddWalkFeatures(encoder=Cavity()),
    AddGraphEmbedding(Cavity()),
    AddLoopFeatures(5),
    AddRRWP(3),
]


def test_drop_in_equals_pyg_on_directed_graphs_with_sinks():
    graphs = [as_data(random_graph(seed, directed=True)) for seed in range(0, 30, 2)]
    graphs += [as_data(ZOO[name]) for name in ("tree", "disconnected", "loops")]
    for data in [*graphs, Batch.from_data_list(graphs)]:
        expected = pyg.AddRandomWalkPE(7)(data).random_walk_pe
        torch.testing.assert_close(AddRandomWalkPE(7)(data).random_walk_pe, expected)


def test_drop_in_is_right_where_pyg_is_not():
    data = as_data(nx.complete_graph(3))
    data.x = torch.tensor([7, 8, 9])
    halves = data.clone().update({"edge_weight": torch.full((6,), 0.5)})
    repeated = data.clone().update({"edge_index": data.edge_index[:, [0, 0, 1, 2, 3, 4, 5]]})
    for graph in (halves, repeated):
        assert AddRandomWalkPE(4, None)(graph).x[0].tolist() == [7, 0, 0.5, 0.25, 0.375]


@pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda t: type(t).__name__)
def test_batches_workers_and_whole_datasets_agree_with_single_graphs(transform):
    names = set(transform(GRAPHS[0]).keys()) - set(GRAPHS[0].keys())
    expected = [{name: data[name] for name in names} for data in map(transform, GRAPHS)]
    assert names
    batch = Batch.from_data_list(GRAPHS)
    dataset = InMemoryDataset(transform=transform)
    dataset.data, dataset.slices = dataset.collate(GRAPHS)
    loaded = [d for part in DataLoader(dataset, 5, num_workers=1) for d in part.to_data_list()]
    for graphs in (transform(batch).to_data_list(), transform.apply_to(iter(GRAPHS)), loaded):
        torch.testing.assert_close(
            [{name: data[name] for name in names} for data in graphs], expected
        )
    assert not any(names & set(data.keys()) for data in [*GRAPHS, *batch.to_data_list()])


def test_a_graph_embedding_collates_to_one_row_per_graph():
    graphs = AddGraphEmbedding(Walk2Vec(3)).apply_to(GRAPHS)
    torch.testing.assert_close(Batch.from_data_list(graphs).graph_embedding, Walk2Vec(3)(GRAPHS))
    with pytest.raises(ValueError, match="attr_name"):
        AddGraphEmbedding(Walk2Vec(3), "walk_index")
    with pytest.raises(NotFittedError):
        AddGraphEmbedding(Walk2VecSC())


def test_pyg_notices_a_changed_pre_transform(tmp_path):
    class Cached(InMemoryDataset):
        processed_file_names = ("data.pt",)

        def process(self):
            self.save([self.pre_transform(GRAPHS[0])], self.processed_paths[0])

    first, second = (AddGraphEmbedding(Walk2Vec(3).fit(GRAPHS[k:])) for k in (0, 5))
    Cached(tmp_path, pre_transform=first, log=False)
    assert repr(first) == repr(copy.deepcopy(first))
    with pytest.warns(UserWarning, match="pre_transform"):
        Cached(tmp_path, pre_transform=second)
    assert repr(AddRandomWalkPE(3, None)) == (
        "AddRandomWalkPE(walk_length=3, attr_name=None, directed=True, weight='edge_weight')"
    )


def test_tree_returns_are_the_cavity_variance_term_by_term():
    tree, looped = weighted(ZOO["tree"]), ZOO["weighted"]
    torch.testing.assert_close(tree_return_probabilities(tree, 9), return_probabilities(tree, 9))
    series = 1 + tree_return_probabilities(looped, 30) @ 0.7 ** torch.arange(1, 31)
    torch.testing.assert_close(series, cavity(looped, 0.7).variance)


@pytest.mark.parametrize("ring", [3, 5, 6, 8])
def test_walk_features_show_the_size_of_a_ring(ring):
    shares = AddWalkFeatures(10)(as_data(nx.tadpole_graph(ring, 3))).walk_features[0, 11:]
    assert np.flatnonzero(shares > 1e-3)[0] + 1 == ring


def test_an_isolated_node_gets_zeros():
    assert not AddWalkFeatures()(Data(num_nodes=2)).walk_features.any()


def test_loop_features_of_a_ring_with_a_tail():
    data = shuffled(as_data(nx.tadpole_graph(4, 2)))
    found = (transform := AddLoopFeatures(8))(data)
    torch.testing.assert_close(found.edge_loops, edge_loops(data, 8)[:, 2:].log1p())
    loops, returns = found.node_loops.split([6, 7], 1)
    assert sorted(loops.expm1().round().tolist()) == [[0] * 6] * 2 + [[0, 1, 0, 0, 0, 1]] * 4
    torch.testing.assert_close(returns, return_probabilities(data, 8)[:, 1:])
    assert (transform.node_channels, transform.edge_channels) == (13, 6)


@pytest.mark.parametrize("length", [1, 4])
def test_rrwp_has_grits_layout(length):
    for graph in (random_graph(seed, directed=True) for seed in range(6)):
        adjacency = torch.tensor(dense(graph), dtype=torch.float32)
        step = (adjacency / (degree := adjacency.sum(1))[:, None]).nan_to_num()
        powers = torch.stack([step.matrix_power(t) for t in range(length)], 2)
        start, end = powers.any(2).nonzero().T
        found = AddRRWP(length)(as_data(graph))
        assert torch.equal(found.rrwp_index, torch.stack([end, start]))
        torch.testing.assert_close(found.rrwp_val, powers[start, end])
        torch.testing.assert_close(found.rrwp, powers.diagonal().T)
        torch.testing.assert_close((found.deg, found.log_deg), (degree.long(), degree.log1p()))


def test_all_pairs_of_a_large_graph_are_refused():
    with pytest.raises(MemoryLimitError, match="transition_probabilities"):
        AddRRWP(21)(Data(edge_index=torch.tensor([[0], [1]]), num_nodes=500_000))


@pytest.mark.parametrize("kind", [AddRandomWalkPE, AddWalkFeatures, AddLoopFeatures, AddRRWP])
def test_directions_and_weights_can_be_chosen(kind):
    def stored(data, **settings):
        found = kind(5, **settings)(data)
        return torch.cat(
            [value.flatten() for name, value in found if name not in data and "edge" not in name]
        )

    graph = weighted(nx.gnp_random_graph(8, 0.4, seed=0, directed=True))
    data = as_data(graph)
    plain = Data(edge_index=data.edge_index, num_nodes=8)
    named = plain.clone().update({"length": data.edge_weight})
    both_ways = pyg.ToUndirected()(plain)
    torch.testing.assert_close(stored(data, weight=None), stored(plain))
    torch.testing.assert_close(stored(named, weight="length"), stored(data))
    assert not torch.equal(stored(data), stored(plain))
    if kind is not AddWalkFeatures:  # the cavity method knows no arrows
        torch.testing.assert_close(stored(plain, directed=False), stored(both_ways))
        assert not torch.equal(stored(plain, directed=True), stored(both_ways))


@pytest.mark.parametrize("transform", [AddLoopFeatures(5), AddRRWP(3)], ids=repr)
def test_edge_and_pair_features_on_the_device(transform, cuda):
    batch = Batch.from_data_list(GRAPHS[:3])
    found = transform(batch.clone().to(cuda)).cpu()
    torch.testing.assert_close(found.to_dict(), transform(batch).to_dict())
