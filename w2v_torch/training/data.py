"""Splits and loaders."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import lightning
import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from .._checks import check_count, check_number
from ..generators import GeneratedGraphs
from ..io.folds import Fold, read_folds
from ..io.read import read_graphs


class GraphDataModule(lightning.LightningDataModule):
    """Training, validation and test parts of one dataset; prediction covers all of it, in order.

    Args:
        dataset: What :func:`~w2v_torch.read_graphs` reads; any PyG dataset or list of ``Data``;
            or a dict of the arguments of :class:`~w2v_torch.generators.GeneratedGraphs`.
        val_fraction, test_fraction: The shares of a seeded split, stratified if ``y`` is a class.
        folds, fold: Take the split from this entry of a fold file instead.
        labels: A table of classes for graph files.
        transform: Applied to a graph each time that it is loaded.
    """

    def __init__(
        self,
        dataset: Any,
        *,
        batch_size: int = 32,
        val_fraction: float = 0.1,
        test_fraction: float = 0.1,
        folds: str | None = None,
        fold: int = 0,
        labels: str | None = None,
        transform: Callable[[Data], Data] | None = None,
        num_workers: int = 0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_count("batch_size", batch_size)
        check_number("val_fraction", val_fraction, 0, 1)
        check_number("test_fraction", test_fraction, 0, 1 - val_fraction)
        try:
            self.dataset = GeneratedGraphs(**dataset) if isinstance(dataset, dict) else dataset
        except TypeError as error:
            raise ValueError(f"dataset: {error}") from None
        self.batch_size, self.num_workers, self.seed = batch_size, num_workers, seed
        self.fractions = val_fraction, test_fraction
        self.folds, self.fold, self.labels, self.transform = folds, fold, labels, transform

    def prepare_data(self) -> None:
        """Lightning calls this once per machine, so a download happens only once."""
        if isinstance(self.dataset, str | PathLike):
            self.dataset = read_graphs(self.dataset, labels=self.labels)

    def setup(self, stage: str | None = None) -> None:
        GraphDataModule.prepare_data(self)
        if stage == "predict":
            return
        if self.folds is None:
            self.split = _random_split(_strata(self.dataset), self.fractions, self.seed)
        else:
            folds = read_folds(self.folds, len(self.dataset))
            check_count("fold", self.fold, 0, len(folds) - 1)
            self.split = folds[self.fold]

    def train_dataloader(self) -> DataLoader:
        if len(self.split.train) == 0:
            raise ValueError("no graphs are left for training; lower val_fraction or test_fraction")
        part = _Part(self.dataset, self.split.train, self.transform)
        # The order depends only on the seed and the epoch, so a resumed run repeats it.
        size, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        return self._loader(part, DistributedSampler(part, size, rank, seed=self.seed))

    def val_dataloader(self) -> Any:
        part = _Part(self.dataset, self.split.validation, self.transform)
        return self._loader(part) if len(part) else []

    def test_dataloader(self) -> DataLoader:
        return self._loader(_Part(self.dataset, self.split.test, self.transform))

    def predict_dataloader(self) -> DataLoader:
        return self._loader(_Part(self.dataset, np.arange(len(self.dataset)), self.transform))

    def _loader(self, part: "_Part", sampler: DistributedSampler | None = None) -> DataLoader:
        return DataLoader(
            part, batch_size=self.batch_size, sampler=sampler, num_workers=self.num_workers
        )


class _Part(Dataset):
    def __init__(
        self, graphs: Any, indices: np.ndarray, transform: Callable[[Data], Data] | None
    ) -> None:
        self.graphs, self.indices, self.transform = graphs, indices.tolist(), transform

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Data:
        graph = self.graphs[self.indices[index]]
        return graph if self.transform is None else self.transform(graph.clone())


def _strata(graphs: Any) -> np.ndarray:
    """Each graph's class, or all zeros if the targets are not classes."""
    y = getattr(graphs, "y", None)
    if y is None and len(graphs) and graphs[0].y is not None:
        y = torch.cat([torch.as_tensor(graph.y).flatten() for graph in graphs])
    if y is None or y.numel() != len(graphs) or (y % 1 != 0).any():
        return np.zeros(len(graphs))
    return y.flatten().cpu().numpy()


def _random_split(strata: np.ndarray, fractions: tuple[float, float], seed: int) -> Fold:
    """Each class is shuffled and spread evenly along one line, which is then cut in three."""
    rng, place = np.random.default_rng(seed), np.empty(len(strata))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        place[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    cuts = np.round(np.cumsum(fractions[::-1]) * len(strata)).astype(int)
    test, validation, train = map(np.sort, np.split(place.argsort(), cuts))
    return Fold(train, validation, test)
