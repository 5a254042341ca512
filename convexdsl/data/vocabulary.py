"""A compiled hash table that numbers distinct words in order of first appearance.

Word k of a text is the bytes text[starts[k]:ends[k]], which must lie within it.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy

Indices: Any = cython.typedef(cython.int[::1])
Bytes: Any = cython.typedef(cython.uchar[::1])
Text: Any = cython.typedef(cython.p_uchar)


def number_distinct(text: bytes, starts: Indices, ends: Indices) -> tuple[Any, Any]:
    """A code for each word, and each code's first word."""
    return Vocabulary().add(text, starts, ends)


@cython.final
@cython.cclass
class Vocabulary:
    """It keeps its own copy of each word, so it outlives the texts that they came from."""

    _count: cython.int
    _letters: Bytes  # the words, end to end
    _bounds: Indices  # word c is _letters[_bounds[c]:_bounds[c + 1]]
    _slots: Indices  # codes, by open addressing; at most a quarter full

    def __init__(self) -> None:
        self._count = 0
        self._letters = np.empty(256, np.uint8)
        self._bounds = np.zeros(17, np.int32)
        self._slots = np.full(64, -1, np.int32)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, code: cython.int) -> str:
        if not 0 <= code < self._count:
            raise IndexError(code)
        letters: Text = cython.address(self._letters[0])
        return letters[self._bounds[code] : self._bounds[code + 1]].decode("utf-8", "replace")

    def strings(self) -> list[str]:
        return [self[code] for code in range(self._count)]

    def add(self, text: bytes, starts: Indices, ends: Indices) -> tuple[Any, Any]:
        """Each word's code, and the words that were new."""
        data: Text = text
        codes: Indices = np.empty(len(starts), np.int32)
        new: Indices = np.empty(len(starts), np.int32)
        known: cython.int = self._count
        word: cython.Py_ssize_t
        for word in range(len(starts)):
            length: cython.int = ends[word] - starts[word]
            slot: cython.uint = self._slot(data + starts[word], length)
            codes[word] = self._slots[slot]
            if codes[word] < 0:
                new[self._count - known] = word
                codes[word] = self._slots[slot] = self._count
                self._append(data + starts[word], length)
        return np.asarray(codes), np.asarray(new)[: self._count - known].copy()

    def find(self, text: bytes, starts: Indices, ends: Indices) -> Any:
        """Each word's code, or -1 if it has none."""
        data: Text = text
        codes: Indices = np.empty(len(starts), np.int32)
        word: cython.Py_ssize_t
        for word in range(len(starts)):
            codes[word] = self._slots[self._slot(data + starts[word], ends[word] - starts[word])]
        return np.asarray(codes)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _slot(self, word: Text, length: cython.int) -> cython.uint:
        """The slot that holds the word's code, or else the empty one where it belongs."""
        mask: cython.uint = self._slots.shape[0] - 1
        slot: cython.uint = _hash(word, length) & mask
        code: cython.int
        while (code := self._slots[slot]) >= 0:
            start: cython.int = self._bounds[code]
            if self._bounds[code + 1] - start == length:
                at: cython.int = 0
                while at < length and self._letters[start + at] == word[at]:
                    at += 1
                if at == length:
                    break
            slot = (slot + 1) & mask
        return slot

    @cython.cfunc
    def _append(self, word: Text, length: cython.int) -> cython.void:
        start: cython.Py_ssize_t = self._bounds[self._count]
        if start + length >= self._letters.shape[0]:
            self._letters = _extended(self._letters, 2 * (start + length))
        memcpy(cython.address(self._letters[start]), word, length)
        self._count += 1
        self._bounds[self._count] = start + length
        if self._count + 1 == self._bounds.shape[0]:
            self._grow()

    @cython.cfunc
    def _grow(self) -> cython.void:
        self._bounds = _extended(self._bounds, 2 * self._count + 1)
        self._slots = np.full(2 * self._slots.shape[0], -1, np.int32)
        letters: Text = cython.address(self._letters[0])
        code: cython.int
        for code in range(self._count):
            start: cython.int = self._bounds[code]
            self._slots[self._slot(letters + start, self._bounds[code + 1] - start)] = code


def _extended(buffer: Any, size: int) -> Any:
    longer = np.empty_like(buffer, shape=size)
    longer[: len(buffer)] = buffer
    return longer


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hash(word: Text, length: cython.int) -> cython.uint:
    """FNV-1a, mixed so that every bit counts in the low ones.

    The last byte is added afterwards, so x10 to x19 share a cache line.
    """
    value: cython.uint = 2166136261
    at: cython.int
    for at in range(length - 1):
        value = (value ^ word[at]) * 16777619
    return (value ^ (value >> 16)) + (word[length - 1] if length else 0)
