"""Features of any width and scale, as a bounded number of channels."""

import torch
from torch import Tensor, nn

MAX_CHANNELS = 32
MIXTURES = 8
LABEL_SCALE = 0.125  # at unit spread, one node with a rare label would outweigh all else
FAR = 100  # spreads from zero, past which float32 would keep too few digits of a column
BLOCK = 2**24  # numbers that are held in float64 at a time
EXACT_COLUMNS = 1024  # an exact decomposition costs the cube of this


class Channels(nn.Module):
    """A fitted affine map ``[N, in_channels] -> [N, min(in_channels, 32)]``.

    Columns are scaled to about unit spread. Past 32 of them, the 24 that are most often non-zero
    are kept, and the rest become their 8 principal components. Only a column that lies far from
    zero, such as a time, is centred, so that the sum of a label's channel still counts its nodes.
    """

    matrix: Tensor
    offset: Tensor
    mean: Tensor
    kept: Tensor

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.out_channels = min(in_channels, MAX_CHANNELS)
        kept = in_channels if in_channels <= MAX_CHANNELS else MAX_CHANNELS - MIXTURES
        self.register_buffer("matrix", torch.eye(in_channels, self.out_channels))
        # The sum of two rows, which has twice the digits of one.
        self.register_buffer("offset", torch.zeros(2, in_channels))
        self.register_buffer("mean", torch.zeros(self.out_channels))
        self.register_buffer("kept", torch.arange(kept))

    def names(self, stem: str, columns: list[int]) -> list[str]:
        """``columns`` are the inputs' places in the table that is called ``stem``."""
        mixtures = [f"{stem}mix{k}" for k in range(self.out_channels - len(self.kept))]
        return [f"{stem}{columns[k]}" for k in self.kept.tolist()] + mixtures

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        blocks = x.split(max(BLOCK // len(x), 1), 1)
        mean, scale, offset, uses = torch.cat([_statistics(block.double()) for block in blocks], 1)
        order = uses.argsort(descending=True, stable=True)
        kept, rest = order[: len(self.kept)].sort().values, order[len(self.kept) :]
        matrix = mean.new_zeros(self.matrix.shape)
        matrix[kept, torch.arange(len(kept))] = 1
        if len(rest):
            rows = x[:: 1 + x.numel() // BLOCK, rest]
            matrix[rest, len(kept) :] = _mixtures((rows - mean[rest]) / scale[rest])
        self.matrix.copy_(matrix / scale[:, None])
        self.offset[0] = offset
        self.offset[1] = offset - self.offset[0]
        self.mean.copy_((mean - offset) @ (matrix / scale[:, None]))
        self.kept.copy_(kept)

    def forward(self, x: Tensor) -> Tensor:
        """In float64."""
        offset, matrix = self.offset.double().sum(0), self.matrix.double()
        return torch.cat([(block - offset) @ matrix for block in x.split(1 + BLOCK // x.shape[1])])


def _statistics(x: Tensor) -> Tensor:
    """``[4, F]``: each column's mean, scale, offset and number of non-zero values."""
    std, mean = torch.std_mean(x, 0, correction=0)
    is_label = ((x == 0) | (x == 1)).all(0)
    # A spread of a few units in the last place is rounding, except among whole numbers.
    single, double = torch.finfo(torch.float32).eps, torch.finfo(torch.float64).eps
    is_single = (x == x.float()).all(0) & (x != x.round()).any(0)
    varies = std > 4 * torch.where(is_single, single, double) * mean.abs()
    scale = torch.where(is_label, std.clamp(min=LABEL_SCALE), torch.where(varies, std, mean.abs()))
    is_far = varies & (mean.abs() > FAR * scale)
    return torch.stack([mean, scale, mean * is_far, (x != 0).sum(0)])


def _mixtures(centred: Tensor) -> Tensor:
    """``[F, MIXTURES]``: the principal axes, shortened so that no variance exceeds 1."""
    count, width = centred.shape
    if width <= EXACT_COLUMNS:
        variance, axes = torch.linalg.eigh(centred.T @ centred / count)
        variance, axes = variance.flip(0), axes.flip(1)
    else:
        padded = nn.functional.pad(centred.cpu(), (0, 0, 0, MIXTURES))  # however few rows it has
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            _, lengths, axes = torch.svd_lowrank(padded, min(4 * MIXTURES, len(padded)), niter=8)
        variance = lengths.square() / count
    return (axes[:, :MIXTURES] / variance[:MIXTURES].clamp(min=1).sqrt()).to(centred.device)
