"""Chooses ρ and δ, the proximal terms on the columns and on the rows.

They leave the errors ρ·dx in the dual residual and δ·dy in the primal one, so they are measured in
units of ‖y‖/‖x‖ and ‖x‖/‖y‖. An error no larger than that is their doing, and they fall. A larger
one is rounding, which grows as they shrink, and they rise, unless that has been seen not to help.
"""

import cython

from convexdsl_ipm.measures import Measures
from convexdsl_ipm.refinement import Accuracy

_FIRST = 1e-9
_LEAST, _MOST = 1e-18, 1e-5
_ROOM_TO_GROW, _LEAST_DIVERGING = 1e-4, 1e-15
_UNUSABLE = 20.0  # an error this many times the allowed one undoes the step's gain
_NOTICEABLE = 0.3
_RESCUE = 100.0


@cython.final
@cython.cclass
class Regularisation:
    _primal: float
    _dual: float
    _ratio: float
    _primal_before_rescue: float
    _dual_before_rescue: float
    _futile: float  # the error that raising them last failed to lower

    def __init__(self) -> None:
        self._primal = self._dual = _FIRST
        self._ratio = 1.0

    def follow(self, measures: Measures) -> None:
        """Takes the iterate's sizes. One that diverges can only grow to about 1/ρ and 1/δ."""
        primal_size: float = 1 + measures.primal_size
        dual_size: float = 1 + measures.dual_size
        self._ratio = dual_size / primal_size
        if measures.diverges and not self._futile:
            self._primal = min(self._primal, max(_ROOM_TO_GROW / dual_size, _LEAST_DIVERGING))
            self._dual = min(self._dual, max(_ROOM_TO_GROW / primal_size, _LEAST_DIVERGING))

    def terms(self) -> tuple[float, float]:
        return self._primal * self._ratio, self._dual / self._ratio

    def rescue(self, accuracy: Accuracy) -> bool:
        """Raises both if the direction is so poor that it pays to factor again."""
        if accuracy.excess <= max(_UNUSABLE, 30 * self._futile) or not self._rounding(accuracy):
            return False
        self._primal_before_rescue, self._dual_before_rescue = self._primal, self._dual
        self._raise(_RESCUE)
        return self._primal > self._primal_before_rescue or self._dual > self._dual_before_rescue

    def undo_rescue(self, excess: float) -> None:
        self._primal, self._dual = self._primal_before_rescue, self._dual_before_rescue
        self._futile = excess

    def adapt(self, accuracy: Accuracy) -> None:
        """Sets them for the next iteration."""
        if self._rounding(accuracy):
            cured = accuracy.refinements <= 1 and accuracy.excess <= 1
            if not cured and not self._futile:
                self._raise(5)
            return
        if accuracy.primal_error > _NOTICEABLE * accuracy.primal_allowed:
            self._dual = max(self._dual / 10, _LEAST)
        if accuracy.dual_error > _NOTICEABLE * accuracy.dual_allowed:
            self._primal = max(self._primal / 10, _LEAST)

    @cython.cfunc
    def _rounding(self, accuracy: Accuracy) -> cython.bint:
        if not accuracy.refinements and accuracy.excess <= 1:
            return False
        primal = max(3 * accuracy.dual_move * self._dual / self._ratio, accuracy.primal_allowed)
        dual = max(3 * accuracy.primal_move * self._primal * self._ratio, accuracy.dual_allowed)
        return not (accuracy.primal_error <= primal and accuracy.dual_error <= dual)

    @cython.cfunc
    def _raise(self, factor: float) -> cython.void:
        self._primal, self._dual = (
            min(factor * self._primal, _MOST),
            min(factor * self._dual, _MOST),
        )
