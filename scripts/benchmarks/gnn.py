"""What loop features and CavityConv do for a GNN, and what they cost."""

import contextlib
import io
import json
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from harness import collection, compare, data_path, in_new_process, run_cases
from torch import nn
from torch_geometric import transforms as pyg
from torch_geometric.data import Batch
from torch_geometric.nn import GINEConv, global_add_pool
from torch_geometric.utils import from_networkx

from w2v_torch import read_graphs
from w2v_torch.cli import main
from w2v_torch.functional import edge_loops, transition_probabilities
from w2v_torch.io.folds import Fold, read_folds
from w2v_torch.nn import CavityConv
from w2v_torch.ops import offsets, ranges
from w2v_torch.training.muon import MuonAdamW
from w2v_torch.transforms import AddLoopFeatures, AddRRWP

ZINC_SPLIT = Fold(*np.split(np.arange(12_000), [10_000, 11_000]))


def gine(width, _, edge_dim):
    perceptron = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
    return GINEConv(perceptron, edge_dim=edge_dim)


MODELS = {
    "GINE, RWSE": ("rwse", gine, 64),
    "GINE, loops": ("loops", gine, 64),
    "CavityConv, loops": ("loops", CavityConv, 64),
    "wider GINE, loops": ("loops", gine, 68),
}


class Inputs:
    """All graphs as a few tensors. PyG's collation would add a fifth to every model's time."""

    def __init__(self, batch, encoding, train):
        self.ptr, self.edge_index, self.y = batch.ptr, batch.edge_index, batch.y
        self.edge_ptr = offsets(batch.batch[batch.edge_index[0]].bincount())
        nodes, edges = self.rows(self.ptr, train), self.rows(self.edge_ptr, train)
        bonds = torch.ones(batch.num_edges, 1) if batch.edge_attr is None else batch.edge_attr
        x = [batch.x / (batch.x[nodes].var(0) + 0.01).sqrt()]
        edge_attr = [
            bonds if batch.edge_attr is None else bonds / (bonds[edges].var(0) + 0.01).sqrt()
        ]
        if encoding == "rwse":
            variance, mean = torch.var_mean(batch.random_walk_pe[nodes], 0)
            x.append((batch.random_walk_pe - mean) / (variance + 1e-5).sqrt())
        else:
            x.append(batch.node_loops), edge_attr.append(batch.edge_loops)
        self.x, self.edge_attr = torch.cat(x, 1), torch.cat(edge_attr, 1)
        self.mean_size = len(nodes) / len(train)

    @staticmethod
    def rows(ptr, graphs):
        return ranges(ptr[graphs], ptr.diff()[graphs])

    def __getitem__(self, graphs):
        nodes, edges = self.rows(self.ptr, graphs), self.rows(self.edge_ptr, graphs)
        sizes = self.ptr.diff()[graphs]
        shift = offsets(sizes)[:-1] - self.ptr[graphs]
        index = self.edge_index[:, edges] + shift.repeat_interleave(self.edge_ptr.diff()[graphs])
        return self.x.index_select(0, nodes), index, self.edge_attr.index_select(0, edges), sizes


class Network(nn.Module):
    def __init__(self, inputs, conv, width, outputs):
        super().__init__()
        self.embed, self.mean_size = nn.Linear(inputs.x.shape[1], width), inputs.mean_size
        self.convs = nn.ModuleList(conv(width, width, inputs.edge_attr.shape[1]) for _ in range(4))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4))
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, x, edge_index, edge_attr, sizes):
        x = self.embed(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, edge_index, edge_attr))
        total = global_add_pool(x, torch.repeat_interleave(sizes), len(sizes))
        return self.head(torch.cat([total / self.mean_size, total / sizes[:, None]], 1))


def fit(model, inputs, train, loss, epochs):
    square = [p for p in model.convs.parameters() if p.dim() == 2 and len(p) == p.shape[1]]
    rest = [p for p in model.parameters() if not any(p is matrix for matrix in square)]
    groups = [{"params": rest}, {"params": square, "muon": True, "weight_decay": 0.1}]
    optimizer = MuonAdamW(groups, weight_decay=0, fused=True)
    batches = -(-len(train) // 128)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [1e-2, 6e-3], epochs * batches, pct_start=0.1, anneal_strategy="linear"
    )
    for _ in range(epochs):
        for graphs in train[torch.randperm(len(train))].tensor_split(batches):
            optimizer.zero_grad()
            loss(model(*inputs[graphs]), inputs.y[graphs]).backward()
            optimizer.step()
            schedule.step()


def encoded(graphs):
    graphs = AddLoopFeatures().apply_to(map(pyg.AddRandomWalkPE(16), graphs))
    return Batch.from_data_list(graphs)


