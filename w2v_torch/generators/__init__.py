"""Seeded random graphs, as PyG ``Data`` with shuffled node ids."""

from .dataset import GeneratedGraphs
from .ensembles import giant_component, preferential_attachment, random_regular, regular_plus_random
from .planted import block_model, erdos_renyi, planted_clique

__all__ = [
    "GeneratedGraphs",
    "block_model",
    "erdos_renyi",
    "giant_component",
    "planted_clique",
    "preferential_attachment",
    "random_regular",
    "regular_plus_random",
]
