"""What the Lightning modules share: one-time fitting, cached walks and plain checkpoints."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import lightning
import torch
from torch.utils.data import DistributedSampler

from .._checks import check_number
from ..io.models import CHECKPOINT_KEY, VERSION, check_version, encoder_state
from ..nn import Concat, Encoder, WalkProfile, named_encoder
from ..nn.config import describe, rebuild
from .cache import WalkCache

EncoderSpec: TypeAlias = Any
"""An encoder, its name, its ``{"class_path": ..., "init_args": ...}``, or a list of these."""


def build_encoder(spec: EncoderSpec) -> Encoder:
    if isinstance(spec, list | tuple):
        return Concat([build_encoder(item) for item in spec])
    if isinstance(spec, str):
        return named_encoder(spec)
    if not isinstance(encoder := rebuild(spec), Encoder):
        raise ValueError(f"encoder must be an encoder or its name, got {spec!r}")
    return encoder


class EncoderModule(lightning.LightningModule):
    """Owns ``encoder``. Subclasses pass all their constructor's other arguments as ``settings``."""

    prepared: torch.Tensor

    def __init__(self, encoder: EncoderSpec, settings: dict[str, Any]) -> None:
        super().__init__()
        for name in ("lr", "lr_decay", "cache_gib"):
            check_number(name, settings[name])
        self.encoder = build_encoder(encoder)
        self.settings = settings
        self._record_settings()
        self.cache = WalkCache(settings["cache_gib"] * 2**30)
        self.register_buffer("prepared", torch.tensor(False))

    def setup(self, stage: str) -> None:
        """A ``WalkProfile``'s shapes depend on ``x``, and must be final before optimisers exist."""
        profiles = [m for m in self.encoder.modules() if isinstance(m, WalkProfile)]
        if stage == "fit" and any(profile.x_channels is None for profile in profiles):
            x = self._training_graphs()[0].x
            for profile in profiles:
                profile.size_for(0 if x is None else x.shape[1:].numel())
        self._follow_encoder()

    def on_fit_start(self) -> None:
        """Fit whatever needs no gradient, on the whole training set, and share it among ranks."""
        if self.prepared:
            return
        graphs = self._training_graphs()
        if self.trainer.is_global_zero:
            with torch.no_grad():
                self._prepare(graphs)
            self.prepared.fill_(True)
        if self.trainer.world_size > 1:
            state = {name: value.cpu() for name, value in self.state_dict().items()}
            self.load_state_dict(self.trainer.strategy.broadcast(state))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[CHECKPOINT_KEY] = {"version": VERSION, "class": type(self).__name__}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_version("the checkpoint", checkpoint.get(CHECKPOINT_KEY, {}).get("version"))
        self.encoder.load_state_dict(encoder_state(checkpoint))
        self._follow_encoder()

    def _record_settings(self) -> None:
        try:
            description = describe(self.encoder)
        except ValueError:  # the user's own code, which they must pass again when loading
            description = None
        self.save_hyperparameters({"encoder": description, **self.settings})

    def _training_graphs(self) -> Any:
        self.trainer.fit_loop.setup_data()
        graphs = getattr(self.trainer.train_dataloader, "dataset", None)
        if not hasattr(graphs, "__len__"):
            raise ValueError("training needs one DataLoader, over a dataset that has a length")
        return graphs

    def _follow_encoder(self) -> None:
        """Catch up with an encoder whose shapes may have changed."""
        self._record_settings()

    def _prepare(self, graphs: Any) -> None:
        if not self.encoder.is_fitted:
            self.encoder.fit(graphs, seed=self.settings["seed"])

    def _schedule(self, groups: Sequence[dict[str, Any]], weight_decay: float = 0) -> Any:
        """AdamW with a decay that ignores ``max_epochs``, so that a run can be extended exactly."""
        optimizer = torch.optim.AdamW(groups, self.settings["lr"], weight_decay=weight_decay)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, self.settings["lr_decay"])
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def _own_rows(self, batch_idx: int, dataloader_idx: int = 0) -> slice:
        """The rows of an evaluation batch that are not padding from a distributed sampler."""
        trainer = self.trainer
        loader: Any = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        loader = loader[dataloader_idx] if isinstance(loader, list | tuple) else loader
        sampler = getattr(loader, "sampler", None)
        if not isinstance(sampler, DistributedSampler):
            return slice(None)
        share = len(range(sampler.rank, len(loader.dataset), sampler.num_replicas))
        return slice(max(share - batch_idx * loader.batch_size, 0))
