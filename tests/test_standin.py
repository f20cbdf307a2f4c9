"""Without a GPU, the GPU tests still run: on an imitation that refuses to mix devices."""

import copy
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch

from tests.graphs import as_data
from w2v_torch import nn
from w2v_torch.functional import return_probabilities

# The most waits for the host, and the most operations, for one batch.
BUDGETS = {"returns": (3, 200), **dict.fromkeys(nn.ENCODERS, (8, 1000))}
# These graphs take two walks, since only some are dense, and 64 cavity sweeps.
BUDGETS |= {"profile": (8, 1400), "cavity": (8, 1750)}
BUDGETS |= {"typed": (9, 1650)}  # one wait to check x, and one to count its walks on the host


def test_the_gpu_tests_pass_on_the_imitation():
    command = [sys.executable, "-m", "pytest", "-q", "--standin"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]


@pytest.mark.parametrize("name", BUDGETS)
def test_a_batch_seldom_waits_for_the_host(name, cuda, short_fits):
    if cuda.type == "cuda":
        pytest.skip("only the imitation counts")
    from tests.standin import counts

    graphs = [as_data(nx.gnm_random_graph(n, 2 * n + n % 3 - 1, seed=n)) for n in range(8, 72)]
    if name == "typed":
        graphs = [g.update({"x": torch.eye(3)[torch.arange(g.num_nodes) % 3]}) for g in graphs]
    batch = Batch.from_data_list(graphs).to(cuda)
    if name == "returns":
        function = lambda batch: return_probabilities(batch, 30)  # noqa: E731
    else:
        encoder = nn.named_encoder("profile" if name == "typed" else name).fit(graphs[:8])
        assert name != "typed" or encoder.attributes.has_types
        function = copy.deepcopy(encoder).to(cuda)
    with torch.no_grad():
        function(batch)
        counts.clear()
        function(batch)
    waits, operations = BUDGETS[name]
    assert 0 < counts["waits"] <= waits and counts["operations"] <= operations, counts
