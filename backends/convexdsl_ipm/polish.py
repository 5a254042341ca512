"""Moves a nearly optimal iterate onto the limits that bind, so that zeros come back exact.

Each limit is guessed to bind or not, and its slack or its multiplier is set to zero. Newton's
equations, with that limit rigid or absent, then remove the residuals that this leaves.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, fabs

from convexdsl_ipm.embedding import Embedding
from convexdsl_ipm.kkt.system import ReducedSystem
from convexdsl_ipm.layout import Layout
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.vectors import peak, rescale

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])
Marks: Any = cython.typedef(cython.uchar[::1])

_RIGID = 1e9  # a binding limit's stiffness, and the reciprocal of a loose one's
_MOST_CORRECTIONS = 5
_REGULARISATION = 1e-7
_ROUNDING = 1e-13
_NOISE = 1e-11
_PLAIN = 1e-7
_LOOSE = 1e-3 / _REGULARISATION


@cython.final
@cython.cclass
class Polisher:
    point = cython.declare(object, visibility="readonly")
    _embedding: Any
    _stiffness: Vector
    _system: Any
    _change: Any
    _residual: Any
    _disturbance: Any
    _s: Vector  # the point's, on the limits
    _z: Vector
    _binds: Marks
    _primal_size: float
    _dual_size: float

    def __init__(
        self, layout: Layout, system: ReducedSystem, point: Point, change: Point, residual: Residual
    ) -> None:
        self._embedding, self._system = layout.embedding, system
        self._stiffness = layout.orthant.stiffness
        self.point, self._change, self._residual = point, change, residual
        limits = layout.embedding.limits
        self._s, self._z = point.s[:limits], point.z[:limits]
        self._binds = np.empty(limits, np.uint8)

    def guess(self, iterate: Point, previous: Point, measures: Measures) -> None:
        """Tapia's indicator: of a slack and its multiplier, the one that vanishes falls faster."""
        rescale(self.point.whole, 1, iterate.whole)
        self.point.tau, self.point.kappa = 1, 0
        self._primal_size, self._dual_size = 1 + measures.primal_size, 1 + measures.dual_size
        s_before: Vector = previous.s
        z_before: Vector = previous.z
        k: cython.Py_ssize_t
        for k in range(self._binds.shape[0]):
            self._binds[k] = self._s[k] * z_before[k] < self._z[k] * s_before[k]

    def polish(self, guesses: int) -> Measures:
        """Leaves its result in `point`, for the caller to judge."""
        self._change.tau = self._change.kappa = 0  # a solve leaves these as the last step had them
        for _ in range(guesses):
            self._correct()
            if not self._flip_wrong_guesses():
                break
        self._snap()
        return self._embedding.measure(self.point, self._residual)

    def is_unique(self, columns: int, share: float = 1) -> bool:
        """Whether the equations that were last factored settle the multipliers and the first so
        many columns. Where they don't, only regularisation resists a disturbance.

        The response that passes is cut to `share`, for when rounding resists too."""
        if self._disturbance is None:
            self._disturbance = _irregular(self._embedding)
        self._system.solve(self._change, 1, self._disturbance, self._system.no_target)
        return max(peak(self._change.x[:columns]), peak(self._change.dual)) < share * _LOOSE

    def is_strict(self) -> bool:
        """Whether each limit plainly binds or plainly doesn't."""
        plain: float = _PLAIN
        k: cython.Py_ssize_t
        for k in range(self._binds.shape[0]):  # noqa: SIM110
            if not self._s[k] + self._z[k] > plain:
                return False
        return True

    @cython.cfunc
    def _correct(self) -> cython.void:
        point, residual = self.point, self._residual
        ratio: float = self._dual_size / self._primal_size
        rigid: float = ratio * _RIGID
        loose: float = ratio / _RIGID
        k: cython.Py_ssize_t
        for k in range(self._binds.shape[0]):
            self._stiffness[k] = rigid if self._binds[k] else loose
        self._system.factor(ratio * _REGULARISATION, _REGULARISATION / ratio)
        error: float = INFINITY
        for corrections in range(_MOST_CORRECTIONS + 1):
            for k in range(self._binds.shape[0]):
                self._s[k] *= 1 - self._binds[k]
                self._z[k] *= self._binds[k]
            self._embedding.residuals(point, residual)
            before: float = error
            error = max(
                peak(residual.primal) / self._primal_size, peak(residual.dual) / self._dual_size
            )
            if not _ROUNDING / 10 < error < before / 2 or corrections == _MOST_CORRECTIONS:
                break
            self._system.solve(self._change, 1, residual, self._system.no_target)
            point.add(1, self._change)

    @cython.cfunc
    def _flip_wrong_guesses(self) -> cython.Py_ssize_t:
        least_s: float = -_NOISE * self._primal_size
        least_z: float = -_NOISE * self._dual_size
        flips: cython.Py_ssize_t = 0
        k: cython.Py_ssize_t
        for k in range(self._binds.shape[0]):
            if self._s[k] < least_s or self._z[k] < least_z:
                self._binds[k] ^= 1
                flips += 1
        return flips

    @cython.cfunc
    def _snap(self) -> cython.void:
        """What is within rounding of zero, or of its bound, goes there."""
        x: Vector = self.point.x
        items: Indices = self._embedding.items
        signs: Vector = self._embedding.signs
        offsets: Vector = self._embedding.offsets
        rounding: float = _ROUNDING * self._primal_size
        bounds: cython.Py_ssize_t = self._embedding.bounds
        k: cython.Py_ssize_t
        for k in range(self._binds.shape[0]):
            self._s[k], self._z[k] = max(self._s[k], 0), max(self._z[k], 0)
        for k in range(x.shape[0]):
            x[k] = 0 if fabs(x[k]) < rounding else x[k]
        for k in range(bounds):
            if self._s[k] < rounding:
                x[items[k]] = 0.0 - signs[k] * offsets[k]


def _irregular(embedding: Embedding) -> Residual:
    """A residual with no pattern that a program could share."""
    disturbance, equations = Residual(embedding.shape), embedding.equations
    irregular = 1 + np.sin(np.arange(1.0, len(disturbance.whole) + 1) ** 2)
    disturbance.whole[:] = irregular
    disturbance.rows[:] = 0
    disturbance.rows[equations] = irregular[len(disturbance.dual) + equations]
    return disturbance
