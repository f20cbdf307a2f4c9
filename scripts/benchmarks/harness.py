"""Timing and memory measurement for the benchmarks."""

import argparse
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

from w2v_torch import read_graphs
from w2v_torch.nn import SamplingWarning

warnings.filterwarnings("ignore", category=SamplingWarning)
warnings.filterwarnings("ignore", module="torch_geometric")


def parse_arguments(description, cases):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)} (default: all)")
    parser.add_argument("--data", type=Path, help="the public data; see docs/benchmarks.md")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"unknown case {min(unknown)}")
    return arguments


class NoData(Exception):
    pass


def data_path(arguments, name):
    if arguments.data is None:
        raise NoData
    return arguments.data / name


def collection(arguments, name):
    return read_graphs(data_path(arguments, f"tu/{name}.zip"))


def run_cases(description, *functions):
    cases = {function.__name__: function for function in functions}
    arguments = parse_arguments(description, cases)
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {arguments.device}")
    for name in arguments.cases or cases:
        try:
            cases[name](arguments)
        except NoData:
            print(f"{name}: skipped, needs --data")


def seconds(function, *inputs):
    time.sleep(0.2)  # lets the idle threads of the other side's BLAS stop spinning
    begin = time.perf_counter()
    function(*inputs)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - begin


def compare(label, ours, theirs, inputs, warm_up=True):
    """Median times over ``inputs``, each of which either side sees once, in alternation."""
    if warm_up:
        ours(inputs[0]), theirs(inputs[0])
    times = np.array([(seconds(ours, item), seconds(theirs, item)) for item in inputs[warm_up:]])
    mine, other = 1e3 * np.median(times, 0)
    print(f"{label:58} {mine:10.2f} ms against {other:10.2f} ms: {other / mine:6.1f}x", flush=True)
    return mine / 1e3


def _measured(function, inputs):
    elapsed = seconds(function, *inputs)
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_new_process(label, function, *inputs):
    """Print the time of ``function`` and the peak memory of a process that does nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        elapsed, peak = pool.submit(_measured, function, inputs).result()
    print(f"{label:58} {elapsed:10.1f} s, peak {peak:.2f} GiB", flush=True)
