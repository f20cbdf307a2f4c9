"""Cross-validate a random forest on the embeddings of labelled graphs."""

import json
import math
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import options

if TYPE_CHECKING:
    import numpy as np

    from ..evaluation import Folds, Scores
    from ..io.collection import GraphList
    from ..io.record import DataRecord
    from ..prediction.task import Task

DEFAULT_FOLDS = 10
LABELS = {"auc": "AUC", "average_precision": "AP", "rmse": "RMSE", "mae": "MAE", "r2": "R2"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a table of SMILES, a TU collection, or graph files with --labels")
    parser.add_argument(
        "--task", choices=("classification", "regression"), help="default: as the labels suggest"
    )
    parser.add_argument(
        "--split",
        choices=("column", "scaffold", "random"),
        help="default: the first of these that the input allows",
    )
    parser.add_argument("--folds", help=f"a number, or a fold file (default: {DEFAULT_FOLDS})")
    parser.add_argument("--class-weight", choices=("balanced",), help="make rare classes count")
    parser.add_argument("--trees", type=int, default=100, help="in the forest (default: 100)")
    parser.add_argument("--plot", metavar="FILE", help="save a PCA picture of the embeddings")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    options.add_encoder(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation import cross_validate, task_and_targets

    options.check_plot(arguments)
    encoder, record, is_supervised = options.chosen_encoder(arguments)
    embedder = options.embedder(arguments, encoder)
    # An encoder serves any task, so the targets that it was saved with do not carry over.
    stored = replace(record, reading=record.reading | {"targets": None})
    graphs = options.read_input(arguments, encoder.directed, stored, labelled=True)
    task, y = task_and_targets(graphs, arguments.task)
    folds, split = _folds(arguments, graphs, task, y)
    if is_supervised:
        _check_unseen(arguments.model, record, graphs, folds)
    options.say(arguments, f"Task: {task}")

    measured = embedder.measure(graphs) if arguments.plot else graphs  # the plot shares the walks
    scores = cross_validate(
        embedder,
        measured,
        y,
        folds,
        task=task,
        class_weight=arguments.class_weight,
        trees=arguments.trees,
        seed=arguments.seed,
    )
    if arguments.plot:
        from .. import plots

        title = Path(arguments.input[0]).name
        figure = plots.plot_targets(embedder.fit_transform(measured), task, y, title)
        plots.save_figure(figure, arguments.plot)
    counts = {"graphs": len(graphs), "skipped": len(graphs.skipped), "folds": len(folds)}
    report = {**counts, "split": split, **_report(task, scores)}
    print(json.dumps(report) if arguments.json else _as_text(report, task, scores, folds))


def _folds(
    arguments: Namespace, graphs: "GraphList", task: "Task", y: "np.ndarray"
) -> tuple["Folds", str]:
    """The folds, and how they were made. With nothing to tune, validation graphs train too."""
    from .. import splits
    from ..evaluation import random_folds
    from ..io.folds import read_folds

    if arguments.folds and not arguments.folds.isdecimal():
        if arguments.split:
            raise ValueError("give either --split or a fold file, not both")
        listed = read_folds(arguments.folds, len(graphs), graphs.skipped)
        return [(fold.outside_test, fold.test) for fold in listed], "file"
    method = arguments.split or splits.default_method(graphs, has_sizes=bool(arguments.folds))
    count = int(arguments.folds or DEFAULT_FOLDS)
    if method == "column":
        if arguments.folds:
            raise ValueError("--split column has one test part: drop --folds")
        fold = splits.column_split(graphs)
        if not (len(fold.test) and len(fold.outside_test)):
            raise ValueError("the split column needs rows to train and to test; or pass --folds")
        return [(fold.outside_test, fold.test)], method
    if method == "random" and not splits.is_table(graphs):
        return random_folds(task, y, count, arguments.seed), method
    groups = splits.molecule_groups(graphs, by_scaffold=method == "scaffold")
    return splits.group_folds(groups, count, arguments.seed), method


def _check_unseen(model: str, record: "DataRecord", graphs: "GraphList", folds: "Folds") -> None:
    from ..io.identity import identify

    roles = record.roles(identify(graphs))
    tested = (k for _, test in folds for k in test)
    if count := sum("train" in roles[k] and "test" not in roles[k] for k in tested):
        raise ValueError(
            f"{model} learned from the labels of {count:,} graphs that would be tested here; "
            "score it with w2v test, or give --folds that test only others"
        )


def _report(task: "Task", scores: "Scores") -> dict[str, Any]:
    from ..prediction.scores import mean_of_known
    from ..prediction.task import CLASSIFICATION

    def plain(value: float) -> float | None:
        return None if math.isnan(value) else float(value)

    key = "classes" if task.kind == CLASSIFICATION else "targets"
    report: dict[str, Any] = {"task": task.kind, key: task.names}
    for name, table in scores.by_target.items():
        mean = mean_of_known(per_fold := scores[name])
        report[name] = plain(mean)
        report[f"{name}_std"] = plain(mean_of_known((per_fold - mean) ** 2) ** 0.5)
        report[f"{name}_per_fold"] = list(map(plain, per_fold))
        if table.shape[1] > 1:
            report[f"{name}_per_target"] = [plain(mean_of_known(column)) for column in table.T]
    return report


def _as_text(report: dict[str, Any], task: "Task", scores: "Scores", folds: "Folds") -> str:
    how = {
        "column": f"{len(folds[0][1]):,} tested, as the split column says",
        "scaffold": f"{len(folds)} scaffold folds",
    }.get(report["split"], f"{len(folds)} folds")
    lines = [f"{report['graphs']:,} graphs, {how}; {task}"]
    for name in scores.by_target:
        style = "#.4g" if name in ("rmse", "mae") else ".3f"  # errors come in any unit
        value = "n/a" if report[name] is None else format(report[name], style)
        if report[name] is not None and len(folds) > 1:
            value += f" +- {report[f'{name}_std']:{style}}"
        if name == "average_precision" and len(report.get("classes", ())) == 2:
            value += f" (of class {task.names[1]})"
        lines.append(f"{LABELS.get(name, name):9} {value}")
    return "\n".join(lines)
