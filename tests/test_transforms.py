import copy

import networkx as nx
import numpy as np
import pytest
import torch
import torch_geometric.transforms as pyg
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader

from tests.graphs import ZOO, as_data, random_graph, weighted
from w2v_torch.functional import cavity, return_probabilities, tree_return_probabilities
from w2v_torch.nn import Cavity, NotFittedError, Walk2Vec, Walk2VecSC
from w2v_torch.transforms import AddGraphEmbedding, AddRandomWalkPE, AddWalkFeatures

GRAPHS = [as_data(random_graph(seed)) for seed in range(0, 24, 2)] + [as_data(nx.empty_graph(2))]
TRANSFORMS = [
    AddRandomWalkPE(5),
    AddRandomWalkPE(5, attr_name=None),
    AddWalkFeatures(6),
    AddWalkFeatures(encoder=Cavity()),
    AddGraphEmbedding(Cavity()),
]


def test_drop_in_equals_pyg_on_directed_graphs_with_sinks():
    graphs = [as_data(random_graph(seed, directed=True)) for seed in range(0, 30, 2)]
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
    name = transform.attr_name or "x"
    expected = [transform(data)[name] for data in GRAPHS]
    batch = Batch.from_data_list(GRAPHS)
    dataset = InMemoryDataset(transform=transform)
    dataset.data, dataset.slices = dataset.collate(GRAPHS)
    loaded = [d for part in DataLoader(dataset, 5, num_workers=1) for d in part.to_data_list()]
    for graphs in (transform(batch).to_data_list(), transform.apply_to(iter(GRAPHS)), loaded):
        torch.testing.assert_close([data[name] for data in graphs], expected)
    assert not any(name in data for data in [*GRAPHS, *batch.to_data_list()])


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
    assert repr(AddRandomWalkPE(3)) == "AddRandomWalkPE(walk_length=3, attr_name='random_walk_pe')"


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
