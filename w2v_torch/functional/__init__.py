"""The mathematics, as pure and differentiable functions."""

from .cavity import CavitySolution, ConvergenceWarning, cavity
from .coding import lasso_objective, solve_lasso, unrolled_lasso
from .distances import node_walk_features, walk_distances
from .focusing import focusing_walk
from .loops import tree_return_probabilities
from .nonbacktracking import edge_loops
from .pairs import transition_probabilities
from .sites import (
    Coverage,
    Simulation,
    distinct_sites,
    fit_scaling_function,
    predict_coverage,
    scaling_function,
    simulate_distinct_sites,
    visit_probabilities,
)
from .starts import clustering, degree_starts, pagerank, start_distribution
from .walks import return_probabilities, walk_distributions

__all__ = [
    "CavitySolution",
    "ConvergenceWarning",
    "Coverage",
    "Simulation",
    "cavity",
    "clustering",
    "degree_starts",
    "distinct_sites",
    "edge_loops",
    "fit_scaling_function",
    "focusing_walk",
    "lasso_objective",
    "node_walk_features",
    "pagerank",
    "predict_coverage",
    "return_probabilities",
    "scaling_function",
    "simulate_distinct_sites",
    "solve_lasso",
    "start_distribution",
    "transition_probabilities",
    "tree_return_probabilities",
    "unrolled_lasso",
    "visit_probabilities",
    "walk_distances",
    "walk_distributions",
]
