"""From graph files to PyG ``Data``."""

from pathlib import Path

import torch
from torch_geometric.data import Data

from ..graph import as_graph
from .collection import GraphList
from .formats import parse
from .parsed import Parsed, ReadOptions
from .text import read_text


def read_files(paths: list[Path], options: ReadOptions) -> GraphList:
    graphs, names = [], []
    notes: dict[str, None] = {}
    stored = 0
    for path in paths:
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        try:
            found = parse(path, read_text(path, options.encoding), options)
            graphs += [_to_data(parsed, options.directed) for parsed in found]
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        for position, parsed in enumerate(found):
            names.append(path.name if len(found) == 1 else f"{path.name}:{position}")
            stored += parsed.edges.shape[1]
            notes |= dict.fromkeys(parsed.notes + ["unweighted"] * (parsed.weight is None))
    return GraphList(graphs, names, "; ".join([_count(graphs, stored, options.directed), *notes]))


def _to_data(parsed: Parsed, directed: bool) -> Data:
    weight = None if parsed.weight is None else torch.tensor(parsed.weight, dtype=torch.float32)
    index = torch.tensor(parsed.edges, dtype=torch.long)
    if weight is not None and (invalid := ~((weight >= 0) & weight.isfinite())).any():
        edge = int(invalid.nonzero()[0])
        raise ValueError(
            f"edge {edge + 1} has weight {weight[edge]:g}, which is negative or not finite; "
            "pass --weight none to ignore weights"
        )
    directed = directed and not parsed.undirected
    graph = as_graph(index, edge_weight=weight, num_nodes=parsed.num_nodes, directed=directed)
    return Data(
        edge_index=torch.stack([graph.row, graph.col]),
        edge_weight=None if weight is None else graph.weight,
        num_nodes=parsed.num_nodes,
        node_names=parsed.node_names,
    )


def _count(graphs: list[Data], stored: int, directed: bool) -> str:
    nodes = sum(graph.num_nodes for graph in graphs)
    loops = sum(int((graph.edge_index[0] == graph.edge_index[1]).sum()) for graph in graphs)
    entries = sum(graph.num_edges for graph in graphs)
    edges = entries if directed else (entries + loops) // 2
    text = f"{len(graphs):,} graphs, " * (len(graphs) != 1)
    text += f"{nodes:,} nodes, {edges:,} {'directed' if directed else 'undirected'} edges"
    text += f" ({loops:,} self-loops)" * (loops > 0)
    merged = "repeated or zero-weight" if directed else "repeated, reversed or zero-weight"
    return text + f"; {stored - edges:,} {merged} of {stored:,} merged" * (stored > edges)
