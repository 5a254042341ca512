"""LIBSVM files: on each line a label, then pairs index:value."""

from dataclasses import replace

import numpy as np

from convexdsl.data.container import Loaders
from convexdsl.data.files import FilePath
from convexdsl.data.words import Lines, Words
from convexdsl.errors import ModelError, Place
from convexdsl.limits import MAX_DECLARED_SIZE
from convexdsl.program import Floats
from convexdsl.ragged import Indices


def libsvm_parts(path: FilePath) -> Loaders:
    return read_libsvm(path)[0]


def read_libsvm(path: FilePath) -> tuple[Loaders, int]:
    """The parts, and the index of the first feature: 1, or 0 if the file uses an index 0."""
    from scipy.sparse import csr_array

    # A whole file's words would take several times the room of its numbers.
    pieces, lines_before = [], 0
    for words in Words.pieces(path, comments=b"#", separators=b":"):
        if len(words.lines):
            pieces.append(_examples(replace(words, lines_before=lines_before)))
        lines_before += words.line_ends(len(words.text))
    if not pieces:
        raise ModelError("the file has no data", Place(str(path)))
    labels, lengths, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    columns -= (first_index := int(columns.min(initial=1)))
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    shape = len(labels), int(columns.max(initial=-1)) + 1
    features = csr_array((values, columns, starts), shape=shape)
    features.sort_indices()
    return {"features": lambda: features, "labels": lambda: labels}, first_index


def _examples(words: Words) -> tuple[Floats, Indices, Indices, Floats]:
    """Each line's label and count of pairs, and the pairs' indices and values."""
    lines = words.before(words.characters[words.starts] == ord("#"))
    labels, lengths = words.numbers(lines.firsts), lines.counts // 2
    words.refuse(lines.counts % 2 == 0, lines.firsts, "expected a label, then pairs index:value")
    index_words, value_words = Lines(lines.firsts + 1, lines.counts - 1).words().reshape(-1, 2).T
    unjoined = words.characters[words.ends[index_words]] != ord(":")
    words.refuse(unjoined, index_words, "expected index:value, found {}")
    columns = words.integers(index_words, "a feature's index", 0, MAX_DECLARED_SIZE)
    cells = np.repeat(np.arange(len(lines)) * (columns.max(initial=0) + 1), lengths) + columns
    words.refuse_repeats(cells, index_words, "this line already has feature {}")
    return labels, lengths, columns.astype(np.int32), words.numbers(value_words)
