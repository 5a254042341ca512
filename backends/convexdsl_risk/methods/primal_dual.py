"""Primal-dual steps on working sets, for a loss with a kink, with Halpern's anchor and restarts.

Near the optimum about as many rows sit on the kink as columns are away from zero. These steps go by
the condition number of that square block, where coordinate descent goes by its square.
"""

from dataclasses import replace

import numpy as np

from convexdsl import ragged
from convexdsl.program import Floats
from convexdsl_risk.columns import Columns
from convexdsl_risk.methods.working_sets import WorkingSets
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.problem import Problem, Start
from convexdsl_risk.regulariser import Regulariser
from convexdsl_risk.risk import Evaluation, LocalRisk

# Where it is used. A smaller or denser block is better factorised, unless its columns are grouped.
_LEAST_NONZEROS, _LEAST_SHARE = 150, 0.2  # the latter of the rows
_MOST_DENSITY = 0.25

# When a run ends: at an ample fall of its residual, at a rise after a fair one, or by its length.
_AMPLE_FALL, _FAIR_FALL = 0.2, 0.8
_LONGEST = 0.56  # of all earlier runs together
_GAP_REDUCTION = 0.03  # in the working set, before another is chosen
_STEPS_A_LOOK, _STEPS_A_GAP = 20, 100

_POWER_STEPS, _SAFETY = 15, 0.95
_NOISE = 0.3  # in the power method's start, since new columns may bring a new leading direction
_LEAST_SQUARES = 1e-3  # of a column's, that centring is taken to leave
_ROW_FLOOR = 0.3  # of the mean squares, since rows with only an intercept are all alike

# When it hands over.
_MOST_STEPS = 100_000


def suits(problem: Problem, w: Floats) -> bool:
    """Judged by a model on the way."""
    traits = problem.risk.traits
    is_sparse = traits.entries <= _MOST_DENSITY * traits.examples * problem.width
    if problem.quadratic is not None or not (is_sparse or problem.regulariser.penalty.groups):
        return False
    return bool(np.count_nonzero(w) >= max(_LEAST_NONZEROS, _LEAST_SHARE * traits.examples))


def solve(problem: Problem, monitor: Monitor) -> Start | None:
    """Goes on from the last report. If it is slow, it returns a start for another method."""
    risk, first = problem.risk, monitor.latest.at
    assert isinstance(risk, LocalRisk)
    sets, metric, steps = WorkingSets(problem, risk), _Metric(problem.regulariser, risk), 0
    while steps < _MOST_STEPS:
        at, columns = monitor.latest.at, Columns(risk.store, sets.choose(monitor.latest))
        run = _Run(problem, _Centred(columns, metric), metric)
        own = run.go(at.w[columns.kept], at.slopes, _LONGEST * steps, monitor)
        w, steps = np.zeros(problem.width), steps + run.steps
        w[columns.kept] = own.w
        if monitor.report(Evaluation(w, own.value, own.slopes, risk.design.pull(own.slopes))):
            return None
    return monitor.latest.start_or(Start(first.w))


class _Metric:
    """What the runs share: the columns' means and scales, and the ratio of dual to primal steps."""

    def __init__(self, regulariser: Regulariser, risk: LocalRisk) -> None:
        assert risk.only_ramp is not None
        design, ramp, penalty = risk.design, risk.only_ramp.ramp, regulariser.penalty
        squares = design.column_squares(np.ones(design.height))
        free = regulariser.free_columns
        free = free[(penalty.linear[free] == 0) & (squares[free] > 0)]
        self.intercept, self.means = int(free.max(initial=0)), np.zeros(design.width)
        if len(free):
            unit, own = 1.0 * (np.arange(design.width) == self.intercept), squares[self.intercept]
            self.means = design.pull(design.product(unit)) / own * (1 - unit)
            squares = np.maximum(squares - own * self.means**2, _LEAST_SQUARES * squares)
        if groups := penalty.groups:
            squares[groups.columns] = groups.pooled(squares) / groups.lengths.repeat(groups.lengths)
        self.scales = 1 / np.where(squares > 0, squares, squares.mean() or 1.0)
        ranges = (ramp.upper - ramp.lower)[ramp.softness == 0]
        self.balance = float(ranges.mean()) / risk.typical_margin
        self._random, self._leading = np.random.default_rng(0), np.zeros(design.height)

    def steps(self, data: "_Centred") -> tuple[Floats, Floats]:
        """T for the columns and Σ for the rows, such that ‖√Σ A √T‖ < 1."""
        across = self.scales[data.columns.kept]
        squares = data.columns.transposed.column_squares(across)
        down = 1 / (squares + (_ROW_FLOOR * squares.mean() or 1.0))
        root, noise = np.sqrt(down), self._random.normal(size=len(down))
        vector = self._leading + _NOISE * noise / np.linalg.norm(noise)
        for _ in range(_POWER_STEPS):
            vector = root * data.product(across * data.pull(root * vector))
            size = float(np.linalg.norm(vector)) or 1.0
            vector /= size
        self._leading, length = vector, _SAFETY / np.sqrt(size)
        return length / self.balance * across, length * self.balance * down


