"""From a file to its text, within a size limit."""

import gzip
import unicodedata
import zipfile
import zlib
from pathlib import Path

MAX_BYTES = 2**29


def read_text(path: Path | zipfile.Path, encoding: str = "utf-8") -> str:
    """The text of a plain or ``.gz`` file, without a byte-order mark, with ``\\n`` line ends."""
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file).read(
                MAX_BYTES + 1
            )
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"the compressed data is damaged or truncated ({error})") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"it holds more than the limit of {MAX_BYTES >> 20} MiB, uncompressed")
    advice = f"it is not {encoding} text; if it is text, name its encoding with --encoding"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise ValueError(advice) from None
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known encoding") from None
    if "\0" in text:
        raise ValueError(advice)
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    return text.replace("\r\n", "\n").replace("\r", "\n")
