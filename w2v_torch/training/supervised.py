"""Graph classification and regression, end to end or with the paper's frozen forest."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, l1_loss
from torch_geometric.data import Data
from torchmetrics import MeanAbsoluteError, MeanSquaredError, Metric
from torchmetrics.classification import MulticlassAccuracy, MulticlassAUROC
from torchmetrics.utilities import dim_zero_cat

from .._checks import check_choice, check_count, check_number
from ..functional.nonbacktracking import at_edges, loop_features
from ..graph import GraphLike, as_graph, full_precision
from ..io.collection import read_info
from ..nn import Measurements, NotFittedError
from ..nn.scalers import Standardize
from .base import EncoderModule, EncoderSpec
from .forest import Forest
from .gnn import GNN, LOOPS
from .loaders import TrainingGraphs, count_graphs
from .networks import GIN, Features, Head, edge_index_of
from .targets import class_indices, find_classes, is_relabelled, target_values

SCALING_SAMPLE = 256
ROUNDING = 1e-6  # of float32 targets, relative to their size


class GraphPredictor(EncoderModule):
    """An encoder, an optional GNN on its node features, and a head.

    Args:
        encoder: An encoder, its name, or a list of these. An unfitted one is fitted first.
        frozen: Leave the encoder as fitted, and by default put a random forest on it.
        head: ``"forest"``, ``"mlp"`` or ``"linear"``; ``"auto"`` follows ``frozen``.
        hidden_channels: The width of the perceptron and of the GNN.
        trees: The size of the forest.
        gnn_layers: Add this many ``CavityConv`` layers, which read ``x``, loop features and the
            encoder's node features.
        x_channels, edge_channels: The widths of the ``x`` and ``edge_attr`` that the GNN reads.
        lr, encoder_lr, weight_decay: For AdamW, and for Muon on the GNN's square matrices. The
            encoder's parameters do not decay.
        lr_decay: Multiplies the learning rates after each epoch.
        cycle_epochs: In place of that, they rise briefly, then fall to nearly zero by this epoch.
        cache_gib: Memory for walks that do not depend on parameters.
        seed: Seeds the fitting of the encoder and of the forest.
    """

    classifies: ClassVar[bool]
    width_name: ClassVar[str]
    least_width: ClassVar[int]
    has_gin = False  # set by loading a checkpoint of format version 1 or 2

    def __init__(
        self,
        encoder: EncoderSpec = "profile",
        out_channels: int | None = None,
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
        cycle_epochs: int = 0,
        cache_gib: float = 4.0,
        seed: int = 0,
    ) -> None:
        arguments = {k: v for k, v in locals().items() if k not in ("self", "encoder", "__class__")}
        saved = {self.width_name if k == "out_channels" else k: v for k, v in arguments.items()}
        super().__init__(encoder, saved)
        check_choice("head", head, ("auto", "forest", "mlp", "linear"))
        check_number("encoder_lr", encoder_lr)
        out_channels = self.least_width if out_channels is None else out_channels
        check_count(self.width_name, out_channels, self.least_width)
        for name in ("hidden_channels", "trees"):
            check_count(name, arguments[name])
        for name in ("gnn_layers", "x_channels", "edge_channels", "cycle_epochs"):
            check_count(name, arguments[name], 0)
        self.out_channels, self.frozen, self.x_channels = out_channels, frozen, x_channels
        if frozen:
            self.encoder.requires_grad_(False)
        self.gnn: GNN | GIN | None = None
        self.head: Forest | Head
        if head == "forest" or (head == "auto" and frozen and not gnn_layers):
            if gnn_layers or not frozen:
                raise ValueError("head='forest' has no gradient: set frozen=True and gnn_layers=0")
            self.head = Forest(out_channels, trees, self.classifies)
        else:
            if gnn_layers:
                self.node_features, self.gnn = Features("x", x_channels), self._new_gnn()
            self.head = Head(*self._head_shape())

    def forward(self, graph: GraphLike) -> Tensor:
        """``[G, out_channels]``: logits for a classifier, predictions for a regressor."""
        return self._predict(self.encoder.measure(graph), graph, cached=False)

    def training_step(self, batch: Data, batch_idx: int) -> Tensor:
        loss = self._loss(self._predict(self._measure(batch), batch), self._target(batch))
        self.log("train_loss", loss, prog_bar=True, batch_size=count_graphs(batch))
        return loss

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self.trainer.should_stop = False  # a batch size finder's trials have stopped a forest

    def on_train_batch_end(self, outputs: Any, batch: Data, batch_idx: int) -> None:
        # A forest is grown already, but Lightning writes no checkpoint before an optimiser step.
        if isinstance(self.head, Forest) and self.global_step > 0:
            self.trainer.should_stop = True

    def predict_step(self, batch: Data, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Class probabilities, or predictions."""
        return self._as_answer(_at_least_single(self(batch)))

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

    def _head_shape(self) -> tuple[int, int, int, int, int]:
        extra = 0 if self.gnn is None else self.gnn.out_channels
        hidden = self.hparams["hidden_channels"] * (self.hparams["head"] != "linear")
        return self.encoder.out_channels, extra, extra * self.has_gin, hidden, self.out_channels

    def _record_data(self) -> None:
        before = self.record.trained_on()
        super()._record_data()
        is_grown = isinstance(self.head, Forest) and self.prepared
        if is_grown and before and self.record.trained_on() != before:
            warnings.warn(
                "a forest is grown once, and learns nothing from these graphs: make a new model",
                stacklevel=1,
            )

    def _follow_data(self) -> None:
        super()._follow_data()
        names = self.record.classes or self.record.targets or ()
        self.out_channels = self.hparams[self.width_name] or max(len(names), self.least_width)
        if self.gnn is not None and (
            self.gnn.in_channels != self._gnn_width() or isinstance(self.gnn, GIN) != self.has_gin
        ):
            self.gnn = self._new_gnn().to(self.prepared).train(self.training)
        if isinstance(self.head, Forest):
            self.head.out_channels = self.out_channels
        elif self.head.shape != self._head_shape():
            self.head = Head(*self._head_shape()).to(self.prepared).train(self.training)

    def _gnn_width(self) -> int:
        return self.x_channels + self.encoder.node_channels

    def _new_gnn(self) -> GNN | GIN:
        sizes = (self.hparams[name] for name in ("edge_channels", "hidden_channels", "gnn_layers"))
        return (GIN if self.has_gin else GNN)(self._gnn_width(), *sizes)

    @full_precision
    def _loops(self, data: Data, cached: bool = True) -> tuple[Tensor, Tensor]:
        graph = as_graph(data, weight=self.encoder.weight, device=self.prepared.device)
        compute = self.cache.loop_features if cached else loop_features
        nodes, entries = compute(graph, LOOPS.walk_length)
        return nodes, at_edges(graph, entries, edge_index_of(data))

    def _measure(self, batch: Data) -> Measurements:
        return self.cache.measure(self.encoder, batch)

    def _predict(self, measured: Measurements, data: GraphLike, cached: bool = True) -> Tensor:
        embedding = self.encoder(measured)
        if isinstance(self.head, Forest):
            if not self.prepared:
                raise NotFittedError("the forest is not fitted: call Trainer.fit first")
            return self._from_forest(self.head(embedding))
        if self.gnn is None:
            return self._from_network(self.head(embedding.to(self.dtype)))
        if not isinstance(data, Data):
            raise TypeError("with gnn_layers, the input must be a PyG Data or Batch")
        inputs = [self.node_features(data)] if self.x_channels else []
        whole = self.encoder.convert(data) if measured.is_sampled else measured
        inputs += [self.encoder.node_features(whole)] if self.encoder.node_channels else []
        if isinstance(self.gnn, GIN):
            pooled = self.gnn(torch.cat(inputs, 1).to(self.dtype), data, whole.sizes)
        else:
            pooled = self.gnn(inputs, data, whole.sizes, self._loops(data, cached))
        return self._from_network(self.head(embedding.to(self.dtype), pooled))

    def _prepare(self, graphs: TrainingGraphs) -> None:
        if read_info(graphs.items[0]):
            self.record = replace(self.record, relabelled=is_relabelled(graphs.batches()))
            self._name_outputs(graphs)
        super()._prepare(graphs)
        seed, is_forest = self.hparams["seed"], isinstance(self.head, Forest)
        batches = graphs.batches() if is_forest else graphs.sample(SCALING_SAMPLE, seed)
        batches = (batch.to(self.device) for batch in batches)
        measure = self.encoder.measure if is_forest else self._measure
        pairs = [(self.encoder(measure(batch)), self._target(batch)) for batch in batches]
        x, y = (torch.cat(column) for column in zip(*pairs, strict=True))
        self._fit_targets(y)
        if isinstance(self.head, Forest):
            self.head.fit(x, y.view(len(y), -1), seed)
        else:
            self.head.standardize.fit(x)
        if isinstance(self.gnn, GNN):
            sample = [batch.to(self.device) for batch in graphs.sample(SCALING_SAMPLE, seed)]
            self.node_features.fit(sample)
            edge_loops = torch.cat([self._loops(batch)[1] for batch in sample])
            self.gnn.fit(sample, edge_loops, as_graph(sample, weight=None).sizes)

    def _evaluate(self, metrics: dict[str, Any], batch: Data, rows: slice) -> None:
        out = _at_least_single(self._predict(self._measure(batch), batch)[rows])
        target = self._target(batch)[rows]
        for name, metric in metrics.items():
            if name == "loss":
                metric.update(self._loss(out, target), len(target))
            else:
                metric.update(self._as_answer(out), target)

    def _name_outputs(self, graphs: TrainingGraphs) -> None:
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
    """Logits ``[G, num_classes]`` for labels ``y`` from 0. Logs the loss, accuracy and AUC.

    By default ``num_classes`` is the number of classes in the files that were read, or else 2.
    See :class:`GraphPredictor` for the other arguments.
    """

    classifies, width_name, least_width = True, "num_classes", 2

    def __init__(
        self, encoder: EncoderSpec = "profile", num_classes: int | None = None, **settings: Any
    ) -> None:
        super().__init__(encoder, num_classes, **settings)

    @property
    def classes(self) -> list[str]:
        """The name of each column of the output."""
        names = self.record.classes
        if names is None:
            return [str(k) for k in range(self.out_channels)]
        return names + [f"unused_{k}" for k in range(len(names), self.out_channels)]

    def _name_outputs(self, graphs: TrainingGraphs) -> None:
        if not self.record.relabelled:
            classes = find_classes(graphs.batches(), self.hparams["num_classes"])
            self.record = replace(self.record, classes=classes)

    def _metrics(self) -> dict[str, Metric]:
        return super()._metrics() | {
            "accuracy": MulticlassAccuracy(self.out_channels, average="micro"),
            "auc": _AUC(self.out_channels),
        }

    def _target(self, batch: Data) -> Tensor:
        return class_indices(batch, self.record, self.out_channels)

    def _loss(self, out: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(out, target)

    def _from_forest(self, out: Tensor) -> Tensor:
        return out.clamp(min=1e-9).log()

    def _as_answer(self, out: Tensor) -> Tensor:
        return out.softmax(1)


class GraphRegressor(GraphPredictor):
    """Predictions ``[G, num_targets]`` in the units of ``y``. Logs MAE and RMSE.

    It minimises the absolute error of standardised targets. By default ``num_targets`` is the
    number of targets in the files that were read, or else 1. See :class:`GraphPredictor` for the
    other arguments.
    """

    classifies, width_name, least_width = False, "num_targets", 1

    def __init__(
        self, encoder: EncoderSpec = "profile", num_targets: int | None = None, **settings: Any
    ) -> None:
        super().__init__(encoder, num_targets, **settings)
        self.targets = Standardize(self.out_channels, min_scale=0)

    @property
    def target_names(self) -> list[str]:
        """The name of each column of the output."""
        return self.record.targets or [str(k) for k in range(self.out_channels)]

    def _name_outputs(self, graphs: TrainingGraphs) -> None:
        names = read_info(graphs.items[0])[0].targets
        if names and len(names) == target_values(graphs.items[0], self.record).shape[1]:
            self.record = replace(self.record, targets=names)

    def _follow_data(self) -> None:
        super()._follow_data()
        if len(self.targets.mean) != self.out_channels:
            self.targets = Standardize(self.out_channels, min_scale=0).to(self.prepared)

    def _metrics(self) -> dict[str, Metric]:
        errors = {"mae": MeanAbsoluteError(), "rmse": MeanSquaredError(squared=False)}
        return super()._metrics() | errors

    def _target(self, batch: Data) -> Tensor:
        y = target_values(batch, self.record)
        if y.shape[1] != self.out_channels:
            raise ValueError(f"y has {y.shape[1]} values for each graph; check num_targets")
        return y.to(torch.promote_types(self.prepared.dtype, torch.float32))

    def _loss(self, out: Tensor, target: Tensor) -> Tensor:
        return l1_loss(self.targets(out), self.targets(target))

    def _fit_targets(self, y: Tensor) -> None:
        self.targets.fit(y)
        scale = self.targets.scale.maximum(ROUNDING * self.targets.mean.abs())
        self.targets.scale.copy_(scale.where(scale > 0, 1))

    def _from_network(self, out: Tensor) -> Tensor:
        return out * self.targets.scale + self.targets.mean


class _AUC(MulticlassAUROC):
    """Undefined for graphs of one class, where torchmetrics gives 0."""

    def __init__(self, num_classes: int) -> None:
        super().__init__(num_classes, average="weighted")
        # A rank may get no graph, and must still send tensors of the others' types.
        self.preds.append(torch.empty(0, num_classes, dtype=torch.float32))
        self.target.append(torch.empty(0, dtype=torch.long))

    def update(self, preds: Tensor, target: Tensor) -> None:
        super().update(preds.float(), target)

    def compute(self) -> Any:
        is_defined = len(dim_zero_cat(self.target).unique()) > 1
        with warnings.catch_warnings(action="ignore"):  # of absent classes, whose weight is zero
            return super().compute() if is_defined else torch.tensor(torch.nan, device=self.device)


def _at_least_single(out: Tensor) -> Tensor:
    return out.to(torch.promote_types(out.dtype, torch.float32))
