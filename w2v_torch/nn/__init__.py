"""Torch modules. An encoder maps any graph input to ``[G, out_channels]``."""

from .._checks import check_choice
from .cavity import Cavity
from .cavity_conv import CavityConv
from .coder import SparseCoder
from .concat import Concat
from .encoder import Encoder, NotFittedError
from .learned_walk import LearnedWalk
from .lista import LISTA, CodingReport
from .measurements import Measurements
from .profile import WalkProfile
from .sampled import SamplingEncoder, SamplingWarning, sampling_error
from .steering import LearnedStart, Reweighted
from .walk2vec import Walk2Vec
from .walk2vec_sc import Walk2VecSC

ENCODERS: dict[str, type[Encoder]] = {
    "profile": WalkProfile,
    "walk2vec": Walk2Vec,
    "walk2vec-sc": Walk2VecSC,
    "cavity": Cavity,
}
"""The encoders that can be asked for by name."""


def named_encoder(name: str) -> Encoder:
    """A new encoder with default settings, from its name in ``ENCODERS``."""
    check_choice("encoder", name, ENCODERS)
    return ENCODERS[name]()


__all__ = [
    "ENCODERS",
    "LISTA",
    "Cavity",
    "CavityConv",
    "CodingReport",
    "Concat",
    "Encoder",
    "LearnedStart",
    "LearnedWalk",
    "Measurements",
    "NotFittedError",
    "Reweighted",
    "SamplingEncoder",
    "SamplingWarning",
    "SparseCoder",
    "Walk2Vec",
    "Walk2VecSC",
    "WalkProfile",
    "named_encoder",
    "sampling_error",
]
