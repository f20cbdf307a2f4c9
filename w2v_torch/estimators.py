"""The scikit-learn interface."""

import copy
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, islice
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from ._memory import check_memory
from .graph import GraphLike
from .graph.forms import is_graph
from .io.models import load_encoder, save_encoder
from .nn import Encoder, Measurements, named_encoder

KEPT_BYTES = 2**27  # of walks, which fit_transform uses both to fit and to transform


class GraphEmbedder(TransformerMixin, BaseEstimator):
    """Turns a sequence of graphs into a ``[G, F]`` array, one bounded batch at a time.

    Args:
        encoder: A ``Encoder``, or a name from ``w2v_torch.nn.ENCODERS``.
            Searches reach an encoder's arguments as ``encoder__walk_length`` and so on.
        random_state: Seeds the fit.
        frozen: Use the encoder as it is, without fitting. It keeps its weights through ``clone``.
        device: Where to compute. By default, where the encoder is.
        verbose: Show a progress bar.

    Attributes:
        encoder_: The fitted copy of ``encoder``.
    """

    def __init__(
        self,
        encoder: Encoder | str = "profile",
        *,
        random_state: int | np.random.RandomState | None = 0,
        frozen: bool = False,
        device: str | torch.device | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.random_state = random_state
        self.frozen = frozen
        self.device = device
        self.verbose = verbose

    def fit(self, X: GraphLike, y: object = None) -> Self:
        """Fit a copy of the encoder on the graphs ``X``; ``y`` is ignored."""
        encoder = self._new_encoder()
        if not self.frozen:
            if encoder.is_fitted:
                raise ValueError(
                    f"this {type(encoder).__name__} is already fitted: pass frozen=True to use "
                    "it as it is, or pass a new one to fit"
                )
            encoder.fit(X, seed=self._seed())
        encoder.check_fitted()
        self.encoder_ = encoder
        return self

    def transform(self, X: GraphLike) -> np.ndarray:
        """One row for each graph of ``X``."""
        encoder = self._fitted_encoder()
        _check_room(encoder, X)
        return self._embed(self._measure(encoder, X))

    @torch.no_grad()
    def fit_transform(self, X: GraphLike, y: object = None) -> np.ndarray:
        """``fit(X).transform(X)``; ``X`` may be an iterator.

        Each graph is walked once. Past 128 MiB of walks, the fit's small sample is walked again.
        """
        graphs = (encoder := self._new_encoder()).as_sequence(X)
        _check_room(encoder, graphs)
        if self.frozen or encoder.is_fitted or not encoder.has_fixed_walks:
            return self.fit(graphs)._embed(self._measure(self.encoder_, graphs))
        batches, kept, size, count = self._measure(encoder, graphs), [], 0, 0
        for batch in batches:
            kept.append(batch)
            size, count = size + batch.nbytes, count + len(batch.sizes)
            if size * max(len(graphs), count) > KEPT_BYTES * count:  # all would be too many
                break
        kept += islice(batches, 1)
        if sum(len(batch.sizes) for batch in kept) == count == len(graphs):  # all, and one each
            graphs = [item for batch in kept for item in batch.unbind()]
        return self.fit(graphs)._embed(chain(kept, batches))

    @torch.no_grad()
    def _embed(self, batches: Iterable[Measurements]) -> np.ndarray:
        encoder = self.encoder_
        blocks = (encoder(batch).cpu().numpy() for batch in batches)
        if (first := next(blocks, None)) is None:
            dtype = encoder.graph_options["dtype"]
            return torch.empty(0, encoder.out_channels, dtype=dtype).numpy()
        # One growing array: small blocks kept between large buffers would fragment the heap.
        rows = chain(first, chain.from_iterable(blocks))
        return np.fromiter(rows, np.dtype((first.dtype, first.shape[1:])))

    def measure(self, X: GraphLike) -> list[Measurements]:
        """Do the walks now, without fitting. The result can replace ``X`` in folds and searches."""
        with torch.no_grad():
            batches = self._measure(self._new_encoder(), X)
            return [item for batch in batches for item in batch.to("cpu").unbind()]

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array(self._fitted_encoder().feature_names(), dtype=object)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted encoder with ``save_encoder``."""
        save_encoder(self._fitted_encoder(), path)

    @classmethod
    def load(cls, path: str | PathLike[str], **params: Any) -> Self:
        """A frozen embedder around a saved encoder."""
        return cls(load_encoder(path), frozen=True, **params).fit([])

    def set_params(self, **params: Any) -> Self:
        if any(name.startswith("encoder__") for name in params):
            params["encoder"] = _own_copy(params.get("encoder", self.encoder))
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return self.frozen or hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _new_encoder(self) -> Encoder:
        return _own_copy(self.encoder).to(device=self.device).eval()

    def _fitted_encoder(self) -> Encoder:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this GraphEmbedder is not fitted: call fit(graphs) first")
        if not hasattr(self, "encoder_"):
            self.fit([])
        return self.encoder_ if self.device is None else self.encoder_.to(self.device)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        # None must not advance NumPy's global generator.
        state = np.random.RandomState() if self.random_state is None else self.random_state
        return int(check_random_state(state).randint(2**31))

    def _measure(self, encoder: Encoder, graphs: GraphLike) -> Iterator[Measurements]:
        batches = encoder.measure_batches(graphs)
        return _with_progress(batches, _count(graphs)) if self.verbose else batches


def _with_progress(batches: Iterator[Measurements], total: int | None) -> Iterator[Measurements]:
    with tqdm(desc="Walking", total=total, unit="graph", delay=1) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch.sizes))


def _check_room(encoder: Encoder, graphs: GraphLike) -> None:
    count = _count(graphs) or 0
    advice = "transform fewer graphs at a time, or lower the encoder's num_atoms or max_counts"
    check_memory(4 * count * encoder.out_channels, "cpu", f"{count:,} embeddings", advice)


def _count(graphs: GraphLike) -> int | None:
    return len(graphs) if isinstance(graphs, Sized) and not is_graph(graphs) else None


def _own_copy(encoder: Encoder | str) -> Encoder:
    return copy.deepcopy(encoder) if isinstance(encoder, Encoder) else named_encoder(encoder)
