"""What the Lightning modules share: one-time fitting, cached walks and plain checkpoints."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import lightning
import torch
from lightning.pytorch.utilities import CombinedLoader
from torch import Tensor
from torch.optim import lr_scheduler
from torch_geometric.data import Data
from torchmetrics import MeanMetric, Metric

from .._checks import check_number
from ..io.collection import read_info, reading_options
from ..io.models import CHECKPOINT_KEY, VERSION, check_version
from ..io.record import DataRecord
from ..nn.config import describe
from ..prediction.model import EncoderSpec, Model
from ..prediction.targets import count_graphs
from .averaging import protect_constants
from .cache import WalkCache
from .loaders import Part, TrainingGraphs, unpadded_length
from .muon import MuonAdamW

WARM_UP = 0.03  # the share of a cycle in which the learning rate rises


class EncoderModule(Model, lightning.LightningModule):
    """Subclasses pass all their constructor's arguments but ``encoder`` as ``settings``."""

    def __init__(self, encoder: EncoderSpec, settings: dict[str, Any]) -> None:
        for name in ("lr", "lr_decay", "cache_gib"):
            check_number(name, settings[name])
        super().__init__(encoder, settings)
        self._save_settings({name: describe(value) for name, value in settings.items()})
        self.cache = WalkCache(settings["cache_gib"] * 2**30)

    def configure_callbacks(self) -> list[lightning.Callback]:
        """Callbacks copy and run the model before its own hooks do, so the fit goes first."""
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        callbacks[:] = [_FitFirst(), *(c for c in callbacks if not isinstance(c, _FitFirst))]
        return []

    def setup(self, stage: str) -> None:
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        if stage == "fit" and not any(isinstance(c, _FitFirst) for c in callbacks):
            self._fit_once()  # a subclass has its own configure_callbacks

    def on_fit_start(self) -> None:
        self._record_data()  # again, since a checkpoint may have been restored since setup
        protect_constants(self)

    def on_validation_epoch_start(self) -> None:
        trainer = self.trainer
        loaders = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        self._remaining = [unpadded_length(one) for one in CombinedLoader(loaders).flattened]
        self._scores = [
            {name: metric.to(self.device) for name, metric in self._metrics().items()}
            for _ in self._remaining
        ]

    def validation_step(self, batch: Data, batch_idx: int, dataloader_idx: int = 0) -> None:
        """Each loader is scored by itself, without the graphs that pad a rank's share."""
        metrics = self._scores[dataloader_idx]
        if count := int(min(count_graphs(batch), self._remaining[dataloader_idx])):
            self._evaluate(metrics, batch, slice(count))
            self._remaining[dataloader_idx] -= count
        for name, metric in metrics.items():
            name = ("test_" if self.trainer.testing else "val_") + name
            self.log(name, metric, prog_bar=True, batch_size=1, metric_attribute=name)

    on_test_epoch_start, test_step = on_validation_epoch_start, validation_step

    def predict_step(self, batch: Data, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Probabilities, predictions or embeddings."""
        return self.predict(batch)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[CHECKPOINT_KEY] = {"version": VERSION, "class": type(self).__name__}
        settings = checkpoint["hyper_parameters"]
        settings |= {name: describe(v) for name, v in settings.items() if name != "encoder"}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_version("the checkpoint", checkpoint.get(CHECKPOINT_KEY, {}).get("version"))

    def _fit_once(self) -> None:
        """Fit whatever needs no gradient, on the whole training set, and share it among ranks."""
        trainer, graphs = self.trainer, TrainingGraphs(self.trainer)
        is_part = isinstance(getattr(graphs.loader, "dataset", None), Part)
        is_own = is_part and hasattr(trainer.datamodule, "data_record")  # type: ignore[attr-defined]
        self._this_fit = None if is_own else self._loader_record(graphs)
        self._record_data()
        if self.prepared:
            return
        if trainer.is_global_zero:
            with torch.no_grad():
                self.to(trainer.strategy.root_device)._prepare(graphs)
            self.prepared.fill_(1)
        if trainer.world_size > 1:
            state = {name: value.cpu() for name, value in self.state_dict().items()}
            self.load_state_dict(trainer.strategy.broadcast(state))

    def _record_data(self) -> None:
        fit = self._this_fit or self.trainer.datamodule.data_record()  # type: ignore[attr-defined]
        self.record = self.record.after_fit(fit)

    def _loader_record(self, graphs: TrainingGraphs) -> DataRecord:
        keys, reading = graphs.keys(), reading_options(graphs.items[0])
        return DataRecord(reading=reading, graphs=keys, split={"train": list(range(len(keys)))})

    def _prepare(self, graphs: TrainingGraphs) -> None:
        infos = read_info(first := graphs.items[0])
        lost_arrows = bool(infos) and not infos[0].options.get("directed")
        if self.encoder.directed and lost_arrows and first.is_undirected():
            warnings.warn(
                "the encoder is directed, but the graphs were read without directed=True",
                stacklevel=1,
            )
        self.encoder.name_columns(graphs.items)
        if not self.encoder.is_fitted:
            self.encoder.fit(graphs.items, seed=self.hparams["seed"])
        self._follow_data()

    def _follow_data(self) -> None:
        super()._follow_data()
        self._save_settings(self.hparams)

    def _save_settings(self, settings: Any) -> None:
        try:
            description = describe(self.encoder)
        except ValueError:  # the user's own code, which they must pass again when loading
            description = None
        self.save_hyperparameters({**settings, "encoder": description})

    def _schedule(self, groups: Sequence[dict[str, Any]], weight_decay: float = 0) -> Any:
        """The schedule ignores ``max_epochs``, so that a run can be extended exactly."""
        optimizer = MuonAdamW(groups, float(self.hparams["lr"]), weight_decay=weight_decay)
        scheduler: lr_scheduler.LRScheduler
        if epochs := self.hparams.get("cycle_epochs"):
            scheduler = lr_scheduler.LambdaLR(optimizer, partial(_cycle, epochs))
        else:
            scheduler = lr_scheduler.ExponentialLR(optimizer, self.hparams["lr_decay"])
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def _metrics(self) -> dict[str, Metric]:
        # By default NaN would be dropped, and a diverged run would seem to have a good loss.
        return {"loss": MeanMetric(nan_strategy=float("nan"))}

    def _evaluate(self, metrics: dict[str, Any], batch: Data, rows: slice) -> None:
        raise NotImplementedError


def _cycle(epochs: int, epoch: int) -> float:
    """The share of the full learning rate: up, down in a straight line, and then level."""
    rising = max(round(WARM_UP * epochs), 1)
    return min((epoch + 1) / rising, max(epochs - epoch, 1) / (epochs - rising + 1))


class _FitFirst(lightning.Callback):
    def setup(self, trainer: lightning.Trainer, pl_module: Any, stage: str) -> None:
        if stage == "fit" and isinstance(pl_module, EncoderModule):
            pl_module._fit_once()
