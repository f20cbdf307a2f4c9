"""Compiles the CPU kernels, and runs them on threads.

numba's own ``parallel=True`` aborts forked loader workers and resets torch's thread count, so the
kernels release the GIL and run on a plain thread pool instead.
"""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba.core import event
from torch import Tensor

# Work is counted in inner-loop passes, of a nanosecond or two each.
WORTH_A_THREAD = 100_000
MAY_BLOCK_CTRL_C = 100_000_000
MAX_THREADS = 256
_NEVER_SET = np.zeros(1, np.bool_)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` on first use. It checks no bounds, so its caller must."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(function, **options)


# For functions that only kernels call. They allocate nothing, so they count no references.
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
subroutine: Any = numba.njit(**_INNER)
inlined: Any = numba.njit(**_INNER, forceinline=True)
expanded: Any = numba.njit(inline="always")  # for one that returns a view


def as_array(tensor: Tensor) -> np.ndarray:
    """A C-contiguous array, which shares the tensor's memory if it can."""
    array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
    return array if array.flags.c_contiguous else array.copy()


def thread_count(work: float) -> int:
    """As many threads as torch uses, if ``work`` repays waking them."""
    return max(1, min(torch.get_num_threads(), int(work // WORTH_A_THREAD)))


def in_threads(work: float, threads: int, task: Callable[[int, np.ndarray], None]) -> None:
    """Run ``task(share, stop)`` for each share. It should return soon after ``stop[0]`` is set."""
    if threads == 1 and work < MAY_BLOCK_CTRL_C:
        task(0, _NEVER_SET)
        return
    # Python notices a signal only between calls, so the caller stays out of long work.
    own = work < MAY_BLOCK_CTRL_C
    stop, futures = np.zeros(1, np.bool_), []
    try:
        futures += [_pool().submit(task, share, stop) for share in range(own, threads)]
        if own:
            task(0, stop)
        for future in futures:
            future.result()
    except BaseException:
        stop[0] = True
        wait(futures)
        raise


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "w2v_torch")  # it starts threads only as needed


class _CompileNotice(event.Listener):
    """Explains the pause, once."""

    is_given = False

    def on_start(self, compiling: event.Event) -> None:
        function = compiling.data["dispatcher"].py_func
        if not self.is_given and str(function.__module__).startswith(__package__):
            self.is_given = True
            logging.getLogger("w2v_torch").warning(
                "w2v_torch is compiling CPU kernels for a few seconds. Later runs reuse them, "
                "if the package's folder, your cache folder or NUMBA_CACHE_DIR is writable."
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_pool.cache_clear)
