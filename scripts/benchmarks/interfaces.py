"""Each encoder through each interface, in milliseconds for one graph."""

import logging
import tempfile
import warnings
from pathlib import Path

import lightning
import networkx as nx
import torch
from harness import run_cases, seconds
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx

from w2v_torch import GraphEmbedder
from w2v_torch.cli import main
from w2v_torch.nn import ENCODERS
from w2v_torch.training import GraphClassifier
from w2v_torch.transforms import AddGraphEmbedding


def interfaces(encoder, networks, graphs, folder, device):
    """Functions that each put all the graphs through ``encoder`` once."""
    loader, transform = DataLoader(graphs, 32), AddGraphEmbedding(encoder)
    embedder, model = GraphEmbedder(encoder, frozen=True), GraphClassifier(encoder)
    embedder.save(saved := folder / "model")

    def backward():
        for batch in loader:
            weight = torch.ones(batch.num_edges, requires_grad=True)
            encoder(batch, edge_weight=weight).sum().backward()

    def epoch():
        accelerator = torch.device(device).type
        trainer = lightning.Trainer(
            accelerator=accelerator, devices=1, max_epochs=1, barebones=True
        )
        trainer.fit(model, loader)

    flags = f"--model={saved}", f"--output={folder / 'out.npy'}", f"--device={device}", "--quiet"
    return {
        "module": torch.no_grad()(lambda: [encoder(batch) for batch in loader]),
        "with backward": backward,
        "transform, singly": lambda: [transform(graph) for graph in graphs],
        "apply_to": lambda: transform.apply_to(graphs),
        "embedder, PyG": lambda: embedder.transform(graphs),
        "embedder, networkx": lambda: embedder.transform(networks),
        "command": lambda: main(["embed", str(folder / "graphs"), *flags]),
        "first epoch": epoch,
        "later epoch": epoch,
    }


def report(arguments, networks):
    graphs = [from_networkx(g).update({"y": torch.tensor([k % 2])}) for k, g in enumerate(networks)]
    with tempfile.TemporaryDirectory() as name:
        (files := Path(name, "graphs")).mkdir()
        for number, network in enumerate(networks):
            nx.write_edgelist(network, files / f"{number}.txt", data=False)
        for kind, make in ENCODERS.items():
            encoder = make().to(arguments.device).fit(graphs)
            calls = interfaces(encoder, networks, graphs, Path(name), arguments.device)
            warm_up = interfaces(encoder, networks[:2], graphs[:2], Path(name), arguments.device)
            warm_up["with backward"]()  # loads the kernels
            times = (f"{k} {1e3 * seconds(call) / len(graphs):.2f}" for k, call in calls.items())
            print(f"{kind}: {' | '.join(times)}", flush=True)


def small(arguments):
    report(arguments, [nx.newman_watts_strogatz_graph(12 + k % 37, 2, 0.2, k) for k in range(512)])


def large(arguments):
    report(arguments, [nx.powerlaw_cluster_graph(1500 + 100 * k, 4, 0.3, k) for k in range(8)])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="lightning")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    run_cases(__doc__, small, large)
