"""What training an encoder buys: cliques below the linear limit, and tuned dictionaries."""

import io
import json
import logging
import resource
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import lightning
import numpy as np
import torch
import yaml
from harness import collection, data_path, in_new_process, run_cases
from sklearn.metrics import roc_auc_score

from w2v_torch import generators
from w2v_torch.cli import main
from w2v_torch.functional import return_probabilities
from w2v_torch.nn import LearnedWalk
from w2v_torch.training import GraphClassifier, GraphDataModule

CONFIGS = Path(__file__).parents[2] / "configs"
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
TEST_GRAPHS = 400  # for each size of clique


def w2v(command, folder, *flags):
    """The report of a command, whose files go to ``folder``."""
    quietly = f"--trainer.default_root_dir={folder}", "--trainer.enable_progress_bar=false"
    with redirect_stdout(io.StringIO()) as report:
        main([command, *flags, *quietly])
    return json.loads(report.getvalue())


@torch.no_grad()
def clique_scores(model, size):
    """For each graph: the trained and untrained scores, its edges, and the members found."""
    untrained, rows = LearnedWalk(), []
    for seed in range(TEST_GRAPHS):
        data = generators.planted_clique(1000, 0.5, size, return_members=True, seed=[9, size, seed])
        graph = untrained.convert(data)
        measured = model.encoder.measure(graph)
        best = model.encoder.node_scores(measured).topk(size).indices.cpu()
        # The last column is the best restart's final concentration.
        scores = model(measured).diff().item(), untrained(graph)[0, -1]
        rows.append([*scores, data.num_edges, data.member[best].sum()])
    return np.array(rows)


def clique(arguments):
    with tempfile.TemporaryDirectory() as folder:
        report = w2v("fit", folder, f"--config={CONFIGS}/planted_clique.yaml")
        model = GraphClassifier.load_from_checkpoint(report["checkpoint"]).eval()
    without, labels = clique_scores(model, 0), np.repeat([0, 1], TEST_GRAPHS)
    for size in (24, 28):
        planted = clique_scores(model, size)
        both, found = np.vstack([without, planted]), planted[:, 3]
        trained, plain, edges = (roc_auc_score(labels, both[:, k]) for k in range(3))
        print(
            f"k = {size}: AUC {trained:.3f}, untrained {plain:.3f}, edge count {edges:.3f}; "
            f"members among the top k: mean {found.mean():.1f}, median {np.median(found):.0f}",
            flush=True,
        )


def zinc_error(dataset, frozen, seed, *more):
    flags = f"--model.frozen={frozen}", f"--model.seed={seed}", f"--seed_everything={seed}"
    data = f"--data.dataset={dataset}"
    with tempfile.TemporaryDirectory() as folder:
        report = w2v("fit", folder, f"--config={CONFIGS}/zinc_encoder.yaml", data, *flags, *more)
        return w2v("test", folder, f"--ckpt_path={report['checkpoint']}", data)["test_mae"]


def zinc(arguments):
    dataset = data_path(arguments, "tu/ZINC12K.zip")
    for name, frozen in (("frozen", "true"), ("end to end", "false")):
        errors = np.array([zinc_error(dataset, frozen, seed) for seed in range(3)])
        print(f"ZINC-12k, {name}: MAE {errors.mean():.3f} +- {errors.std():.3f}", flush=True)


def zinc_types(arguments):
    """The same config, with the counts of walks over atoms and bonds that it leaves out."""
    config = yaml.safe_load((CONFIGS / "zinc_encoder.yaml").read_text())
    encoder = config["model"]["init_args"]["encoder"]
    encoder["init_args"] |= {"x_categories": None, "use_edge_attr": True}
    dataset, flag = data_path(arguments, "tu/ZINC12K.zip"), f"--model.encoder={json.dumps(encoder)}"
    for name, frozen in (("frozen", "true"), ("end to end", "false")):
        print(f"ZINC-12k with types, {name}: MAE {zinc_error(dataset, frozen, 0, flag):.3f}")


def compare_with_frozen(label, modules, metric, epochs, lr_decay, head="mlp"):
    results = []
    for seed, data in enumerate(modules):
        cache = None
        for frozen in (True, False):
            torch.manual_seed(seed)
            model = GraphClassifier(
                "walk2vec-sc", frozen=frozen, head=head, lr_decay=lr_decay, seed=seed
            )
            model.cache = cache = cache or model.cache
            trainer = lightning.Trainer(
                max_epochs=epochs, enable_model_summary=False, limit_val_batches=0, **QUIET
            )
            trainer.fit(model, data)
            results.append(trainer.test(model, data, verbose=False)[0][metric])
    frozen, trained = np.reshape(results, (-1, 2)).T
    for name, values in (("frozen", frozen), ("end to end", trained)):
        print(f"{label}, {name}: {values.mean():.3f} {values.round(3)}", flush=True)


def nci1(arguments, head="mlp"):
    graphs, folds = collection(arguments, "NCI1"), data_path(arguments, "folds/NCI1.json")
    modules = [GraphDataModule(graphs, batch_size=64, folds=folds, fold=k) for k in range(3)]
    compare_with_frozen(f"NCI1, {head} head, accuracy", modules, "test_accuracy", 25, 0.9, head)


def nci1_linear(arguments):
    nci1(arguments, "linear")


def block_model(arguments):
    families = [
        partial(generators.erdos_renyi, 1000, 0.05),
        partial(generators.block_model, 1000, 0.05, 0.015),
    ]
    graphs = generators.GeneratedGraphs(families, 600, seed=3)
    data = GraphDataModule(graphs, val_fraction=0, test_fraction=0.5)
    compare_with_frozen("Block model at delta = 0.015, AUC", [data], "test_auc", 6, 0.6)


def backward_on_large_graph():
    graph = generators.random_regular(20_000, 4, seed=0)
    weight = torch.ones(graph.num_edges, requires_grad=True)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return_probabilities(graph, 16, edge_weight=weight).sum().backward()
    print(
        f"    added {(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 2**20:.2f} GiB"
    )


def gradient_memory(arguments):
    in_new_process("16 return probabilities and gradient, 20,000 nodes", backward_on_large_graph)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="lightning")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    run_cases(__doc__, clique, zinc, zinc_types, nci1, nci1_linear, block_model, gradient_memory)
