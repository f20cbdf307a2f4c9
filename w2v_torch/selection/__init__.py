"""Which random-graph model fits an observed network?"""

from .families import FAMILIES
from .result import Estimate, FamilyFit, Selection
from .select import select_model

__all__ = ["FAMILIES", "Estimate", "FamilyFit", "Selection", "select_model"]
