"""From files to a table of answers, a bounded batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ..graph.convert import BATCH_SIZE, NODE_COST
from ..graph.forms import Edges
from ..io.collection import GraphList
from ..io.parsed import Fields
from ..io.tables import Output, open_table
from .model import Model


@torch.no_grad()
def write_answers(model: Model, parts: Iterable[GraphList], output: Output) -> int:
    """Write ``model.predict`` for every graph of ``parts``, and return how many there were."""
    model.record.warn_of_missing_transform()
    columns, count = model.column_names(), 0
    nothing = torch.empty(0, len(columns), dtype=model.encoder.graph_options["dtype"]).numpy()
    with open_table(output, columns) as write:
        for part in parts:
            batches = (_joined(graphs, model.encoder.fitted.device) for graphs in _bounded(part))
            blocks = [model.predict(batch).cpu().numpy() for batch in batches]
            answers = np.concatenate([nothing, *blocks], dtype=nothing.dtype)
            write(answers, part.names, model.text_columns(answers), part.skipped)
            count += len(part)
        if not count:
            raise ValueError("the input holds no graphs")
    return count


def _bounded(graphs: Sequence[Fields]) -> Iterator[Sequence[Fields]]:
    start = load = 0
    for end, graph in enumerate(graphs, 1):
        load += graph["edge_index"].shape[1] + NODE_COST * (graph["num_nodes"] + 1)
        if load >= BATCH_SIZE or end == len(graphs):
            yield graphs[start:end]
            start, load = end, 0


def _joined(graphs: Sequence[Fields], device: torch.device) -> Edges:
    """What PyG's ``Batch`` would hold, for graphs of one part, which all have the same keys."""

    def join(key: str, dim: int = 0) -> Any:
        tables = [graph.get(key) for graph in graphs]
        return None if tables[0] is None else torch.cat(tables, dim).to(device)  # type: ignore[arg-type]

    sizes = [graph["num_nodes"] for graph in graphs]
    counts = [graph["edge_index"].shape[1] for graph in graphs]
    shift = torch.from_numpy((np.cumsum(sizes) - sizes).repeat(counts)).to(device)
    batch = Edges(join("edge_index", 1) + shift, None, sizes, join("x"), join("edge_attr"))
    if (weight := join("edge_weight")) is not None:
        batch.set_weight(weight)
    batch.set_names(graphs[0].get("x_names"), graphs[0].get("edge_attr_names"))
    return batch
