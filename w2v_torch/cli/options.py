"""Flags that several commands share."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

    from ..estimators import GraphEmbedder
    from ..io.collection import GraphList
    from ..io.parsed import ReadOptions
    from ..io.record import DataRecord
    from ..io.tables import Output
    from ..nn import Encoder
    from ..prediction.model import Model

ENCODER_NAMES = ("profile", "walk2vec", "walk2vec-sc", "cavity")
DEFAULT_ENCODER = "profile"
READING_FLAGS = (
    "weight",
    "columns",
    "header",
    "delimiter",
    "comments",
    "encoding",
    "smiles_column",
    "id_column",
    "targets",
    "split_column",
    "skip_invalid",
    "node_features",
    "edge_features",
)


def add_input(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("input", nargs="+", metavar="INPUT", help=description)
    parser.add_argument("--seed", type=int, default=0, help="seeds everything random (default: 0)")
    parser.add_argument("--device", default="cpu", help="such as cpu or cuda (default: cpu)")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    add_reading(parser)


def add_reading(parser: ArgumentParser) -> None:
    """None has a default, so that a saved model's own options can fill in."""
    group = parser.add_argument_group("reading")
    group.add_argument("--weight", metavar="COLUMN", help="a name, a number from 1, or none")
    group.add_argument("--columns", nargs=2, metavar=("SOURCE", "TARGET"), help="the end nodes")
    group.add_argument("--header", action=BooleanOptionalAction, help="whether there is one")
    group.add_argument("--delimiter", metavar="CHAR", help="the character between fields")
    group.add_argument("--comments", metavar="CHARS", help="comment marks (default: # and %%)")
    group.add_argument("--encoding", help="of the text (default: utf-8)")
    for kind in ("node", "edge"):
        group.add_argument(
            f"--{kind}-features", nargs="+", metavar="NAME", help="attributes of GraphML or GML"
        )
    group = parser.add_argument_group("tables of molecules (by default, the headings tell)")
    group.add_argument("--smiles-column", metavar="COLUMN", help="a heading, or a number from 1")
    group.add_argument("--id-column", metavar="COLUMN", help="names the output's rows; or none")
    group.add_argument("--targets", nargs="+", metavar="COLUMN", help="the labels")
    group.add_argument("--split-column", metavar="COLUMN", help="train, valid and test; or none")
    group.add_argument(
        "--skip-invalid", action=BooleanOptionalAction, help="leave out SMILES that do not parse"
    )


def add_encoder(parser: ArgumentParser) -> None:
    parser.add_argument("--labels", metavar="FILE", help="a table of file names and labels")
    group = parser.add_argument_group("encoder")
    group.add_argument("--encoder", choices=ENCODER_NAMES, help=f"default: {DEFAULT_ENCODER}")
    group.add_argument("--walk-length", type=int, metavar="T", help="steps in each walk")
    group.add_argument("--use-x", action=BooleanOptionalAction, help="read node features (default)")
    group.add_argument("--directed", action="store_true", default=None, help="follow the arrows")
    group.add_argument("--model", metavar="FILE", help="use this fitted encoder as it is")
    group.add_argument(
        "--exact-nodes", type=int, metavar="N", help="sample starts past this size (default: 20000)"
    )
    group.add_argument("--num-starts", type=int, metavar="N", help="how many (default: 512)")


def say(arguments: Namespace, text: str) -> None:
    if not arguments.quiet:
        print(text, file=sys.stderr)


def say_written(arguments: Namespace, rows: int, columns: int) -> None:
    if arguments.output:
        say(arguments, f"Wrote {rows:,} x {columns} to {arguments.output}")


def check_distinct(arguments: Namespace, *outputs: str | None, also: str | None = None) -> None:
    """Refuse to write over an input, or to write two outputs to one file."""
    from ..io import atomic
    from ..io.read import input_files

    others = [getattr(arguments, name, None) for name in ("model", "labels", "folds")]
    if any(outputs):
        atomic.check_distinct(outputs, [*input_files(arguments.input), *others, also])


