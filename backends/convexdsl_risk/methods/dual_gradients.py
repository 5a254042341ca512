"""Conjugate gradients on the dual of an elastic net that leaves many columns away from zero.

With S the loss's softness, the dual's gradient at slopes u is r = Aw + b - Su, where w is the best
model against them, and the gap is ½r'S⁻¹r. Its steps read the data by rows, so nothing is copied.
"""

from math import inf

import numpy as np
from scipy.linalg.blas import daxpy

from convexdsl.program import Floats
from convexdsl_risk.conjugates import respond
from convexdsl_risk.gathering import Gatherer
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.rates import passes_left
from convexdsl_risk.risk import Evaluation, LocalRisk

_MOST_FREE = 2  # columns with no ridge
_LEAST_WANTED = 0.25  # of the columns
# It gains where the model has more non-zeros than rows. The first step finds about this share.
_FIRST_SHARE = 0.25
_LEAST_STEPS, _MOST_STEPS = 20, 120  # that it tries before it hands over
_STEPS_A_REPORT = 10
_MOST_TRIALS, _NEAR_ENOUGH = 20, 0.03  # of a step's length


def suits(problem: Problem, start: Start) -> bool:
    risk, regulariser, penalty = problem.risk, problem.regulariser, problem.regulariser.penalty
    if not isinstance(risk, LocalRisk) or not (risk.only_ramp and risk.only_ramp.quadratic):
        return False
    if penalty.groups or problem.quadratic is not None or problem.width < risk.design.height:
        return False
    unridged = problem.width - np.count_nonzero(penalty.ridge > 0)
    if unridged > _MOST_FREE or unridged > len(free := regulariser.free_columns):
        return False
    if penalty.linear[free].any():
        return False
    if start.slopes is not None:
        return bool(np.count_nonzero(start.w) >= risk.design.height)
    w = np.zeros(problem.width)
    respond(regulariser, risk.evaluate(start.w).gradient, w, 0, w)
    return bool(np.count_nonzero(w != 0) >= _LEAST_WANTED * problem.width)


def solve(problem: Problem, start: Start, monitor: Monitor) -> Start | None:
    """If it is slow, it returns a start for coordinate descent."""
    dual, gaps = _Dual(problem, start), []
    if start.slopes is None:
        dual.step()
        if np.count_nonzero(dual.w != 0) < _FIRST_SHARE * problem.risk.traits.examples:
            return start
    if monitor.report(dual.evaluation()):
        return None
    while True:
        dual.step()
        gaps.append(dual.gap)
        count = len(gaps)
        is_slow = count + passes_left(gaps[count // 2 :], monitor.wanted_gap) > _MOST_STEPS
        is_slow = (is_slow and count >= _LEAST_STEPS) or not 0 < dual.gap < inf
        is_due = dual.gap <= monitor.wanted_gap or count % _STEPS_A_REPORT == 0
        if is_due or is_slow or monitor.must_stop():
            if monitor.report(dual.evaluation()):
                return None
            if is_slow:
                first = problem.objective(problem.risk.evaluate(start.w))
                return Start(dual.w) if monitor.latest.objective < first else start


class _Dual:
    """The slopes u stay orthogonal to the free columns F, whose variables make r least."""

    def __init__(self, problem: Problem, start: Start) -> None:
        risk = problem.risk
        assert isinstance(risk, LocalRisk) and risk.only_ramp is not None
        self._risk, self._regulariser, self._ramp = risk, problem.regulariser, risk.only_ramp.ramp
        self._free = problem.regulariser.free_columns
        self._slopes = np.zeros(risk.design.height)
        if len(self._free):
            self._columns = Gatherer(risk.design, self._free).matrix().toarray()
            self._fit = np.linalg.pinv(self._columns.T * self._ramp.stiffness @ self._columns)
        if start.slopes is not None:
            self._slopes += start.slopes
            if len(self._free):
                self._slopes -= self._ramp.stiffness * (self._columns @ self._fitted(start.slopes))
        self._pulled = risk.design.pull(self._slopes)
        self._direction, self._effect = np.zeros(len(self._slopes)), np.zeros(problem.width)
        self._last_ascent, self._last_gap, self._length = self._direction, inf, 0.0
        w = np.empty(problem.width)
        respond(self._regulariser, self._pulled, self._effect, 0, w)
        self._settle(risk.recalled(w))

    def evaluation(self) -> Evaluation:
        value = self._risk.value_of(self._risk.margins(self.w))
        return Evaluation(self.w, value, self._slopes.copy(), self._pulled.copy())

    def step(self) -> None:
        """Along Polak and Ribière's direction d. Its effect A'd comes from the risk's gradient."""
        residual = self._ramp.softness * self._ascent
        memory = max(float(residual @ (self._ascent - self._last_ascent)) / (2 * self._last_gap), 0)
        self._direction = self._ascent + memory * self._direction
        self._effect *= memory
        self._effect += self._risk.evaluate(self.w).gradient
        self._effect -= self._pulled
        self._effect[self._free] = 0
        self._last_ascent, self._last_gap = self._ascent, self.gap
        w = self._search()
        self._slopes += self._length * self._direction
        self._pulled = daxpy(self._effect, self._pulled, a=self._length)
        self._settle(w)

    def _search(self) -> Floats:
        """Finds the length by Newton's method within a bracket, and returns the model there."""
        direction, softness, w = self._direction, self._ramp.softness, np.empty(len(self.w))
        fixed = float(direction @ (self._risk.offset - softness * self._slopes))
        own = float(direction @ (softness * direction))
        low, high, following = 0.0, inf, self._length
        for _ in range(_MOST_TRIALS):
            self._length = length = following
            met, bend = respond(self._regulariser, self._pulled, self._effect, length, w)
            slope = fixed - length * own + met
            low, high = (length, high) if slope > 0 else (low, length)
            following = length + slope / (own + bend or 1.0)
            if not abs(following - length) > _NEAR_ENOUGH * length:
                break
            if not low < following < high:
                following = (low + high) / 2
        return w

    def _settle(self, w: Floats) -> None:
        """Takes a model whose free variables are zero, and finds them and S⁻¹r."""
        margins = self._risk.margins(w)
        if len(self._free):
            w, values = w.copy(), -self._fitted(self._ramp.stiffness * margins)
            w[self._free], margins = values, margins + self._columns @ values
            self._risk.remember(w, margins)
        self.w = w
        self._ascent: Floats = self._ramp.stiffness * margins - self._slopes
        if len(self._free):  # a large intercept's rounding would lead the slopes off their plane
            self._ascent -= self._ramp.stiffness * (self._columns @ self._fitted(self._ascent))
        self.gap = float(self._ascent @ (self._ramp.softness * self._ascent)) / 2

    def _fitted(self, slopes: Floats) -> Floats:
        """(F'S⁻¹F)⁻¹F'u."""
        return self._fit @ (slopes @ self._columns)
