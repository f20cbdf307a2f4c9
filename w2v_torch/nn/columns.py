"""The names of the feature columns that a model was fitted on."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from .._checks import check_width
from ..graph.columns import all_names, line_up, line_up_rows


class Columns(nn.Module):
    """Gives ``"x"`` or ``"edge_attr"`` the ``width`` columns that it had when fitted.

    ``names`` is saved in the state as bytes. It is no buffer, which weight averaging would alter.
    """

    def __init__(self, attribute: str, width: int) -> None:
        super().__init__()
        self.attribute, self.width = attribute, width
        self.names: str | None = None

    def fit(self, graphs: Iterable[Any]) -> None:
        """Record the column names of ``graphs``, each a PyG ``Data`` or a converted ``Graph``."""
        found = (getattr(graph, f"{self.attribute}_names", None) for graph in graphs)
        self.names = all_names(filter(None, found)) or None

    def forward(self, graph: Any) -> Tensor:
        """``[N, width]`` or ``[E, width]`` from a ``Data``, a ``Batch`` or a ``Graph``."""
        table = getattr(graph, self.attribute)
        names = getattr(graph, f"{self.attribute}_names", None)
        if table is not None:
            table = table[:, None] if table.dim() == 1 else table
            if isinstance(names, list):
                owner = graph.batch if self.attribute == "x" else graph.batch[graph.edge_index[0]]
                table = line_up_rows(table, owner, names, self.names, self.attribute)
            else:
                table = line_up(table, names, self.names, self.attribute)
        check_width(self.attribute, None if table is None else table.shape[1], self.width)
        return table

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        if self.names:
            destination[prefix + "names"] = torch.tensor([*self.names.encode()], dtype=torch.uint8)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any, **named: Any) -> None:
        if prefix + "names" in state_dict:
            self.names = bytes(state_dict[prefix + "names"].tolist()).decode()


class WalkColumns(Columns):
    """Columns that steer the walks, so that they cannot be lined up after measuring."""
