"""Which features a fitted model relies on, and what an atom stands for."""

from typing import Any, NamedTuple

import networkx as nx
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.inspection import permutation_importance
from sklearn.pipeline import Pipeline

from ._checks import check_count
from .graph import Graph, GraphLike
from .nn import SparseCoder

MAX_DRAWN = 40


class AtomUse(NamedTuple):
    """A graph's position, a node's position within it, and the node's code for the atom."""

    graph: int
    node: int
    code: float


def feature_importances(
    pipeline: Pipeline, graphs: GraphLike = None, y: Any = None, *, seed: int = 0
) -> pd.Series:
    """The features of a fitted pipeline that starts with a ``GraphEmbedder``, by importance.

    By default these are a tree model's own importances. Given held-out ``graphs`` and ``y``, they
    are the loss of score when a feature is shuffled, which suits any model but is slow, and rates
    a feature low if another can stand in for it.
    """
    features, model = pipeline[:-1], pipeline[-1]
    if graphs is not None:
        x = features.transform(graphs)
        values = permutation_importance(model, x, y, random_state=seed).importances_mean
    elif (values := getattr(model, "feature_importances_", None)) is None:
        raise ValueError(f"{type(model).__name__} has no importances; pass held-out graphs and y")
    return pd.Series(values, features.get_feature_names_out()).sort_values(ascending=False)


def describe_atom(encoder: SparseCoder, atom: int) -> pd.Series:
    """The atom's weight on each whitened node quantity, largest in size first."""
    encoder.check_fitted()
    check_count("atom", atom, 0, encoder.node_channels - 1)
    weights = encoder.lista.dictionary[atom].detach().cpu().numpy()
    return pd.Series(weights, encoder.coder_input_names()).sort_values(key=abs, ascending=False)


@torch.no_grad()
def atom_uses(encoder: SparseCoder, graphs: GraphLike, atom: int, count: int = 6) -> list[AtomUse]:
    """The ``count`` nodes with the largest codes for ``atom``, at most one from each graph."""
    check_count("atom", atom, 0, encoder.node_channels - 1)
    check_count("count", count)
    per_graph = (
        codes
        for batch in encoder.batches(graphs)
        for codes in encoder.node_features(batch)[:, atom].cpu().split(batch.sizes.tolist())
    )
    uses = [
        AtomUse(number, node := int(codes.abs().argmax()), float(codes[node]))
        for number, codes in enumerate(per_graph)
        if codes.any()
    ]
    return sorted(uses, key=lambda use: -abs(use.code))[:count]


def plot_atom(
    encoder: SparseCoder, graphs: GraphLike, atom: int, count: int = 6, hops: int = 3
) -> Figure:
    """Draw the nodes of :func:`atom_uses` in red, among their nearest nodes within ``hops``."""
    graphs = encoder.as_sequence(graphs)
    uses = atom_uses(encoder, graphs, atom, count)
    if not uses:
        raise ValueError(f"no node of these graphs uses atom {atom}")
    rows = -(-len(uses) // 3)
    figure = Figure((9, 3 * rows + 0.5), layout="constrained")
    weights = describe_atom(encoder, atom).head(3)
    figure.suptitle(f"atom {atom}: " + ", ".join(f"{w:+.2f} {name}" for name, w in weights.items()))
    for place, use in enumerate(uses, 1):
        graph = encoder.convert(graphs[use.graph])
        near = _neighbourhood(graph, use.node, hops)
        axes = figure.add_subplot(rows, 3, place)
        axes.set_title(f"graph {use.graph}, node {use.node}: {use.code:+.2f}", fontsize=10)
        colours = ["tab:red" if node == use.node else "lightsteelblue" for node in near]
        # One-hot features are written on the nodes as their column.
        is_one_hot = graph.x is not None and bool(((graph.x != 0).sum(1) == 1).all())
        labels = {
            n: int(graph.x[n].abs().argmax()) for n in near if graph.x is not None and is_one_hot
        }
        style = {"node_color": colours, "node_size": 130, "font_size": 7, "edge_color": "grey"}
        nx.draw_networkx(near, nx.kamada_kawai_layout(near), ax=axes, labels=labels, **style)
        axes.set_axis_off()
    return figure


def _neighbourhood(graph: Graph, node: int, hops: int) -> nx.Graph:
    whole = nx.Graph(zip(graph.row.tolist(), graph.col.tolist(), strict=True))
    whole.add_node(node)
    nearest = list(nx.single_source_shortest_path_length(whole, node, hops))
    return whole.subgraph(nearest[:MAX_DRAWN])
