"""From graph files to PyG ``Data``."""

import os
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from ..graph import as_graph
from .collection import GraphList
from .formats import parse
from .parsed import Parsed, ReadOptions
from .text import read_text

SINGLE_RANGE = (1e-18, 1e18)  # float32 holds the product of any two such weights


def read_files(paths: list[Path], options: ReadOptions) -> GraphList:
    graphs, names = [], []
    notes: dict[str, None] = {}
    stored = zeros = 0
    for path, name in zip(paths, _names(paths), strict=True):
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        try:
            found = parse(path, read_text(path, options.encoding), options)
            graphs += [_to_data(parsed, options.directed) for parsed in found]
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        for position, parsed in enumerate(found):
            names.append(name if len(found) == 1 else f"{name}:{position}")
            _, weight = _links(parsed, options.directed)
            stored += len(weight)
            zeros += int((weight == 0).sum())
            notes |= dict.fromkeys(parsed.notes + ["unweighted"] * (parsed.weight is None))
    _align_weights(graphs)
    counts = _count(graphs, stored, zeros, options.directed)
    return GraphList(graphs, names, "; ".join([counts, *notes]))


def _names(paths: list[Path]) -> list[str]:
    """File names, or where these repeat, the paths from the folder that holds them all."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    if len({path.name for path in whole}) == len(set(whole)):
        return [path.name for path in whole]
    top = os.path.commonpath(whole)
    return [path.relative_to(top).as_posix() for path in whole]


def _links(parsed: Parsed, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """Edges ``[2, E]`` and weights, with ``mirror`` also the way back along undirected edges."""
    edges = parsed.edges
    weight = np.ones(edges.shape[1]) if parsed.weight is None else parsed.weight
    if not mirror or (parsed.two_way is None and not parsed.symmetric):
        return edges, weight
    back = (edges[0] != edges[1]) & (True if parsed.two_way is None else parsed.two_way)
    return np.hstack([edges, edges[::-1, back]]), np.hstack([weight, weight[back]])


def _to_data(parsed: Parsed, directed: bool) -> Data:
    # A symmetric matrix may store an entry twice, whereas two undirected edges are parallel.
    edges, weight = _links(parsed, mirror=not parsed.symmetric)
    graph = as_graph(
        torch.from_numpy(np.ascontiguousarray(edges, np.int64)),
        edge_weight=None if parsed.weight is None else torch.from_numpy(weight),
        num_nodes=parsed.num_nodes,
        directed=directed and not parsed.symmetric,
    )
    return Data(
        edge_index=torch.stack([graph.row, graph.col]),
        edge_weight=None if parsed.weight is None else graph.weight,
        num_nodes=parsed.num_nodes,
        node_names=parsed.node_names,
    )


def _align_weights(graphs: list[Data]) -> None:
    """PyG batches graphs only if all have weights, of one type: float32 wherever it is safe."""
    weights = [graph.edge_weight for graph in graphs if graph.edge_weight is not None]
    if weights:
        joined = torch.cat(weights)
        is_safe = torch.equal(joined, joined.clamp(*SINGLE_RANGE))
        for graph in graphs:
            weight = torch.ones(graph.num_edges) if graph.edge_weight is None else graph.edge_weight
            graph.edge_weight = weight.float() if is_safe else weight.double()


def _count(graphs: list[Data], stored: int, zeros: int, directed: bool) -> str:
    nodes = sum(graph.num_nodes for graph in graphs)
    loops = sum(int(np.equal(*graph.edge_index.numpy()).sum()) for graph in graphs)
    entries = sum(graph.num_edges for graph in graphs)
    edges = entries if directed else (entries + loops) // 2
    text = f"{len(graphs):,} graphs, " * (len(graphs) != 1)
    text += f"{nodes:,} nodes, {edges:,} {'directed' if directed else 'undirected'} edges"
    text += f" ({loops:,} self-loops)" * (loops > 0)
    text += f"; {zeros:,} of weight zero left out" * (zeros > 0)
    merged = stored - zeros - edges
    kind = "repeated" if directed else "repeated or reversed"
    return text + f"; {merged:,} {kind} of {stored:,} merged" * (merged > 0)
