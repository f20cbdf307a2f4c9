"""Small batches with weights and features, and encoders that are fitted once."""

import inspect
from functools import cache
from unittest.mock import patch

import networkx as nx
import torch
from torch_geometric.data import Batch

from tests.graphs import as_data
from w2v_torch import nn
from w2v_torch.functional.dictionary import learn_dictionary, tune_solver


def example(*sizes, density=0.6):
    generator = torch.Generator().manual_seed(0)
    graphs = [as_data(nx.gnp_random_graph(size, density, seed=size)) for size in sizes]
    for graph in graphs:
        graph.edge_weight = torch.rand(graph.num_edges, generator=generator) + 0.5
        graph.x = torch.randn(graph.num_nodes, 3, generator=generator)
        graph.x[:, 2] = graph.x[:, 2] > 0  # a category, for typed walks
    return Batch.from_data_list(graphs)


GRAPHS = example(*range(5, 21)).to_data_list()


@cache
def encoders():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        parts = nn.Cavity(), nn.LearnedWalk(3), nn.Reweighted(nn.Cavity(sweeps=3), x_channels=3)
        made = {
            "profile": nn.WalkProfile(8, num_atoms=6, x_categories=[2], max_counts=64),
            "walk2vec": nn.Walk2Vec(3, starts=["max_degree", nn.LearnedStart(3)]),
            "walk2vec-sc": nn.Walk2VecSC(4, num_atoms=6),
            "cavity": nn.Cavity(sweeps=5),
            "composite": nn.Concat(parts),
        }
    learning, tuning = (inspect.unwrap(f).__kwdefaults__ for f in (learn_dictionary, tune_solver))
    with patch.dict(learning, rounds=2), patch.dict(tuning, rounds=2):
        return {name: encoder.fit(GRAPHS) for name, encoder in made.items()}
