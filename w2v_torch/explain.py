"""Which features a fitted model relies on, what an atom stands for, and where a walk lies."""

import math
from itertools import islice, pairwise
from typing import Any, NamedTuple

import networkx as nx
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.inspection import permutation_importance
from sklearn.pipeline import Pipeline

from ._checks import check_count
from ._locate import walks_behind
from .graph import Graph, GraphLike
from .nn import SparseCoder, WalkProfile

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
    check_count("atom", atom, 0, encoder.lista.num_atoms - 1)
    weights = encoder.lista.dictionary[atom].detach().cpu().numpy()
    return pd.Series(weights, encoder.coder_input_names()).sort_values(key=abs, ascending=False)


@torch.no_grad()
def atom_uses(encoder: SparseCoder, graphs: GraphLike, atom: int, count: int = 6) -> list[AtomUse]:
    """The ``count`` nodes with the largest codes for ``atom``, at most one from each graph."""
    check_count("atom", atom, 0, encoder.lista.num_atoms - 1)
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
    """Draw the nodes of ``atom_uses`` in red, among their nearest nodes within ``hops``."""
    graphs = encoder.as_sequence(graphs)
    uses = atom_uses(encoder, graphs, atom, count)
    if not uses:
        raise ValueError(f"no node of these graphs uses atom {atom}")
    weights = describe_atom(encoder, atom).head(3)
    title = f"atom {atom}: " + ", ".join(f"{w:+.2f} {name}" for name, w in weights.items())
    figure, panels = _panels(len(uses), title)
    for axes, use in zip(panels, uses, strict=True):
        graph = encoder.convert(graphs[use.graph])
        near = _neighbourhood(graph, use.node, hops)
        axes.set_title(f"graph {use.graph}, node {use.node}: {use.code:+.2f}", fontsize=10)
        # One-hot features are written on the nodes as their column.
        is_one_hot = graph.x is not None and bool(((graph.x != 0).sum(1) == 1).all())
        labels = {
            n: int(graph.x[n].abs().argmax()) for n in near if graph.x is not None and is_one_hot
        }
        _draw(axes, near, {use.node}, labels, "grey")
    return figure


@torch.no_grad()
def find_walks(
    encoder: WalkProfile, graph: GraphLike, column: str, limit: int = 1000
) -> list[tuple[int, ...]]:
    """Up to ``limit`` of the walks in ``graph`` that ``column`` counts, as their nodes' positions.

    ``column`` is the name of a count: of a walk, an arrival, or nodes or edges with a label. An
    arrival is shown as one of its shortest paths.
    """
    check_count("limit", limit)
    return list(islice(walks_behind(*_typed(encoder, graph, column), column), limit))


@torch.no_grad()
def plot_walk(encoder: WalkProfile, graphs: GraphLike, column: str, count: int = 6) -> Figure:
    """Draw, in red, the walks that ``column`` counts, in the ``count`` graphs that have most.

    Nodes show their main label. Of a large graph, only the surroundings of one walk are drawn.
    """
    check_count("count", count)
    graphs = encoder.as_sequence(graphs)
    place = _place_of(encoder, column)
    totals = torch.cat(
        [encoder(batch)[:, place].cpu().clone() for batch in encoder.batches(graphs)]
    )
    best = [k for k in totals.argsort(descending=True, stable=True)[:count].tolist() if totals[k]]
    if not best:
        raise ValueError(f"none of these graphs has {column}")
    figure, panels = _panels(len(best), column)
    for axes, number in zip(panels, best, strict=True):
        attributes, typed = _typed(encoder, graphs[number], column)
        walks = find_walks(encoder, graphs[number], column)
        near = _neighbourhood(typed.graph, walks[0][0], MAX_DRAWN)
        nodes = {node for walk in walks for node in walk}
        edges = {frozenset(step) for walk in walks for step in pairwise(walk)}
        labels = {}
        if len(attributes.x.usual):
            names = attributes.x.label_names([(0, int(typed.nodes[node, 0])) for node in near])
            labels = {node: name.partition("=")[2] for node, name in zip(near, names, strict=True)}
        axes.set_title(f"graph {number}: {totals[number].expm1():.0f}", fontsize=10)
        edge_colours = ["tab:red" if frozenset(edge) in edges else "grey" for edge in near.edges]
        _draw(axes, near, nodes, labels, edge_colours)
    return figure


def _place_of(encoder: WalkProfile, column: str) -> int:
    encoder.check_fitted()
    if not isinstance(encoder, WalkProfile) or column not in encoder.attributes.count_names():
        raise ValueError(
            f"{column!r} is not a column of this {type(encoder).__name__} that counts walks over "
            "types; their names hold walk_, arrival_ or _with_"
        )
    return encoder.feature_names().index(column)


def _typed(encoder: WalkProfile, graph: GraphLike, column: str) -> tuple[Any, Any]:
    _place_of(encoder, column)
    batch = encoder.convert(graph)
    encoder.attributes.check(batch, batch.num_nodes)
    return encoder.attributes, encoder.attributes(batch, batch.dtype).typed


def _panels(count: int, title: str) -> tuple[Figure, list[Any]]:
    rows = math.ceil(count / 3)
    figure = Figure((9, 3 * rows + 0.5), layout="constrained")
    figure.suptitle(title, wrap=True, parse_math=False)
    return figure, [figure.add_subplot(rows, 3, place + 1) for place in range(count)]


def _draw(axes: Any, graph: nx.Graph, red: set[int], labels: Any, edge_colours: Any) -> None:
    colours = ["tab:red" if node in red else "lightsteelblue" for node in graph]
    style = {"node_color": colours, "node_size": 130, "font_size": 7, "edge_color": edge_colours}
    nx.draw_networkx(graph, nx.kamada_kawai_layout(graph), ax=axes, labels=labels, **style)
    axes.set_axis_off()


def _neighbourhood(graph: Graph, node: int, hops: int) -> nx.Graph:
    whole = nx.Graph(zip(graph.row.tolist(), graph.col.tolist(), strict=True))
    whole.add_node(node)
    nearest = list(nx.single_source_shortest_path_length(whole, node, hops))
    return whole.subgraph(nearest[:MAX_DRAWN])
