"""Compiles the CPU kernels, and runs them on threads.

numba's own ``parallel=True`` aborts forked loader workers and resets torch's thread count, so the
kernels release the GIL and are called from ordinary threads instead.
"""

import ctypes
import logging
import multiprocessing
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
CTRL_C_SECONDS = 0.1
MAX_THREADS = 256
_NEVER_SET = np.zeros(1, np.bool_)
_FIRST_PROCESS = os.getpid()
_MEMBER = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# OpenMP's entry point for a parallel region, where torch is built with it.
_run_on_team: Any = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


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


@inlined
def scrambled(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014): a hash that only 0 maps to 0."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def as_array(tensor: Tensor) -> np.ndarray:
    """A C-contiguous array, which shares the tensor's memory if it can."""
    array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
    return array if array.flags.c_contiguous else array.copy()


def thread_count(work: float) -> int:
    """As many threads as torch uses, if ``work`` repays waking them."""
    return max(1, min(torch.get_num_threads(), int(work // WORTH_A_THREAD)))


def in_threads(work: float, threads: int, task: Callable[[int, np.ndarray], None]) -> None:
    """Run ``task(share, stop)`` for each share. It should return soon after ``stop[0]`` is set."""
    if work < MAY_BLOCK_CTRL_C and threads == 1:
        task(0, _NEVER_SET)
    elif work < MAY_BLOCK_CTRL_C and _run_on_team and _may_use_team():
        _on_torchs_threads(threads, task)
    else:  # Python notices a signal only between calls, so the caller stays out of the work
        stop, futures = np.zeros(1, np.bool_), []
        try:
            futures += [_pool(os.getpid()).submit(task, share, stop) for share in range(threads)]
            # An endless wait would miss Ctrl-C once RDKit has reinstalled Python's handler.
            for future in futures:
                while not future.done():
                    wait([future], CTRL_C_SECONDS)
                future.result()
        except BaseException:
            stop[0] = True
            wait(futures)
            raise


def _may_use_team() -> bool:
    """Not after a fork, which leaves OpenMP waiting for threads that are gone."""
    return os.getpid() == _FIRST_PROCESS and multiprocessing.parent_process() is None


def _on_torchs_threads(threads: int, task: Callable[[int, np.ndarray], None]) -> None:
    """They spin for milliseconds after each torch operation, and would crowd out any others."""
    shares: list[Any] = [None] * torch.get_num_threads() + [*range(threads)]  # None ends a member
    errors: list[BaseException] = []

    def member(_: object) -> None:
        try:
            for share in iter(shares.pop, None):
                task(share, _NEVER_SET)
        except BaseException as error:  # ctypes would print it and go on
            errors.append(error)

    _run_on_team(_MEMBER(member), None, torch.get_num_threads(), 0)  # another size restarts them
    if errors:
        raise errors[0]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork. They start only as needed."""
    return ThreadPoolExecutor(MAX_THREADS, "w2v_torch")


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
