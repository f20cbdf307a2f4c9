"""Graph classification and regression, end to end or with the paper's frozen forest."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, l1_loss
from torch.utils.data import Subset
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torchmetrics import MeanAbsoluteError, MeanSquaredError, MetricCollection
from torchmetrics.classification import MulticlassAccuracy, MulticlassAUROC

from .._checks import check_choice, check_count, check_number
from ..graph import GraphLike
from ..nn import Measurements, NotFittedError
from ..nn.scalers import Standardize
from .base import EncoderModule, EncoderSpec
from .forest import Forest
from .networks import GNN, Head, columns

SCALING_SAMPLE = 256


class GraphPredictor(EncoderModule):
    """An encoder, an optional GNN on its node features, and a head.

    Args:
        encoder: An encoder, its name, or a list of these. An unfitted one is fitted first.
        frozen: Leave the encoder as fitted, and by default put a random forest on it.
        head: ``"forest"``, ``"mlp"`` or ``"linear"``; ``"auto"`` follows ``frozen``.
        hidden_channels: The width of the perceptron and of the GNN.
        trees: The size of the forest.
        gnn_layers: Add a GIN of this depth, which reads ``x`` and the encoder's node features.
        x_channels, edge_channels: The widths of the ``x`` and ``edge_attr`` that the GIN reads.
        lr, encoder_lr, weight_decay: For AdamW. The encoder's parameters do not decay.
        lr_decay: Multiplies the learning rates after each epoch.
        cache_gib: Memory for walks that do not depend on parameters.
        seed: Seeds the fitting of the encoder and of the forest.
    """

    classifies: ClassVar[bool]
    width_name: ClassVar[str]

    def __init__(
        self,
        encoder: EncoderSpec = "profile",
        out_channels: int = 2,
        *,
        frozen: bool = False,
        head: str = "auto",
        hidden_channels: int = 128,
        trees: int = 100,
        gnn_layers: int = 0,
        x_channels: int = 0,
        edge_channels: int = 0,
        lr: float = 3e-3,
        encoder_lr: float = 1e-3,
        weight_decay: float = 1e-2,
        lr_decay: float = 0.95,
        cache_gib: float = 4.0,
        seed: int = 0,
    ) -> None:
        arguments = {k: v for k, v in locals().items() if k not in ("self", "encoder", "__class__")}
        saved = {self.width_name if k == "out_channels" else k: v for k, v in arguments.items()}
        super().__init__(encoder, saved)
        check_choice("head", head, ("auto", "forest", "mlp", "linear"))
        check_number("encoder_lr", encoder_lr)
        for name in ("out_channels", "hidden_channels", "trees"):
            check_count(name, arguments[name])
        for name in ("gnn_layers", "x_channels", "edge_channels"):
            check_count(name, arguments[name], 0)
        self.out_channels, self.frozen, self.x_channels = out_channels, frozen, x_channels
        if frozen:
            self.encoder.requires_grad_(False)
        self.gnn = None
        self.head: Forest | Head
        if head == "forest" or (head == "auto" and frozen and not gnn_layers):
            if gnn_layers or not frozen:
                raise ValueError("head='forest' has no gradient: set frozen=True and gnn_layers=0")
            self.head = Forest(out_channels, trees, self.classifies)
        else:
            if gnn_layers:
                width = x_channels + self.encoder.node_channels
                check_count("x_channels plus the encoder's node_channels", width)
                self.gnn = GNN(width, edge_channels, hidden_channels, gnn_layers)
            self.head = self._new_head()
        self.val_metrics = MetricCollection(self._metrics(), prefix="val_")
        self.test_metrics = MetricCollection(self._metrics(), prefix="test_")

    def forward(self, graph: GraphLike) -> Tensor:
        """``[G, out_channels]``: logits for a classifier, predictions for a regressor."""
        return self._predict(self.encoder.measure(graph), graph)

    def training_step(self, batch: Data, batch_idx: int) -> Tensor:
        loss = self._loss(self._predict(self._measure(batch), batch), self._target(batch))
        self.log("train_loss", loss, prog_bar=True, batch_size=batch.num_graphs)
        if isinstance(self.head, Forest):  # it is grown already
            self.trainer.should_stop = True
        return loss

    def validation_step(self, batch: Data, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._evaluate(self.val_metrics, batch, self._own_rows(batch_idx, dataloader_idx))

    def test_step(self, batch: Data, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._evaluate(self.test_metrics, batch, self._own_rows(batch_idx, dataloader_idx))

    def on_validation_epoch_end(self) -> None:
        self._log_and_reset(self.val_metrics)

    def on_test_epoch_end(self) -> None:
        self._log_and_reset(self.test_metrics)

    def configure_optimizers(self) -> Any:
        rest = [p for name, p in self.named_parameters() if not name.startswith("encoder.")]
        own = [p for p in self.encoder.parameters() if p.requires_grad]
        groups = [
            {"params": rest},
            {"params": own, "lr": self.settings["encoder_lr"], "weight_decay": 0},
        ]
        return self._schedule(groups, self.settings["weight_decay"])

    def _new_head(self) -> Head:
        width = self.settings["hidden_channels"]
        extra, hidden = width * (self.gnn is not None), width * (self.settings["head"] != "linear")
        return Head(self.encoder.out_channels, extra, hidden, self.out_channels)

    def _follow_encoder(self) -> None:
        super()._follow_encoder()
        width = self.encoder.out_channels
        if isinstance(self.head, Head) and len(self.head.standardize.mean) != width:
            self.head = self._new_head().to(self.device).to(self.dtype)

    def _measure(self, batch: Data) -> Measurements:
        return self.cache.measure(self.encoder, batch)

    def _predict(self, measured: Measurements, data: GraphLike) -> Tensor:
        embedding = self.encoder(measured)
        if isinstance(self.head, Forest):
            if not self.prepared:
                raise NotFittedError("the forest is not fitted: call Trainer.fit first")
            return self._from_forest(self.head(embedding))
        if self.gnn is None:
            return self._from_network(self.head(embedding.to(self.dtype)))
        if not isinstance(data, Data):
            raise TypeError("with gnn_layers, the input must be a PyG Data or Batch")
        inputs = [columns(data, "x", self.x_channels)] if self.x_channels else []
        whole = self.encoder.convert(data) if measured.is_sampled else measured
        inputs += [self.encoder.node_features(whole)] if self.encoder.node_channels else []
        pooled = self.gnn(torch.cat(inputs, 1).to(self.dtype), data, whole.sizes)
        return self._from_network(self.head(embedding.to(self.dtype), pooled))

    def _prepare(self, graphs: Any) -> None:
        super()._prepare(graphs)
        generator = torch.Generator().manual_seed(self.settings["seed"])
        if not isinstance(self.head, Forest):
            graphs = Subset(
                graphs, torch.randperm(len(graphs), generator=generator)[:SCALING_SAMPLE].tolist()
            )
        batches = (batch.to(self.device) for batch in DataLoader(graphs, 32, generator=generator))
        measure = self.encoder.measure if isinstance(self.head, Forest) else self._measure
        pairs = [(self.encoder(measure(batch)), self._target(batch)) for batch in batches]
        x, y = (torch.cat(column) for column in zip(*pairs, strict=True))
        if isinstance(self.head, Forest):
            self.head.fit(x, y.view(len(y), -1), self.settings["seed"])
        else:
            self.head.standardize.fit(x)
            self._fit_targets(y)

    def _evaluate(self, metrics: MetricCollection, batch: Data, rows: slice) -> None:
        out, target = self._predict(self._measure(batch), batch), self._target(batch)
        if len(target[rows]):
            metrics.update(self._as_answer(out[rows].float()), target[rows])

    def _log_and_reset(self, metrics: MetricCollection) -> None:
        # compute() has already combined the ranks; sync_dist only says so to Lightning.
        self.log_dict(metrics.compute(), prog_bar=True, sync_dist=True)
        metrics.reset()

    def predict_step(self, batch: Data) -> Tensor:
        """Class probabilities, or predictions."""
        return self._as_answer(self(batch).float())

    def _labels(self, batch: Data) -> Tensor:
        if batch.y is None or batch.y.numel() % batch.num_graphs or not batch.y.isfinite().all():
            raise ValueError("every graph needs a finite target y")
        return batch.y.reshape(batch.num_graphs, -1)

    def _metrics(self) -> dict[str, Any]:
        raise NotImplementedError

    def _target(self, batch: Data) -> Tensor:
        raise NotImplementedError

    def _loss(self, out: Tensor, target: Tensor) -> Tensor:
        raise NotImplementedError

    def _fit_targets(self, y: Tensor) -> None:
        pass

    def _from_forest(self, out: Tensor) -> Tensor:
        return out

    def _from_network(self, out: Tensor) -> Tensor:
        return out

    def _as_answer(self, out: Tensor) -> Tensor:
        return out


class GraphClassifier(GraphPredictor):
    """Logits ``[G, num_classes]`` for labels ``y`` from 0. Logs accuracy and AUC.

    See :class:`GraphPredictor` for the other arguments.
    """

    classifies, width_name = True, "num_classes"

    def __init__(
        self, encoder: EncoderSpec = "profile", num_classes: int = 2, **settings: Any
    ) -> None:
        check_count("num_classes", num_classes, 2)
        super().__init__(encoder, num_classes, **settings)

    def _metrics(self) -> dict[str, Any]:
        return {
            "accuracy": MulticlassAccuracy(self.out_channels, average="micro"),
            "auc": MulticlassAUROC(self.out_channels, average="weighted"),
        }

    def _target(self, batch: Data) -> Tensor:
        y = self._labels(batch)
        if y.shape[1] != 1 or ((y < 0) | (y >= self.out_channels) | (y % 1 != 0)).any():
            raise ValueError(
                f"y must be one class from 0 to {self.out_channels - 1} for each graph, got "
                f"{y.unique()[:10].tolist()}; check num_classes"
            )
        return y[:, 0].long()

    def _loss(self, out: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(out, target)

    def _from_forest(self, out: Tensor) -> Tensor:
        return out.clamp(min=1e-9).log()

    def _as_answer(self, out: Tensor) -> Tensor:
        return out.softmax(1)


class GraphRegressor(GraphPredictor):
    """Predictions ``[G, num_targets]`` in the units of ``y``. Logs MAE and RMSE.

    It minimises the absolute error of standardised targets. See :class:`GraphPredictor` for the
    other arguments.
    """

    classifies, width_name = False, "num_targets"

    def __init__(
        self, encoder: EncoderSpec = "profile", num_targets: int = 1, **settings: Any
    ) -> None:
        check_count("num_targets", num_targets)
        super().__init__(encoder, num_targets, **settings)
        self.targets = Standardize(num_targets, min_scale=1e-12)

    def _metrics(self) -> dict[str, Any]:
        return {"mae": MeanAbsoluteError(), "rmse": MeanSquaredError(squared=False)}

    def _target(self, batch: Data) -> Tensor:
        y = self._labels(batch)
        if y.shape[1] != self.out_channels:
            raise ValueError(f"y has {y.shape[1]} values for each graph; check num_targets")
        return y.to(self.dtype)

    def _loss(self, out: Tensor, target: Tensor) -> Tensor:
        return l1_loss(self.targets(out), self.targets(target))

    def _fit_targets(self, y: Tensor) -> None:
        self.targets.fit(y)

    def _from_network(self, out: Tensor) -> Tensor:
        return out * self.targets.scale + self.targets.mean
