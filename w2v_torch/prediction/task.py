"""What a model's outputs mean: their loss, and how they become answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

CLASSIFICATION, MULTILABEL, REGRESSION = "classification", "multilabel", "regression"
LEAST_PROBABILITY = 1e-9  # keeps the logit of a unanimous forest finite
NAMES_SHOWN = 5


@dataclass(frozen=True)
class Task:
    """A kind of task, and the name of each class or target.

    Targets ``y`` are floats with NaN where a label is missing: ``[G, 1]`` class indices for
    ``"classification"``, ``[G, T]`` of 0 and 1 for ``"multilabel"``, and ``[G, T]`` values for
    ``"regression"``.
    """

    kind: str
    names: Sequence[str]

    def __str__(self) -> str:
        count = len(self.names)
        names = ", ".join([*self.names[:NAMES_SHOWN], *["..."] * (count > NAMES_SHOWN)])
        return {
            CLASSIFICATION: f"classification into {count} classes ({names})",
            MULTILABEL: f"multilabel classification of {count} targets ({names})",
            REGRESSION: f"regression of {count} target{'s' * (count > 1)} ({names})",
        }[self.kind]

    def loss(self, out: Tensor, y: Tensor, class_weights: Tensor | None = None) -> Tensor:
        """The mean cross-entropy or absolute error over the labels that are known."""
        known, y = ~y.isnan(), y.nan_to_num()
        if self.kind == CLASSIFICATION:
            losses = cross_entropy(out, y[:, 0].long(), reduction="none")[:, None]
        elif self.kind == MULTILABEL:
            losses = binary_cross_entropy_with_logits(out.to(y.dtype), y, reduction="none")
        else:
            losses = (out - y).abs()
        if class_weights is not None:
            losses = losses * class_weights.T.gather(0, y.long())
        return (losses * known).sum() / known.sum().clamp(min=1)

    def class_weights(self, y: Tensor, setting: str | Sequence[float] | None) -> Tensor | None:
        """``[columns of y, classes]``; ``"balanced"`` gives each class the same total weight."""
        if setting is None:
            return None
        if self.kind == REGRESSION:
            raise ValueError(f"class weights do not apply to {self}")
        classes = len(self.names) if self.kind == CLASSIFICATION else 2
        if isinstance(setting, str):
            counts = (y[:, :, None] == torch.arange(classes).to(y)).sum(0)
            present = (counts > 0).sum(1, keepdim=True)
            return (counts.sum(1, keepdim=True) / (present * counts)).where(counts > 0, 1)
        if len(setting) != classes:
            raise ValueError(f"class_weight must give {classes} weights, got {len(setting)}")
        return y.new_tensor(setting).expand(y.shape[1], -1)

    def answer(self, out: Tensor) -> Tensor:
        """Probabilities from logits; a regressor's predictions as they are."""
        out = out.to(torch.promote_types(out.dtype, torch.float32))
        if self.kind == REGRESSION:
            return out
        return out.softmax(1) if self.kind == CLASSIFICATION else out.sigmoid()

    def from_answer(self, answer: Tensor) -> Tensor:
        """The inverse of ``answer``."""
        if self.kind == REGRESSION:
            return answer
        logits = answer.clamp(min=LEAST_PROBABILITY).log()
        if self.kind == CLASSIFICATION:
            return logits
        return logits - (1 - answer).clamp(min=LEAST_PROBABILITY).log()

    def column_names(self) -> list[str]:
        prefix = "prediction" if self.kind == REGRESSION else "probability"
        return [f"{prefix}_{name}" for name in self.names]

    def text_columns(self, answers: np.ndarray) -> dict[str, Sequence[object]]:
        """What a table of ``answers`` says in words."""
        if self.kind != CLASSIFICATION:
            return {}
        return {"predicted_class": [self.names[k] for k in answers.argmax(1)]}