def compare_models(batch, folds, names, outputs, loss, score):
    """One run of each model on each of ``folds``, whose number is its seed."""
    results = {name: [] for name in names}
    for seed, fold in enumerate(folds):
        train, *held_out = map(torch.from_numpy, fold)
        for name in names:
            encoding, conv, width = MODELS[name]
            inputs = Inputs(batch, encoding, train)
            torch.manual_seed(seed)
            model, begin = Network(inputs, conv, width, outputs), time.process_time()
            fit(model, inputs, train, loss, epochs=40)
            took = time.process_time() - begin
            with torch.no_grad():
                scores = [score(model(*inputs[part]), inputs.y[part]).item() for part in held_out]
            results[name].append([*scores, took])
            size = sum(p.numel() for p in model.parameters())
            found = f"validation {scores[0]:.4f}, test {scores[1]:.4f}, {took:.0f} s"
            print(f"{name}, {size:,} parameters, seed {seed}: {found}", flush=True)
    for name, rows in results.items():
        (validation, test, took), spread = np.mean(rows, 0), np.std(rows, 0, ddof=1)
        print(
            f"{name:20} validation {validation:.4f} +- {spread[0]:.4f}, "
            f"test {test:.4f} +- {spread[1]:.4f}, {took:.0f} CPU seconds"
        )


def zinc(arguments):
    batch = encoded(collection(arguments, "ZINC12K"))
    batch.y = batch.y.view(-1, 1).float()
    compare_models(batch, [ZINC_SPLIT] * 3, MODELS, 1, nn.L1Loss(), nn.L1Loss())


def accuracy(logits, y):
    return (logits.argmax(1) == y).float().mean()


def nci1(arguments):
    batch = encoded(collection(arguments, "NCI1"))
    folds = read_folds(data_path(arguments, "folds/NCI1.json"), batch.num_graphs)[:3]
    compare_models(batch, folds, list(MODELS)[:3], 2, nn.CrossEntropyLoss(), accuracy)


def skip_links(arguments):
    graphs = []
    for _ in range(25):
        for label, skip in enumerate((2, 3, 4, 5, 6, 9, 11, 12, 13, 16)):
            data = from_networkx(nx.circulant_graph(41, [1, skip]))
            data.edge_index = torch.randperm(41)[data.edge_index]
            graphs.append(data.update({"x": torch.ones(41, 1), "y": torch.tensor([label])}))
    folds = [Fold(*np.split(np.arange(250), [150, 200]))] * 3
    compare_models(encoded(graphs), folds, list(MODELS)[:3], 10, nn.CrossEntropyLoss(), accuracy)


def zinc_config(arguments):
    def w2v(*words):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            main(
                [
                    *words,
                    "--trainer.enable_progress_bar=false",
                    f"--trainer.default_root_dir={folder}",
                ]
            )
        return json.loads(output.getvalue())

    config = Path(__file__).parents[2] / "configs/zinc.yaml"
    dataset, begin = data_path(arguments, "tu/ZINC12K.zip"), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        fitted = w2v("fit", f"--config={config}", f"--data.dataset={dataset}")
        print(f"zinc.yaml: {time.process_time() - begin:.0f} CPU seconds, {fitted}")
        print(w2v("test", f"--ckpt_path={fitted['checkpoint']}"))


def dense_rrwp(data, length=21):
    """The usual way, in GRIT's layout."""
    step = torch.zeros(data.num_nodes, data.num_nodes)
    step[*data.edge_index] = 1
    step /= step.sum(1, keepdim=True).clamp(min=1)
    powers = [torch.eye(len(step))]
    for _ in range(length - 1):
        powers.append(powers[-1] @ step)
    table = torch.stack(powers, 2)
    start, end = table.any(2).nonzero().T
    return table.diagonal().T, torch.stack([end, start]), table[start, end]


def speed(arguments):
    graphs = list(collection(arguments, "ZINC12K")[: 12 * 128])
    lists = [graphs[k : k + 128] for k in range(0, len(graphs), 128)]
    inputs = [(Batch.from_data_list(items), items) for items in lists]
    loops, rwse, rrwp = AddLoopFeatures(), pyg.AddRandomWalkPE(16), AddRRWP(21)
    for label, ours, theirs in (
        ("AddLoopFeatures, PyG's RWSE on the batch", loops, lambda pair: rwse(pair[0])),
        ("AddLoopFeatures, PyG's RWSE graph by graph", loops, lambda pair: [*map(rwse, pair[1])]),
        ("AddRRWP, dense powers graph by graph", rrwp, lambda pair: [*map(dense_rrwp, pair[1])]),
    ):
        compare(label, lambda pair, ours=ours: ours(pair[0]), theirs, inputs)


def all_edge_loops(path):
    edge_loops(read_graphs(path), 12)


def million_pairs(path):
    graph = read_graphs(path)[0]
    transition_probabilities(graph, torch.randint(graph.num_nodes, (2, 10**6)), 16)


def memory(arguments):
    roads, social = (
        data_path(arguments, f"networks/{n}") for n in ("luxembourg.mtx", "lastfm_asia.csv")
    )
    in_new_process("edge_loops(12) of luxembourg", all_edge_loops, roads)
    in_new_process("edge_loops(12) of lastfm_asia", all_edge_loops, social)
    in_new_process("16 steps for a million pairs of lastfm_asia", million_pairs, social)


if __name__ == "__main__":
    run_cases(__doc__, zinc, zinc_config, nci1, skip_links, speed, memory)
