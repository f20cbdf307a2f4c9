"""A random forest held as tensors, so that checkpoints need no pickle and it runs on any device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..graph import full_precision
from .task import CLASSIFICATION, MULTILABEL, REGRESSION, Task


class Forest(nn.Module):
    """``[G, F] -> [G, out_channels]`` probabilities or predictions; grown by scikit-learn.

    Each column of the targets has ``trees`` trees of its own, grown on the rows where it is known.
    """

    roots: Tensor
    branches: Tensor
    feature: Tensor
    threshold: Tensor
    value: Tensor

    def __init__(self, trees: int) -> None:
        super().__init__()
        self.out_channels, self.trees = 0, trees
        for name in ("roots", "branches", "feature"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.long))
        for name in ("threshold", "value"):
            self.register_buffer(name, torch.zeros(0))
        # DDP and checkpointing both need an optimiser step, and so a parameter. It stays zero.
        self.placeholder = nn.Parameter(torch.zeros(()))
        self.register_load_state_dict_pre_hook(_resize_to_checkpoint)

    def fit(
        self, x: Tensor, y: Tensor, task: Task, seed: int, class_weights: Tensor | None = None
    ) -> None:
        self.out_channels = len(task.names)
        inputs, trees, values = x.float().cpu().numpy(), [], []
        for k, column in enumerate(y.cpu().double().numpy().T):
            known = ~np.isnan(column)
            labels, weight = column[known], None
            if class_weights is not None:
                weight = class_weights[k].cpu().numpy()[labels.astype(int)]
            rows = inputs if known.all() else inputs[known]
            grown, value = self._grow(rows, labels, weight, task.kind, seed)
            trees += grown
            values.append(value)
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        branches = np.stack([joined("children_left"), joined("children_right")], 1)
        itself = np.arange(sum(sizes))[:, None]  # a leaf leads to itself
        # Rounded down, a float32 threshold splits float32 inputs exactly as the float64 one does.
        rounded = joined("threshold").astype(np.float32)
        tables = {
            "roots": roots,
            "branches": np.where(branches < 0, itself, branches + roots.repeat(sizes)[:, None]),
            "feature": joined("feature").clip(0),
            "threshold": np.where(
                rounded > joined("threshold"), np.nextafter(rounded, -np.inf), rounded
            ),
            "value": np.concatenate(values),
        }
        for name, table in tables.items():
            setattr(self, name, torch.from_numpy(table).to(getattr(self, name)))

    def forward(self, x: Tensor) -> Tensor:
        node = find_leaves(x.detach(), self.roots, self.branches, self.feature, self.threshold)
        forests = self.out_channels // self.value.shape[1]
        votes = self.value[node].unflatten(1, (forests, -1))
        return votes.mean(2).flatten(1) + 0 * self.placeholder

    def _grow(
        self, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None, kind: str, seed: int
    ) -> tuple[list[Any], np.ndarray]:
        """scikit-learn's trees for one target, and what each of their nodes predicts."""
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor  # slow

        is_class = kind != REGRESSION
        # scikit-learn's splits would depend on the targets' units; a power of two rounds nothing.
        unit = 1.0 if is_class else np.ldexp(1.0, np.frexp(y.std())[1])
        grower = RandomForestClassifier if is_class else RandomForestRegressor
        forest = grower(self.trees, max_features="sqrt", random_state=seed, n_jobs=-1)
        forest.fit(x, y.astype(int) if is_class else y / unit, weight)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        value = np.concatenate([tree.value[:, 0] for tree in trees])
        if not is_class:
            return trees, value * unit
        shares = np.zeros((len(value), self.out_channels if kind == CLASSIFICATION else 2))
        shares[:, forest.classes_] = value
        return trees, shares[:, 1:] if kind == MULTILABEL else shares


@full_precision
def find_leaves(
    x: Tensor, roots: Tensor, branches: Tensor, feature: Tensor, threshold: Tensor
) -> Tensor:
    """``[G, trees]``: the node at which each row of ``x`` ends in each tree."""
    node, x = roots.expand(len(x), -1), x.float()
    while True:
        goes_right = x.gather(1, feature[node]) > threshold[node]
        previous, node = node, branches[node, goes_right.long()]
        if torch.equal(previous, node):
            return node


def _resize_to_checkpoint(
    forest: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    for name, table in list(forest.named_buffers()):
        if prefix + name in state:
            setattr(forest, name, table.new_empty(state[prefix + name].shape))
