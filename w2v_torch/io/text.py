"""From a file to its text, within a size limit."""

import gzip
import io
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_BYTES = 2**29
MAX_LINE = 2**20  # characters that read_lines holds at a time


def read_text(path: Path | zipfile.Path, encoding: str = "utf-8") -> str:
    """The text of a plain or ``.gz`` file, without a byte-order mark, with ``\\n`` line ends."""
    with _opened(path, encoding) as file:
        if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"it holds more than the limit of {MAX_BYTES >> 20} MiB, uncompressed")
        return _tidy(data.decode(encoding)).replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Like ``read_text``, a line at a time, and of any length."""
    with _opened(path, encoding) as file, io.TextIOWrapper(file, encoding) as text:
        while line := text.readline(MAX_LINE):
            yield _tidy(line)


@contextmanager
def _opened(path: Path | zipfile.Path, encoding: str) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"the compressed data is damaged or truncated ({error})") from None
    except UnicodeError:
        advice = "if it is text, name its encoding with --encoding"
        raise ValueError(f"it is not {encoding} text; {advice}") from None
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known encoding") from None


def _tidy(text: str) -> str:
    if "\0" in text:
        raise UnicodeError
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
