"""What a user's loaders yield."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from itertools import chain, islice
from typing import Any, NoReturn

import lightning
import numpy as np
import torch
from lightning.pytorch.utilities import CombinedLoader
from torch.utils import data as torch_data
from torch_geometric.data import Batch, Data
from torch_geometric.loader.dataloader import Collater

from ..io.collection import ANNOTATIONS
from ..io.identity import identify
from ..prediction.targets import count_graphs

GRAPHS_PER_BATCH = 32
MAX_STREAMED_GRAPHS = 200_000  # a stream may never end
MAX_HELD_BYTES = 2**31


class TrainingGraphs:
    """The graphs that the training loader would yield on any rank, and no others.

    ``items`` is a view of the dataset where the sampler alone decides what is yielded. Otherwise
    it holds the batches of one epoch.
    """

    def __init__(self, trainer: lightning.Trainer) -> None:
        # Asking the loop itself would fix the loader before a checkpoint has restored the split.
        self.loader = loader = trainer.fit_loop._data_source.dataloader()
        if isinstance(loader, list | tuple | dict | CombinedLoader):
            raise ValueError("training needs one DataLoader; join datasets with ConcatDataset")
        self.items: Any
        with torch.random.fork_rng([]):
            if _only_collates(loader):
                self.items = torch_data.Subset(loader.dataset, _indices(loader, trainer))
            else:
                self.items = _one_epoch(loader, trainer)
        if len(self.items) == 0:
            raise ValueError("the training loader yields no graphs")

    def batches(self, order: list[int] | None = None) -> Iterator[Data]:
        items = self.items if order is None else torch_data.Subset(self.items, order)
        if isinstance(self.items, list):
            return (copy.copy(items[k]) for k in range(len(items)))
        starts = range(0, len(items), GRAPHS_PER_BATCH)
        chunks = (range(k, min(k + GRAPHS_PER_BATCH, len(items))) for k in starts)
        return (Batch.from_data_list([items[k] for k in chunk]) for chunk in chunks)

    def sample(self, count: int, seed: int) -> Iterator[Data]:
        """Batches that hold about ``count`` random graphs."""
        generator = torch.Generator().manual_seed(seed)
        order = torch.randperm(len(self.items), generator=generator).tolist()
        return self.batches(order[: -(-count // count_graphs(self.items[0]))])

    def keys(self) -> list[str]:
        if not isinstance(self.items, list):
            return identify(self.items)
        keys = []
        for item in self.items:
            with suppress(IndexError, RuntimeError):  # a batch edited after collation cannot be cut
                keys += identify(item.to_data_list() if isinstance(item, Batch) else [item])
        return keys


class Part(torch_data.Dataset):
    """Some of a data module's graphs, transformed."""

    def __init__(
        self, graphs: Any, indices: np.ndarray, transform: Callable[[Data], Data] | None
    ) -> None:
        self.graphs, self.indices, self.transform = graphs, indices.tolist(), transform

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Data:
        graph = self.graphs[self.indices[index]]
        if self.transform is None:
            return graph
        changed = self.transform(graph.clone())
        return changed.update({k: graph[k] for k in ANNOTATIONS if k in graph and k not in changed})


def raises_later(hook: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Lightning patches torch's DataLoader around these hooks, and an error would leave it so."""

    @wraps(hook)
    def guarded(self: Any) -> Any:
        try:
            return hook(self)
        except (ValueError, OSError, MemoryError, ImportError) as error:
            if self.trainer is None or self.trainer.state.status != "running":
                raise
            return _FailedLoader(error)

    return guarded


class _FailedLoader:
    def __init__(self, error: Exception) -> None:
        self.error = error

    def __iter__(self) -> NoReturn:
        raise self.error


def unpadded_length(loader: Any) -> float:
    """How many graphs this rank gets before a distributed sampler begins to repeat some."""
    sampler = getattr(getattr(loader, "batch_sampler", None), "sampler", None)
    if not isinstance(sampler, torch_data.DistributedSampler):
        return float("inf")
    return len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]


def _only_collates(loader: Any) -> bool:
    return (
        getattr(type(loader), "__iter__", None) is torch_data.DataLoader.__iter__
        and not isinstance(loader.dataset, torch_data.IterableDataset)
        and loader.batch_sampler is not None
        and type(loader.collate_fn) is Collater
        and not loader.collate_fn.exclude_keys
    )


def _indices(loader: Any, trainer: lightning.Trainer) -> list[int]:
    """All that torch's random samplers can draw, or else what one epoch draws."""
    is_plain = type(loader.batch_sampler) is torch_data.BatchSampler
    sampler = loader.batch_sampler.sampler if is_plain else None
    drawn: Any
    if type(sampler) is torch_data.RandomSampler:
        drawn = range(len(sampler.data_source))
    elif type(sampler) is torch_data.SubsetRandomSampler:
        drawn = sampler.indices
    elif type(sampler) is torch_data.WeightedRandomSampler:
        drawn = sampler.weights.nonzero()[:, 0]
    elif type(sampler) is torch_data.DistributedSampler and sampler.shuffle:
        drawn = range(len(sampler.dataset))  # type: ignore[arg-type]
    else:
        drawn = chain.from_iterable(_within_limits(loader.batch_sampler, trainer))
        drawn = drawn if _has_length(loader) else islice(drawn, MAX_STREAMED_GRAPHS)
        if isinstance(sampler, torch_data.DistributedSampler):
            drawn = _from_all_ranks(list(drawn), trainer)
    return sorted({int(index) for index in drawn})


def _one_epoch(loader: Any, trainer: lightning.Trainer) -> list[Data]:
    if isinstance(loader, Iterator):
        raise ValueError("the training loader is read more than once, so it cannot be an iterator")
    batches, graphs, size = [], 0, 0
    for batch in _within_limits(loader, trainer):
        if not isinstance(batch, Data):
            raise ValueError(f"the loader must yield PyG batches, got {type(batch).__name__}")
        if graphs >= MAX_STREAMED_GRAPHS or size >= MAX_HELD_BYTES:
            warnings.warn(
                f"the encoder and any forest are fitted on the loader's first {graphs:,} graphs",
                stacklevel=1,
            )
            break
        batches.append(batch.clone())  # a worker's shared memory would keep a file open
        graphs += count_graphs(batch)
        size += sum(v.element_size() * v.numel() for _, v in batch if _is_dense(v))
    is_sharded = isinstance(getattr(loader, "sampler", None), torch_data.DistributedSampler)
    return _from_all_ranks(batches, trainer) if is_sharded or not _has_length(loader) else batches


def _within_limits(batches: Any, trainer: lightning.Trainer) -> Any:
    """Of a stream, no more than the trainer will take."""
    if _has_length(batches):
        return batches
    limits = trainer.limit_train_batches, trainer.max_steps * trainer.accumulate_grad_batches
    return islice(batches, min((n for n in limits if isinstance(n, int) and n > 0), default=None))


def _has_length(batches: Any) -> bool:
    try:
        len(batches)
    except TypeError:
        return False
    return True


def _is_dense(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def _from_all_ranks(items: list[Any], trainer: lightning.Trainer) -> list[Any]:
    return list(chain.from_iterable(gather(items, trainer)))


def gather(value: Any, trainer: lightning.Trainer) -> list[Any]:
    """Every rank's ``value``."""
    values = [value] * trainer.world_size
    if trainer.world_size > 1:
        torch.distributed.all_gather_object(values, value)
    return values
