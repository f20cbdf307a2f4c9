"""The ``w2v`` command. Each command imports torch only once its arguments have parsed."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from . import coverage, embed, evaluate

COMMANDS = {"embed": embed, "evaluate": evaluate, "coverage": coverage}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("w2v", description="Random walks as features for graphs.")
    parser.add_argument("--version", action="version", version=version("w2v-torch"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_arguments(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_: print(f"w2v: warning: {text}", file=sys.stderr)
            COMMANDS[arguments.command].run(arguments)
    except BrokenPipeError:
        sys.exit(141)
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"w2v: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
