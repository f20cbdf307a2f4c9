"""AdamW and Muon as one optimiser, since Lightning's tools work with only one."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # a quintic that takes singular values to about 1
NEWTON_SCHULZ_STEPS = 5
ADAMW_RMS = 0.2  # the usual size of AdamW's update, so that one learning rate suits both


class MuonAdamW(torch.optim.AdamW):
    """AdamW, except that a group of matrices with ``"muon": True`` takes Muon's steps.

    These are those of ``torch.optim.Muon(adjust_lr_fn="match_rms_adamw")``. That works in
    bfloat16, which on many CPUs takes longer than a small GNN's whole training step.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        gradients: dict[Tensor, Tensor] = {}
        for group in self.param_groups:
            if group.get("muon"):
                gradients |= (own := {p: p.grad for p in group["params"] if p.grad is not None})
                self._muon_step(own, group["lr"], group["weight_decay"])
        for matrix in gradients:
            matrix.grad = None  # so AdamW passes it by
        super().step()
        for matrix, gradient in gradients.items():
            matrix.grad = gradient
        return loss

    @torch.no_grad()
    def _muon_step(self, gradients: dict[Tensor, Tensor], lr: float, weight_decay: float) -> None:
        by_shape: dict[torch.Size, dict[Tensor, Tensor]] = defaultdict(dict)
        for matrix, gradient in gradients.items():
            if not (state := self.state[matrix]):  # AdamW looks for a step when it loads a state
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
            momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
            by_shape[matrix.shape][matrix] = gradient.lerp(momentum, MOMENTUM)
        for shape, directions in by_shape.items():
            updates = orthogonalised(torch.stack([*directions.values()]))
            size = lr * ADAMW_RMS * max(shape) ** 0.5
            for matrix, update in zip(directions, updates, strict=True):
                matrix.mul_(1 - lr * weight_decay).sub_(update, alpha=size)


def orthogonalised(matrices: Tensor) -> Tensor:
    """``[K, R, C]`` with the same singular vectors, and singular values near 1."""
    a, b, c = NEWTON_SCHULZ
    x = torch.nn.functional.normalize(matrices, dim=(1, 2))  # type: ignore[arg-type]
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
