"""The number of distinct sites that a walk visits: predicted, and simulated."""

from .finite_size import fit_scaling_function, scaling_function
from .prediction import Coverage, distinct_sites, predict_coverage, visit_probabilities
from .simulation import Simulation, simulate_distinct_sites

__all__ = [
    "Coverage",
    "Simulation",
    "distinct_sites",
    "fit_scaling_function",
    "predict_coverage",
    "scaling_function",
    "simulate_distinct_sites",
    "visit_probabilities",
]
