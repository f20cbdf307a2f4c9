"""Reading tables of SMILES, and the time and memory of prediction from the command line."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from harness import compare, data_path, run_cases
from torch_geometric.utils import from_smiles

from w2v_torch import read_graphs

STARTS = 5
# The kernel's own figure for a child would include the memory of the process that started it.
COMMAND = """
from w2v_torch.cli import main
main()
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def w2v(*words):
    """A command's output lines, seconds, CPU seconds and peak GiB, in a process of its own."""
    command = [sys.executable, "-P", "-c", COMMAND, *map(str, words)]
    begin, used = time.perf_counter(), sum(os.times()[2:4])
    *lines, peak = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return lines, time.perf_counter() - begin, sum(os.times()[2:4]) - used, int(peak) / 2**20


def fit_forest(dataset, folder):
    flags = "--model.frozen true --trainer.max_epochs 1 --trainer.accelerator cpu".split()  # noqa: SIM905
    lines = w2v("fit", *flags, "--data.dataset", dataset, "--trainer.default_root_dir", folder)[0]
    return json.loads(lines[-1])["checkpoint"]


def commands(model, dataset, folder):
    predict = "predict", "--ckpt_path", model, "--data.dataset", dataset
    return {
        "predict": (*predict, "-o", Path(folder, "out.csv")),
        "embed --model": ("embed", dataset, "--model", model, "-o", Path(folder, "out.npy")),
    }


def parsing(arguments):
    """The whole reader, with targets and split, against PyG on strings that are in memory."""
    for name, rows in (("bace", 1513), ("hiv", 2000), ("peptides_func", 500)):
        with gzip.open(data_path(arguments, f"molecules/{name}.csv.gz"), "rt") as file:
            header, *lines = file.readlines()
        lines = lines[:: len(lines) // rows][:rows]
        smiles = [line.split(",")[header.split(",").index("smiles")] for line in lines]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "table.csv")).write_text(header + "".join(lines))
            compare(
                f"{name}, {rows:,} molecules",
                lambda table: read_graphs(table[0], skip_invalid=True),
                lambda table: list(map(from_smiles, table[1])),
                [(path, smiles)] * 4,
            )


def start_up(arguments):
    """On MUTAG's 188 graphs. PYTHONPATH can name another release."""
    with tempfile.TemporaryDirectory() as folder:
        dataset = data_path(arguments, "tu/MUTAG.zip")
        for name, words in commands(fit_forest(dataset, folder), dataset, folder).items():
            seconds, cpu, peak = np.median([w2v(*words)[1:] for _ in range(STARTS)], 0)
            print(f"{name:16} {seconds:6.2f} s, {cpu:6.2f} s of CPU, peak {peak:.2f} GiB")


def streaming(arguments):
    """A forest that was fitted on bace, on the rows of hiv, repeated as often as needed."""
    with gzip.open(data_path(arguments, "molecules/hiv.csv.gz"), "rt") as file:
        header, *lines = file.readlines()
    np.random.default_rng(0).shuffle(lines)
    with tempfile.TemporaryDirectory() as folder:
        model = fit_forest(data_path(arguments, "molecules/bace.csv.gz"), folder)
        for rows in (1_000, 100_000):
            (path := Path(folder, "in.csv")).write_text(
                header + "".join(islice(cycle(lines), rows))
            )
            for name, words in commands(model, path, folder).items():
                cpu, peak = w2v(*words, "--skip-invalid")[2:]
                print(
                    f"{name:16} {rows:9,} rows {cpu:7.1f} s of CPU, peak {peak:.2f} GiB", flush=True
                )


if __name__ == "__main__":
    run_cases(__doc__, parsing, start_up, streaming)
