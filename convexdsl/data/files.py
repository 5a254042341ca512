"""A file's bytes, unpacked, and its kind."""

import codecs
import gzip
import io
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from convexdsl.errors import ModelError, Place
from convexdsl.limits import MAX_FILE_BYTES, MAX_FREELY_UNPACKED_BYTES, MAX_UNPACKING_RATIO

FilePath = str | os.PathLike[str]

_CHUNK_BYTES = 2**20
_MISSING_HINT = "a path in load(...) starts at the model's folder, and any other at the current one"


def ending(path: FilePath) -> str:
    """The ending that gives the format, in lower case: `.csv` for `A.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_chunks(path: FilePath, at_once: bool = False) -> Iterator[bytes]:
    """`at_once` makes one chunk of a file whose size is known."""
    is_packed, size = Path(path).suffix.lower() == ".gz", 0
    try:
        with open(path, "rb") as file, gzip.open(file) if is_packed else file as stream:
            check_size(stated := 0 if is_packed else os.fstat(file.fileno()).st_size, path)
            while chunk := stream.read(max(_CHUNK_BYTES, at_once * (stated - size))):
                size += len(chunk)
                check_size(size, path)
                if is_packed:
                    _check_growth(size, file.tell(), path)
                yield chunk
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        hint = _MISSING_HINT if isinstance(error, FileNotFoundError) else ""
        raise ModelError(f"cannot read {path}: {reason}", hint=hint) from None


def read_bytes(path: FilePath) -> bytes:
    chunks = read_chunks(path, at_once=True)
    whole = io.BytesIO(next(chunks, b""))  # shares that chunk, and then grows in place
    whole.seek(0, os.SEEK_END)
    whole.writelines(chunks)
    return whole.getvalue()


def check_size(size: int, path: FilePath) -> None:
    if size > MAX_FILE_BYTES:
        message = f"the file holds more than the limit of {MAX_FILE_BYTES >> 20} MiB, unpacked"
        raise ModelError(message, Place(str(path)))


def _check_growth(unpacked: int, packed: int, path: FilePath) -> None:
    if unpacked > max(MAX_FREELY_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed):
        message = f"the file unpacks to more than the limit of {MAX_UNPACKING_RATIO} times its size"
        raise ModelError(message, Place(str(path)), "if it is real data, unpack it first")


def read_utf8(path: FilePath) -> bytes:
    """Valid UTF-8 without a byte-order mark, with every kind of line end turned into a newline."""
    text = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        place = Place(str(path), error.object.count(b"\n", 0, error.start) + 1)
        hint = 'save it with the UTF-8 encoding ("CSV UTF-8" in a spreadsheet)'
        raise ModelError("the file is not UTF-8 text", place, hint) from None
    return text


@contextmanager
def reading(path: FilePath, kind: str) -> Iterator[None]:
    """Around a library's reader, which may raise anything at all on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"cannot read this as {kind}: {error}"[:300], Place(str(path))) from None
