"""Lightning's command line, over this package's modules."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from ..io.models import CHECKPOINT_KEY, read_checkpoint
from .base import EncoderModule
from .data import GraphDataModule
from .writer import PredictionWriter


class CommandLine(LightningCLI):
    """Results go to standard output, and Lightning's bars and tables to standard error."""

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("-o", "--output", type=str | None, help="for predict: .npy or .csv")
        parser.set_defaults({"model": {"class_path": "w2v_torch.training.GraphClassifier"}})

    def _parse_ckpt_path(self) -> None:
        """A checkpoint describes its own model, so no config is needed."""
        settings = self.config[self.config["subcommand"]]
        if not (path := settings.get("ckpt_path")) or path in ("best", "last"):
            return
        checkpoint = read_checkpoint(path)
        model = {
            "class_path": f"w2v_torch.training.{checkpoint[CHECKPOINT_KEY]['class']}",
            "init_args": checkpoint["hyper_parameters"],
        }
        self.config = self.parser.parse_object(
            {self.config["subcommand"]: {"model": model}}, self.config
        )

    def fit(self, **arguments: Any) -> None:
        self._run("fit", arguments)
        self._report(checkpoint=getattr(self.trainer.checkpoint_callback, "best_model_path", None))

    def validate(self, **arguments: Any) -> None:
        self._run("validate", arguments)
        self._report()

    def test(self, **arguments: Any) -> None:
        self._run("test", arguments)
        self._report()

    def predict(self, **arguments: Any) -> None:
        writer = PredictionWriter(self.config["predict"]["output"] or sys.stdout)
        self.trainer.callbacks.append(writer)  # type: ignore[attr-defined]
        self._run("predict", arguments)

    def _run(self, command: str, arguments: dict[str, Any]) -> None:
        if command != "fit" and not arguments.get("ckpt_path"):
            raise ValueError(f"{command} needs a trained model: pass --ckpt_path")
        with redirect_stdout(sys.stderr):
            getattr(self.trainer, command)(**arguments)

    def _report(self, **extra: object) -> None:
        metrics = {name: float(value) for name, value in self.trainer.callback_metrics.items()}
        if self.trainer.is_global_zero:
            print(json.dumps(metrics | extra))


def main(arguments: Sequence[str] | None) -> None:
    CommandLine(
        EncoderModule,
        GraphDataModule,
        subclass_mode_model=True,
        seed_everything_default=0,
        auto_configure_optimizers=False,
        parser_kwargs={"prog": "w2v"},
        args=None if arguments is None else list(arguments),
    )
