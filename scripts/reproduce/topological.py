"""The paper's 26 topological features.

All shortest paths are counted at once, with one matrix product for each level of a breadth-first
search (Brandes 2001). That suits the paper's graphs, whose diameters are 2 to 4.
"""

import torch

from w2v_torch.graph import as_graph


def node_statistics(graph):
    """``[n, 7]``: degree, betweenness, closeness, clustering, triangles, path length, eccentricity.

    Paths stay within a node's component. ``graph`` is simple and unweighted.
    """
    graph = as_graph(graph)
    size, adjacency, degree = graph.num_nodes, graph.adjacency, graph.degree
    direct = degree.new_zeros(size, size).index_put_((graph.row, graph.col), graph.weight)
    two_steps = adjacency @ direct
    triangles = (two_steps * direct).sum(0) / 2

    paths, unseen = [direct], (1 - direct).fill_diagonal_(0)
    while unseen.any():
        level = (adjacency @ paths[-1] if len(paths) > 1 else two_steps).mul_(unseen)
        if not level.any():
            break
        paths.append(level)
        unseen -= level.sign()

    betweenness, dependency = torch.zeros_like(degree), 0
    for nearer, further in zip(paths[-2::-1], paths[:0:-1], strict=True):
        share = (further.sign() + dependency) / further.clamp(min=1)
        dependency = (adjacency @ share).mul_(nearer)
        betweenness += dependency.sum(1) / 2

    found = torch.stack([level.sign().sum(0) for level in paths], 1)
    steps = torch.arange(1, len(paths) + 1).to(found)
    length = (found * steps).sum(1) / found.sum(1).clamp(min=1)
    clustering = 2 * triangles / (degree * (degree - 1)).clamp(min=1)
    closeness, eccentricity = length.sign() / length.clamp(min=1), found.sign().sum(1)
    columns = degree / (size - 1), betweenness, closeness, clustering, triangles, length
    return torch.stack([*columns, eccentricity], 1)


def topological_features(graph):
    """``[1, 26]``: four summaries of six statistics, the diameter and the radius."""
    nodes, eccentricity = node_statistics(graph).double().split(6, 1)
    summaries = nodes.amax(0), nodes.amin(0), nodes.mean(0), nodes.std(0)
    return torch.cat([*summaries, eccentricity.amax(0), eccentricity.amin(0)])[None]
