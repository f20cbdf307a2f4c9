"""Unsupervised training of a dictionary and its solver."""

from typing import Any

from torch import Tensor
from torch_geometric.data import Data
from torchmetrics import Metric

from ..graph import GraphLike
from ..nn import SparseCoder
from ..prediction.model import EncoderSpec
from ..prediction.targets import count_graphs
from .base import EncoderModule


class DictionaryLearner(EncoderModule):
    """Lowers the LASSO objective of a ``Walk2VecSC`` or ``WalkProfile`` over all the graphs.

    It starts from the encoder's own fit, which sees only a sample. ``forward`` gives embeddings.
    See ``GraphPredictor`` for the arguments.
    """

    encoder: SparseCoder

    def __init__(
        self,
        encoder: EncoderSpec = "walk2vec-sc",
        *,
        lr: float = 1e-3,
        lr_decay: float = 0.95,
        cache_gib: float = 4.0,
        seed: int = 0,
    ) -> None:
        super().__init__(
            encoder, {"lr": lr, "lr_decay": lr_decay, "cache_gib": cache_gib, "seed": seed}
        )
        if not isinstance(self.encoder, SparseCoder):
            raise ValueError(
                f"encoder must be a Walk2VecSC or WalkProfile, got {type(self.encoder).__name__}"
            )
        self.encoder.requires_grad_(False).lista.requires_grad_(True)

    def training_step(self, batch: Data, batch_idx: int) -> Tensor:
        objective = self._objective(self.cache.measure(self.encoder, batch))
        loss = objective.sum() / max(len(objective), 1)
        self.log("train_loss", loss, prog_bar=True, batch_size=count_graphs(batch))
        return loss

    def configure_optimizers(self) -> Any:
        return self._schedule([{"params": list(self.encoder.lista.parameters())}])

    def _metrics(self) -> dict[str, Metric]:
        return super()._metrics() | {"objective": super()._metrics()["loss"]}

    def _evaluate(self, metrics: dict[str, Any], batch: Data, rows: slice) -> None:
        objective = self._objective(self.cache.measure(self.encoder, batch).unbind()[rows])
        for metric in metrics.values():
            metric.update(objective)

    def _objective(self, measured: GraphLike) -> Tensor:
        return self.encoder.lista.objective(self.encoder.coder_inputs(measured))
