"""Accuracy and embedding time on fixed folds, against training-free baselines."""

import re
import time

import numpy as np
import torch
from harness import collection, compare, data_path, run_cases
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestClassifier
from torch_geometric.transforms import LocalDegreeProfile
from torch_geometric.utils import coalesce, to_scipy_sparse_matrix

from w2v_torch import GraphEmbedder, read_graphs
from w2v_torch.evaluation import cross_validate, score_forest
from w2v_torch.functional.nonbacktracking import loop_features
from w2v_torch.functional.structure import distributions
from w2v_torch.generators import erdos_renyi
from w2v_torch.graph import as_graph
from w2v_torch.io.folds import read_folds
from w2v_torch.nn import LearnedWalk, WalkProfile
from w2v_torch.transforms import AddRandomWalkPE

NAMES = ["NCI1", "PROTEINS", "ENZYMES", "IMDB-BINARY", "REDDIT-BINARY"]
TREES = 300


def load(arguments, name):
    graphs = collection(arguments, name)
    for graph in graphs:  # the baselines would count IMDB-BINARY's repeated lines twice
        graph.edge_index = coalesce(graph.edge_index)
    folds = read_folds(data_path(arguments, f"folds/{name}.json"), len(graphs))
    return graphs, np.array([int(graph.y) for graph in graphs]), folds


def ldp(graphs):
    """Histograms of PyG's local degree profile, on a logarithmic scale."""
    profiles = [LocalDegreeProfile()(graph).x[:, -5:].log1p() for graph in graphs]
    tops = torch.cat(profiles).amax(0).tolist()
    return np.array(
        [torch.cat([p[:, k].histc(50, 0, tops[k]) for k in range(5)]) for p in profiles]
    )


def netlsd(graphs):
    import netlsd  # pip install netlsd

    matrices = (to_scipy_sparse_matrix(g.edge_index, num_nodes=g.num_nodes).tocsr() for g in graphs)
    return np.array([netlsd.heat(matrix, eigenvalues="full") for matrix in matrices])


def rwse(graphs):
    """The same values as PyG's transform, which takes many minutes on REDDIT-BINARY."""
    rows = [graph.random_walk_pe for graph in AddRandomWalkPE(16).apply_to(graphs)]
    return np.array(
        [torch.cat([r.mean(0), r.std(0, correction=0), *r.aminmax(dim=0)]) for r in rows]
    )


def timed(function, graphs):
    begin = time.perf_counter()
    return function(graphs), time.perf_counter() - begin


def show(name, method, accuracy, took):
    mean, spread = 100 * np.mean(accuracy), 100 * np.std(accuracy)
    print(f"{name:14} {method:24} {mean:.1f} +- {spread:.1f}   {took:6.1f} s", flush=True)


def on_folds(arguments, names, use_x):
    for name in names:
        graphs, y, folds = load(arguments, name)
        splits = [(fold.outside_test, fold.test) for fold in folds]
        embedder = GraphEmbedder(WalkProfile(use_x=use_x), device=arguments.device)
        took = timed(embedder.fit_transform, graphs)[1]
        scores = cross_validate(embedder, graphs, y, splits, trees=TREES)
        show(name, "WalkProfile" + " with x" * use_x, scores.accuracy, took)


def structure(arguments):
    on_folds(arguments, NAMES, use_x=False)


def labels(arguments):
    on_folds(arguments, NAMES[:3], use_x=True)


def baselines(arguments):
    for name in NAMES:
        graphs, y, folds = load(arguments, name)
        splits = [(fold.outside_test, fold.test) for fold in folds]
        for baseline in (ldp, netlsd, rwse):
            x, took = timed(baseline, graphs)
            accuracy = [score_forest(x[a], y[a], x[b], y[b], trees=TREES)[0] for a, b in splits]
            show(name, baseline.__name__, accuracy, took)


def edge_loops(arguments):
    """Out-of-bag accuracy without and with the distribution of loops through the edges."""
    for name in NAMES:
        graphs, y, folds = load(arguments, name)
        graphs, y = [graphs[k] for k in folds[0].outside_test], y[folds[0].outside_test]
        x, batch = GraphEmbedder(WalkProfile(use_x=False)).fit_transform(graphs), as_graph(graphs)
        loops = loop_features(batch, 4 if name == "REDDIT-BINARY" else 8)[1]  # hubs are slow
        more = np.hstack([x, distributions(loops, batch.edge_ptr).flatten(1)])
        forest = RandomForestClassifier(TREES, oob_score=True, n_jobs=-1, random_state=0)
        print(f"{name:14}", *(f"{100 * forest.fit(f, y).oob_score_:.1f}" for f in (x, more)))


def ablation(arguments):
    """Out-of-bag accuracy outside the first fold's test part, without node features."""
    dropped = {"all": "^$", "no codes": "atom", "no loops": "loop", "no returns": "return"}
    added = {"with Walk2Vec-SC": "walk2vec-sc", "with Cavity": "cavity"}
    added["with LearnedWalk"] = LearnedWalk(4, channels=4, restarts=0)
    results = {}
    for name in NAMES:
        graphs, y, folds = load(arguments, name)
        graphs, y = [graphs[k] for k in folds[0].outside_test], y[folds[0].outside_test]
        embedder = GraphEmbedder(WalkProfile(use_x=False, outliers=False, shape=False))
        x, took = timed(embedder.fit_transform, graphs)
        names = embedder.get_feature_names_out()
        variants = {
            k: (x[:, [not re.search(v, n) for n in names]], took) for k, v in dropped.items()
        }
        for label, encoder in added.items():
            more, extra = timed(GraphEmbedder(encoder).fit_transform, graphs)
            variants[label] = np.hstack([x, more]), took + extra
        for label, (features, cost) in variants.items():
            forest = RandomForestClassifier(TREES, oob_score=True, n_jobs=-1, random_state=0)
            results.setdefault(label, []).append((100 * forest.fit(features, y).oob_score_, cost))
    for label, rows in results.items():
        accuracy, cost = np.transpose(rows)
        print(f"{label:18} {accuracy.round(1)} mean {accuracy.mean():.1f}, {cost.sum():.0f} s")


def against_netlsd(arguments):
    graphs = [erdos_renyi(1000, 0.05, seed=seed) for seed in range(84)]
    parts = [graphs[k : k + 12] for k in range(12, 84, 12)]
    for outliers in (True, False):
        embedder = GraphEmbedder(WalkProfile(outliers=outliers), device=arguments.device)
        label = f"WalkProfile({outliers=}), 12 x G(1000, 0.05); NetLSD"
        compare(label, embedder.fit(graphs[:12]).transform, netlsd, parts)


def expressivity(arguments):
    graphs = read_graphs(data_path(arguments, "expressivity/graph8c.g6"))
    embedder = GraphEmbedder(WalkProfile().double()).fit(graphs)
    x = embedder.transform(graphs)
    copies = [g.clone().update({"edge_index": torch.randperm(8)[g.edge_index]}) for g in graphs]
    moved = np.linalg.norm(x - embedder.transform(copies), axis=1).max()
    # A projection can only shrink distances, so this bounds the nearest pair's from below.
    shadow = x @ np.linalg.svd(x - x.mean(0), full_matrices=False)[2][:40].T
    nearest = KDTree(shadow).query(shadow, 2)[0][:, 1].min()
    print(f"graph8c: different graphs are at least {nearest:.1e} apart, copies at most {moved:.1e}")


if __name__ == "__main__":
    run_cases(
        __doc__, structure, labels, baselines, ablation, edge_loops, against_netlsd, expressivity
    )
