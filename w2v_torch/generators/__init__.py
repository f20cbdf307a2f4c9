"""Seeded random graphs, as PyG ``Data`` with shuffled node ids."""

from .dataset import GeneratedGraphs
from .planted import block_model, erdos_renyi, planted_clique

__all__ = ["GeneratedGraphs", "block_model", "erdos_renyi", "planted_clique"]
