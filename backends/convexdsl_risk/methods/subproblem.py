"""Minimises a quadratic plus a regulariser: coordinate descent, with extrapolation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from convexdsl.program import Floats
from convexdsl_risk.methods.faces import Face
from convexdsl_risk.methods.sweeps import GramQuadratic, Sweeper
from convexdsl_risk.regulariser import Regulariser

_MEMORY = 4
_MOST_ROUNDS = 100
_LEAST_FALL = 0.2  # since the sweeps may understate a gap that the caller has found too large
_TINY = 1e-300
_COLUMNS_A_ROUND = 150  # factorising costs about as much as a round for so many columns
_CREEPING = 0.5  # of a step's square, that is left two sweeps later
_BACKING_OFF = 3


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
    finisher = _Finisher(quadratic, regulariser)
    for number in range(1, _MOST_ROUNDS):
        if goal.is_met(gap, quadratic.visits) or goal.stop():
            break
        fall, wanted = np.log(first_gap / gap), max(goal.final_gap, goal.rough_gap, _TINY) / gap
        left = -np.log(wanted) / fall if fall > 0 else 1.0  # as a multiple of the work so far
        if number > 1 and quadratic.visits * left > patience:
            return False
        for step in steps:
            step[:] = w
            if goal.is_met(sweeper.sweep(True), quadratic.visits):
                break
            np.subtract(w, step, out=step)
        else:
            finisher.finish_round(w, steps, number * left, wanted)
        gap = sweeper.sweep(False)
    return True


class _Finisher:
    """Extrapolates after each round, and takes a dearer step on the face when that may pay."""

    def __init__(self, quadratic: Any, regulariser: Regulariser) -> None:
        self._quadratic, self._regulariser = quadratic, regulariser
        self._waited, self._wait = 0, 1

    def finish_round(self, w: Floats, steps: Floats, rounds_left: float, wanted: float) -> None:
        face = Face(self._quadratic, self._regulariser, w)
        face.extrapolate(steps)
        self._waited += 1
        if self._regulariser.penalty.groups:
            return
        if isinstance(self._quadratic, GramQuadratic):
            # The rounds must have cost as much as a factorisation, and look set to do so again.
            if min(self._waited, rounds_left) >= np.count_nonzero(w) / _COLUMNS_A_ROUND:
                face.newton()
                self._waited = 0
        elif self._waited >= self._wait and _is_creeping(steps):
            has_paid = face.conjugate_gradients(wanted, steps[-1])
            self._waited, self._wait = 0, 1 if has_paid else _BACKING_OFF * self._wait


def _is_creeping(steps: Floats) -> bool:
    return bool(steps[-1] @ steps[-1] > _CREEPING * (steps[-3] @ steps[-3]))
