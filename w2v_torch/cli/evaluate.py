"""Cross-validate a random forest on the embeddings of labelled graphs."""

import json
import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a TU folder, zip or name, or graph files with --labels")
    parser.add_argument("--folds", default="10", help="a number, or a fold file (default: 10)")
    parser.add_argument("--trees", type=int, default=100, help="in the forest (default: 100)")
    parser.add_argument("--plot", metavar="FILE", help="save a PCA picture of the embeddings")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    options.add_encoder(parser)


def run(arguments: Namespace) -> None:
    import numpy as np

    from ..evaluation import cross_validate
    from ..io.collection import class_names
    from ..io.folds import read_folds
    from ..io.identity import identify

    options.check_plot(arguments)
    embedder, graphs, trained = options.embedder_and_input(arguments)
    labels: list[object]
    if graphs.classes is not None:
        labels = [graphs.classes[int(graph.y)] for graph in graphs]
    elif arguments.labels:  # numbers such as 0.1 and 0.6
        labels = [name for graph in graphs for name in class_names(graph) or ()]
    else:
        raise ValueError("these graphs have no classes; give a table of them with --labels")
    folds: int | list[tuple[np.ndarray, np.ndarray]]
    if arguments.folds.isdecimal():
        folds = int(arguments.folds)
    else:
        folds = [
            (fold.outside_test, fold.test) for fold in read_folds(arguments.folds, len(graphs))
        ]
    if trained is not None:
        roles = trained.roles(identify(graphs))
        tested = range(len(graphs)) if isinstance(folds, int) else np.hstack([t for _, t in folds])
        if count := sum("train" in roles[k] and "test" not in roles[k] for k in tested):
            raise ValueError(
                f"{arguments.model} learned from the labels of {count:,} graphs that would be "
                "tested here; score it with w2v test, or give --folds that test only others"
            )

    measured = embedder.measure(graphs)
    scores = cross_validate(
        embedder, measured, labels, folds, trees=arguments.trees, seed=arguments.seed
    )
    if arguments.plot:
        from .. import plots

        figure = plots.plot_embedding(
            embedder.fit_transform(measured), labels, Path(arguments.input[0]).name
        )
        plots.save_figure(figure, arguments.plot)

    report: dict[str, object] = {"graphs": len(graphs), "folds": len(scores.accuracy)}
    lines = [f"{len(graphs):,} graphs, {len(scores.accuracy)} folds"]
    for name, values in scores._asdict().items():
        known = values[~np.isnan(values)]
        mean, spread = (known.mean(), known.std()) if len(known) else (None, None)
        per_fold = [None if math.isnan(value) else value for value in values]
        report |= {name: mean, f"{name}_std": spread, f"{name}_per_fold": per_fold}
        label = "AUC" if name == "auc" else name
        lines.append(f"{label:9} {mean:.3f} +- {spread:.3f}" if len(known) else f"{label:9} n/a")
    print(json.dumps(report) if arguments.json else "\n".join(lines))
