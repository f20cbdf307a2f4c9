"""Lightning's command line, over this package's modules."""

import json
import math
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from ..io.atomic import check_distinct
from ..io.models import CHECKPOINT_KEY, read_checkpoint
from ..training import GraphDataModule, GraphPredictor, PredictionWriter
from ..training.base import EncoderModule
from . import options

LOG_FILES = ("config.yaml", "hparams.yaml", "metrics.csv")
# Lightning's warnings about its own dependencies, on which the user of a command cannot act.
NOISE = (r".*`tensorboardX` has been removed", r".*isinstance\(treespec, LeafSpec\)")


class CommandLine(LightningCLI):
    """Results go to standard output, and Lightning's bars and tables to standard error."""

    checkpoint: dict[str, Any] | None = None

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("-o", "--output", type=str | None, help="for predict: .npy or .csv")
        parser.add_argument("--labels", metavar="FILE", help="a table of file names and labels")
        options.add_reading(parser)
        parser.set_defaults({"model": {"class_path": "w2v_torch.training.GraphPredictor"}})

    def _parse_ckpt_path(self) -> None:
        """A checkpoint describes its own model, so no config is needed."""
        settings = self.config[self.config["subcommand"]]
        if not (path := settings.get("ckpt_path")) or path in ("best", "last"):
            return
        self.checkpoint = checkpoint = read_checkpoint(path)
        model = {
            "class_path": f"w2v_torch.training.{checkpoint[CHECKPOINT_KEY]['class']}",
            "init_args": checkpoint["hyper_parameters"],
        }
        self.config = self.parser.parse_object(
            {self.config["subcommand"]: {"model": model}}, self.config
        )

    def before_instantiate_classes(self) -> None:
        """The other commands' reading flags are short for the data module's settings."""
        settings = self.config[self.config["subcommand"]]
        for name in ("labels", *options.READING_FLAGS):
            if (value := settings.pop(name, None)) is not None:
                settings["data"][name] = value
        # jsonargparse replaces the whole encoder by the pair of a nested flag's key and value.
        if isinstance(settings.get("model.init_args.encoder"), tuple):
            raise ValueError(
                "an encoder's arguments have no flags; give it whole, as in --model.encoder "
                "'{class_path: w2v_torch.nn.WalkProfile, init_args: {walk_length: 8}}'"
            )
        if self.subcommand != "fit":
            self.save_config_callback = None
            warnings.filterwarnings("ignore", "The dirpath has changed")  # nothing is saved

    def instantiate_classes(self) -> None:
        """jsonargparse buries a constructor's message in a dump of all its arguments."""
        try:
            super().instantiate_classes()
        except ValueError as error:
            cause: BaseException = error
            while isinstance(cause.__cause__, ValueError):
                cause = cause.__cause__
            raise cause from None

    def fit(self, **arguments: Any) -> None:
        self._run("fit", arguments)
        task = {"task": self.model.task.kind} if isinstance(self.model, GraphPredictor) else {}
        path = getattr(self.trainer.checkpoint_callback, "best_model_path", None)
        self._report(**task, checkpoint=path)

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
        if command != "fit":
            if not arguments.get("ckpt_path"):
                _check_trained(self.trainer, self.model)
            # Where "last" finds no checkpoint, Lightning goes on without one.
            starts = (f"on_{stage}_start" for stage in ("validation", "test", "predict"))
            check = LambdaCallback(**dict.fromkeys(starts, _check_trained))
            self.trainer.callbacks.append(check)  # type: ignore[attr-defined]
        if self.checkpoint is not None:  # early, so that nothing is read or fitted without it
            self.model.load_state_dict(self.checkpoint["state_dict"])
        self.trainer.strategy.connect(self.model)
        self.datamodule.trainer = self.trainer
        settings = self.config[command]
        if command != "predict" and settings["output"]:
            raise ValueError(f"-o is for predict; {command} prints its results")
        inputs = [*self.datamodule.input_files(), settings["ckpt_path"], *self._config_files()]
        for output in (settings["output"], *_written_by(self.trainer, command)):
            check_distinct([output], inputs)
        config = Path(self.trainer.default_root_dir, "config.yaml")
        is_saved_there = command == "fit" and not self.trainer.loggers
        if is_saved_there and self.trainer.is_global_zero and config.exists():
            raise FileExistsError(f"{config} exists: choose another --trainer.default_root_dir")
        with redirect_stdout(sys.stderr):
            getattr(self.trainer, command)(**arguments)

    def _config_files(self) -> list[str]:
        settings = self.config[self.config["subcommand"]]
        files = [*(self.config.get("config") or []), *(settings.get("config") or [])]
        files += [settings.get(f"{group}.__path__") for group in ("model", "data", "trainer")]
        return [file.absolute for file in files if file is not None]

    def _report(self, **extra: object) -> None:
        metrics = {name: float(value) for name, value in self.trainer.callback_metrics.items()}
        known = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
        if self.trainer.is_global_zero:
            print(json.dumps(known | extra))


def _check_trained(trainer: Trainer, model: Any) -> None:
    if not model.prepared:
        raise ValueError("this command needs a trained model: pass its file as --ckpt_path")


def _written_by(trainer: Trainer, command: str) -> list[Path]:
    """The logs and checkpoints that Lightning would replace if they were there."""
    folders = [logger.log_dir for logger in trainer.loggers if logger.log_dir]
    files = [Path(folder, name) for folder in folders for name in LOG_FILES]
    if command != "fit":
        return files
    root = Path(trainer.log_dir or trainer.default_root_dir)
    for saver in trainer.checkpoint_callbacks:
        if isinstance(saver, ModelCheckpoint):
            names = [saver.filename, saver.save_last and saver.CHECKPOINT_NAME_LAST]
            folder = saver.dirpath or root / "checkpoints"
            files += [Path(folder, f"{name}{saver.FILE_EXTENSION}") for name in names if name]
    return [*files, root / "config.yaml"]


def main(arguments: Sequence[str] | None) -> None:
    for message in NOISE:
        warnings.filterwarnings("ignore", message)
    CommandLine(
        EncoderModule,
        GraphDataModule,
        subclass_mode_model=True,
        seed_everything_default=0,
        auto_configure_optimizers=False,
        parser_kwargs={"prog": "w2v"},
        args=None if arguments is None else list(arguments),
    )
