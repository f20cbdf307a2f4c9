"""The validated graph batch, conversion into it, and the sparse product that walks on it."""

from .batch import Graph
from .columns import line_up
from .convert import GraphOptions, as_graph, as_sequence, iter_batches
from .forms import GraphLike
from .memory import MemoryLimitError
from .precision import full_precision
from .sparse import SparseMatrix

__all__ = [
    "Graph",
    "GraphLike",
    "GraphOptions",
    "MemoryLimitError",
    "SparseMatrix",
    "as_graph",
    "as_sequence",
    "full_precision",
    "iter_batches",
    "line_up",
]
