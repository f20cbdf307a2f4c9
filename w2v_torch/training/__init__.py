"""Lightning modules, data and callbacks."""

from .data import GraphDataModule
from .dictionary import DictionaryLearner
from .supervised import GraphClassifier, GraphPredictor, GraphRegressor
from .writer import PredictionWriter

__all__ = [
    "DictionaryLearner",
    "GraphClassifier",
    "GraphDataModule",
    "GraphPredictor",
    "GraphRegressor",
    "PredictionWriter",
]
