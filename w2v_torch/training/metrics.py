"""Metrics that Lightning can log, and gather from all ranks."""

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ..prediction.scores import mean_of_known, score
from ..prediction.task import CLASSIFICATION, Task


class Score(Metric):
    """One of ``prediction.scores``, over a whole epoch, as a mean over the targets."""

    answers: list[Tensor]
    y: list[Tensor]

    def __init__(self, name: str, task: Task) -> None:
        super().__init__()
        self.name, self.task = name, task
        outputs = len(task.names)
        widths = {"answers": outputs, "y": 1 if task.kind == CLASSIFICATION else outputs}
        for state, width in widths.items():
            self.add_state(state, [], dist_reduce_fx="cat")
            # A rank may get no graph, and must still send tensors of the others' type.
            getattr(self, state).append(torch.empty(0, width, dtype=torch.float32))

    def update(self, answers: Tensor, y: Tensor) -> None:
        self.answers.append(answers.float())
        self.y.append(y.float())

    def compute(self) -> Tensor:
        y, answers = (dim_zero_cat(state).cpu().numpy() for state in (self.y, self.answers))
        mean = mean_of_known(score(self.name, self.task, y, answers))
        return torch.tensor(mean, device=self.device)
