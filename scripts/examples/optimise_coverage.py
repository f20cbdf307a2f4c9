"""Reweight a clustered network's edges so that a walker explores it faster."""

import networkx as nx
import torch

from w2v_torch.functional import distinct_sites, simulate_distinct_sites

STEPS = 100
edge_index = torch.tensor(list(nx.connected_caveman_graph(12, 8).edges)).T
log_weight = torch.zeros(edge_index.shape[1], requires_grad=True)


def show(label):
    weight = log_weight.detach().exp()
    predicted = distinct_sites(edge_index, STEPS, edge_weight=weight).item()
    mean, error = simulate_distinct_sites(edge_index, STEPS, edge_weight=weight, walkers=5000)
    print(f"{label}: predicted {predicted:.2f}, simulated {mean.item():.2f} +- {error.item():.2f}")


print(f"Distinct nodes in {STEPS} steps on 12 cliques of 8 nodes, joined in a ring")
show("equal weights")
optimizer = torch.optim.Adam([log_weight], lr=0.1, maximize=True)
for _ in range(50):
    optimizer.zero_grad()
    distinct_sites(edge_index, STEPS, edge_weight=log_weight.exp()).backward()
    optimizer.step()
show("tuned weights")
