"""From graph files to the fields of PyG's ``Data``."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..graph import as_graph
from ..graph.forms import Edges
from .collection import GraphList
from .features import feature_table
from .formats import parse
from .parsed import Attributed, Fields, Parsed, ReadOptions
from .text import read_text

SINGLE_RANGE = (1e-18, 1e18)  # float32 holds the product of any two such weights


def read_files(paths: list[Path], names: list[str], options: ReadOptions) -> GraphList:
    found: list[tuple[Path, Parsed]] = []
    graph_names = []
    for path, name in zip(paths, names, strict=True):
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        try:
            own = parse(path, read_text(path, options.encoding), options)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        found += [(path, parsed) for parsed in own]
        graph_names += [name] if len(own) == 1 else [f"{name}:{k}" for k in range(len(own))]

    features: list[Fields] = [{} for _ in found]
    for kind, key in (("node", "x"), ("edge", "edge_attr")):
        if choices := getattr(options, f"{kind}_features"):
            settled = _add_features(features, found, kind, key, choices)
            options = replace(options, **{f"{kind}_features": settled})  # type: ignore[arg-type]
    graphs = []
    notes: dict[str, None] = {}
    stored = zeros = 0
    for (path, parsed), fields in zip(found, features, strict=True):
        try:
            graphs.append(_with_edges(fields, parsed, options.directed))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        weight = _links(parsed, options.directed)[1]
        stored += len(weight)
        zeros += int((weight == 0).sum())
        notes |= dict.fromkeys(parsed.notes + ["unweighted"] * (parsed.weight is None))
    _align_weights(graphs)
    counts = _count(graphs, stored, zeros, options.directed)
    return GraphList(graphs, graph_names, "; ".join([counts, *notes]), options)


def file_names(paths: list[Path]) -> list[str]:
    """File names, or where these repeat, the paths from the folder that holds them all."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    if len({path.name for path in whole}) == len(set(whole)):
        return [path.name for path in whole]
    top = os.path.commonpath(whole)
    return [path.relative_to(top).as_posix() for path in whole]


def _add_features(
    graphs: list[Fields], found: list[tuple[Path, Parsed]], kind: str, key: str, choices: list[str]
) -> list[str]:
    """Give all ``graphs`` the same columns under ``key``, and return the choices as settled."""
    flag, ends = f"--{kind}-features", []
    items: Attributed = []
    for path, parsed in found:
        if (own := getattr(parsed, f"{kind}_attributes")) is None:
            raise ValueError(f"{path}: {flag} applies only to GraphML and GML")
        items += [(f"{path}: {place}", attributes) for place, attributes in own]
        ends.append(len(items))
    table = feature_table(items, choices, flag)
    for graph, values in zip(graphs, np.split(table.values, ends[:-1]), strict=True):
        graph[key], graph[f"{key}_names"] = torch.tensor(values), table.names
    return table.choices


def _links(parsed: Parsed, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """Edges ``[2, E]`` and weights, with ``mirror`` also the way back along undirected edges."""
    edges = parsed.edges
    weight = np.ones(edges.shape[1]) if parsed.weight is None else parsed.weight
    if not mirror or (parsed.two_way is None and not parsed.symmetric):
        return edges, weight
    back = _goes_back(parsed)
    return np.hstack([edges, edges[::-1, back]]), np.hstack([weight, weight[back]])


def _goes_back(parsed: Parsed) -> np.ndarray:
    return np.not_equal(*parsed.edges) & (True if parsed.two_way is None else parsed.two_way)


def _with_edges(fields: Fields, parsed: Parsed, directed: bool) -> Fields:
    # A symmetric matrix may store an entry twice, whereas two undirected edges are parallel.
    edges, weight = _links(parsed, mirror=not parsed.symmetric)
    stored = Edges(
        torch.from_numpy(np.ascontiguousarray(edges, np.int64)), None, [parsed.num_nodes]
    )
    if parsed.weight is not None:
        stored.set_weight(torch.from_numpy(weight))
    if (table := fields.get("edge_attr")) is not None:
        stored.edge_attr = torch.cat([table, table[torch.from_numpy(_goes_back(parsed))]])
    graph = as_graph(stored, directed=directed and not parsed.symmetric, keep=("edge_attr",))
    if table is not None:
        merged = table[:0] if graph.edge_attr is None else graph.edge_attr.to(table.dtype)
        # Parallel edges give the mean of their numbers, and each of their categories.
        is_category = torch.tensor(["=" in name for name in fields["edge_attr_names"].split(",")])
        fields["edge_attr"] = merged.sign().where(is_category, merged)
    return fields | {
        "edge_index": torch.stack([graph.row, graph.col]),
        "edge_weight": None if parsed.weight is None else graph.weight,
        "num_nodes": parsed.num_nodes,
        "node_names": parsed.node_names,
    }


def _align_weights(graphs: list[Fields]) -> None:
    """PyG batches graphs only if all have weights, of one type: float32 wherever it is safe."""
    weights = [graph["edge_weight"] for graph in graphs if graph["edge_weight"] is not None]
    if weights:
        joined = torch.cat(weights)
        is_safe = torch.equal(joined, joined.clamp(*SINGLE_RANGE))
        for graph in graphs:
            weight = (
                torch.ones(graph["edge_index"].shape[1])
                if graph["edge_weight"] is None
                else graph["edge_weight"]
            )
            graph["edge_weight"] = weight.float() if is_safe else weight.double()


def _count(graphs: list[Fields], stored: int, zeros: int, directed: bool) -> str:
    nodes = sum(graph["num_nodes"] for graph in graphs)
    loops = sum(int(np.equal(*graph["edge_index"].numpy()).sum()) for graph in graphs)
    entries = sum(graph["edge_index"].shape[1] for graph in graphs)
    edges = entries if directed else (entries + loops) // 2
    text = f"{len(graphs):,} graphs, " * (len(graphs) != 1)
    text += f"{nodes:,} nodes, {edges:,} {'directed' if directed else 'undirected'} edges"
    text += f" ({loops:,} self-loops)" * (loops > 0)
    text += f"; {zeros:,} of weight zero left out" * (zeros > 0)
    merged = stored - zeros - edges
    kind = "repeated" if directed else "repeated or reversed"
    return text + f"; {merged:,} {kind} of {stored:,} merged" * (merged > 0)
