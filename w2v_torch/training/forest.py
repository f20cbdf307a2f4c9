"""A random forest held as tensors, so that checkpoints need no pickle and it runs on any device."""

from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from torch import Tensor, nn


class Forest(nn.Module):
    """``[G, F] -> [G, out_channels]`` class probabilities or predictions; grown by sklearn."""

    roots: Tensor
    branches: Tensor
    feature: Tensor
    threshold: Tensor
    value: Tensor

    def __init__(self, out_channels: int, trees: int, classify: bool) -> None:
        super().__init__()
        self.out_channels, self.trees, self.classify = out_channels, trees, classify
        for name in ("roots", "branches", "feature"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.long))
        for name in ("threshold", "value"):
            self.register_buffer(name, torch.zeros(0))
        # DDP and checkpointing both need an optimiser step, and so a parameter. It stays zero.
        self.placeholder = nn.Parameter(torch.zeros(()))
        self.register_load_state_dict_pre_hook(_resize_to_checkpoint)

    def fit(self, x: Tensor, y: Tensor, seed: int) -> None:
        kind = RandomForestClassifier if self.classify else RandomForestRegressor
        forest = kind(self.trees, max_features="sqrt", random_state=seed, n_jobs=-1)
        targets, unit = y.squeeze(-1).cpu().numpy(), 1.0
        if not self.classify:  # scikit-learn's splits would depend on the targets' units
            targets = targets.astype(float)
            unit = np.ldexp(1.0, np.frexp(targets.std(0))[1])  # a power of two rounds nothing
        forest.fit(x.float().cpu().numpy(), targets if self.classify else targets / unit)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        branches = np.stack([joined("children_left"), joined("children_right")], 1)
        itself = np.arange(sum(sizes))[:, None]  # a leaf leads to itself
        value = np.zeros((sum(sizes), self.out_channels))
        value[:, getattr(forest, "classes_", slice(None))] = joined("value").reshape(len(value), -1)
        # Rounded down, a float32 threshold splits float32 inputs exactly as the float64 one does.
        rounded = joined("threshold").astype(np.float32)
        tables = {
            "roots": roots,
            "branches": np.where(branches < 0, itself, branches + roots.repeat(sizes)[:, None]),
            "feature": joined("feature").clip(0),
            "threshold": np.where(
                rounded > joined("threshold"), np.nextafter(rounded, -np.inf), rounded
            ),
            "value": value * unit,
        }
        for name, table in tables.items():
            setattr(self, name, torch.from_numpy(table).to(getattr(self, name)))

    def forward(self, x: Tensor) -> Tensor:
        node, x = self.roots.expand(len(x), -1), x.float()
        while True:
            goes_right = x.gather(1, self.feature[node]) > self.threshold[node]
            previous, node = node, self.branches[node, goes_right.long()]
            if torch.equal(previous, node):
                return self.value[node].mean(1) + 0 * self.placeholder


def _resize_to_checkpoint(
    forest: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    for name, table in list(forest.named_buffers()):
        if prefix + name in state:
            setattr(forest, name, table.new_empty(state[prefix + name].shape))
