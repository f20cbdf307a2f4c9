"""Large graphs: time, peak memory, scaling, and the error of sampling."""

from functools import partial

import torch
from harness import collection, compare, data_path, in_new_process, run_cases, seconds

from w2v_torch import GraphEmbedder, read_graphs
from w2v_torch.functional import node_walk_features, return_probabilities
from w2v_torch.generators import erdos_renyi
from w2v_torch.nn import WalkProfile, sampling_error

FUNCTIONS = {
    "distances": node_walk_features,
    "30 return probabilities": partial(return_probabilities, walk_length=30),
}


def network(arguments, name):
    return read_graphs(data_path(arguments, f"networks/{name}"))[0].to(arguments.device)


def on_roads(arguments, name):
    FUNCTIONS[name](network(arguments, "luxembourg.mtx"))


def roads(arguments):
    graph = network(arguments, "luxembourg.mtx")
    for name, function in FUNCTIONS.items():
        function(graph, nodes=[0])
        print(f"luxembourg, {name}: {seconds(function, graph):.3f} s")
        in_new_process(f"Read luxembourg, and compute its {name}", on_roads, arguments, name)


def embed(arguments, encoder, size):
    graph = erdos_renyi(size, 10 / size, seed=0) if size else network(arguments, "caida.edges.gz")
    GraphEmbedder(encoder, device=arguments.device).fit_transform([graph])


def embeddings(arguments):
    for name, size in (("caida", None), ("100,000 nodes", 10**5), ("1,000,000 nodes", 10**6)):
        for encoder in ("profile", "walk2vec-sc"):
            in_new_process(
                f"Load, fit and embed {name}: {encoder}", embed, arguments, encoder, size
            )


@torch.no_grad()
def mixed_batch(arguments):
    small = [graph.clone().update({"x": None}) for graph in collection(arguments, "NCI1")[:2000]]
    large = erdos_renyi(30_000, 1e-4, seed=0)
    encoder = WalkProfile().to(arguments.device).fit(small)
    compare(
        "2,000 molecules and 30,000 nodes in one batch; apart",
        lambda _: encoder([*small[:1000], large, *small[1000:]]),
        lambda _: (encoder(small), encoder(large)),
        range(4),
    )


@torch.no_grad()
def sampling(arguments):
    """Means and quantiles of the nodes' quantities, on networks small enough to do exactly."""
    for name in ("lastfm_asia.csv", "wiki-Vote.txt", "power.gml"):
        graph = network(arguments, name)
        encoder = WalkProfile(exact_nodes=None).to(arguments.device).fit([graph])
        exact, names = encoder(graph)[0], encoder.feature_names()
        encoder.exact_nodes = 0
        scale = encoder.standardize.scale
        gap = (encoder(graph)[0] - exact)[: len(scale)] * scale
        error = sampling_error(encoder, graph)[0, : len(scale)] * scale
        for kinds in (("mean_",), ("q", "median_"), ("max_",)):
            kept = [name.startswith(kinds) for name in names[: len(scale)]]
            inside = (gap.abs() <= 3 * error + 1e-6)[kept]
            print(
                f"{name:16} {kinds[0]:6} within 3 errors: {int(inside.sum())} of {len(inside)}; "
                f"mean gap {gap[kept].mean():+.4f}, mean size {gap[kept].abs().mean():.4f}"
            )


if __name__ == "__main__":
    run_cases(__doc__, roads, embeddings, mixed_batch, sampling)
