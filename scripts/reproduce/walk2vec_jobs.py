"""The work behind the Walk2Vec reproduction: generating, fitting, embedding and scoring."""

import logging
import time
import warnings
from functools import partial
from typing import NamedTuple

import lightning
import numpy as np
import torch
from runner import seed_of
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier
from topological import topological_features

from w2v_torch import load_encoder, save_encoder
from w2v_torch.generators import GeneratedGraphs, block_model, erdos_renyi, planted_clique
from w2v_torch.graph import as_graph
from w2v_torch.nn import Concat, Walk2Vec, Walk2VecSC, WalkProfile
from w2v_torch.training import GraphClassifier, GraphDataModule

CHUNK = 50
TOPOLOGICAL = "Topological"
ENCODERS = {
    "Walk2Vec, literal": Walk2Vec.paper,
    "Walk2Vec": Walk2Vec,
    "Walk2Vec-SC, literal": Walk2VecSC.paper,
    "Walk2Vec-SC": Walk2VecSC,
    "WalkProfile": WalkProfile,
}

FEW_STARTS = ("Walk2Vec, literal", "Walk2Vec")


class Problem(NamedTuple):
    """``G(size, p)`` against graphs with planted ``"blocks"`` or ``"cliques"``."""

    kind: str
    size: int
    p: float
    seed: int

    def family(self, value):
        """A generator of planted graphs; for None, of ER graphs."""
        if value is None:
            return partial(erdos_renyi, self.size, self.p)
        planted = block_model if self.kind == "blocks" else planted_clique
        return partial(planted, self.size, self.p, value)

    def graphs(self, value, purpose, numbers):
        """Each purpose has graphs of its own."""
        return (self.family(value)(seed=seed_of(self, value, purpose, k)) for k in numbers)


def build(name, walk_length):
    """Walk2Vec's features for a shorter walk are among those for a longer one."""
    return ENCODERS[name](walk_length) if name in FEW_STARTS else ENCODERS[name]()


def fit(run, problem, names, walk_length, count):
    """Fits on ER graphs that are used for nothing else, so one fit serves every row."""
    encoders = Concat([build(name, walk_length) for name in names]).to(run.device)
    with torch.no_grad():
        encoders.fit([encoders.measure(g) for g in problem.graphs(None, "fit", range(count))])
    save_encoder(encoders, run.path(fit, (problem, names, walk_length, count), ".safetensors"))
    return {}


def train(run, problem, recipe):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    torch.manual_seed(problem.seed)
    families = problem.family(None), problem.family(recipe["value"])
    graphs = GeneratedGraphs(families, recipe["per_class"], seed=seed_of(problem, "end to end"))
    trainer = lightning.Trainer(
        accelerator=torch.device(run.device).type,
        devices=1,
        max_epochs=recipe["epochs"],
        gradient_clip_val=1.0,
        barebones=True,
    )
    data = GraphDataModule(graphs, batch_size=16, val_fraction=0, test_fraction=0)
    with warnings.catch_warnings(action="ignore"):  # Lightning's advice on loader workers
        trainer.fit(GraphClassifier(**recipe["model"]), data)
    trainer.save_checkpoint(run.path(train, (problem, recipe), ".ckpt"))
    return {}


def trained(run, problem, recipe):
    """A function from a graph to the model's score ``[1, 1]``."""
    path = run.path(train, (problem, recipe), ".ckpt")
    model = GraphClassifier.load_from_checkpoint(path, run.device).eval()
    return lambda graph: model(graph).diff()


def fitted(run, fitting):
    encoders = load_encoder(run.path(fit, fitting, ".safetensors")).to(run.device)
    return dict(zip(fitting[1], encoders.encoders, strict=True))


