"""What both reproductions share: settings, resumable parallel jobs, tables and figures."""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np
import torch
import yaml
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from tqdm import tqdm

CONFIGS = Path(__file__).parents[2] / "configs"


def merged(settings, changes):
    return settings | {
        key: merged(settings[key], value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def fingerprint(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def seed_of(*values):
    """A seed that depends on what is being made, and not on the order of the work."""
    return int(fingerprint(*values), 16) >> 1


class Run:
    """One invocation of a script: its settings, and the folder that it fills."""

    def __init__(self, settings, folder, workers, device):
        self.settings, self.folder, self.workers, self.device = settings, folder, workers, device
        (folder / "jobs").mkdir(parents=True, exist_ok=True)
        self.seconds = {}

    def path(self, function, arguments, suffix=".npz"):
        return self.folder / "jobs" / f"{function.__name__}-{fingerprint(*arguments)}{suffix}"

    def complete(self, function, jobs):
        """Call ``function(self, *job)`` for each job, and keep the dict of arrays that it returns.

        A result is filed under a name made from the job's arguments, and is never computed again.
        """
        if todo := [job for job in jobs if not self.path(function, job).exists()]:
            pool = Parallel(self.workers, return_as="generator_unordered")
            work = pool(delayed(self._do)(function, job) for job in todo)
            for _ in tqdm(work, function.__name__, len(todo), delay=2, mininterval=10):
                pass
        for path in (self.path(function, job) for job in jobs):
            with np.load(path) as saved:
                self.seconds[path] = float(saved["job_seconds"])

    def map(self, function, jobs):
        """The results of :meth:`complete`."""
        self.complete(function, jobs)
        results = []
        for job in jobs:
            with np.load(self.path(function, job)) as saved:
                results.append({name: saved[name] for name in saved if name != "job_seconds"})
        return results

    def _do(self, function, job):
        begin = time.perf_counter()
        result = function(self, *job)
        scratch = self.path(function, job, ".partial.npz")
        np.savez(scratch, **result, job_seconds=time.perf_counter() - begin)
        scratch.replace(self.path(function, job))

    def table(self, name, header, rows):
        lines = [header, ["---"] * len(header), *rows]
        text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
        (self.folder / f"{name}.md").write_text(text, encoding="utf-8")
        print(f"\n{name}\n\n{text}", flush=True)

    def save(self, name, figure):
        figure.savefig(self.folder / f"{name}.png", dpi=100)


def panels(rows, columns, width=3.6, height=3.0, **options):
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def main(name, description, *parts):
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(known)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="a few small graphs, as a check")
    parser.add_argument("--config", type=Path, default=CONFIGS / f"reproduce_{name}.yaml")
    parser.add_argument("--output", type=Path, default=Path("results", name))
    parser.add_argument("--workers", type=int, default=torch.get_num_threads(), help="processes")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(known):
        parser.error(f"unknown part {min(unknown)}")
    settings, folder = yaml.safe_load(arguments.config.read_bytes()), arguments.output
    quick = settings.pop("quick", {})
    if arguments.quick:
        settings, folder = merged(settings, quick), folder / "quick"
    for part in arguments.parts or known:
        run = Run(settings, folder, arguments.workers, arguments.device)
        known[part](run)
        print(
            f"{part}: its jobs add up to {sum(run.seconds.values()) / 60:.1f} minutes", flush=True
        )
    print(f"Tables and figures are in {folder}")
