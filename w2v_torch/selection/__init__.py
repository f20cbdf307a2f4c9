"""Which random-graph model fits an observed network?"""

from .families import FAMILIES
from .result import Aspect, Estimate, FamilyFit, Selection
from .select import select_model

__all__ = ["FAMILIES", "Aspect", "Estimate", "FamilyFit", "Selection", "select_model"]
