"""Speed against the alternatives, input conversion included, and peak memory."""

from functools import partial

import numpy as np
import scipy.sparse
import torch
from harness import collection, compare, in_new_process, run_cases, seconds
from scipy.spatial.distance import pdist
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import AddRandomWalkPE

from w2v_torch import GraphEmbedder, transforms
from w2v_torch.functional import return_probabilities, walk_distances
from w2v_torch.generators import GeneratedGraphs, erdos_renyi
from w2v_torch.nn import Walk2VecSC

REPEATS = {"NCI1": 5, "PROTEINS": 5, "ENZYMES": 5, "IMDB-BINARY": 5, "REDDIT-BINARY": 1}
BATCH = 512


def random_graphs(arguments, size, p, count):
    return [erdos_renyi(size, p, seed=seed).to(arguments.device) for seed in range(count)]


def ours_in_batches(graphs):
    for begin in range(0, len(graphs), BATCH):
        return_probabilities(graphs[begin : begin + BATCH], 30)


def pyg_one_by_one(graphs):
    transform = AddRandomWalkPE(30)
    for graph in graphs:
        transform(graph)


def scipy_distances(graph, start):
    """In the precision of ``start``; only float64 gets the late distances roughly right."""
    size = graph.num_nodes
    edges = graph.edge_index.cpu().numpy()
    adjacency = scipy.sparse.csr_array((np.ones(graph.num_edges, start.dtype), edges), (size, size))
    degree = adjacency.sum(1)[:, None]
    steps = [start]
    for _ in range(15):
        steps.append(adjacency @ (steps[-1] / degree))
    walks = (np.stack(steps) / np.sqrt(degree)).transpose(2, 0, 1)
    return [pdist(walk) for walk in walks]


def returns_random(arguments):
    for size, p, count in [(1000, 0.05, 16), (1000, 0.5, 8), (2500, 0.004, 4)]:
        graphs = random_graphs(arguments, size, p, count)
        ours = partial(return_probabilities, walk_length=30)
        label = f"30 return probabilities, G({size}, {p}); PyG"
        compare(label, ours, AddRandomWalkPE(30), graphs)


def returns_batched(arguments):
    """Also how near the walk comes to the speed at which the device copies memory."""
    graphs = random_graphs(arguments, 1000, 0.05, 64)
    parts = [graphs[k : k + 16] for k in range(0, 64, 16)]
    label = "30 return probabilities, 16 x G(1000, 0.05); PyG"
    taken = compare(label, ours_in_batches, pyg_one_by_one, parts)
    block = torch.ones(2**26, device=arguments.device)
    copied = 2 * block.nbytes / min(seconds(block.mul_, 1) for _ in range(3))
    gathered = 14 * 4 * 1000 * sum(graph.num_edges for graph in parts[0]) / taken
    print(f"    if all 14 products ran, they read {gathered / copied:.1f}x as fast as a copy")


def returns_molecules(arguments):
    graphs = [graph.to(arguments.device) for graph in collection(arguments, "NCI1")]
    compare(
        "30 return probabilities, 500 molecules one by one; PyG",
        lambda part: list(map(transforms.AddRandomWalkPE(30), part)),
        lambda part: list(map(AddRandomWalkPE(30), part)),
        [graphs[k::8][:500] for k in range(8)],
    )


def backward(arguments):
    def forward(graph):
        weight = torch.ones(graph.num_edges, device=arguments.device, requires_grad=True)
        return return_probabilities(graph, 30, edge_weight=weight)

    label = "30 return probabilities, G(1000, 0.05); with backward"
    graphs = random_graphs(arguments, 1000, 0.05, 12)
    compare(label, forward, lambda graph: forward(graph).sum().backward(), graphs)


