"""A collection, read and split as the model's own training data were."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning
import numpy as np
from lightning.pytorch.utilities import rank_zero_info
from torch.utils.data import DistributedSampler
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from .._checks import check_count
from ..generators import GeneratedGraphs
from ..io.collection import reading_options
from ..io.folds import Fold
from ..io.identity import hashes, identify
from ..io.labels import attach_labels
from ..io.read import input_files, locate, read_collection, read_options, table_among
from ..io.record import DataRecord, stored_paths
from .loaders import Part, raises_later
from .splits import SCORE_ALL, held_out, new_split, plain, with_defaults

AS_TRAINED = "as trained"


class GraphDataModule(lightning.LightningDataModule):
    """Training, validation and test parts of one dataset; prediction covers all of it, in order.

    What is not given here comes from a trained model's record. Its own collection keeps its
    split; of any other, all the graphs that the model has not met are scored.

    Args:
        dataset: What ``read_graphs`` reads; any PyG dataset or list of ``Data``;
            or a dict of the arguments of ``GeneratedGraphs``.
        val_fraction, test_fraction: The shares of a seeded split; 0.1 each by default.
        split: ``"column"`` follows a table's split column, ``"scaffold"`` keeps molecules of one
            scaffold together, and ``"random"`` is stratified if ``y`` is a class. By default it is
            the first of these that the files allow; a fraction overrules the column. Or lists of
            indices, under ``"train"``, ``"validation"`` and ``"test"``; a config gives a range as
            ``{start: 0, stop: 100}``.
        folds, fold: Or this entry of a fold file.
        labels: A table of classes or targets for graph files.
        weight, columns, header, delimiter, comments, encoding: See ``read_graphs``. Arrows are
            kept if the model's encoder is directed.
        smiles_column, id_column, targets, split_column, skip_invalid: Likewise, for molecules.
        node_features, edge_features: Likewise, for GraphML and GML.
        transform: Applied to a graph each time that it is loaded.
    """

    def __init__(
        self,
        dataset: Any = None,
        *,
        batch_size: int = 32,
        val_fraction: float | None = None,
        test_fraction: float | None = None,
        split: dict[str, Any] | str | None = None,
        folds: str | None = None,
        fold: int | None = None,
        labels: str | None = None,
        weight: str | int | None = AS_TRAINED,
        columns: list[str | int] | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
        comments: str | None = None,
        encoding: str | None = None,
        smiles_column: str | int | None = None,
        id_column: str | int | None = None,
        targets: list[str | int] | str | None = None,
        split_column: str | int | None = None,
        skip_invalid: bool | None = None,
        node_features: list[str] | str | None = None,
        edge_features: list[str] | str | None = None,
        transform: Callable[[Data], Data] | None = None,
        num_workers: int = 0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        check_count("batch_size", batch_size)
        try:
            self.source = GeneratedGraphs(**dataset) if isinstance(dataset, dict) else dataset
        except TypeError as error:
            raise ValueError(f"dataset: {error}") from None
        self.batch_size, self.num_workers = batch_size, num_workers
        self.labels, self.transform = labels, transform
        self.split_given = plain(
            _given(
                val_fraction=val_fraction,
                test_fraction=test_fraction,
                split=split or None,
                folds=folds and os.path.abspath(folds),
                fold=fold,
                seed=seed,
            )
        )
        self.split_settings = with_defaults(self.split_given)
        self.reading = _given(
            columns=columns,
            header=header,
            delimiter=delimiter,
            comments=comments,
            encoding=encoding,
            smiles_column=smiles_column,
            id_column=id_column,
            targets=targets,
            split_column=split_column,
            skip_invalid=skip_invalid,
            node_features=node_features,
            edge_features=edge_features,
        )
        if weight != AS_TRAINED:
            self.reading["weight"] = weight
        if (labels or self.reading) and dataset is not None and _as_paths(dataset) is None:
            raise ValueError("labels and reading options apply to files, not to graphs in memory")
        self._read_as: list[Any] = []
        self._graphs: Any = self.source
        self._keys: list[str] | None = None
        self._table: Any = None

    def prepare_data(self) -> None:
        """Lightning calls this once per machine, so a download happens only once."""
        if paths := _as_paths(self.source):
            locate(paths)

    def setup(self, stage: str | None = None) -> None:
        """Nothing is read yet: Lightning restores a checkpoint only after this."""

    @property
    def dataset(self) -> Any:
        """The graphs. Files are read on first use, and again if a model reads them otherwise."""
        paths = self._paths()
        if paths is None:
            return self.source
        record, encoder = self._record, getattr(self._model, "encoder", None)
        directed = {"directed": True} if getattr(encoder, "directed", False) else {}
        options = read_options(record.reading_of(paths) | self.reading | directed)
        is_labelled = self.trainer is None or not self.trainer.predicting
        if not any((paths, options, kind) in self._read_as for kind in (True, is_labelled)):
            self._table = self.labels or table_among(paths, record.labels)
            self._graphs = read_collection(paths, options, self._table, is_labelled)
            self._keys = None
            if is_labelled:
                self._attach_labels(options.encoding)
            rank_zero_info(f"Read {self._graphs.summary}")
            # Reading settles some options, such as the targets, and the model records those.
            self._read_as = [(paths, own, is_labelled) for own in (options, self._graphs.options)]
        return self._graphs

    @property
    def split(self) -> Fold:
        """The split to train with: the model's own, if this is its collection."""
        stored = self._stored_split()
        return new_split(self.dataset, self.split_given) if stored is None else stored

    def input_files(self) -> list[Any]:
        """Every file that this module may read."""
        files = input_files(paths) if (paths := self._paths()) else []
        return [*files, self.labels, self._record.labels, self.split_given.get("folds")]

    def data_record(self) -> DataRecord:
        """What a model that trains here should remember."""
        paths = self._paths()
        name = getattr(self.transform, "__name__", type(self.transform).__name__)
        return DataRecord(
            reading=reading_options(self.dataset[0]),
            dataset=paths and stored_paths(paths),
            labels=self._table and os.path.abspath(self._table),
            transform=None if self.transform is None else name,
            graphs=self._identify(),
            split={part: indices.tolist() for part, indices in self.split._asdict().items()},
            split_settings=self._settings_in_use(),
        )

    @raises_later
    def train_dataloader(self) -> DataLoader:
        part = self._part(self.split.train)
        if len(part) == 0:
            raise ValueError("no graphs are left for training; lower val_fraction or test_fraction")
        # The order depends only on the seed and the epoch, so a resumed run repeats it.
        size, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        seed = self._settings_in_use()["seed"]
        return self._loader(part, DistributedSampler(part, size, rank, seed=seed))

    @raises_later
    def val_dataloader(self) -> Any:
        part = self._part(self._to_score("validation"))
        if len(part) == 0 and self.trainer is not None and self.trainer.state.fn == "validate":
            raise ValueError("there are no held-out graphs to validate on")
        return self._loader(part) if len(part) else []

    @raises_later
    def test_dataloader(self) -> DataLoader:
        part = self._part(self._to_score("test"))
        if len(part) == 0:
            raise ValueError(f"there are no held-out graphs to test on; {SCORE_ALL}")
        return self._loader(part)

    @raises_later
    def predict_dataloader(self) -> DataLoader:
        return self._loader(self._part(np.arange(len(self.dataset))))

    @property
    def _model(self) -> Any:
        return self.trainer and self.trainer.lightning_module

    @property
    def _record(self) -> DataRecord:
        record = getattr(self._model, "record", None)
        return record if isinstance(record, DataRecord) else DataRecord()

    @property
    def _is_split_as_trained(self) -> bool:
        return self.split_given.items() <= self._record.split_settings.items()

    def _paths(self) -> list[Any] | None:
        if self.source is None and self._record.dataset is None:
            raise ValueError("name the graphs to use, as dataset (--data.dataset)")
        return _as_paths(self._record.dataset if self.source is None else self.source)

    def _attach_labels(self, encoding: str) -> None:
        """The table that the model trained with serves its own graphs, but no others."""
        record = self._record
        if self._table:
            attach_labels(self._graphs, Path(self._table), encoding)
            return
        if record.labels and set(hashes(record.graphs)).issuperset(hashes(identify(self._graphs))):
            advice = "give the label table as labels (--labels)"
            if not os.path.isfile(record.labels):
                raise ValueError(
                    f"{record.labels}, which the model trained with, is gone: {advice}"
                )
            attach_labels(self._graphs, Path(record.labels), encoding)
            if not set(record.graphs).issuperset(identify(self._graphs)):
                raise ValueError(
                    f"{record.labels} no longer labels these graphs as it did: {advice}"
                )
            self._table = record.labels

    def _identify(self) -> list[str]:
        graphs = self.dataset
        if self._keys is None or len(self._keys) != len(graphs):
            self._keys = identify(graphs)
        return self._keys

    def _stored_split(self) -> Fold | None:
        record = self._record
        if not (record.split_settings and self._is_split_as_trained):
            return None
        split = record.split_of(self._identify())
        return None if split is None else Fold(**split)

    def _settings_in_use(self) -> dict[str, Any]:
        return self.split_settings if self._stored_split() is None else self._record.split_settings

    def _to_score(self, part: str) -> np.ndarray:
        record = self._record
        if not record.graphs:
            if getattr(self._model, "prepared", False):
                warnings.warn(
                    "this checkpoint is too old to know its split and its classes: the scores "
                    "are right only with the dataset and data settings that it was trained with",
                    stacklevel=1,
                )
            return getattr(self.split, part)
        keys = self._identify()
        # Index lists that were given again still fit a collection of the same length.
        has_lists = "folds" in self.split_given or isinstance(self.split_given.get("split"), dict)
        is_listed = has_lists and len(keys) == len(record.graphs)
        if self._is_split_as_trained and not is_listed and self._stored_split() is None:
            candidates = np.arange(len(keys))
        else:
            candidates = getattr(self.split, part)
        keep_seen = self.split_given.get("test_fraction") == 1
        return held_out(part, candidates, record.roles(keys), keep_seen)

    def _part(self, indices: np.ndarray) -> Part:
        if self.transform is None:
            self._record.warn_of_missing_transform()
        return Part(self.dataset, indices, self.transform)

    def _loader(self, part: Part, sampler: DistributedSampler | None = None) -> DataLoader:
        return DataLoader(
            part, batch_size=self.batch_size, sampler=sampler, num_workers=self.num_workers
        )


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _as_paths(source: Any) -> list[Any] | None:
    items = source if isinstance(source, list | tuple) else [source]
    return list(items) if items and isinstance(items[0], str | os.PathLike) else None
