"""The mathematics, as pure and differentiable functions."""

from .coding import lasso_objective, solve_lasso, unrolled_lasso
from .coverage import Coverage, distinct_sites, predict_coverage, visit_probabilities
from .distances import node_walk_features, walk_distances
from .finite_size import fit_scaling_function, scaling_function
from .focusing import focusing_walk
from .loops import tree_return_probabilities
from .messages import CavitySolution, ConvergenceWarning, cavity
from .simulation import Simulation, simulate_distinct_sites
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
    "tree_return_probabilities",
    "unrolled_lasso",
    "visit_probabilities",
    "walk_distances",
    "walk_distributions",
]
