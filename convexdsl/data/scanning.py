"""Compiled passes that find the words or the cells of a text, as spans text[start:end]."""

from typing import Any

import cython
import numpy as np

Indices: Any = cython.typedef(cython.int[::1])
Text: Any = cython.typedef(cython.p_uchar)


def find_words(text: bytes, separators: bytes) -> tuple[Any, Any, Any]:
    """Each word's start and end, and the first word of each line that has any."""
    data: Text = text
    size: cython.Py_ssize_t = len(text)
    inside: Indices = np.ones(256, np.int32)
    byte: cython.uchar
    for byte in separators + b" \t\r\n\f\v":
        inside[byte] = 0
    count: cython.int = 0
    breaks: cython.int = 0
    previous: cython.int = 0
    at: cython.Py_ssize_t
    for at in range(size):
        count += inside[data[at]] > previous
        breaks += (data[at] == ord("\n")) | (data[at] == ord("\r"))
        previous = inside[data[at]]
    starts: Indices = np.empty(count, np.int32)
    ends: Indices = np.empty(count, np.int32)
    firsts: Indices = np.empty(min(count, breaks + 1), np.int32)
    lines: cython.int = 0
    new_line: cython.bint = True
    word: cython.int
    at = 0
    for word in range(count):
        while not inside[data[at]]:
            new_line |= (data[at] == ord("\n")) | (data[at] == ord("\r"))
            at += 1
        if new_line:
            firsts[lines] = word
            lines += 1
            new_line = False
        starts[word] = at
        while at < size and inside[data[at]]:
            at += 1
        ends[word] = at
    return np.asarray(starts), np.asarray(ends), np.asarray(firsts)[:lines]


def find_cells(
    text: bytes, start: cython.uint, delimiter: cython.uchar, width: cython.int
) -> tuple[Any, Any] | None:
    """Each column's spans from `start` on, without padding, enclosing quotes and empty rows.

    None unless each row has `width` cells that `_scan_cell` accepts.
    """
    data: Text = text
    size: cython.int = len(text)
    capacity: cython.Py_ssize_t = min(text.count(b"\n"), size // width) + 1
    starts: Indices = np.empty(width * capacity, np.int32)
    ends: Indices = np.empty(width * capacity, np.int32)
    span = cython.declare(cython.int[2])
    rows: cython.int = 0
    column: cython.int = 0
    filled: cython.bint = False
    at: cython.int = min(start, cython.cast(cython.uint, size))
    while at <= size:
        at = _scan_cell(data, at, size, delimiter, span)
        if at < 0:
            return None
        if column < width and rows < capacity:
            starts[column * capacity + rows], ends[column * capacity + rows] = span[0], span[1]
        filled |= span[1] > span[0]
        column += 1
        if at == size or data[at] == ord("\n"):
            if filled and column != width:
                return None
            rows, column, filled = rows + filled, 0, False
        at += 1
    return np.reshape(starts, (width, -1))[:, :rows], np.reshape(ends, (width, -1))[:, :rows]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _scan_cell(
    data: Text, at: cython.int, size: cython.int, delimiter: cython.uchar, span: cython.p_int
) -> cython.int:
    """Sets the span and returns where the cell stops; data[size] is the 0 that ends any bytes.

    Returns -1 for a control character, a comma before a digit, or a quote that is not outermost.
    """
    while data[at] == ord(" "):
        at += 1
    quoted: cython.bint = data[at] == ord('"')
    stop: cython.uchar = ord('"') if quoted else delimiter
    at += quoted
    start: cython.int = at
    while data[at] != stop and data[at] >= ord(" ") and data[at] != ord('"'):
        if data[at] == ord(",") and ord("0") <= data[at + 1] <= ord("9"):
            return -1
        at += 1
    end: cython.int = at
    if quoted and data[at] != stop:
        return -1
    at += quoted
    while start < end and data[start] == ord(" "):
        start += 1
    while start < end and data[end - 1] == ord(" "):
        end -= 1
    if start < end and data[start] in (ord(","), ord(";"), ord("|")):  # perhaps an empty row
        return -1
    span[0], span[1] = start, end
    return at if at == size or data[at] == delimiter or data[at] == ord("\n") else -1
