import os
from functools import cache
from pathlib import Path

import pytest
import torch

from w2v_torch import read_graphs


def pytest_addoption(parser):
    parser.addoption(
        "--data",
        default=os.environ.get("W2V_DATA"),
        help="a folder of public data, laid out as docs/benchmarks.md says (or set W2V_DATA)",
    )


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: pass --data=FOLDER")
    return Path(folder)


@pytest.fixture(scope="session")
def collection(data):
    return cache(lambda name: read_graphs(data / "tu" / f"{name}.zip"))


@pytest.fixture
def cuda():
    """The GPU, with TF32 and autocast on."""
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    with torch.autocast("cuda"):
        yield torch.device("cuda")
    torch.set_float32_matmul_precision(before)
