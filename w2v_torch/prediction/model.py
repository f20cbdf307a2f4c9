"""The models that Lightning trains, as plain torch modules."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from ..functional.nonbacktracking import at_edges, loop_features
from ..graph import Graph, GraphLike, GraphOptions, as_graph, full_precision, with_named_options
from ..io.migrations import RECORD_KEY, migrate_module
from ..io.models import CHECKPOINT_KEY, encoder_state, read_checkpoint
from ..io.record import DataRecord
from ..nn import Concat, Encoder, Measurements, NotFittedError, named_encoder
from ..nn.config import rebuild
from ..nn.scalers import Standardize
from .forest import Forest
from .gnn import GNN, LOOP_LENGTH
from .networks import GIN, Features, Head, edge_index_of
from .task import CLASSIFICATION, REGRESSION, Task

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


def load_trained(path: str | PathLike[str]) -> "Model":
    """The model of a checkpoint, on the CPU and ready to predict."""
    checkpoint = read_checkpoint(path)
    settings, name = checkpoint["hyper_parameters"], checkpoint[CHECKPOINT_KEY]["class"]
    kinds = {"DictionaryLearner": Model, "GraphRegressor": Regressor}
    model = kinds.get(name, Predictor)(settings["encoder"], settings)
    model.load_state_dict(checkpoint["state_dict"])
    return model.eval()


class Model(nn.Module):
    """An encoder, whose embeddings are the answers.

    Attributes:
        record: What the model knows about the data that it was trained on.
    """

    prepared: Tensor

    def __init__(self, encoder: EncoderSpec, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.encoder, self.settings = build_encoder(encoder), settings
        self.record = DataRecord()
        self.register_buffer("prepared", torch.zeros(()))  # a bool cannot be averaged

    @with_named_options
    def forward(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """``[G, F]`` embeddings."""
        return self.encoder(graph, **options)

    def predict(self, graph: GraphLike) -> Tensor:
        """One row of answers for each graph."""
        return self(graph)

    def column_names(self) -> list[str]:
        """A name for each column of ``predict``."""
        return self.encoder.feature_names()

    def text_columns(self, answers: np.ndarray) -> dict[str, Sequence[object]]:
        """What a table of ``answers`` says in words."""
        return {}

    def get_extra_state(self) -> Tensor:
        return self.record.to_tensor()

    def set_extra_state(self, state: Tensor) -> None:
        self.record = DataRecord.from_tensor(state)

    def _load_from_state_dict(self, state_dict: Any, prefix: Any, *rest: Any, **named: Any) -> None:
        """The encoder and the record come first, because they decide the other shapes."""
        migrate_module(self, state_dict, prefix)
        self.encoder.load_state_dict(encoder_state(state_dict, prefix), strict=False)
        if prefix + RECORD_KEY in state_dict:
            self.set_extra_state(state_dict[prefix + RECORD_KEY])
        self._follow_data()
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def _follow_data(self) -> None:
        """Catch up with an encoder or a record that may have changed some shapes."""


class Predictor(Model):
    """An encoder, an optional GNN and a head; ``settings`` are ``GraphPredictor``'s arguments.

    Attributes:
        task: The kind of task and the outputs' names, which fitting takes from the data.
    """

    kind: str | None = None  # of task, where the class decides it
    has_gin = False  # set by loading a checkpoint of format version 1 or 2
    task: Task
    targets: Standardize
    node_features: Features

    def __init__(self, encoder: EncoderSpec, settings: Mapping[str, Any]) -> None:
        super().__init__(encoder, settings)
        self.gnn: GNN | GIN | None = None
        self.head: Forest | Head
        head, frozen, layers = settings["head"], settings["frozen"], settings["gnn_layers"]
        if head == "forest" or (head == "auto" and frozen and not layers):
            if layers or not frozen:
                raise ValueError("head='forest' has no gradient: set frozen=True and gnn_layers=0")
            self.head = Forest(settings["trees"])
        self._follow_data()

    @property
    def out_channels(self) -> int:
        return len(self.task.names)

    @with_named_options
    def forward(self, graph: GraphLike, **options: Unpack[GraphOptions]) -> Tensor:
        """``[G, out_channels]``: logits for a classifier, predictions for a regressor."""
        if self.gnn is None:
            return self._from_embedding(self.encoder(graph, **options))
        return self._output(self.encoder.measure(graph, **options), graph)

    def predict(self, graph: GraphLike) -> Tensor:
        """``[G, out_channels]``: probabilities for a classifier, predictions for a regressor."""
        return self.task.answer(self(graph))

    def column_names(self) -> list[str]:
        return self.task.column_names()

    def text_columns(self, answers: np.ndarray) -> dict[str, Sequence[object]]:
        return self.task.text_columns(answers)

    def _output(self, measured: Measurements, data: Any, count: Any = loop_features) -> Tensor:
        """``count`` is ``loop_features``, or a cache of it."""
        embedding = self.encoder(measured)
        pooled = [] if self.gnn is None else [self._pooled(self.gnn, measured, data, count)]
        return self._from_embedding(embedding, *pooled)

    def _from_embedding(self, embedding: Tensor, *pooled: Tensor) -> Tensor:
        if isinstance(self.head, Forest):
            if len(self.head.roots) == 0:
                raise NotFittedError("the forest is not fitted: call Trainer.fit first")
            return self.task.from_answer(self.head(embedding))
        out = self.head(embedding.to(self.prepared.dtype), *pooled)
        return out * self.targets.scale + self.targets.mean if self._is_regressor else out

    def _pooled(self, gnn: GNN | GIN, measured: Measurements, data: Any, count: Any) -> Tensor:
        if not hasattr(data, "edge_index") or isinstance(data, Graph):
            raise TypeError(
                "with gnn_layers, the input must be a PyG Data or Batch; "
                "Batch.from_data_list joins a list"
            )
        inputs = [self.node_features(data)] if self.node_features.out_channels else []
        whole = self.encoder.convert(data) if measured.is_sampled else measured
        inputs += [self.encoder.node_features(whole)] if self.encoder.node_channels else []
        if isinstance(gnn, GIN):
            return gnn(torch.cat(inputs, 1).to(self.prepared.dtype), data, whole.sizes)
        return gnn(inputs, data, whole.sizes, self._loops(data, count))

    @full_precision
    def _loops(self, data: Any, count: Any = loop_features) -> tuple[Tensor, Tensor]:
        graph = as_graph(data, weight=self.encoder.weight, device=self.prepared.device)
        nodes, entries = count(graph, LOOP_LENGTH)
        return nodes, at_edges(graph, entries, edge_index_of(data))

    @property
    def _is_regressor(self) -> bool:
        return self.task.kind == REGRESSION

    @property
    def _given_kind(self) -> str | None:
        """What the class or the arguments say of the task."""
        widths = {"num_classes": CLASSIFICATION, "num_targets": REGRESSION}
        kinds = {kind for name, kind in widths.items() if self.settings.get(name)} | {self.kind}
        if len(kinds := kinds - {None}) > 1:
            raise ValueError("num_classes is for classifiers, and num_targets for regressors")
        return kinds.pop() if kinds else None

    def _follow_data(self) -> None:
        super()._follow_data()
        self.task = self._recorded_task()
        if self.settings["gnn_layers"]:
            self._follow_features()
        if isinstance(head := getattr(self, "head", None), Forest):
            head.out_channels = self.out_channels
        elif head is None or head.shape != self._head_shape():
            self.head = self._placed(Head(*self._head_shape()))
        scaled = len(self.targets.mean) if hasattr(self, "targets") else 0
        if self._is_regressor and scaled != self.out_channels:
            self.targets = self._placed(Standardize(self.out_channels, min_scale=0))

    def _recorded_task(self) -> Task:
        record, settings = self.record, self.settings
        kind = record.task or self._given_kind or CLASSIFICATION
        names = record.classes or record.targets or []
        given = settings.get("num_classes") or settings.get("num_targets")
        width = given or max(len(names), record.outputs, 2 if kind == CLASSIFICATION else 1)
        spare = [f"unused_{k}" if names else str(k) for k in range(len(names), width)]
        return Task(kind, (names + spare)[:width])

    def _follow_features(self) -> None:
        nodes, edges = (
            Features(key, *self.record.features.get(key, [self.settings[name] or 0]))
            for key, name in (("x", "x_channels"), ("edge_attr", "edge_channels"))
        )
        width = nodes.out_channels + self.encoder.node_channels
        network = GIN if self.has_gin else GNN
        if not (
            isinstance(self.gnn, network)
            and self.gnn.in_channels == width
            and (self.node_features.layout, self.gnn.edge_features.layout)
            == (nodes.layout, edges.layout)
        ):
            sizes = self.settings["hidden_channels"], self.settings["gnn_layers"]
            self.node_features = self._placed(nodes)
            self.gnn = self._placed(network(width, edges, *sizes))

    def _head_shape(self) -> tuple[int, int, int, int, int]:
        extra = 0 if self.gnn is None else self.gnn.out_channels
        hidden = self.settings["hidden_channels"] * (self.settings["head"] != "linear")
        return self.encoder.out_channels, extra, extra * self.has_gin, hidden, self.out_channels

    def _placed(self, part: nn.Module) -> Any:
        return part.to(self.prepared).train(self.training)


class Regressor(Predictor):
    """Checkpoints of format versions 1 and 2 say what their task is only by their class."""

    kind = REGRESSION
