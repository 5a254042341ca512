"""Chooses the columns that are worth solving for."""

import numpy as np

from convexdsl.atoms.atom import Mask
from convexdsl.program import Floats
from convexdsl.ragged import Indices
from convexdsl_risk.balancing import is_balanced
from convexdsl_risk.problem import Bound, Problem
from convexdsl_risk.risk import LocalRisk

_SMALLEST, _SMALLEST_OF_LONG = 200, 30
_SMALLEST_ENTRIES = 1e6
_SCREENING_GAP = 1e-4  # above this the test seldom pays for the columns' norms
_SCREENING_CHOICES = 4  # nor does it in a short solve
_FIRST_DIVISOR = 4  # of the columns that want to leave zero at the start
_RIDGED_FIRST = 0.7  # their share, where a ridge keeps most of them from zero
_NEARLY_ALL = 0.6
_GROWTH = 2
_CROWDED, _FAST_GROWTH = 0.6, 4  # for a set that the model has nearly filled


class WorkingSets:
    """Each set has the model's non-zeros, and the zeros that are nearest to leaving zero."""

    def __init__(self, problem: Problem, risk: LocalRisk) -> None:
        self._problem, self._risk = problem, risk
        self._regulariser = regulariser = problem.regulariser
        enough = int(_SMALLEST_ENTRIES * problem.width / max(risk.design.nnz, 1))
        self._size = self._smallest = min(max(enough, _SMALLEST_OF_LONG), _SMALLEST)
        self._groups = regulariser.penalty.groups
        self._optional = regulariser.penalty.kinked | (regulariser.lower == 0)
        self._optional |= regulariser.upper == 0
        # With no ridge, many more non-zeros than examples would take long to die out again.
        self._ridged = ridged = regulariser.penalty.ridge[self._optional].all()
        self._most_new = problem.width if ridged else risk.design.height // _FIRST_DIVISOR
        self._choices = 0
        self.novelty = 1.0  # at the last choice, the columns that wanted in for each that was in
        self._sensitivities: Floats | None = None

    def suffice(self, columns: Indices, bound: Bound) -> bool:
        """Whether they include the non-zeros, and all that want to leave zero."""
        if len(columns) == self._problem.width:
            return True
        wanted = (self._slack(-bound.at.gradient) < 0) | (bound.at.w != 0)
        return np.count_nonzero(wanted[columns]) == np.count_nonzero(wanted)

    def choose(self, bound: Bound) -> Indices:
        width = self._problem.width
        needed = self._whole_groups((bound.at.w != 0) | ~self._optional)
        slack = self._slack(-bound.at.gradient)
        count, wrong = int(np.count_nonzero(needed)), int(np.count_nonzero((slack < 0) & ~needed))
        self.novelty = wrong / max(count, 1)
        crowded = _CROWDED * self._size < count <= self._size
        first = (
            _RIDGED_FIRST * wrong if self._ridged else min(wrong / _FIRST_DIVISOR, self._most_new)
        )
        first, self._choices = first * (not bound.at.w.any()), self._choices + 1
        self._size = int(max(self._size, first, count * (_FAST_GROWTH if crowded else _GROWTH)))
        self._size = min(self._size, count + min(2 * wrong, self._most_new) + self._smallest)
        if self._size >= _NEARLY_ALL * width or self._problem.quadratic is not None:
            return np.arange(width)
        slack[self._screened(bound)] = np.inf
        slack[needed] = -np.inf
        threshold = np.partition(slack, self._size)[self._size]
        chosen = slack < threshold
        chosen[np.flatnonzero(slack == threshold)[: self._size - np.count_nonzero(chosen)]] = (
            threshold < np.inf
        )
        return np.flatnonzero(self._whole_groups(chosen))

    def _slack(self, slope: Floats) -> Floats:
        """How far each slope is from moving its column or group off zero; negative if it does."""
        regulariser, penalty = self._regulariser, self._regulariser.penalty
        rest = slope - penalty.linear
        if regulariser.boxed:
            upward = np.where(regulariser.upper > 0, rest, -np.inf)
            slack = penalty.l1 - np.maximum(upward, np.where(regulariser.lower < 0, -rest, -np.inf))
        else:
            slack = penalty.l1 - np.abs(rest)
        if groups := penalty.groups:
            excess = groups.norms(np.minimum(slack, 0))
            slack[groups.columns] = (penalty.group - excess).repeat(groups.lengths)
        return slack

    def _screened(self, bound: Bound) -> Mask:
        """Columns that the gap proves to be zero at the optimum.

        Where f'' ≤ L, the optimal slopes u* satisfy Σ (u - u*)²/L ≤ 2·gap. So no column's slope is
        further from its optimal one than √(2·gap·Σ La²).
        """
        loss = self._risk.only_ramp
        is_near = bound.gap <= _SCREENING_GAP * abs(bound.objective)
        is_long = self._choices > _SCREENING_CHOICES
        if loss is None or not (is_near and is_long and is_balanced(bound)):
            return np.zeros(self._problem.width, bool)
        if self._sensitivities is None:
            squares, groups = self._risk.design.column_squares(loss.ramp.stiffness), self._groups
            squares[groups.columns] = groups.pooled(squares)
            self._sensitivities = np.sqrt(2 * squares)
        return self._slack(bound.slope) > self._sensitivities * np.sqrt(bound.gap)

    def _whole_groups(self, chosen: Mask) -> Mask:
        if groups := self._groups:
            chosen[groups.columns] = (groups.norms(chosen.astype(float)) > 0).repeat(groups.lengths)
        return chosen
