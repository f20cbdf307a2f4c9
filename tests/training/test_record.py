"""A model knows its data: what it may be fitted on, and what other files mean to it."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch.utils import data as torch_data
from torch_geometric.data import Batch
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader

from tests.files import distinct_graphs, write_folder, write_tu
from tests.graphs import as_data
from tests.training.setups import small_coder, trainer
from w2v_torch import read_graphs
from w2v_torch.generators import GeneratedGraphs
from w2v_torch.nn import Walk2Vec, WalkProfile
from w2v_torch.training import GraphClassifier, GraphDataModule, GraphRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
LABELS = np.random.default_rng(0).integers(2, size=40)
GRAPHS = [
    as_data(graph).update({"y": torch.tensor([label]), "number": torch.tensor([k])})
    for k, (graph, label) in enumerate(zip(distinct_graphs(40), LABELS, strict=True))
]
TRAIN = list(range(0, 40, 2))


def forest(kind=GraphClassifier, encoder=None, **settings):
    return kind(encoder or Walk2Vec(3), frozen=True, trees=20, **settings)


def fitted(model, data, folder):
    (run := trainer(folder, 1)).fit(model, data)
    return type(model).load_from_checkpoint(run.checkpoint_callback.best_model_path).eval()


def scored(model, data, folder, stage="test"):
    """The numbers of the graphs that are scored."""
    run = trainer(folder)
    getattr(run, stage)(model, data, verbose=False)
    loader = run.test_dataloaders if stage == "test" else run.val_dataloaders
    return sorted(int(k) for batch in loader for k in batch.number)


class Stream(torch_data.IterableDataset):
    def __iter__(self):
        return (GRAPHS[k] for k in TRAIN)


def keep_even(graphs):
    return Batch.from_data_list([graph for graph in graphs if graph.number % 2 == 0])


LOADERS = {
    "subset sampler": lambda: DataLoader(GRAPHS, 8, sampler=torch_data.SubsetRandomSampler(TRAIN)),
    "index list": lambda: DataLoader(GRAPHS, 8, sampler=TRAIN),
    "weights": lambda: DataLoader(
        GRAPHS, 8, sampler=torch_data.WeightedRandomSampler([1, 0] * 20, 20)
    ),
    "batch sampler": lambda: DataLoader(GRAPHS, batch_sampler=[TRAIN[:9], TRAIN[9:]]),
    "dropped tail": lambda: DataLoader(GRAPHS[::2] + GRAPHS[1:9:2], 10, drop_last=True),
    "stream": lambda: DataLoader(Stream(), 8),
    "collate": lambda: torch_data.DataLoader(GRAPHS, 8, collate_fn=keep_even),
    "unbatched": lambda: torch_data.DataLoader(
        GRAPHS, None, sampler=TRAIN, collate_fn=lambda graph: graph
    ),
    "split": lambda: GraphDataModule(GRAPHS, split={"test": np.arange(1, 40, 2)}),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    loader = DataLoader(GRAPHS[::2], 8)
    return fitted(forest(encoder=small_coder()), loader, tmp_path_factory.mktemp("reference"))


@pytest.mark.parametrize("name", LOADERS)
def test_only_graphs_that_the_loader_yields_are_fitted(name, reference, tmp_path):
    """The forest learns random labels by heart, so any leak would show as accuracy."""
    model = fitted(forest(encoder=small_coder()), LOADERS[name](), tmp_path)
    right = model(GRAPHS).argmax(1).numpy() == LABELS
    assert right[::2].mean() > 0.9 and right[1::2].mean() < 0.75
    assert scored(model, GraphDataModule(GRAPHS), tmp_path) == list(range(1, 40, 2))
    if name not in ("stream", "collate"):  # whose batches are sampled whole
        assert torch.equal(model(GRAPHS), reference(GRAPHS))


def test_an_endless_stream_is_read_as_far_as_the_trainer_reads_it(tmp_path):
    class Endless(torch_data.IterableDataset):
        def __iter__(self):
            while True:
                yield from GRAPHS

    model = GraphClassifier(Walk2Vec(3))
    trainer(tmp_path, 1, max_steps=2).fit(model, DataLoader(Endless(), 4))
    assert len(model.record.graphs) == 8


def test_a_split_may_be_given_as_ranges():
    split = GraphDataModule(GRAPHS, split={"test": {"start": 37, "stop": 40}}).split
    assert (len(split.train), split.test.tolist()) == (37, [37, 38, 39])
    with pytest.raises(ValueError, match="a range is like"):
        GraphDataModule(GRAPHS, split={"test": {"start": 37}})


def test_the_split_follows_the_graphs(tmp_path):
    split = {"test": [3, 4, 5], "valid": [0, 9]}
    model = fitted(forest(), GraphDataModule(GRAPHS[:30], split=split), tmp_path)
    for graphs in (GRAPHS[:30], GRAPHS[29::-1]):
        for settings in ({}, {"split": split}):
            data = GraphDataModule(graphs, **settings)
            assert scored(model, data, tmp_path) == [3, 4, 5]
            assert scored(model, data, tmp_path, "validate") == [0, 9]
    assert scored(model, GraphDataModule(GRAPHS[30:]), tmp_path) == list(range(30, 40))
    with pytest.warns(UserWarning, match="27 of these 32 graphs were used to fit"):
        assert scored(model, GraphDataModule(GRAPHS[:32]), tmp_path) == [3, 4, 5, 30, 31]
    assert scored(model, GraphDataModule(GRAPHS, split={"test": [1, 3, 35]}), tmp_path) == [3, 35]
    with pytest.raises(ValueError, match="no held-out graphs"):
        scored(model, GraphDataModule(GRAPHS[10:20]), tmp_path)
    trainer(tmp_path).predict(model, DataLoader(GRAPHS, 40))  # the error left torch unpatched
    with pytest.warns(UserWarning, match="too good"):
        assert len(scored(model, GraphDataModule(GRAPHS[10:20], test_fraction=1), tmp_path)) == 10


def test_a_collection_is_known_with_other_features_and_node_numbers(tmp_path):
    model = fitted(forest(), GraphDataModule(GRAPHS, split={"test": [3, 4, 5]}), tmp_path)
    changed = [graph.clone() for graph in GRAPHS]
    for graph in changed:
        graph.edge_index = graph.num_nodes - 1 - graph.edge_index
        graph.x = torch.ones(graph.num_nodes, 1)
    for graphs in (changed, changed[::-1], changed[:9]):
        assert scored(model, GraphDataModule(graphs), tmp_path) == [3, 4, 5]


def test_a_new_graph_may_have_the_shape_of_an_old_one(tmp_path):
    model = fitted(forest(), DataLoader(GRAPHS[:20], 20), tmp_path)
    twin = GRAPHS[0].clone().update({"edge_weight": torch.rand(GRAPHS[0].num_edges)})
    others = [g.clone().update({"edge_weight": torch.ones(g.num_edges)}) for g in GRAPHS[20:23]]
    assert scored(model, GraphDataModule([twin, *others]), tmp_path) == [0, 20, 21, 22]


def test_graphs_that_differ_only_in_networkxs_weights_are_told_apart(tmp_path):
    graphs = [
        GRAPHS[0].clone().update({"weight": torch.rand(GRAPHS[0].num_edges), "number": g.number})
        for g in GRAPHS[:6]
    ]
    model = fitted(forest(), DataLoader(graphs[:4], 4), tmp_path)
    assert scored(model, GraphDataModule(graphs), tmp_path) == [4, 5]


def test_pygs_copy_of_a_collection_is_the_same_under_a_random_transform(tmp_path):
    folder = write_tu(tmp_path / "TOY/raw", distinct_graphs(20), LABELS[:20])
    noisy = TUDataset(tmp_path, "TOY", lambda g: g.update({"x": torch.rand_like(g.x)}))
    model, run = fitted(forest(), DataLoader(noisy[:15], 4), tmp_path), trainer(tmp_path)
    for source in (noisy, folder):
        run.test(model, GraphDataModule(source), verbose=False)
        assert run.test_dataloaders.dataset.indices == [15, 16, 17, 18, 19]


def test_other_graphs_with_the_same_degrees_are_new(tmp_path):
    graphs = [
        as_data(nx.random_regular_graph(3 + k % 2, 12, k)).update({"y": g.y, "number": g.number})
        for k, g in enumerate(GRAPHS[:20])
    ]
    model = fitted(forest(), GraphDataModule(graphs[:10]), tmp_path)
    assert scored(model, GraphDataModule(graphs[10:]), tmp_path) == list(range(10, 20))


def test_regular_graphs_keep_their_split_with_new_features_or_when_it_is_given_again(tmp_path):
    graphs = [
        as_data(nx.random_regular_graph(3, 12, k)).update({"y": g.y, "number": g.number})
        for k, g in enumerate(GRAPHS[:10])
    ]
    split = {"test": [3, 4]}
    model = fitted(forest(), GraphDataModule(graphs, split=split), tmp_path)
    featured = [graph.clone().update({"x": torch.ones(12, 1)}) for graph in graphs]
    assert scored(model, GraphDataModule(featured[:6]), tmp_path) == [3, 4]
    renumbered = [graph.clone().update({"edge_index": 11 - graph.edge_index}) for graph in graphs]
    assert scored(model, GraphDataModule(renumbered, split=split), tmp_path) == [3, 4]


def test_a_resumed_run_keeps_its_split_and_a_new_split_hides_old_training_graphs(tmp_path):
    first = trainer(tmp_path, 1)
    first.fit(GraphClassifier(Walk2Vec(3)), GraphDataModule(GRAPHS, split={"test": [1, 2, 3]}))
    model, second = GraphClassifier(Walk2Vec(3)), trainer(tmp_path, 2)
    second.fit(model, GraphDataModule(GRAPHS), ckpt_path=first.checkpoint_callback.best_model_path)
    assert len(second.train_dataloader.dataset) == 37
    assert scored(model, GraphDataModule(GRAPHS), tmp_path) == [1, 2, 3]
    trainer(tmp_path, 1).fit(model, GraphDataModule(GRAPHS, split={"test": [3, 4]}))
    assert scored(model, GraphDataModule(GRAPHS), tmp_path) == [3]


def test_a_grown_forest_says_that_it_learns_no_more(tmp_path):
    model = fitted(forest(), DataLoader(GRAPHS[:10]), tmp_path)
    with pytest.warns(UserWarning, match="grown once"):
        trainer(tmp_path).fit(model, DataLoader(GRAPHS[10:20]))


def test_generated_graphs_are_known_by_their_recipe(tmp_path):
    def data(seed, **settings):
        families = [{"name": "erdos_renyi", "num_nodes": 12, "p": p} for p in (0.3, 0.6)]
        return GraphDataModule(GeneratedGraphs(families, 10, seed=seed), **settings)

    model, run = fitted(forest(), data(0, test_fraction=0.3), tmp_path), trainer(tmp_path)
    for seed, count in ((0, 6), (1, 20)):
        run.test(model, data(seed), verbose=False)
        assert len(run.test_dataloaders.dataset) == count


def read_folder(folder, graphs, labels):
    return read_graphs(write_folder(folder, graphs, labels), labels=folder.with_suffix(".csv"))


def test_classes_are_matched_by_name_through_plain_loaders(tmp_path):
    shapes = {"cycle": nx.cycle_graph, "path": nx.path_graph, "star": nx.star_graph}

    def loader(folder, names, sizes):
        graphs = [shapes[name](size) for size in sizes for name in names]
        return DataLoader(read_folder(tmp_path / folder, graphs, names * len(sizes))[:], 4)

    model = fitted(forest(), loader("a", list(shapes), range(6, 18, 2)), tmp_path)
    assert model.classes == list(shapes)
    run = trainer(tmp_path)
    assert run.test(model, loader("b", ["path", "star"], [9, 11]))[0]["test_accuracy"] == 1
    shapes["wheel"] = nx.wheel_graph
    with pytest.raises(ValueError, match="'wheel' is not among"):
        run.test(model, loader("c", ["wheel"], [9]))


@pytest.mark.parametrize("unit", [100, 0.01, 1e-20])
def test_a_regressor_learns_the_tables_values(tmp_path, unit):
    sizes = [5, 20] * 8
    graphs = read_folder(tmp_path / "a", map(nx.star_graph, sizes), [unit * n for n in sizes])
    model = fitted(forest(GraphRegressor), DataLoader(graphs, 4), tmp_path)
    assert model(graphs[:2]).flatten().tolist() == pytest.approx([5 * unit, 20 * unit], 1e-6, 0)
    assert model.target_names == ["kind"]
    with pytest.raises(ValueError, match="must be numbers"):
        words = read_folder(tmp_path / "b", [nx.star_graph(5)], ["small"])
        trainer(tmp_path).test(model, DataLoader(words))


def test_fractions_may_be_classes_but_measurements_are_not(tmp_path):
    graphs = read_folder(tmp_path / "a", distinct_graphs(12), [0.6, 0.1] * 6)
    assert fitted(forest(), DataLoader(graphs), tmp_path).classes == ["0.1", "0.6"]
    unnamed = fitted(forest(), DataLoader(GRAPHS[:12]), tmp_path)
    graphs = read_folder(tmp_path / "c", distinct_graphs(12), 0.1 + LABELS[:12] / 2)
    expected = trainer(tmp_path).test(unnamed, DataLoader(GRAPHS[:12]), verbose=False)
    assert trainer(tmp_path).test(unnamed, DataLoader(graphs), verbose=False) == expected
    graphs = read_folder(tmp_path / "b", distinct_graphs(12), np.arange(12) / 8)
    with pytest.raises(ValueError, match="use GraphRegressor"):
        fitted(forest(), DataLoader(graphs), tmp_path)


def test_a_y_that_the_user_replaced_is_taken_as_it_is(tmp_path):
    graphs = read_folder(tmp_path / "a", map(nx.star_graph, [5, 20, 40] * 6), [10, 20, 30] * 6)
    for graph in graphs:
        graph.y = (graph.y == 0).long()
    assert fitted(forest(), DataLoader(graphs), tmp_path)(graphs[:3]).argmax(1).tolist() == [
        1,
        0,
        0,
    ]
    assert fitted(forest(GraphRegressor), DataLoader(graphs), tmp_path)(graphs[0]).item() == 1


def test_a_regressor_takes_the_attributes_of_a_collection_that_has_classes_too(tmp_path):
    folder = write_tu(tmp_path / "TOY", [nx.star_graph(5), nx.path_graph(9)] * 8, [1, 2] * 8)
    (folder / "TOY_graph_attributes.txt").write_text("0.5, 70\n0.25, 90\n" * 8)
    model = fitted(forest(GraphRegressor), GraphDataModule(folder), tmp_path)
    assert model(read_graphs(folder)[1]).tolist() == [[0.25, 90]]


def test_a_prediction_does_not_depend_on_what_else_the_file_holds(tmp_path):
    rng, graphs = np.random.default_rng(0), distinct_graphs(12)
    node_labels = [rng.choice(rng.choice(4, 2), len(graph)) for graph in graphs]

    def write(name, members, stranger=()):
        chosen = [graphs[k] for k in members] + [nx.path_graph(2)] * bool(stranger)
        folder = write_tu(tmp_path / name, chosen, rng.integers(3, size=len(chosen)))
        labels = np.concatenate([*(node_labels[k] for k in members), stranger])
        np.savetxt(folder / "TOY_node_labels.txt", labels, "%d")
        return GraphDataModule(folder)

    encoder = WalkProfile(4, num_atoms=4, num_layers=2, outliers=False)
    everything = write("all", range(12))
    model = fitted(GraphClassifier(encoder, gnn_layers=1, x_channels=4), everything, tmp_path)
    expected = torch.cat(trainer(tmp_path).predict(model, everything))
    for k, stranger in enumerate([(), (), (-1, 9), (7, 7)]):
        members = rng.choice(12, k % 2 + 1, replace=False)
        found = torch.cat(trainer(tmp_path).predict(model, write(f"{k}", members, stranger)))
        torch.testing.assert_close(found[: len(members)], expected[members], atol=1e-4, rtol=0)
