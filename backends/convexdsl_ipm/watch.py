"""Follows a run: its best iterate, whether it still gains, and whether it runs off."""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY

from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point
from convexdsl_ipm.vectors import rescale

_MOST_ITERATIONS = 400
_PATIENCE = 25  # iterations without a gain
_PATIENCE_FOR_GROWTH = 3
_PATIENCE_AT_THE_END = 6  # once μ is far below the error, which only rounding can then explain


@cython.final
@cython.cclass
class Watch:
    best = cython.declare(object, visibility="readonly")  # x and y
    _iterate: Any
    _history: list[tuple[Measures, float]]
    _best_at: cython.int
    _least_error: float
    # Each figure at its last marked change, and the iterations since.
    _error_mark: float
    _mu_mark: float
    _length_mark: float
    _since_error_fell: cython.int
    _since_mu_fell: cython.int
    _since_growth: cython.int

    def __init__(self, iterate: Point) -> None:
        self.best = iterate.x.copy(), iterate.y.copy()
        self._iterate = iterate
        self._history = []
        self._least_error = self._error_mark = self._mu_mark = INFINITY

    def record(self, measures: Measures, error: float) -> None:
        if error < self._least_error:
            self._least_error, self._best_at = error, len(self._history)
            rescale(self.best[0], 1, self._iterate.x)
            rescale(self.best[1], 1, self._iterate.y)
        self._history.append((measures, error))
        self._since_error_fell += 1
        self._since_mu_fell += 1
        if error < 0.7 * self._error_mark:
            self._error_mark, self._since_error_fell = error, 0
        # The embedding's own μ, for an iterate of unit length.
        length: float = 1 + measures.kappa + measures.primal_size + measures.dual_size
        mu: float = measures.complementarity / length / length
        if mu < 0.7 * self._mu_mark:
            self._mu_mark, self._since_mu_fell = mu, 0
        self._since_growth += 1
        if length > 3 * self._length_mark or not measures.diverges:
            self._length_mark, self._since_growth = length, 0

    def stalled(self, goal: float) -> bool:
        measures, error = self._ago(0)
        spent = measures.complementarity < 1e-2 * min(error, 1e-2) * abs(measures.objective)
        at_the_end = spent or self._least_error < 1e3 * goal
        return (
            (at_the_end and self._since_error_fell > _PATIENCE_AT_THE_END)
            or min(self._since_error_fell, self._since_mu_fell) > _PATIENCE
            or self._mu_mark < 1e-70
            or (self._since_error_fell > 2 * _PATIENCE and self.looks_infeasible())
            or (self._since_growth > 3 * _PATIENCE_FOR_GROWTH and self.looks_infeasible())
            or len(self._history) > _MOST_ITERATIONS
        )

    @cython.cfunc
    def _ago(self, iterations: cython.int) -> tuple[Measures, float]:
        return self._history[len(self._history) - 1 - iterations]

    def growth_has_ended(self) -> bool:
        """Whether the iterate still diverges, but no longer grows."""
        return self._since_growth >= _PATIENCE_FOR_GROWTH

    def crawling(self) -> bool:
        """Whether the last three iterations together gained less than a good one does."""
        return len(self._history) > 3 and 5 * self._ago(0)[1] > self._ago(3)[1]

    def looks_infeasible(self) -> bool:
        if not self._history:  # the starting point overflowed
            return False
        first, last = self._history[0][0], self._ago(0)[0]
        return last.farkas_margin > 0 and last.dual_size > 1e5 * (1 + first.dual_size)

    def feasible_only_in_the_limit(self) -> bool:
        """Whether the residual fell only as fast as the iterate grew. That is the mark of
        constraints that never meet, though they come arbitrarily close."""
        if not self.running_off():
            return False
        best = self._history[self._best_at][0]
        return best.primal_residual * best.primal_size * max(1, best.dual_size) > 10

    def running_off(self) -> bool:
        """Whether x was still growing as the error fell its last hundredfold, or grew a
        billionfold without the error falling."""
        if not self._history:
            return False
        best, least = self._history[self._best_at]
        if least < 1e-4:
            earlier = [m for m, error in self._history[: self._best_at] if 100 * least < error < 1]
            return bool(earlier) and best.primal_size > 1.1 * earlier.pop().primal_size > 1
        first, last = self._history[0][0], self._ago(0)[0]
        return last.primal_size > 1e9 * (1 + first.primal_size) and last.objective < first.objective
