"""Moves of all the non-zeros at once, for a penalised quadratic that sweeps are slow on."""

from math import inf
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from convexdsl.program import Floats
from convexdsl_risk.regulariser import Regulariser
from convexdsl_risk.squares import principal

_SINGULAR = 1e-10
_MOST_DROPS = 40
_MOST_STEPS, _MOST_FALL = 20, 1e-4  # of conjugate gradients
_MOST_CROSSED = 0.04  # of the columns, which the projection will have to bring back


class Face:
    """Moves w within its box, and without changing a sign that the ℓ1 penalty feels."""

    def __init__(self, quadratic: Any, regulariser: Regulariser, w: Floats) -> None:
        self._quadratic, self._penalty, self._w = quadratic, regulariser.penalty, w
        kinked = regulariser.penalty.l1 > 0
        self._lower = np.maximum(regulariser.lower, np.where(kinked & (w >= 0), 0, -np.inf))
        self._upper = np.minimum(regulariser.upper, np.where(kinked & (w <= 0), 0, np.inf))

    def extrapolate(self, steps: Floats) -> None:
        """Anderson's move, from the last iterate to the mixture whose steps cancel best."""
        if (factor := _factor(steps @ steps.T)) is not None:
            shares = dpotrs(factor, np.ones(len(steps)))[0]
            self._try((shares - shares.cumsum()) / shares.sum() @ steps)

    def newton(self) -> None:
        """Heads for the face's minimum, and goes on along each edge that is in the way."""
        free, lower, upper = self._room()
        if not len(free):
            return
        hessian = principal(self._quadratic.hessian, free)
        hessian.reshape(-1)[:: len(free) + 1] += self._penalty.ridge[free]
        if (factor := _factor(hessian)) is not None:
            gradient = self._quadratic.gradient + self._penalty.subgradient(self._w)
            self._try(self._placed(walk(factor, gradient[free], lower, upper), free))

    def conjugate_gradients(self, fall: float, last_step: Floats) -> bool:
        """Until the residual has fallen by this factor, or the move has left the face too far.

        Returns whether each step gained more than the sweep that took the last one.
        """
        free, lower, upper = self._room()
        part, ridge = self._quadratic.restricted(free), self._penalty.ridge[free]
        diagonal = part.diagonal + ridge
        scales = np.where(diagonal > 0, 1 / diagonal, 0)
        residual = -(part.gradient + self._penalty.subgradient(self._w)[free])
        move, direction, last, count = np.zeros(len(free)), np.zeros(len(free)), inf, 0
        goal = max(fall, _MOST_FALL) ** 2 * (residual @ (scales * residual))
        while count < _MOST_STEPS and (size := residual @ (scales * residual)) > goal:
            direction, last, count = scales * residual + size / last * direction, size, count + 1
            effect = part.curve(direction) + ridge * direction
            length = size / (direction @ effect)
            move += length * direction
            residual -= length * effect
            if np.count_nonzero((move < lower) | (move > upper)) > _MOST_CROSSED * len(free):
                break
        whole = self._placed(move, free)
        gain = self._try(whole) or self._try(whole / 2)
        return bool(gain > (count + 2) * np.nansum(diagonal * last_step[free] ** 2) / 2)

    def _room(self) -> tuple[np.ndarray, Floats, Floats]:
        """The columns that can move either way, and how far."""
        free = np.flatnonzero((self._lower < self._w) & (self._w < self._upper))
        return free, (self._lower - self._w)[free], (self._upper - self._w)[free]

    def _placed(self, move: Floats, free: np.ndarray) -> Floats:
        whole = np.zeros(len(self._w))
        whole[free] = move
        return whole

    def _try(self, move: Floats) -> float:
        """Takes the projected move if it is a gain. Returns that, or zero."""
        w = self._w
        new = np.minimum(np.maximum(w + move, self._lower), self._upper)
        slope, curvature, effect = self._quadratic.along(new - w)
        gain = -(slope + curvature / 2 + self._penalty.change(w, new))
        if not gain > 0:
            return 0.0
        self._quadratic.advance(effect)
        w[:] = new
        return gain


def _factor(matrix: Floats) -> Floats | None:
    """Cholesky's, of a semidefinite matrix, which is overwritten."""
    matrix.reshape(-1)[:: len(matrix) + 1] *= 1 + _SINGULAR
    factor, failed = dpotrf(matrix.T, clean=False, overwrite_a=True)
    return None if failed else factor


def walk(factor: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """A move between these limits that lowers ½d'Hd + gradient'd.

    Holding column j takes zz' off the inverse of H, where z is its column j over the root of z[j].
    """
    move, direction = np.zeros(len(gradient)), -dpotrs(factor, gradient)[0]
    taken, is_moving = np.empty((_MOST_DROPS, len(gradient))), np.ones(len(gradient))
    for count in range(_MOST_DROPS):
        ends = np.where(direction > 0, upper, lower)
        room = np.where(direction != 0, (ends - move) / direction, inf)
        j = int(room.argmin())
        if not room[j] < 1:
            return move + direction
        move += room[j] * direction
        move[j], is_moving[j], unit = ends[j], 0, np.zeros(len(gradient))
        unit[j] = 1
        column = dpotrs(factor, unit)[0] - taken[:count, j] @ taken[:count]
        if not column[j] > 0:
            break
        taken[count] = column / np.sqrt(column[j])
        direction = (1 - room[j]) * (direction - direction[j] / column[j] * column) * is_moving
    return move
