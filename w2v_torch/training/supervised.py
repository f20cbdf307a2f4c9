"""Graph classification and regression, end to end or with the paper's frozen forest."""

import warnings
from dataclasses import replace
from typing import Any

import torch
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor
from torch_geometric.data import Data
from torchmetrics import Metric

from .._checks import check_choice, check_count, check_number
from ..graph import as_graph
from ..prediction.forest import Forest
from ..prediction.gnn import GNN
from ..prediction.model import EncoderSpec, Predictor
from ..prediction.networks import find_layout
from ..prediction.scores import metric_names
from ..prediction.targets import check_labelled, count_graphs, find_task, targets_of
from ..prediction.task import CLASSIFICATION, REGRESSION
from .base import EncoderModule
from .loaders import TrainingGraphs
from .metrics import Score

SCALING_SAMPLE = 256
ROUNDING = 1e-6  # of float32 targets, relative to their size
LEAST = {"num_classes": 2, "num_targets": 1, "x_channels": 0, "edge_channels": 0}


class GraphPredictor(EncoderModule, Predictor):
    """An encoder, an optional GNN on its node features, and a head, for whatever task ``y`` sets.

    One column of classes is classification; several columns of 0 and 1 are multilabel
    classification; other numbers are regression. NaN marks a missing label, which no loss or
    metric counts. After fitting, ``task`` says what was found.

    Args:
        encoder: An encoder, its name, or a list of these. An unfitted one is fitted first.
        num_classes, num_targets: Either one fixes the number of outputs, and makes the model a
            classifier or a regressor.
        frozen: Leave the encoder as fitted, and by default put a random forest on it.
        head: ``"forest"``, ``"mlp"`` or ``"linear"``; ``"auto"`` follows ``frozen``.
        hidden_channels: The width of the perceptron and of the GNN.
        trees: The size of the forest. Each of several targets gets a forest of its own.
        class_weight: A weight for each class, in the order of ``classes``, or for 0 and 1 of every
            target; or ``"balanced"``, which weighs by the inverse of the training counts.
        gnn_layers: Add this many ``CavityConv`` layers, which read ``x``, ``edge_attr``, loop
            features and the encoder's node features. Integer columns are categories.
        x_channels, edge_channels: The widths of the ``x`` and ``edge_attr`` that the GNN reads.
            By default the training graphs tell; 0 leaves one unread.
        lr, encoder_lr, weight_decay: For AdamW, and for Muon on the GNN's square matrices. The
            encoder's parameters do not decay.
        lr_decay: Multiplies the learning rates after each epoch.
        cycle_epochs: In place of that, they rise briefly, then fall to nearly zero by this epoch.
        cache_gib: Memory for walks that do not depend on parameters.
        seed: Seeds the fitting of the encoder and of the forest.
    """

    def __init__(
        self,
        encoder: EncoderSpec = "profile",
        *,
        num_classes: int | None = None,
        num_targets: int | None = None,
        frozen: bool = False,
        head: str = "auto",
        hidden_channels: int = 128,
        trees: int = 100,
        class_weight: list[float] | str | None = None,
        gnn_layers: int = 0,
        x_channels: int | None = None,
        edge_channels: int | None = None,
        lr: float = 3e-3,
        encoder_lr: float = 1e-3,
        weight_decay: float = 1e-2,
        lr_decay: float = 0.95,
        cycle_epochs: int = 0,
        cache_gib: float = 4.0,
        seed: int = 0,
    ) -> None:
        settings = {k: v for k, v in locals().items() if k not in ("self", "encoder", "__class__")}
        _check_settings(settings)
        super().__init__(encoder, settings)
        self.frozen = frozen
        if frozen:
            self.encoder.requires_grad_(False)

    @property
    def classes(self) -> list[str]:
        """The name of each column of the output: a class, or one of several targets."""
        return list(self.task.names)

    target_names = classes

    def training_step(self, batch: Data, batch_idx: int) -> Tensor:
        loss = self._loss(self._cached_output(batch), self._target(batch))
        self.log("train_loss", loss, prog_bar=True, batch_size=count_graphs(batch))
        return loss

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self.trainer.should_stop = False  # a batch size finder's trials have stopped a forest

    def on_train_batch_end(self, outputs: Any, batch: Data, batch_idx: int) -> None:
        # A forest is grown already, but Lightning writes no checkpoint before an optimiser step.
        if isinstance(self.head, Forest) and self.global_step > 0:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> Any:
        square = self.gnn.square_weights() if isinstance(self.gnn, GNN) else []
        apart = {*square, *self.encoder.parameters()}
        rest = [p for p in self.parameters() if p not in apart]
        own = [p for p in self.encoder.parameters() if p.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": rest},
            {"params": own, "lr": self.hparams["encoder_lr"], "weight_decay": 0},
        ]
        groups += [{"params": square, "muon": True}] if square else []
        return self._schedule(groups, self.hparams["weight_decay"])

    def _record_data(self) -> None:
        before = self.record.trained_on()
        super()._record_data()
        is_grown = isinstance(self.head, Forest) and self.prepared
        if is_grown and before and self.record.trained_on() != before:
            warnings.warn(
                "a forest is grown once, and learns nothing from these graphs: make a new model",
                stacklevel=1,
            )

    def _prepare(self, graphs: TrainingGraphs) -> None:
        found = find_task(
            graphs.batches, graphs.items[0], self._given_kind, self.settings["num_classes"]
        )
        self.record = replace(self.record, **found, features=self._find_features(graphs))
        rank_zero_info(f"Task: {self._recorded_task()}")
        super()._prepare(graphs)

        seed, is_forest = self.hparams["seed"], isinstance(self.head, Forest)
        batches = graphs.batches() if is_forest else graphs.sample(SCALING_SAMPLE, seed)
        xs, ys = [], []
        for batch in (batch.to(self.device) for batch in batches):
            xs.append(self.encoder(batch if is_forest else self.cache.measure(self.encoder, batch)))
            ys.append(self._target(batch))
        x, y = torch.cat(xs), torch.cat(ys)
        # A sample says too little about a rare class, or about a target with gaps.
        if not is_forest and (self.settings["class_weight"] or y.isnan().any()):
            y = torch.cat([self._target(batch) for batch in graphs.batches()]).to(self.device)
        self._fit_targets(y)
        if isinstance(self.head, Forest):
            self.head.fit(x, y, self.task, seed, self._class_weights())
        else:
            self.head.standardize.fit(x)
        if isinstance(self.gnn, GNN):
            sample = [batch.to(self.device) for batch in graphs.sample(SCALING_SAMPLE, seed)]
            self.node_features.fit(sample)
            loops = [self._loops(batch, self.cache.loop_features)[1] for batch in sample]
            self.gnn.fit(sample, torch.cat(loops), as_graph(sample, weight=None).sizes)

    def _find_features(self, graphs: TrainingGraphs) -> dict[str, Any]:
        widths = {"x": self.settings["x_channels"], "edge_attr": self.settings["edge_channels"]}
        return {
            key: find_layout(graphs.batches, graphs.items[0], key, width)
            for key, width in widths.items()
            if self.gnn is not None
        }

    def _fit_targets(self, y: Tensor) -> None:
        check_labelled(self.task, y)
        weights = self.task.class_weights(y, self.settings["class_weight"])
        if weights is not None:
            self.record = replace(self.record, class_weights=weights.tolist())
        if self._is_regressor:
            known = [column[~column.isnan()].double() for column in y.T]
            std, mean = y.new_tensor([torch.std_mean(one, correction=0) for one in known]).T
            scale = std.maximum(ROUNDING * mean.abs())
            self.targets.mean.copy_(mean)
            self.targets.scale.copy_(scale.where(scale > 0, 1))

    def _cached_output(self, batch: Data) -> Tensor:
        return self._output(
            self.cache.measure(self.encoder, batch), batch, self.cache.loop_features
        )

    def _target(self, batch: Data) -> Tensor:
        y = targets_of(batch, self.record, self.task)
        return y.to(torch.promote_types(self.prepared.dtype, torch.float32))

    def _class_weights(self) -> Tensor | None:
        weights = self.record.class_weights
        return None if weights is None else torch.tensor(weights, device=self.device)

    def _loss(self, out: Tensor, y: Tensor) -> Tensor:
        if self._is_regressor:
            out, y = self.targets(out), self.targets(y)
        return self.task.loss(out, y, self._class_weights())

    def _metrics(self) -> dict[str, Metric]:
        return super()._metrics() | {n: Score(n, self.task) for n in metric_names(self.task)}

    def _evaluate(self, metrics: dict[str, Any], batch: Data, rows: slice) -> None:
        y = self._target(batch)[rows]
        out = self._cached_output(batch)[rows].to(y.dtype)
        for name, metric in metrics.items():
            if name == "loss":
                metric.update(self._loss(out, y), y.isnan().logical_not().sum())
            else:
                metric.update(self.task.answer(out), y)


