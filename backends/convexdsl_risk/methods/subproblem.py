"""Minimises a quadratic plus a regulariser: coordinate descent, with extrapolation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from convexdsl.program import Floats
from convexdsl_risk.methods.sweeps import GramQuadratic, Sweeper
from convexdsl_risk.regulariser import Regulariser
from convexdsl_risk.squares import principal

_MEMORY = 5
_MOST_ROUNDS = 100
_LEAST_FALL = 0.2  # since the sweeps may understate a gap that the caller has found too large
_TINY = 1e-300
_SINGULAR = 1e-10
_MOST_DROPS = 40
_COLUMNS_A_ROUND = 150  # factorising costs about as much as a round for so many columns


@dataclass(frozen=True)
class Goal:
    """The final gap; or the rough one, once so many entries have been visited."""

    final_gap: float
    rough_gap: float
    effort: float
    stop: Callable[[], bool]

    def is_met(self, gap: float, visits: float = 0.0) -> bool:
        return not gap > (self.rough_gap if visits >= self.effort else 0.0) or gap <= self.final_gap

    def after(self, visits: float) -> "Goal":
        return replace(self, effort=self.effort - visits)


def minimise(
    quadratic: Any,
    regulariser: Regulariser,
    w: Floats,
    goal: Goal,
    forcing: float = 0.0,
    patience: float = inf,
) -> bool:
    """Changes w until the goal is met, or the gap has fallen by the factor `forcing`.

    Returns False if it gave up, since it looked set to need more visits than `patience`.
    """
    sweeper = Sweeper(quadratic, regulariser, w)
    gap = first_gap = sweeper.sweep(False)
    goal = replace(goal, final_gap=max(min(goal.final_gap, _LEAST_FALL * gap), forcing * gap))
    steps = np.empty((_MEMORY, len(w)))
    direct = isinstance(quadratic, GramQuadratic) and not regulariser.penalty.groups
    last_newton = 0
    for number in range(1, _MOST_ROUNDS):
        if goal.is_met(gap, quadratic.visits) or goal.stop():
            break
        fall = np.log(first_gap / gap)
        left = np.log(gap / max(goal.final_gap, goal.rough_gap, _TINY)) / fall if fall > 0 else 1.0
        if number > 1 and quadratic.visits * left > patience:
            return False
        for step in steps:
            step[:] = w
            if goal.is_met(sweeper.sweep(True), quadratic.visits):
                break
            np.subtract(w, step, out=step)
        else:
            face = _Face(quadratic, regulariser, w)
            face.try_move(_extrapolation(steps))
            # The rounds must have cost as much as a factorisation, and look set to do so again.
            price = np.count_nonzero(w) / _COLUMNS_A_ROUND
            if direct and min(number - last_newton, number * left) >= price:
                face.newton()
                last_newton = number
        gap = sweeper.sweep(False)
    return True


def _extrapolation(steps: Floats) -> Floats:
    """Anderson's: the move from the last iterate to the mixture whose steps cancel best."""
    if (factor := _factor(steps @ steps.T)) is None:
        return np.zeros(steps.shape[1])
    shares = dpotrs(factor, np.ones(len(steps)))[0]
    return (shares - shares.cumsum()) / shares.sum() @ steps


def _factor(matrix: Floats) -> Floats | None:
    """Cholesky's, of a semidefinite matrix, which is overwritten."""
    matrix.reshape(-1)[:: len(matrix) + 1] *= 1 + _SINGULAR
    factor, failed = dpotrf(matrix.T, clean=False, overwrite_a=True)
    return None if failed else factor


class _Face:
    """Moves w within its box, and without changing a sign that the ℓ1 penalty feels."""

    def __init__(self, quadratic: Any, regulariser: Regulariser, w: Floats) -> None:
        self._quadratic, self._penalty, self._w = quadratic, regulariser.penalty, w
        kinked = regulariser.penalty.l1 > 0
        self._lower = np.maximum(regulariser.lower, np.where(kinked & (w >= 0), 0, -np.inf))
        self._upper = np.minimum(regulariser.upper, np.where(kinked & (w <= 0), 0, np.inf))

    def try_move(self, direction: Floats) -> bool:
        """Takes the projected move if it is a gain."""
        w = self._w
        new = np.minimum(np.maximum(w + direction, self._lower), self._upper)
        slope, curvature, effect = self._quadratic.along(new - w)
        if not slope + curvature / 2 + self._penalty.change(w, new) < 0:
            return False
        self._quadratic.advance(effect)
        w[:] = new
        return True

    def newton(self) -> None:
        """Heads for the face's minimum, and goes on along each edge that is in the way."""
        w, penalty = self._w, self._penalty
        free = np.flatnonzero((self._lower < w) & (w < self._upper))
        if not len(free):
            return
        hessian = principal(self._quadratic.hessian, free)
        hessian.reshape(-1)[:: len(free) + 1] += penalty.ridge[free]
        if (factor := _factor(hessian)) is None:
            return
        gradient = (self._quadratic.gradient + penalty.subgradient(w))[free]
        move = np.zeros(len(w))
        move[free] = _walk(factor, gradient, (self._lower - w)[free], (self._upper - w)[free])
        self.try_move(move)


def _walk(factor: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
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
