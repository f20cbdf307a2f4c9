"""Eager, compiled and exported calls, in milliseconds, on graphs of the size of molecules."""

import time
from functools import cache, partial

import networkx as nx
import numpy as np
import torch
from harness import run_cases
from torch.export import Dim, export
from torch_geometric.data import Batch
from torch_geometric.utils import from_networkx

from w2v_torch import functional as F
from w2v_torch import nn

CHANNELS = 64
REPEATS = 24


class Call(torch.nn.Module):
    """``function(module, edge_index, batch, x)`` as a module."""

    def __init__(self, function, module=None):
        super().__init__()
        self.function, self.module = function, module

    def forward(self, edge_index, batch, x):
        return self.function(self.module, edge_index, batch, x)


def molecules(count, seed):
    sizes = np.random.default_rng(seed).integers(12, 49, count).tolist()
    return [from_networkx(nx.newman_watts_strogatz_graph(n, 2, 0.1, seed + n)) for n in sizes]


@cache
def models():
    def encode(encoder, edge_index, batch, x):
        return encoder(edge_index, batch=batch)

    graphs = molecules(64, 0)
    return {
        "return_probabilities": Call(lambda _, e, b, x: F.return_probabilities(e, 30, batch=b)),
        "edge_loops": Call(lambda _, e, b, x: F.edge_loops(e, 12, batch=b)),
        "walk_distances": Call(lambda _, e, b, x: F.walk_distances(e, x[:, :4], batch=b)),
        "cavity": Call(lambda _, e, b, x: F.cavity(e, 0.9, sweeps=20, batch=b).escape),
        "LISTA": Call(lambda lista, e, b, x: lista(x), nn.LISTA(CHANNELS)),
        "CavityConv": Call(lambda conv, e, b, x: conv(x, e), nn.CavityConv(CHANNELS, CHANNELS)),
        **{kind.__name__: Call(encode, kind().fit(graphs)) for kind in nn.ENCODERS.values()},
    }


def inputs(count, device):
    batches = (Batch.from_data_list(molecules(count, seed)).to(device) for seed in range(REPEATS))
    return [(b.edge_index, b.batch, torch.rand(b.num_nodes, CHANNELS).to(device)) for b in batches]


def milliseconds(functions, calls):
    """Each function's median; they take turns on each input."""
    times = []
    for arguments in calls:
        for function in functions:
            begin = time.perf_counter()
            function(*arguments).cpu()
            times.append(time.perf_counter() - begin)
    return 1e3 * np.median(np.reshape(times, (len(calls), -1)), 0)


def with_backward(model, *arguments):
    (loss := model(*arguments).sum()).backward()
    return loss


def report(arguments, is_training):
    single, many = (inputs(count, arguments.device) for count in (1, 128))
    nodes = Dim("nodes")
    shapes = {1: Dim("edges")}, {0: nodes}, {0: nodes}
    print("one graph: eager | compiled | exported; 128 graphs: eager | compiled | exported")
    for name, model in models().items():
        if is_training and not list(model.parameters()):
            continue
        torch.compiler.reset()
        model.to(arguments.device)
        ways = [model, torch.compile(model, fullgraph=True, dynamic=True)]
        ways.append(export(model, many[0], dynamic_shapes=shapes).module())
        ways = [partial(with_backward, way) for way in ways] if is_training else ways
        with torch.set_grad_enabled(is_training):
            milliseconds(ways, [many[0], single[0]])  # compiles
            times = [*milliseconds(ways, single), *milliseconds(ways, many)]
        print(f"{name:22}", " | ".join(f"{value:6.2f}" for value in times), flush=True)


def inference(arguments):
    report(arguments, is_training=False)


def training(arguments):
    report(arguments, is_training=True)


if __name__ == "__main__":
    run_cases(__doc__, inference, training)
