"""Torch modules. An encoder maps any graph input to ``[G, out_channels]``."""

from .cavity import Cavity
from .encoder import Encoder, NotFittedError
from .lista import LISTA, CodingReport
from .measurements import Measurements
from .walk2vec import Walk2Vec
from .walk2vec_sc import Walk2VecSC

ENCODERS: dict[str, type[Encoder]] = {
    "walk2vec": Walk2Vec,
    "walk2vec-sc": Walk2VecSC,
    "cavity": Cavity,
}
"""The encoders that can be asked for by name."""

__all__ = [
    "ENCODERS",
    "LISTA",
    "Cavity",
    "CodingReport",
    "Encoder",
    "Measurements",
    "NotFittedError",
    "Walk2Vec",
    "Walk2VecSC",
]
