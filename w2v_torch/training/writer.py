"""Predictions from any number of processes, as one table in dataset order."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from os import PathLike
from typing import Any, TextIO

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import BasePredictionWriter

from ..io.atomic import check_distinct
from ..io.collection import texts
from ..io.tables import check_table_path, open_table
from ..prediction.model import Model
from .data import GraphDataModule
from .loaders import gather


class PredictionWriter(BasePredictionWriter):
    """Gathers every rank's predictions on the first, which writes them atomically.

    A CSV table names each graph and each class, and gives the predicted class. Several loaders
    follow one another, told apart by a column ``dataloader``.

    Args:
        output: A ``.npy`` or ``.csv`` file, or an open text stream for CSV.
    """

    def __init__(self, output: str | PathLike[str] | TextIO) -> None:
        super().__init__("epoch")
        self.output = output

    def on_predict_start(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        self.rows: dict[int, list[tuple[str | None, np.ndarray]]] = defaultdict(list)
        if isinstance(self.output, str | PathLike) and trainer.is_global_zero:
            check_table_path(self.output)
            data = getattr(trainer, "datamodule", None)
            inputs = data.input_files() if isinstance(data, GraphDataModule) else []
            check_distinct([self.output], [*inputs, trainer.ckpt_path])

    def on_predict_batch_end(
        self,
        trainer: lightning.Trainer,
        pl_module: Any,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        values = torch.as_tensor(outputs).cpu().numpy()
        names: Sequence[str | None] = texts(batch, "name") or [None] * len(values)
        self.rows[dataloader_idx] += zip(names, values, strict=True)

    def write_on_epoch_end(
        self,
        trainer: lightning.Trainer,
        pl_module: Any,
        predictions: Sequence[Any],
        batch_indices: Sequence[Any],
    ) -> None:
        own: dict[tuple[int, int], Any] = {}
        for loader, rows in self.rows.items():
            indices: Sequence[int] = list(chain.from_iterable(batch_indices[loader]))
            if len(indices) != len(rows):  # a stream: its graphs are counted as they come
                step = trainer.world_size
                indices = range(trainer.global_rank, step * len(rows), step)
            own |= {(loader, int(k)): row for k, row in zip(indices, rows, strict=True)}
        found = {place: row for shard in gather(own, trainer) for place, row in shard.items()}
        if not trainer.is_global_zero:
            return
        if not found:
            raise ValueError("there are no graphs to predict")
        order = sorted(found)
        values = np.stack([found[place][1] for place in order])
        names = [found[place][0] or place[1] for place in order]
        is_known = isinstance(pl_module, Model)
        numbered = [f"prediction_{k}" for k in range(values.shape[1])]
        words = pl_module.text_columns(values) if is_known else {}
        if len(batch_indices) > 1:
            words["dataloader"] = [loader for loader, _ in order]
        # Lightning's loader says nothing of the rows of a table that gave no graph.
        graphs = getattr(getattr(trainer.predict_dataloaders, "dataset", None), "graphs", None)
        columns = pl_module.column_names() if is_known else numbered
        with open_table(self.output, columns) as write:
            write(values, names, words, getattr(graphs, "skipped", ()))
