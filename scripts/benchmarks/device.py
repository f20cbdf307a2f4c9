"""Operations, and waits for the host, on the tests' imitation of a device. It measures no speed."""

import sys
from functools import partial
from pathlib import Path

import torch
from harness import collection, run_cases
from torch_geometric.data import Batch, Data

from w2v_torch.functional import return_probabilities
from w2v_torch.nn import ENCODERS, LearnedWalk

sys.path.append(str(Path(__file__).parents[2]))
from tests.standin import DEVICE, counts


@torch.no_grad()
def one_batch(arguments):
    labelled = list(collection(arguments, "PROTEINS")[:128])
    plain = [Data(edge_index=graph.edge_index, num_nodes=graph.num_nodes) for graph in labelled]
    calls = {"30 return probabilities": (partial(return_probabilities, walk_length=30), plain)}
    for make in (*ENCODERS.values(), LearnedWalk):
        calls[make.__name__] = make().fit(plain).to(DEVICE), plain
    calls["WalkProfile, with x"] = ENCODERS["profile"]().fit(labelled).to(DEVICE), labelled
    for name, (function, graphs) in calls.items():
        batch = Batch.from_data_list(graphs).to(DEVICE)
        function(batch)
        counts.clear()
        function(batch)
        print(f"{name:28} {counts['waits']} waits, {counts['operations']} operations", flush=True)


if __name__ == "__main__":
    run_cases(__doc__, one_batch)