class GraphClassifier(GraphPredictor):
    """Logits for classes ``y [G]`` counted from 0, or for several targets ``y [G, T]`` of 0 and 1.

    It logs the loss, accuracy, AUC and average precision. By default ``num_classes`` is the
    number of classes in the files that were read, or else 2; for several targets it is ``T``.
    See ``GraphPredictor`` for the other arguments.
    """

    kind = CLASSIFICATION

    def __init__(
        self, encoder: EncoderSpec = "profile", num_classes: int | None = None, **settings: Any
    ) -> None:
        super().__init__(encoder, num_classes=num_classes, **settings)


class GraphRegressor(GraphPredictor):
    """Predictions ``[G, num_targets]`` in the units of ``y``. Logs the loss, RMSE, MAE and R².

    It minimises the absolute error of standardised targets. By default ``num_targets`` is the
    number of columns of ``y``. See ``GraphPredictor`` for the other arguments.
    """

    kind = REGRESSION

    def __init__(
        self, encoder: EncoderSpec = "profile", num_targets: int | None = None, **settings: Any
    ) -> None:
        super().__init__(encoder, num_targets=num_targets, **settings)


def _check_settings(settings: dict[str, Any]) -> None:
    check_choice("head", settings["head"], ("auto", "forest", "mlp", "linear"))
    check_number("encoder_lr", settings["encoder_lr"])
    for name, least in LEAST.items():
        if settings[name] is not None:
            check_count(name, settings[name], least)
    for name in ("hidden_channels", "trees"):
        check_count(name, settings[name])
    for name in ("gnn_layers", "cycle_epochs"):
        check_count(name, settings[name], 0)
    if isinstance(weights := settings["class_weight"], list | tuple):
        for weight in weights:
            check_number("each class_weight", weight)
    elif not isinstance(weights, str | None) or weights not in (None, "balanced"):
        raise ValueError(f"class_weight must be 'balanced' or a list of numbers, got {weights!r}")
