"""Compiled passes over the columns, for the conjugate of a penalty over a box."""

from typing import Any, NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, copysign, fabs

Vector: Any = cython.typedef(cython.double[::1])
Given: Any = cython.typedef(cython.const[cython.double][::1])
Table: Any = cython.typedef(cython.double[:, ::1])


class Sums(NamedTuple):
    conjugate: float  # without the residual, which is the slope that no term can take
    residual: float  # the sum of its sizes
    worst_residual: float
    doubt: float  # |residual|'|w|


def share_out(regulariser: Any, slope: Given, of_groups: Given, w: Given, shares: Table) -> Sums:
    """Splits a slope among the terms so that the conjugate is least.

    `of_groups` is the groups' share, or empty. Unless `shares` is empty, its rows get the shares of
    the ℓ1 term and the ridge, and the residual.
    """
    linear: Given = regulariser.penalty.linear
    ridge: Given = regulariser.penalty.ridge
    l1: Given = regulariser.penalty.l1
    lower: Given = regulariser.lower
    upper: Given = regulariser.upper
    boxed: cython.bint = regulariser.boxed
    grouped: cython.bint = of_groups.shape[0] > 0
    writing: cython.bint = shares.shape[1] > 0
    assert slope.shape[0] == w.shape[0] == l1.shape[0]
    conjugate: cython.double = 0
    total: cython.double = 0
    worst: cython.double = 0
    doubt: cython.double = 0
    j: cython.Py_ssize_t
    for j in range(slope.shape[0]):
        whole: cython.double = slope[j] - linear[j]
        of_l1: cython.double = min(max(whole, -l1[j]), l1[j])
        rest: cython.double = whole - of_l1 - (of_groups[j] if grouped else 0.0)
        best: cython.double = 0  # the w at which the conjugate is attained
        if ridge[j] > 0:
            best = rest / ridge[j]
        elif rest != 0:
            best = rest * INFINITY
        if boxed:
            best = min(max(best, lower[j]), upper[j])
        residual: cython.double = 0
        if fabs(best) == INFINITY:
            residual, best = rest, min(max(0.0, lower[j]), upper[j])
            total, worst = total + fabs(rest), max(worst, fabs(rest))
            doubt += fabs(rest * w[j])
        # A box that leaves out zero fixes the sign of w, whatever the slope.
        if boxed and best != 0:
            rest += of_l1 - copysign(l1[j], best)
            of_l1 = copysign(l1[j], best)
        conjugate += (rest - residual - ridge[j] * best / 2) * best
        if writing:
            shares[0, j], shares[1, j], shares[2, j] = of_l1, ridge[j] * best, residual
    return Sums(conjugate, total, worst, doubt)


def overshoot(regulariser: Any, slope: Given, skipped: Given) -> float:
    """The least factor, from 1 up, by which the slope must be divided to leave no residual.

    Columns with no penalty don't count, nor do those where `skipped` is not zero. It is NaN if a
    column needs a slope away from zero, which dividing would spoil.
    """
    linear: Given = regulariser.penalty.linear
    l1: Given = regulariser.penalty.l1
    lower: Given = regulariser.lower
    upper: Given = regulariser.upper
    boxed: cython.bint = regulariser.boxed
    assert slope.shape[0] == l1.shape[0] == skipped.shape[0]
    worst: cython.double = 1
    j: cython.Py_ssize_t
    for j in range(slope.shape[0]):
        if skipped[j] != 0:
            continue
        least: cython.double = 0 if boxed and lower[j] > -INFINITY else linear[j] - l1[j]
        greatest: cython.double = 0 if boxed and upper[j] < INFINITY else linear[j] + l1[j]
        if least > 0 or greatest < 0:
            return np.nan
        if slope[j] > worst * greatest > 0:
            worst = slope[j] / greatest
        elif slope[j] < worst * least < 0:
            worst = slope[j] / least
    return worst


def respond(
    regulariser: Any, pulled: Given, effect: Given, length: cython.double, w: Vector
) -> tuple[float, float]:
    """Writes the w that minimises (pulled + length·effect)'w + penalty(w), for no groups.

    A column with no ridge gets zero. Returns effect'w, and how fast that falls with the length.
    """
    linear: Given = regulariser.penalty.linear
    ridge: Given = regulariser.penalty.ridge
    l1: Given = regulariser.penalty.l1
    lower: Given = regulariser.lower
    upper: Given = regulariser.upper
    boxed: cython.bint = regulariser.boxed
    assert pulled.shape[0] == effect.shape[0] == w.shape[0] == l1.shape[0]
    met: cython.double = 0
    bend: cython.double = 0
    j: cython.Py_ssize_t
    for j in range(w.shape[0]):
        rate: cython.double = effect[j]
        slope: cython.double = -(pulled[j] + length * rate + linear[j])
        give: cython.double = 1 / ridge[j] if ridge[j] > 0 else 0.0
        free: cython.double = give * (slope - min(max(slope, -l1[j]), l1[j]))
        best: cython.double = min(max(free, lower[j]), upper[j]) if boxed else free
        w[j] = best
        met += rate * best
        bend += rate * rate * give * ((best == free) & (free != 0))
    return met, bend
