"""The few primitives that everything else is written on.

Each is a torch operator, ``torch.ops.w2v_torch.*``, with at most two bodies: torch operations,
which define it on any device, and a compiled kernel for the CPU. ``use_body`` chooses.
"""

from .arrivals import arrival_counts
from .blocks import Block, block_width, in_blocks
from .bodies import is_captured, is_transformed, use_body
from .cavity import cavity_sweeps
from .components import Parts, components
from .edges import coalesce, find_entries, joined
from .product import SparseMatrix, normalized
from .segments import (
    boundaries,
    offsets,
    owners,
    ranges,
    segment_argsort,
    segment_extremes,
    signed_sums,
    sum_by,
)
from .sequences import SYMBOLS, Walks, longer_walks, position_in, sequence_counts, unmoved_walks
from .walk import products_from, steps_from, unweighted_returns, walk_entries, walk_products
from .walk_compiled import small_graph_returns
from .walk_kernels import CHANGES, CHEBYSHEV, EGO_CHANGES, POWERS
from .walkers import count_sites

__all__ = [
    "CHANGES",
    "CHEBYSHEV",
    "EGO_CHANGES",
    "POWERS",
    "SYMBOLS",
    "Block",
    "Parts",
    "SparseMatrix",
    "Walks",
    "arrival_counts",
    "block_width",
    "boundaries",
    "cavity_sweeps",
    "coalesce",
    "components",
    "count_sites",
    "find_entries",
    "in_blocks",
    "is_captured",
    "is_transformed",
    "joined",
    "longer_walks",
    "normalized",
    "offsets",
    "owners",
    "position_in",
    "products_from",
    "ranges",
    "segment_argsort",
    "segment_extremes",
    "sequence_counts",
    "signed_sums",
    "small_graph_returns",
    "steps_from",
    "sum_by",
    "unmoved_walks",
    "unweighted_returns",
    "use_body",
    "walk_entries",
    "walk_products",
]
