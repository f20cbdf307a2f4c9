"""The ``w2v`` command. Each command imports torch only once its arguments have parsed."""

import argparse
import atexit
import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from . import coverage, embed, evaluate, predict, select

COMMANDS = {"embed": embed, "evaluate": evaluate, "select": select, "coverage": coverage}
TRAINING_COMMANDS = {
    "fit": "Train a model with Lightning.",
    "validate": "Score a checkpoint on the validation part.",
    "test": "Score a checkpoint on the test part.",
    "predict": "Write a checkpoint's prediction for every graph.",
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("w2v", description="Random walks as features for graphs.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    for name, purpose in TRAINING_COMMANDS.items():
        commands.add_parser(name, help=purpose)
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_: print(f"w2v: warning: {text}", file=sys.stderr)
            simple = predict.parse(words[1:]) if words[:1] == ["predict"] else None
            if simple is None and words and words[0] in TRAINING_COMMANDS:
                from . import training

                return training.main(argv)
            arguments = simple or parser.parse_args(words)
            if argv is None:
                _set_up_process()
            (predict if simple else COMMANDS[arguments.command]).run(arguments)
    except BrokenPipeError:
        sys.exit(141)
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        sys.exit(f"w2v: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _set_up_process() -> None:
    """Settings for a process that does nothing but run one command."""
    # As an exit, a scheduler's SIGTERM removes any unfinished output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # These imports make objects that all live on, which Python would search for garbage again
    # and again, and once more at exit.
    gc.disable()
    import_module("..nn", __name__)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