@torch.no_grad()
def embed(run, fitting, recipes, value, part, numbers, topological):
    """Every column's rows for some graphs. Each is converted once, so encoders share its walks."""
    problem, columns = fitting[0], fitted(run, fitting)
    columns |= {name: trained(run, problem, recipe) for name, recipe in recipes.items()}
    rows = {name: [] for name in [*columns, TOPOLOGICAL, "Edge count"]}
    for number, data in zip(numbers, problem.graphs(value, part, numbers), strict=True):
        graph = as_graph(data, device=run.device)
        for name, column in columns.items():
            rows[name].append(column(graph))
        rows["Edge count"].append(torch.tensor([[data.num_edges]]))
        if number < topological:
            rows[TOPOLOGICAL].append(topological_features(graph))
    return {name: torch.cat(found).cpu().numpy() for name, found in rows.items() if found}


def class_jobs(fitting, recipes, value, part, count, topological):
    recipes = recipes if part == "test" else {}
    chunks = [range(begin, min(begin + CHUNK, count)) for begin in range(0, count, CHUNK)]
    return [(fitting, recipes, value, part, chunk, topological) for chunk in chunks]


def class_rows(run, *arguments):
    chunks = run.map(embed, class_jobs(*arguments))
    return {name: np.vstack([c[name] for c in chunks if name in c]) for name in chunks[0]}


def auc_and_error(negative, positive):
    """The AUC of two classes' scores, and its standard error (DeLong et al. 1988)."""
    ranks = np.split(rankdata(np.append(negative, positive)), [len(negative)])
    above = (ranks[0] - rankdata(negative)) / len(positive)
    below = (ranks[1] - rankdata(positive)) / len(negative)
    return below.mean(), (above.var(ddof=1) / len(above) + below.var(ddof=1) / len(below)) ** 0.5


def forest_auc(train, test, seed):
    """``train`` and ``test`` each hold two classes' rows. A single column is a score already."""
    if test[0].shape[1] == 1:
        return auc_and_error(test[0][:, 0], test[1][:, 0])
    labels = np.repeat([0, 1], [len(rows) for rows in train])
    forest = RandomForestClassifier(100, random_state=seed).fit(np.vstack(train), labels)
    return auc_and_error(*(forest.predict_proba(rows)[:, 1] for rows in test))


def up_to_step(rows, longest, length):
    """Walk2Vec's columns for a walk of ``length`` steps, from those for ``longest``."""
    later = [int(name.rsplit("_", 1)[1]) for name in Walk2Vec(longest).feature_names()]
    return rows[:, np.array(later) <= length]


def score(run, fitting, recipes, value, count, topological, lengths):
    """Each column's AUC and its error; Walk2Vec's are named by their walk lengths too."""
    train, test = (
        [class_rows(run, fitting, recipes, v, part, count, topological) for v in (None, value)]
        for part in ("train", "test")
    )
    scores, (problem, _, longest, _) = {}, fitting
    for name in test[0]:
        parts = [[rows.get(name) for rows in part] for part in (train, test)]
        if name not in FEW_STARTS:
            scores[name] = forest_auc(*parts, problem.seed)
            continue
        for length in lengths:
            cut = [[up_to_step(rows, longest, length) for rows in part] for part in parts]
            scores[f"{name}/{length}"] = forest_auc(*cut, problem.seed)
        scores[name] = scores[f"{name}/15"]
    return scores


@torch.no_grad()
def timing(run, problem, recipes, repeats, with_topological):
    """Median seconds for one graph, each column by itself, from a PyG ``Data``."""
    sample = list(problem.graphs(None, "fit", range(2)))
    columns = {name: make().to(run.device).fit(sample) for name, make in ENCODERS.items()}
    columns |= {name: trained(run, problem, recipe) for name, recipe in recipes.items()}
    if with_topological:
        columns[TOPOLOGICAL] = lambda graph: topological_features(graph.to(run.device))
    times = {name: [] for name in columns}
    for graph in problem.graphs(None, "timing", range(repeats + 1)):
        for name, column in columns.items():
            begin = time.perf_counter()
            column(graph).cpu()
            times[name].append(time.perf_counter() - begin)
    return {name: np.median(seconds[1:]) for name, seconds in times.items()}
