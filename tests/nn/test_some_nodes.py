import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch

from tests.graphs import as_data
from w2v_torch.nn import Cavity, Concat, LearnedWalk, Reweighted, Walk2VecSC, WalkProfile

GRAPHS = [as_data(nx.gnp_random_graph(12, 0.3, seed)) for seed in range(3)]
GRAPHS = [graph.update({"x": torch.arange(24.0).view(12, 2).cos()}) for graph in GRAPHS]
BATCH = Batch.from_data_list(GRAPHS)
SMALL = {"num_atoms": 4, "num_layers": 2}
ENCODERS = {
    "profile": lambda: WalkProfile(4, **SMALL),
    "directed profile": lambda: WalkProfile(4, directed=True, **SMALL),
    "coder": lambda: Walk2VecSC(3, **SMALL),
    "raw coder": lambda: Walk2VecSC(3, rescale=False, **SMALL),
    "others": lambda: Concat([Reweighted(Cavity()), LearnedWalk(2, restarts=1)]),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_some_nodes_get_the_rows_that_they_have_among_all(name):
    encoder = ENCODERS[name]().fit(GRAPHS)
    whole = encoder.node_features(BATCH)
    for graph in (BATCH, encoder.measure(BATCH)):
        for nodes in ([30, 2, 30, 7], torch.arange(36) % 5 == 0, []):
            found = encoder.node_features(graph, nodes=nodes)
            torch.testing.assert_close(found, whole[nodes], rtol=1e-3, atol=1e-4)
    with pytest.raises(ValueError, match="index 36 is out of range"):
        encoder.node_features(BATCH, nodes=[36])
