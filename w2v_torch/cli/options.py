"""Flags that several commands share."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

    from ..estimators import GraphEmbedder
    from ..io.collection import GraphList
    from ..io.record import DataRecord

ENCODER_NAMES = ("profile", "walk2vec", "walk2vec-sc", "cavity")
DEFAULT_ENCODER = "profile"
READING_FLAGS = ("weight", "columns", "header", "delimiter", "comments", "encoding")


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


def check_distinct(arguments: Namespace, *outputs: str | None) -> None:
    """Refuse to write over an input, or to write two outputs to one file."""
    from ..io import atomic
    from ..io.read import input_files

    others = [getattr(arguments, name, None) for name in ("model", "labels", "folds")]
    if any(outputs):
        atomic.check_distinct(outputs, [*input_files(arguments.input), *others])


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
    arguments: Namespace, directed: bool = False, record: "DataRecord | None" = None
) -> "GraphList":
    """Read as the flags say, and otherwise as the files of a saved model's ``record`` were."""
    from ..io.labels import attach_labels
    from ..io.read import read_collection, read_options, table_among

    stored, table = (record.reading, record.labels) if record else ({}, None)
    options = read_options(stored | _given(arguments, *READING_FLAGS) | {"directed": directed})
    labels = getattr(arguments, "labels", None)
    graphs = read_collection(
        arguments.input, options, labels or table_among(arguments.input, table)
    )
    if labels:
        attach_labels(graphs, Path(labels), options.encoding)
    say(arguments, f"Read {graphs.summary}")
    return graphs


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def embedder_and_input(
    arguments: Namespace,
) -> tuple["GraphEmbedder", "GraphList", "DataRecord | None"]:
    """Also the record of the graphs from whose labels ``--model`` learned, if it did."""
    from ..estimators import GraphEmbedder
    from ..io.models import load_model
    from ..nn import named_encoder
    from ..nn.sampled import SamplingEncoder, check_sampling

    settings = _given(arguments, "walk_length", "use_x", "directed")
    sampling = _given(arguments, "exact_nodes", "num_starts")
    check_sampling(**sampling)
    record, is_supervised = None, False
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
    embedder = GraphEmbedder(
        encoder,
        random_state=arguments.seed,
        frozen=arguments.model is not None,
        device=device(arguments),
        verbose=not arguments.quiet,
    )
    return (
        embedder,
        read_input(arguments, encoder.directed, record),
        record if is_supervised else None,
    )
