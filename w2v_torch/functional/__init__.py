"""The mathematics, as pure and differentiable functions."""

from .coding import lasso_objective, solve_lasso, unrolled_lasso
from .distances import node_walk_features, walk_distances
from .starts import clustering, degree_starts, pagerank, start_distribution
from .walks import return_probabilities, walk_distributions

__all__ = [
    "clustering",
    "degree_starts",
    "lasso_objective",
    "node_walk_features",
    "pagerank",
    "return_probabilities",
    "solve_lasso",
    "start_distribution",
    "unrolled_lasso",
    "walk_distances",
    "walk_distributions",
]
