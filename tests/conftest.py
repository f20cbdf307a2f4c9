import inspect
import os
from functools import cache
from pathlib import Path

import pytest
import torch

from w2v_torch import read_graphs
from w2v_torch.functional.dictionary import learn_dictionary, tune_solver
from w2v_torch.ops import kernels, use_body


def pytest_addoption(parser):
    parser.addoption(
        "--data",
        default=os.environ.get("W2V_DATA"),
        help="a folder of public data, laid out as docs/benchmarks.md says (or set W2V_DATA)",
    )
    parser.addoption(
        "--standin", action="store_true", help="run only the GPU tests, on tests/standin.py"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--standin"):
        items[:] = [item for item in items if "cuda" in item.fixturenames]


@pytest.fixture(autouse=True)
def seeded():
    """So that no test depends on which others ran before it in its process."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: pass --data=FOLDER")
    return Path(folder)


@pytest.fixture(scope="session")
def collection(data):
    return cache(lambda name: read_graphs(data / "tu" / f"{name}.zip"))


@pytest.fixture(params=["one thread", "two threads", "torch"])
def body(request, monkeypatch):
    """Each body of the operators; the compiled one also with every job shared out."""
    before = torch.get_num_threads()
    torch.set_num_threads(2 if request.param == "two threads" else 1)
    monkeypatch.setattr(kernels, "WORTH_A_THREAD", 1)
    with use_body("torch" if request.param == "torch" else "compiled"):
        yield request.param
    torch.set_num_threads(before)


@pytest.fixture
def cuda(request):
    """The GPU, with TF32 and autocast on; or with --standin, a strict imitation of one."""
    if request.config.getoption("--standin"):
        from tests import standin

        torch.autograd.set_multithreading_enabled(False)
        yield standin.DEVICE
        return
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    with torch.autocast("cuda"):
        yield torch.device("cuda")
    torch.set_float32_matmul_precision(before)


@pytest.fixture
def short_fits(monkeypatch):
    """A dictionary takes seconds to converge, however small the graphs."""
    for function in (learn_dictionary, tune_solver):
        monkeypatch.setitem(inspect.unwrap(function).__kwdefaults__, "rounds", 2)
