"""What training buys: cliques below the linear limit, tuned dictionaries, and better GNNs."""

import logging
import resource
import tempfile
import warnings
from functools import partial
from pathlib import Path

import lightning
import networkx as nx
import numpy as np
import torch
from harness import collection, data_path, in_new_process, run_cases, seconds
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric import transforms as pyg
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx

from w2v_torch import generators
from w2v_torch.cli import main
from w2v_torch.functional import return_probabilities
from w2v_torch.nn import LearnedWalk
from w2v_torch.training import GraphClassifier, GraphDataModule
from w2v_torch.training.networks import GNN
from w2v_torch.transforms import AddWalkFeatures

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


def clique(arguments):
    config = Path(__file__).parents[2] / "configs/planted_clique.yaml"
    with tempfile.TemporaryDirectory() as folder:
        words = ["fit", f"--config={config}", f"--trainer.default_root_dir={folder}"]
        took = seconds(main, [*words, "--trainer.enable_progress_bar=false"])
        model = GraphClassifier.load_from_checkpoint(next(Path(folder).rglob("*.ckpt"))).eval()
    print(f"Trained in {took:.0f} s")
    untrained, scores = LearnedWalk(), {}
    for size in (0, 24, 28):
        rows = []
        for seed in range(400):
            graph = generators.planted_clique(
                1000, 0.5, size, return_members=True, seed=[9, size, seed]
            )
            with torch.no_grad():
                measured = model.encoder.measure(graph)
                best = model.encoder.node_scores(measured).topk(size).indices.cpu()
                trained = model(measured).diff().item()
                # The last column is the best restart's final concentration.
                rows.append(
                    [trained, untrained(graph)[0, -1], graph.num_edges, graph.member[best].sum()]
                )
        scores[size] = np.array(rows)
    for size in (24, 28):
        both, labels = np.vstack([scores[0], scores[size]]), np.repeat([0, 1], 400)
        trained, plain, edges = (roc_auc_score(labels, both[:, k]) for k in range(3))
        found = scores[size][:, 3]
        print(
            f"k = {size}: AUC {trained:.3f}, untrained {plain:.3f}, edge count {edges:.3f}; "
            f"members among the top k: mean {found.mean():.1f}, median {np.median(found):.0f}",
            flush=True,
        )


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


class Network(nn.Module):
    def __init__(self, data, outputs):
        super().__init__()
        edge_channels = 0 if data.edge_attr is None else data.edge_attr.shape[1]
        self.gnn = GNN(data.num_features, edge_channels, 64, 4)
        self.out = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, batch):
        return self.out(self.gnn(batch.x, batch, batch.ptr.diff()))


def train_and_predict(train, test, outputs, loss, epochs, seed, device):
    torch.manual_seed(seed)
    model = Network(train[0], outputs).to(device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    # Collating costs as much as training, so batches are formed once and only their order changes.
    batches = [
        batch.to(device) for batch in DataLoader(train, min(128, len(train) // 8), shuffle=True)
    ]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, epochs * len(batches))
    for _ in range(epochs):
        for k in torch.randperm(len(batches)):
            optimizer.zero_grad()
            loss(model(batches[k]), batches[k].y).backward()
            optimizer.step()
            schedule.step()
    batch = next(iter(DataLoader(test, len(test)))).to(device)
    return model.eval()(batch).detach(), batch.y


def encodings(graphs):
    yield "no encoding", graphs
    yield "PyG's RWSE", list(map(pyg.AddRandomWalkPE(16, None), graphs))
    yield "AddWalkFeatures", AddWalkFeatures(16, None).apply_to(graphs)


def zinc(arguments):
    for name, graphs in encodings(collection(arguments, "ZINC_LOGP_SA")):
        run = partial(train_and_predict, graphs[:10_000], graphs[10_968:], 1, nn.L1Loss(), 40)
        errors = np.array([nn.L1Loss()(*run(seed, arguments.device)).item() for seed in range(3)])
        print(f"ZINC_LOGP_SA, {name}: MAE {errors.mean():.4f} +- {errors.std():.4f}", flush=True)


def skip_links(arguments):
    graphs = []
    for _ in range(15):
        for label, skip in enumerate((2, 3, 4, 5, 6, 9, 11, 12, 13, 16)):
            data = from_networkx(nx.circulant_graph(41, [1, skip]))
            data.edge_index = torch.randperm(41)[data.edge_index]
            graphs.append(data.update({"x": torch.ones(41, 1), "y": torch.tensor([label])}))
    for name, encoded in encodings(graphs):
        loss = nn.CrossEntropyLoss()
        out, y = train_and_predict(encoded[:100], encoded[100:], 10, loss, 60, 0, arguments.device)
        print(f"Circulant skip links, {name}: accuracy {(out.argmax(1) == y).float().mean():.0%}")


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
    run_cases(__doc__, clique, nci1, nci1_linear, block_model, zinc, skip_links, gradient_memory)
