"""The validated graph batch, and conversion into it."""

from .._memory import MemoryLimitError
from .batch import Graph
from .columns import line_up
from .convert import GraphOptions, as_graph, as_sequence, iter_batches, with_named_options
from .forms import GraphLike
from .precision import full_precision

__all__ = [
    "Graph",
    "GraphLike",
    "GraphOptions",
    "MemoryLimitError",
    "as_graph",
    "as_sequence",
    "full_precision",
    "iter_batches",
    "line_up",
    "with_named_options",
]
