import subprocess
import sys

import networkx as nx
import pytest
import torch

from w2v_torch import _memory as memory
from w2v_torch.functional import (
    node_walk_features,
    return_probabilities,
    walk_distances,
    walk_distributions,
)
from w2v_torch.graph import MemoryLimitError, as_graph
from w2v_torch.nn import Walk2Vec

RING = as_graph(nx.cycle_graph(3000))
UNDER_A_CAP = """
import resource, psutil, torch
from w2v_torch import _memory as memory
from w2v_torch.functional import node_walk_features
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, -1))
path = torch.arange(100_000).unfold(0, 99_999, 1)
print(len(node_walk_features(path, 100, nodes=[0, 1])))
node_walk_features(path, 100)
"""


@pytest.mark.parametrize(
    ("request_", "advice"),
    [
        (lambda: as_graph(torch.tensor([[0], [10**9]])), "renumber"),
        (lambda: Walk2Vec()(torch.tensor([[0], [2 * 10**6]])), "a subgraph"),
        (lambda: return_probabilities(RING, 10**5), "lower walk_length"),
        (lambda: node_walk_features(RING, 200), "nodes="),
        (lambda: walk_distributions(RING, torch.ones(3000, 1000)), "fewer starts"),
        (lambda: walk_distances(RING, torch.ones(3000, 300), 256), "fewer starts"),
        (lambda: walk_distances(RING, torch.ones(3000, 64), 200, metric="tv"), "metric='l2'"),
        (lambda: walk_distances(RING, torch.ones(3000, 64).requires_grad_(), 200), "no_grad"),
    ],
)
def test_a_refusal_names_what_would_help(request_, advice, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda device: 2**28)
    with pytest.raises(MemoryLimitError, match=f"0.2 GiB is free: .*{advice}"):
        request_()


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_under_a_real_cap():
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert run.stdout.strip() == "2"
    assert "MemoryLimitError: 5,050 features for each of 100,000 nodes" in run.stderr


def test_a_container_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "limit").write_text("1000\n")
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "none", tmp_path / "absent"])
    assert memory.free_memory(torch.device("cpu")) > 0
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "limit"])
    assert memory.free_memory(torch.device("cpu")) == 0
