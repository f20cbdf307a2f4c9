"""Unsupervised training of a dictionary and its solver."""

from typing import Any

from torch import Tensor
from torch_geometric.data import Data
from torchmetrics import MeanMetric

from ..graph import GraphLike
from ..nn import SparseCoder
from .base import EncoderModule, EncoderSpec


class DictionaryLearner(EncoderModule):
    """Lowers the LASSO objective of a ``Walk2VecSC`` or ``WalkProfile`` over all the graphs.

    It starts from the encoder's own fit, which sees only a sample. ``forward`` gives embeddings.
    See :class:`GraphPredictor` for the arguments.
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
        self.mean_objective = MeanMetric()

    def forward(self, graph: GraphLike) -> Tensor:
        return self.encoder(graph)

    def training_step(self, batch: Data, batch_idx: int) -> Tensor:
        objective = self._objective(self.cache.measure(self.encoder, batch))
        loss = objective.sum() / max(len(objective), 1)
        self.log("train_loss", loss, prog_bar=True, batch_size=batch.num_graphs)
        return loss

    def validation_step(self, batch: Data, batch_idx: int, dataloader_idx: int = 0) -> None:
        measured = self.cache.measure(self.encoder, batch).unbind()
        if own := measured[self._own_rows(batch_idx, dataloader_idx)]:
            self.mean_objective.update(self._objective(own))

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        name = "test_objective" if self.trainer.testing else "val_objective"
        self.log(name, self.mean_objective.compute(), prog_bar=True, sync_dist=True)
        self.mean_objective.reset()

    on_test_epoch_end = on_validation_epoch_end

    def configure_optimizers(self) -> Any:
        return self._schedule([{"params": list(self.encoder.lista.parameters())}])

    def _objective(self, measured: GraphLike) -> Tensor:
        return self.encoder.lista.objective(self.encoder.coder_inputs(measured))
