"""Refuses work that cannot fit in memory, before any of it is done."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

ALWAYS_FITS = 2**27
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryLimitError(MemoryError, ValueError):
    """A request needs more memory than is free."""


def check_memory(size: float, device: torch.device | str, what: str, advice: str) -> None:
    """Require ``size`` free bytes on ``device``."""
    if size > ALWAYS_FITS and size > (free := free_memory(torch.device(device))):
        raise MemoryLimitError(
            f"{what} would need about {size / 2**30:,.1f} GiB, and {free / 2**30:,.1f} GiB is "
            f"free: {advice}"
        )


def free_memory(device: torch.device) -> int:
    """Bytes that this process may still take, within any limit on it or on its container."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if psutil.LINUX and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - used.vms)
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            room.append(int(Path(path).read_text()) - used.rss)
    return max(min(room), 0)
