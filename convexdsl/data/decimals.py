"""Compiled reading of numbers. Word k is text[starts[k]:ends[k]], and lies within the text."""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.conversion import PyOS_string_to_double
from cython.cimports.libc.math import NAN, fma

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Text: Any = cython.typedef(cython.p_uchar)

_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_FULL_MANTISSA = cython.declare(cython.ulonglong, 10**18)  # 64 bits hold no further digit


def read_numbers(text: bytes, starts: Indices, ends: Indices, fortran: cython.bint = True) -> Any:
    """Each word's value, correctly rounded, or NaN if it is no number. Fortran's 1D3 is 1E3."""
    data: Text = text
    powers: Vector = _EXACT_POWERS
    values: Vector = np.empty(len(starts))
    word: cython.Py_ssize_t
    for word in range(len(starts)):
        length: cython.int = ends[word] - starts[word]
        value: cython.double = _short_decimal(
            data + starts[word], length, cython.address(powers[0])
        )
        if value != value and length:
            value = _any_number(data + starts[word], length, fortran)
        values[word] = value
    return np.asarray(values)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _short_decimal(word: Text, length: cython.int, powers: cython.p_double) -> cython.double:
    """A number of at most 19 digits and a small exponent; NaN for any other word."""
    mantissa: cython.ulonglong = 0
    digits: cython.int = 0
    point: cython.int = -1
    at: cython.int = length > 0 and (word[0] == ord("-") or word[0] == ord("+"))
    while at < length:
        if ord("0") <= word[at] <= ord("9") and mantissa < _FULL_MANTISSA:
            mantissa = 10 * mantissa + (word[at] - ord("0"))
            digits += 1
        elif word[at] == ord(".") and point < 0:
            point = digits
        else:
            break
        at += 1
    places: cython.int = digits - point if point >= 0 else 0
    if at < length:
        places -= _exponent(word + at, length - at)
    if digits == 0 or not -22 <= places <= 22:
        return NAN
    value: cython.double = _scaled(mantissa, powers[abs(places)], places >= 0)
    return -value if word[0] == ord("-") else value


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _exponent(word: Text, length: cython.int) -> cython.int:
    """The value of a word such as e-05, and for any other one a power that no number has."""
    first: cython.int = 1 + (length > 1 and (word[1] == ord("-") or word[1] == ord("+")))
    exponent: cython.int = 0
    at: cython.int
    if word[0] | 32 != ord("e") or not first < length <= first + 3:
        return -1000
    for at in range(first, length):
        if not ord("0") <= word[at] <= ord("9"):
            return -1000
        exponent = 10 * exponent + (word[at] - ord("0"))
    return -exponent if word[1] == ord("-") else exponent


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _scaled(mantissa: cython.ulonglong, power: cython.double, divide: cython.bint) -> cython.double:
    """The mantissa over or times an exact power, rounded once; NaN if that is too close to call."""
    high: cython.double = mantissa
    value: cython.double = high / power if divide else high * power
    low: cython.longlong = mantissa - cython.cast(cython.ulonglong, high)
    if low == 0:
        return value
    # fma gives the rounding error of a product or a quotient exactly.
    rest: cython.double = (
        (fma(-value, power, high) + low) / power
        if divide
        else fma(high, power, -value) + low * power
    )
    rounded: cython.double = value + rest * (1 + 1e-9)
    return rounded if rounded == value + rest * (1 - 1e-9) else NAN


@cython.cfunc
def _any_number(word: Text, length: cython.int, fortran: cython.bint) -> cython.double:
    """By Python's own conversion."""
    copy = cython.declare(cython.char[400])
    stop = cython.declare(cython.p_char)
    at: cython.int
    if length >= 400:
        return NAN
    for at in range(length):
        copy[at] = ord("e") if fortran and word[at] | 32 == ord("d") else word[at]
    copy[length] = 0
    try:
        value: cython.double = PyOS_string_to_double(copy, cython.address(stop), cython.NULL)
    except ValueError:
        return NAN
    return value if stop == cython.address(copy[length]) else NAN
