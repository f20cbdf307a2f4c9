import pickle
import weakref
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from w2v_torch import GraphEmbedder, estimators
from w2v_torch.evaluation import cross_validate
from w2v_torch.generators import GeneratedGraphs, block_model, erdos_renyi
from w2v_torch.graph import convert
from w2v_torch.io.folds import read_folds
from w2v_torch.nn import Walk2Vec, Walk2VecSC, WalkProfile

GRAPHS = [nx.watts_strogatz_graph(30, 4, k % 2, seed=k) for k in range(24)]
LABELS = np.arange(24) % 2


@pytest.fixture(scope="module")
def embedder():
    return GraphEmbedder(Walk2VecSC(5, num_atoms=8)).fit(GRAPHS)


def test_fit_transform_clone_pickle_and_save_agree(embedder, tmp_path):
    expected = embedder.transform(GRAPHS)
    embedder.save(tmp_path / "model")
    np.testing.assert_array_equal(clone(embedder).fit_transform(iter(GRAPHS)), expected)
    for other in (pickle.loads(pickle.dumps(embedder)), GraphEmbedder.load(tmp_path / "model")):
        np.testing.assert_array_equal(other.transform(GRAPHS), expected)
    assert not embedder.encoder.is_fitted
    assert not np.allclose(
        clone(embedder).set_params(random_state=1).fit_transform(GRAPHS), expected
    )


def test_a_fitted_encoder_is_never_refitted(embedder):
    with pytest.raises(ValueError, match="frozen=True"):
        GraphEmbedder(embedder.encoder_).fit(GRAPHS)
    frozen = clone(GraphEmbedder(embedder.encoder_, frozen=True)).fit(GRAPHS[:2])
    np.testing.assert_array_equal(frozen.transform(GRAPHS), embedder.transform(GRAPHS))
    with pytest.raises(NotFittedError):
        GraphEmbedder().transform(GRAPHS)


@pytest.mark.parametrize("encoder", ["walk2vec", Walk2Vec()])
def test_grid_search_reaches_the_encoders_arguments(encoder):
    pipeline = make_pipeline(GraphEmbedder(encoder), RandomForestClassifier(10, random_state=0))
    grid = {"graphembedder__encoder__walk_length": np.array([3, 4])}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(GRAPHS, LABELS)
    assert search.best_score_ > 0.9
    assert search.best_estimator_[0].encoder_.walk_length in (3, 4)
    assert pipeline[0].encoder is encoder


def test_a_pyg_dataset_goes_through_cross_validation():
    families = [partial(erdos_renyi, 60, 0.3), partial(block_model, 60, 0.3, 0.5)]
    dataset = GeneratedGraphs(families, 10)
    pipeline = make_pipeline(GraphEmbedder("walk2vec"), RandomForestClassifier(10, random_state=0))
    assert cross_val_score(pipeline, dataset, dataset.y.numpy(), cv=2).min() > 0.9


def test_pandas_output_has_named_columns(embedder):
    frame = pickle.loads(pickle.dumps(embedder)).set_output(transform="pandas").transform(GRAPHS)
    assert list(frame.columns[[0, 8]]) == ["mean_atom0", "max_atom0"]


def test_a_series_keeps_its_index():
    series = pd.Series(GRAPHS[:3], list("abc"))
    embedder = GraphEmbedder(Walk2Vec(3)).set_output(transform="pandas")
    for frame in (embedder.fit_transform(series), embedder.transform(series)):
        assert list(frame.index) == list("abc")


def test_transform_holds_one_batch_at_a_time(embedder, monkeypatch):
    monkeypatch.setattr(convert, "BATCH_SIZE", 5000)
    edges, most = [], 0

    def stream():
        nonlocal most
        for seed in range(60):
            index = erdos_renyi(30, 0.3, seed=seed).edge_index
            edges.append(weakref.ref(index))
            most = max(most, sum(reference() is not None for reference in edges))
            yield index

    assert len(embedder.transform(stream())) == 60
    assert 1 < most < 10


def test_cross_validation_fits_on_training_graphs_only(monkeypatch):
    seen = []
    monkeypatch.setattr(Walk2Vec, "_fit", lambda _, sample, __: seen.append(sample.sizes.tolist()))
    graphs = [nx.path_graph(size) for size in range(2, 8)]
    folds = [([0, 1, 2, 3], [4, 5]), ([2, 3, 4, 5], [0, 1])]
    cross_validate(GraphEmbedder("walk2vec"), graphs, [0, 1] * 3, folds, trees=2)
    assert [sorted(sizes) for sizes in seen] == [[2, 3, 4, 5], [4, 5, 6, 7]]


def test_accuracy_on_nci1(collection, data):
    graphs = collection("NCI1")
    folds = [(f.outside_test, f.test) for f in read_folds(data / "folds/NCI1.json", len(graphs))]
    labels = [int(graph.y) for graph in graphs]
    scores = cross_validate(GraphEmbedder("walk2vec-sc"), graphs, labels, folds[:2])
    assert scores.accuracy.mean() > 0.77


@pytest.mark.parametrize("count", [1, 24])
def test_fit_transform_walks_each_graph_once(count, monkeypatch):
    monkeypatch.setattr(convert, "BATCH_SIZE", 5000)
    graphs, walks, walk = GRAPHS[:count], [], WalkProfile._walk
    embedder = GraphEmbedder(WalkProfile(8, num_atoms=4, num_layers=2))
    expected = embedder.fit(graphs).transform(graphs)
    monkeypatch.setattr(WalkProfile, "_walk", lambda *a: walks.append(a[1]) or walk(*a))
    np.testing.assert_array_equal(embedder.fit_transform(graphs), expected)
    assert sum(batch.num_graphs for batch in walks) == count


@pytest.mark.parametrize("kept", [1, 2**27])
def test_fit_transform_takes_batches_and_more_walks_than_it_keeps(kept, monkeypatch):
    monkeypatch.setattr(convert, "BATCH_SIZE", 5000)
    monkeypatch.setattr(estimators, "KEPT_BYTES", kept)
    embedder = GraphEmbedder(Walk2Vec(3))
    for graphs in (GRAPHS, [convert.as_graph(GRAPHS[k : k + 2]) for k in range(0, 24, 2)]):
        expected = embedder.fit(graphs).transform(graphs)
        np.testing.assert_array_equal(embedder.fit_transform(graphs), expected)
