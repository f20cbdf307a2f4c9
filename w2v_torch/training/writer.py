"""Predictions from any number of processes, as one table in dataset order."""

from collections.abc import Sequence
from itertools import chain
from os import PathLike
from typing import Any, TextIO

import lightning
import numpy as np
import torch
import torch.distributed as distributed
from lightning.pytorch.callbacks import BasePredictionWriter

from ..io.tables import as_frame, check_table_path, write_table
from .dictionary import DictionaryLearner


class PredictionWriter(BasePredictionWriter):
    """Gathers every rank's predictions on the first, which writes them atomically.

    Args:
        output: A ``.npy`` or ``.csv`` file, or an open text stream for CSV.
    """

    def __init__(self, output: str | PathLike[str] | TextIO) -> None:
        super().__init__("epoch")
        self.output = output

    def on_predict_start(
        self, trainer: lightning.Trainer, pl_module: lightning.LightningModule
    ) -> None:
        if isinstance(self.output, str | PathLike) and trainer.is_global_zero:
            check_table_path(self.output)

    def write_on_epoch_end(
        self,
        trainer: lightning.Trainer,
        pl_module: lightning.LightningModule,
        predictions: Sequence[Any],
        batch_indices: Sequence[Any],
    ) -> None:
        if len(batch_indices) > 1:
            raise ValueError("PredictionWriter takes one dataloader at a time")
        rows = [row for batch in predictions for row in torch.as_tensor(batch).cpu().numpy()]
        shards: list[Any] = [dict(zip(chain.from_iterable(batch_indices[0]), rows, strict=True))]
        if trainer.world_size > 1:
            own, shards = shards[0], [None] * trainer.world_size
            distributed.all_gather_object(shards, own)
        if not trainer.is_global_zero:
            return
        found = {index: row for shard in shards for index, row in shard.items()}
        order = sorted(found)
        values = np.stack([found[index] for index in order])
        known = getattr(
            getattr(getattr(trainer, "datamodule", None), "dataset", None), "names", None
        )
        names = [known[index] for index in order] if known else order
        if isinstance(pl_module, DictionaryLearner):
            columns = pl_module.encoder.feature_names()
        else:
            kind = "probability" if getattr(pl_module, "classifies", False) else "prediction"
            columns = [f"{kind}_{k}" for k in range(values.shape[1])]
        if isinstance(self.output, str | PathLike):
            write_table(self.output, values, columns, names)
        else:
            as_frame(values, columns, names).to_csv(self.output)
