"""Output files appear whole or not at all, and never in the place of an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {target}: it is a folder")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")


def same_file(path: str | os.PathLike[str], other: str | os.PathLike[str] | None) -> bool:
    """Whether both lead to one file, through any links; it need not exist yet."""
    if other is None:
        return False
    try:
        return os.path.samefile(path, other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def check_distinct(
    outputs: Iterable[str | os.PathLike[str] | None],
    inputs: Iterable[str | os.PathLike[str] | None],
) -> None:
    """Refuse to write over an input, or to write two outputs to one file."""
    taken = list(inputs)
    for output in filter(None, outputs):
        if any(same_file(output, other) for other in taken):
            raise ValueError(
                f"{output} is an input or is named twice, and writing to it would lose data"
            )
        taken.append(output)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path of the same name, which replaces ``path`` if the block succeeds."""
    check_writable(path)
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".w2v-") as folder:
        yield (scratch := Path(folder, target.name))
        scratch.replace(target)
