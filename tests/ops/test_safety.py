"""Kernels check no bounds and hold no lock, so what surrounds them is tested here."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
import torch

from tests.ops.test_operators import operator_calls
from w2v_torch.functional import return_probabilities, simulate_distinct_sites
from w2v_torch.generators import erdos_renyi
from w2v_torch.graph import as_graph
from w2v_torch.ops import SparseMatrix, kernels, walk_entries, walk_products

GRAPH = as_graph(erdos_renyi(300, 0.03, seed=0))


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)


def damaged(value, rng):
    """``value`` with a wrong entry, length, shape or dtype."""
    if not isinstance(value, torch.Tensor):
        is_count = isinstance(value, int) and not isinstance(value, bool)
        return int(rng.choice([-1, 0, value + 1])) if is_count else value
    value, choice = value.detach().clone(), rng.integers(7)
    if choice < 3 and value.dtype == torch.long:
        wrong = rng.choice([-1, -(2**63), 2**31, 2**62, 46, 47, rng.integers(46)])
        value.view(-1)[rng.integers(value.numel())] = int(wrong)
        return value
    options = value[:-1], value[:0], value[None], value.flip(0), value.to(torch.int32)
    return (*options, torch.cat([value, value]), value * torch.nan)[rng.integers(7)]


@pytest.mark.parametrize("name", operator_calls())
def test_malformed_arguments_end_in_errors(name, body):
    rng, refused, valid = np.random.default_rng(0), 0, operator_calls()[name]
    for _ in range(60):
        arguments = list(valid)
        for k in rng.integers(len(arguments), size=rng.integers(1, 3)):
            arguments[k] = damaged(valid[k], rng)
        try:
            out = getattr(torch.ops.w2v_torch, name)(*arguments)
            if (out := out[0] if isinstance(out, tuple) else out).requires_grad:
                out.sum().backward()
        except (ValueError, IndexError, RuntimeError):
            refused += 1
    assert refused >= 10


def test_a_matrix_that_only_claims_to_be_symmetric_is_refused():
    rowptr, col, ptr = torch.tensor([0, 0, 1]), torch.tensor([0]), torch.tensor([0, 2])
    with pytest.raises(ValueError, match="not symmetric"):
        walk_products(SparseMatrix(rowptr, col, torch.ones(1), True), ptr, None, 2)


def test_several_threads_may_walk_at_once(two_threads):
    expected = return_probabilities(GRAPH, 30)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(return_probabilities, [GRAPH] * 16, [30] * 16):
            assert torch.equal(found, expected)


def total_returns():
    return float(return_probabilities(GRAPH, 30).numpy().sum())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_gets_threads_of_its_own(two_threads):
    expected = total_returns()
    queue = (context := multiprocessing.get_context("fork")).Queue()
    context.Process(target=lambda: queue.put(total_returns()), daemon=True).start()
    assert queue.get(timeout=60) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("job", ["walk", "simulation"])
def test_ctrl_c_stops_work_that_would_take_minutes(job, request):
    request.addfinalizer(lambda: signal.siginterrupt(signal.SIGINT, True))
    ring = as_graph(nx.cycle_graph(20_000))
    return_probabilities(ring, 2), simulate_distinct_sites(ring, 1)
    starts = torch.arange(0, 20_000, 600)
    main = threading.main_thread().ident
    signal.siginterrupt(signal.SIGINT, False)  # as RDKit leaves it: the signal ends no wait
    threading.Timer(0.3, signal.pthread_kill, [main, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        if job == "walk":
            walk_entries(ring.normalized, ring.ptr, starts, starts, 10**6)
        else:
            simulate_distinct_sites(ring, 10**10)


def test_kernels_compile_where_no_folder_is_writable():
    source = "def twice(x):\n    return 2 * x"
    exec(source, scope := {"__name__": f"{kernels.__package__}.nowhere"})  # it has no file
    with pytest.raises(RuntimeError, match="cannot cache"):
        kernels.numba.njit(scope["twice"], cache=True)
    assert kernels.kernel(scope["twice"])(4) == 8


def test_only_a_process_that_compiles_says_so(tmp_path):
    program = "import torch, w2v_torch.ops as o; o.sum_by(torch.ones(1), torch.tensor([0]), 1)"
    settings = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    first, second = (subprocess.run([sys.executable, "-c", program], **settings) for _ in "12")
    assert first.stderr.count(b"compiling") == 1
    assert (second.returncode, second.stderr) == (0, b"")
