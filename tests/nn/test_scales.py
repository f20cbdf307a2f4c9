"""Scales that are fitted on few or near-identical graphs do not magnify small changes."""

import networkx as nx
import pytest
import torch

from w2v_torch.nn import Walk2Vec, Walk2VecSC, WalkProfile

pytestmark = pytest.mark.parametrize("kind", [WalkProfile, Walk2Vec, Walk2VecSC])


@torch.no_grad()
def test_a_few_graphs_keep_their_likeness(kind):
    club, less = nx.karate_club_graph(), nx.karate_club_graph()
    less.remove_edge(0, 1)
    for graphs in ([club, less], [club]):
        rows = kind().fit(graphs)([club, less])
        assert torch.cosine_similarity(*rows, dim=0) > (0.9 if kind is Walk2VecSC else 0.99)
        assert rows[0, :100].count_nonzero() > 50


@torch.no_grad()
def test_an_isolated_node_is_a_small_step_among_snapshots(kind):
    snapshots = [nx.gnm_random_graph(100, 400, seed=0)]
    for seed in range(29):
        snapshots.append(nx.double_edge_swap(snapshots[-1].copy(), 2, seed=seed))
    lone, clique = snapshots[-1].copy(), nx.compose(snapshots[-1], nx.complete_graph(8))
    lone.add_node(100)
    pair = nx.disjoint_union(snapshots[-1], nx.path_graph(2))
    encoder = kind().fit(snapshots)
    rows = encoder(snapshots)
    usual = rows.diff(dim=0).norm(dim=1).median()
    to_lone, to_clique, to_pair = (encoder([lone, clique, pair]) - rows[-1]).norm(dim=1)
    assert to_lone < 4 * usual and to_lone < to_clique / 3
    assert to_pair < 400 * usual  # its two nodes are unlike any that the scales were fitted on