def returns_collections(arguments):
    """PyG is quickest graph by graph. It needs minutes for REDDIT-BINARY, hence the sample."""
    ours_in_batches(random_graphs(arguments, 20, 0.2, 2))  # loads the kernels
    for name, repeats in REPEATS.items():
        whole = collection(arguments, name)
        sample = whole[::8] if name == "REDDIT-BINARY" else whole
        graphs = [graph.to(arguments.device) for graph in sample if graph.num_nodes <= 2000]
        collated = list(DataLoader(graphs, BATCH))
        calls = {
            "lists": partial(ours_in_batches, graphs),
            "collated": lambda batches=collated: [return_probabilities(b, 30) for b in batches],
            "PyG": partial(pyg_one_by_one, graphs),
        }
        times = np.median([[*map(seconds, calls.values())] for _ in range(repeats)], 0)
        for form, taken in zip(calls, times, strict=True):
            label = f"30 return probabilities, {name}; {form}"
            print(f"{label:58} {1e3 * taken:10.2f} ms: {times[-1] / taken:6.1f}x", flush=True)


def distances(arguments):
    graphs = random_graphs(arguments, 1000, 0.05, 96)
    parts = [graphs[k : k + 16] for k in range(0, 96, 16)]
    pairs = [(Batch.from_data_list(part), part) for part in parts]
    starts = np.tile(np.eye(1000, 4, dtype=np.float32), (16, 1))
    for dtype in ("float64", "float32"):
        compare(
            f"Distances from 4 starts, 16 x G(1000, 0.05); SciPy, {dtype}",
            lambda pair: walk_distances(pair[0], starts),
            lambda pair, t=dtype: [scipy_distances(g, np.eye(1000, 4, dtype=t)) for g in pair[1]],
            pairs,
        )


def embedding(arguments):
    graphs = random_graphs(arguments, 1000, 0.05, 16)
    embedder = GraphEmbedder("walk2vec-sc", device=arguments.device).fit(graphs[:8])
    for dtype in ("float64", "float32"):
        compare(
            f"Walk2Vec-SC, G(1000, 0.05); SciPy's node features, {dtype}",
            lambda graph: embedder.transform([graph]),
            partial(scipy_distances, start=np.eye(1000, dtype=dtype)),
            graphs[8:],
        )


@torch.no_grad()
def codes(arguments):
    import spams  # pip install spams-bin

    graphs = random_graphs(arguments, 1000, 0.05, 24)
    encoder = Walk2VecSC().to(arguments.device).fit(graphs[:12])
    atoms = np.asfortranarray(encoder.lista.dictionary.cpu().T)

    def lars(x):
        threads = torch.get_num_threads()
        return spams.lasso(np.asfortranarray(x.cpu().T), D=atoms, lambda1=0.15, numThreads=threads)

    rows = [encoder.coder_inputs(graph) for graph in graphs[12:]]
    compare("1,000 sparse codes; SPAMS LARS", encoder.lista, lars, rows)
    x = torch.cat(rows)
    compare("12,000 sparse codes; SPAMS LARS", encoder.lista, lars, [x.clone() for _ in range(8)])
    exact = lars(x).toarray().T
    best = ((x.cpu().numpy() - exact @ atoms.T) ** 2).sum(1) / 2 + 0.15 * abs(exact).sum(1)
    print(f"    objective above LARS: {encoder.lista.objective(x).mean() / best.mean() - 1:.2%}")


def embed_reddit(arguments):
    GraphEmbedder("walk2vec-sc").fit_transform(collection(arguments, "REDDIT-BINARY"))


def embed_generated(count):
    graphs = GeneratedGraphs([partial(erdos_renyi, 200, 0.05)], count)
    GraphEmbedder("walk2vec-sc").fit_transform(graphs)


def memory(arguments):
    for count in (100, 1000, 10_000):
        in_new_process(f"Generate and embed {count:,} x G(200, 0.05)", embed_generated, count)
    in_new_process("Read and embed REDDIT-BINARY", embed_reddit, arguments)


if __name__ == "__main__":
    run_cases(
        __doc__,
        returns_random,
        returns_batched,
        returns_molecules,
        returns_collections,
        backward,
        distances,
        embedding,
        codes,
        memory,
    )