def check_plot(arguments: Namespace) -> None:
    if arguments.plot:
        from ..plots import check_figure_path

        check_distinct(arguments, arguments.plot)
        check_figure_path(arguments.plot)


def device(arguments: Namespace) -> "torch.device":
    import torch

    try:
        return torch.empty(0, device=arguments.device).device
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(f"--device {arguments.device} is not available") from None


def read_input(
    arguments: Namespace,
    directed: bool = False,
    record: "DataRecord | None" = None,
    labelled: bool = False,
) -> "GraphList":
    """Read as the flags say, and otherwise as the files of a saved model's ``record`` were."""
    from ..io.read import read_collection
    from ..io.record import DataRecord

    options, table = _reading(arguments, directed, record or DataRecord())
    graphs = read_collection(arguments.input, options, table, labelled)
    if labels := getattr(arguments, "labels", None):
        from ..io.labels import attach_labels

        attach_labels(graphs, Path(labels), options.encoding)
    say(arguments, f"Read {graphs.summary}")
    return graphs


def stream_input(arguments: Namespace, model: "Model", output: "Output") -> None:
    """Write the model's answers for the input, which is read a part at a time."""
    from tqdm import tqdm

    from ..io.read import stream_collection
    from ..prediction.stream import write_answers

    def parts() -> Iterator["GraphList"]:
        said: set[str] = set()
        reading = _reading(arguments, model.encoder.directed, model.record)
        with tqdm(unit=" graphs", delay=3, disable=arguments.quiet) as bar:
            for part in stream_collection(arguments.input, *reading):
                # A summary's counts are about its own part, and its other notes about the files.
                notes = [note for note in part.summary.split("; ") if not note[0].isdigit()]
                if news := [note for note in notes if note not in said]:
                    say(arguments, f"Reading: {'; '.join(news)}")
                    said.update(news)
                yield part
                bar.update(len(part))

    say_written(arguments, write_answers(model, parts(), output), len(model.column_names()))


def _reading(
    arguments: Namespace, directed: bool, record: "DataRecord"
) -> tuple["ReadOptions", str | Path | None]:
    """The options, and the label table that may lie among the input's files."""
    from ..io.read import read_options, table_among

    given = _given(arguments, *READING_FLAGS) | {"directed": directed}
    table = getattr(arguments, "labels", None) or table_among(arguments.input, record.labels)
    return read_options(record.reading_of(arguments.input) | given), table


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def chosen_encoder(arguments: Namespace) -> tuple["Encoder", "DataRecord", bool]:
    """Also what ``--model`` knows of its data, and whether it learned from their labels."""
    from ..io.models import load_model
    from ..io.record import DataRecord
    from ..nn import named_encoder
    from ..nn.sampled import SamplingEncoder, check_sampling

    settings = _given(arguments, "walk_length", "use_x", "directed")
    sampling = _given(arguments, "exact_nodes", "num_starts")
    check_sampling(**sampling)
    record, is_supervised = DataRecord(), False
    if arguments.model is None:
        name = arguments.encoder or DEFAULT_ENCODER
        encoder = named_encoder(name)
        if unknown := settings.keys() - encoder.get_params().keys():
            raise ValueError(f"--encoder {name} has no --{min(unknown).replace('_', '-')}")
        encoder.set_params(**settings)
        sampling["sample_seed"] = arguments.seed
    elif settings or arguments.encoder:
        raise ValueError("--model fixes the encoder: drop the other encoder flags")
    else:
        encoder, record, is_supervised = load_model(arguments.model)
    for part in encoder.modules():
        if isinstance(part, SamplingEncoder):
            vars(part).update(sampling)
    return encoder, record, is_supervised


def embedder(arguments: Namespace, encoder: "Encoder") -> "GraphEmbedder":
    from ..estimators import GraphEmbedder

    return GraphEmbedder(
        encoder,
        random_state=arguments.seed,
        frozen=arguments.model is not None,
        device=device(arguments),
        verbose=not arguments.quiet,
    )