class _Centred:
    """Columns less their parts along an intercept's, whose variable takes those over.

    Nonnegative features have one large singular value, which would otherwise limit the steps.
    """

    def __init__(self, columns: Columns, metric: _Metric) -> None:
        self.columns, self._means = columns, metric.means[columns.kept]
        self._intercept = int((columns.kept == metric.intercept).argmax())  # any, if there is none

    def shifted(self, w: Floats, sign: int) -> Floats:
        """A model in these columns from one in the given ones, or with a sign of -1 back."""
        w = w.copy()
        w[self._intercept] += sign * (self._means @ w)
        return w

    def product(self, w: Floats) -> Floats:
        return self.columns.transposed.pull(self.shifted(w, -1))

    def pull(self, u: Floats) -> Floats:
        result = self.columns.transposed.product(u)
        result -= result[self._intercept] * self._means
        return result


class _Run:
    """Step k reflects the point in its primal-dual step, and goes 1/(k + 1) back to the start."""

    def __init__(self, problem: Problem, data: _Centred, metric: _Metric) -> None:
        risk, regulariser = problem.risk, problem.regulariser.restrict(data.columns.kept)
        assert isinstance(risk, LocalRisk) and risk.only_ramp is not None
        self.steps = 0
        self._problem, self._risk = replace(problem, regulariser=regulariser), risk
        self._data, self._metric, self._ramp = data, metric, risk.only_ramp.ramp
        self._across, self._down = metric.steps(data)
        self._scaled = _scaled(regulariser, self._across)
        self._softening = 1 / (1 + self._down * self._ramp.softness)

    def go(self, w: Floats, u: Floats, most_steps: float, monitor: Monitor) -> Evaluation:
        w, residuals = self._data.shifted(w, 1), []
        first_w, first_u = w, u
        goal = max(monitor.wanted_gap, _GAP_REDUCTION * monitor.latest.gap)
        while True:
            new_w, reflected, new_u = self._step(w, u)
            if self.steps % _STEPS_A_LOOK == 0:
                residuals.append(self._residual(new_w - w, new_u - u))
                if self.steps > most_steps or _is_over(residuals) or monitor.must_stop():
                    break
            self.steps += 1
            is_due = self.steps % _STEPS_A_GAP == 0
            if is_due and self._problem.bound(self._evaluation(new_w, new_u)).gap <= goal:
                break
            share = self.steps / (self.steps + 1)
            w = first_w + share * (reflected - first_w)
            u = first_u + share * (2 * new_u - u - first_u)
        self.steps += 1
        primal, dual = self._squares(new_w - first_w, new_u - first_u)
        if 0 < primal < np.inf and 0 < dual < np.inf:
            self._metric.balance *= (dual / primal) ** 0.25  # half way to evening them out
        return self._evaluation(new_w, new_u)

    def _step(self, w: Floats, u: Floats) -> tuple[Floats, Floats, Floats]:
        new_w = self._scaled.prox(w - self._across * self._data.pull(u), 1.0)
        reflected = 2 * new_w - w
        new_u = self._data.product(reflected)
        new_u += self._risk.offset
        new_u *= self._down
        new_u += u
        new_u *= self._softening
        return new_w, reflected, np.minimum(np.maximum(new_u, self._ramp.lower), self._ramp.upper)

    def _squares(self, move: Floats, change: Floats) -> tuple[float, float]:
        return float(move @ (move / self._across)), float(change @ (change / self._down))

    def _residual(self, move: Floats, change: Floats) -> float:
        """A step's length, in the norm that no step expands. NaN if the steps are too long."""
        coupling = 2 * float(change @ self._data.product(move))
        return float(np.sqrt(sum(self._squares(move, change)) - coupling))

    def _evaluation(self, w: Floats, u: Floats) -> Evaluation:
        value = self._risk.value_of(self._data.product(w) + self._risk.offset)
        gradient = self._data.columns.transposed.product(u)
        return Evaluation(self._data.shifted(w, -1), value, u, gradient)


def _is_over(residuals: list[float]) -> bool:
    first, last = residuals[0], residuals[-1]
    has_risen = len(residuals) > 1 and residuals[-2] < last < _FAIR_FALL * first
    return has_risen or not last > _AMPLE_FALL * first


def _scaled(regulariser: Regulariser, steps: Floats) -> Regulariser:
    """Its proximal map takes these steps, which are even within a group."""
    penalty, groups = regulariser.penalty, regulariser.penalty.groups
    parts = {name: steps * getattr(penalty, name) for name in ("linear", "ridge", "l1")}
    group = steps[groups.columns[ragged.starts(groups.lengths)]] * penalty.group
    return replace(regulariser, penalty=replace(penalty, group=group, **parts))
