"""The default embedder against RDKit's fingerprints, under the same head. Needs RDKit."""

import time
from functools import cache

import numpy as np
import pandas as pd
from harness import data_path, in_new_process, run_cases
from rdkit import Chem, RDLogger
from rdkit.Chem import rdFingerprintGenerator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from torch_geometric.utils import from_smiles

from w2v_torch import GraphEmbedder, read_graphs
from w2v_torch.splits import column_split, scaffold_folds

RDLogger.DisableLog("rdApp.*")
TREES, FOLDS, SEEDS = 100, 3, 5
METRICS = {"esol": r2_score, "lipo": r2_score, "peptides_func": average_precision_score}
FINGERPRINTS = {
    "ECFP counts": rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048),
    "atom-pair counts": rdFingerprintGenerator.GetAtomPairGenerator(fpSize=2048),
}
METHODS = ["GraphEmbedder", *FINGERPRINTS]


class Table:
    """The molecules that RDKit can parse, their targets, and each method's features."""

    def __init__(self, arguments, name):
        self.graphs = read_graphs(
            data_path(arguments, f"molecules/{name}.csv.gz"), skip_invalid=True
        )
        self.y = np.array([graph.y.double().flatten().numpy() for graph in self.graphs])
        self.metric = METRICS.get(name, roc_auc_score)

    @cache  # noqa: B019
    def fingerprints(self, method):
        count = FINGERPRINTS[method].GetCountFingerprintAsNumPy
        return np.array([count(Chem.MolFromSmiles(g.smiles)) for g in self.graphs], np.float32)

    def features(self, method, train, seed=0):
        if method in FINGERPRINTS:
            return self.fingerprints(method)
        embedder = GraphEmbedder(random_state=seed).fit([self.graphs[k] for k in train])
        return embedder.transform(self.graphs)

    def score(self, x, train, test, seed, is_smooth=False):
        """One forest serves all targets; for it, a missing label is that target's mean."""
        y, is_binary = self.y[train], self.y.shape[1] == 1 and self.metric is not r2_score
        kind = RandomForestClassifier if is_binary else RandomForestRegressor
        forest = kind(TREES, max_features="sqrt", random_state=seed, n_jobs=-1)
        if is_smooth:  # larger leaves rank rare classes better
            forest.set_params(min_samples_split=10, **{"criterion": "entropy"} if is_binary else {})
        forest.fit(x[train], np.where(np.isnan(y), np.nanmean(y, 0), y).squeeze())
        answers = forest.predict_proba(x[test])[:, 1] if is_binary else forest.predict(x[test])
        columns = zip(self.y[test].T, answers.reshape(len(test), -1).T, strict=True)
        return 100 * np.mean([self.metric(t[t == t], a[t == t]) for t, a in columns])


def show(name, method, scores):
    print(f"{name:14} {method:18} {np.mean(scores):.1f} +- {np.std(scores):.1f}", flush=True)


def scaffolds(arguments):
    for name in ("bace", "bbbp", "tox21", "esol", "lipo"):
        table = Table(arguments, name)
        folds = scaffold_folds(table.graphs, FOLDS)
        for method in METHODS:
            scores = [table.score(table.features(method, a), a, b, 0) for a, b in folds]
            show(name, method, scores)


def standard_split(arguments, name, methods, seeds):
    """Trained on the training and validation parts. The seeds are the forest's."""
    table = Table(arguments, name)
    split = column_split(table.graphs)
    train = np.concatenate([split.train, split.validation])
    for method in methods:
        x = table.features(method, train)
        show(name, method, [table.score(x, train, split.test, seed, True) for seed in range(seeds)])


def standard(arguments):
    for name in ("bace", "bbbp", "tox21", "hiv"):
        standard_split(arguments, name, METHODS[:1], SEEDS)


def standard_fingerprints(arguments):
    for name in ("bace", "bbbp", "tox21", "hiv"):
        standard_split(arguments, name, METHODS[1:], SEEDS if name in ("bace", "bbbp") else 1)


def peptides(arguments):
    standard_split(arguments, "peptides_func", METHODS[:2], 1)


def _parse_and_embed(path):
    smiles = pd.read_csv(path).smiles
    GraphEmbedder().fit_transform([from_smiles(text) for text in smiles[:4]])  # loads the kernels
    begin = time.process_time()
    graphs = [from_smiles(text) for text in smiles]
    parsed = time.process_time()
    x = GraphEmbedder().fit_transform(graphs)
    took = f"from_smiles {parsed - begin:.1f}, fit_transform {time.process_time() - parsed:.1f}"
    print(f"{x.shape}; CPU seconds: {took}")


def speed(arguments):
    in_new_process("hiv", _parse_and_embed, data_path(arguments, "molecules/hiv.csv.gz"))


if __name__ == "__main__":
    run_cases(__doc__, scaffolds, standard, standard_fingerprints, peptides, speed)
