"""Matrix Market files. SciPy's reader takes 1,5 for 1 and crashes on some damaged files."""

import re
from typing import Any

import numpy as np

from convexdsl.data.binary import check_declared
from convexdsl.data.files import FilePath
from convexdsl.data.words import Lines, Words
from convexdsl.errors import ModelError, Place
from convexdsl.limits import MAX_DECLARED_SIZE
from convexdsl.ragged import Indices

_BANNER = re.compile(
    r"%%?matrixmarket\s+matrix\s+(array|coordinate)\s+(real|double|integer|pattern)"
    r"\s+(general|symmetric|skew-symmetric)\s"
)
_MIRROR_SIGNS = {"general": 0.0, "symmetric": 1.0, "skew-symmetric": -1.0}


def read_mtx(path: FilePath) -> Any:
    words = Words.read(path, comments=b"%")
    if not (banner := _BANNER.match(words.text[:200].decode("latin-1").lower().lstrip())):
        message = "expected a real matrix's banner: %%MatrixMarket matrix coordinate real general"
        raise ModelError(message, Place(words.file, 1))
    if not len(words.lines):
        raise words.error_at_end("the file ends before the matrix's size")
    is_dense, mirror = banner[1] == "array", _MIRROR_SIGNS[banner[3]]
    size_line, lines = words.lines[:1], words.lines[1:]
    words.expect_counts(size_line, [2 if is_dense else 3], "the matrix's size")
    height, width, *count = words.integers(
        size_line.words(), "a size", 0, MAX_DECLARED_SIZE
    ).tolist()
    if mirror and height != width:
        raise words.error(size_line.firsts[0], f"a {banner[3]} matrix must be square")
    if is_dense:
        check_declared(height * width, words.file)
        return _dense(words, lines.words(), (height, width), mirror)
    _expect_entries(words, count[0], len(lines))
    return _sparse(words, lines, (height, width), mirror, has_values=banner[2] != "pattern")


def _expect_entries(words: Words, stated: int, found: int) -> None:
    if stated != found:
        message = f"this size calls for {stated} entries, but the file has {found}"
        raise words.error(words.lines.firsts[0], message)


def _dense(words: Words, which: Indices, shape: tuple[int, int], mirror: float) -> Any:
    """By columns; of a symmetric matrix only the lower triangle, and of a skew one no diagonal."""
    height, width = shape
    _expect_entries(
        words, height * (height + int(mirror)) // 2 if mirror else height * width, len(which)
    )
    values = words.numbers(which, allow_infinite=True)
    if not mirror:
        return values.reshape(width, height).T
    matrix = np.zeros(shape)
    columns, rows = np.triu_indices(height, int(mirror < 0))
    matrix[columns, rows], matrix[rows, columns] = mirror * values, values
    return matrix


def _sparse(
    words: Words, lines: Lines, shape: tuple[int, int], mirror: float, has_values: bool
) -> Any:
    """Repeated entries are summed."""
    from scipy.sparse import csr_array

    words.expect_counts(lines, [2 + has_values], "a row, a column" + " and a value" * has_values)
    rows = words.integers(lines.firsts, "a row", 1, shape[0]).astype(np.int32) - 1
    columns = words.integers(lines.firsts + 1, "a column", 1, shape[1]).astype(np.int32) - 1
    values = words.numbers(lines.firsts + 2) if has_values else np.ones(len(lines))
    matrix = csr_array((values, (rows, columns)), shape=shape)
    if not mirror:
        return matrix
    off = rows != columns
    return matrix + csr_array((mirror * values[off], (columns[off], rows[off])), shape=shape)
