"""``w2v predict`` in one process, without Lightning, which takes seconds to import."""

import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Sequence

from . import options

# Lightning's spelling of the reading flags that take one word.
DATA_FLAGS = ("labels", "delimiter", "comments", "encoding", "weight", "split_column")


def parse(words: Sequence[str]) -> Namespace | None:
    """None if Lightning must run the command: for a config, a trainer, or anything in YAML."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--ckpt_path", dest="model")
    parser.add_argument("--data.dataset", dest="input", nargs=1)
    parser.add_argument("-o", "--output")
    parser.add_argument("--labels")
    options.add_reading(parser)
    for name in DATA_FLAGS:
        parser.add_argument(f"--data.{name}", dest=name, type=_plain_word)
    parser.add_argument("--trainer.accelerator", dest="device", choices=("auto", "cpu"))
    parser.set_defaults(quiet=False)
    try:
        arguments, others = parser.parse_known_args(words)
    except ArgumentError:
        return None
    is_yaml = arguments.input and arguments.input[0].lstrip().startswith(("[", "{"))
    return None if others or is_yaml or arguments.model in (None, "best", "last") else arguments


def run(arguments: Namespace) -> None:
    import torch

    from ..prediction.model import load_trained

    model = load_trained(arguments.model)
    arguments.input = arguments.input or model.record.dataset
    if not arguments.input:
        raise ValueError("name the graphs to use, as dataset (--data.dataset)")
    options.check_distinct(arguments, arguments.output, also=model.record.labels)
    if arguments.device != "cpu" and torch.cuda.is_available():
        model.cuda()
    options.stream_input(arguments, model, arguments.output or sys.stdout)


def _plain_word(word: str) -> str:
    if word in ("null", "as trained"):
        raise ValueError
    return word
