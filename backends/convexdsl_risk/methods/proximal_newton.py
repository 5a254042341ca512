"""Coordinate descent on working sets. A loss that isn't quadratic takes proximal Newton steps."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import vstack

from convexdsl.program import Floats
from convexdsl.ragged import Indices
from convexdsl_risk.columns import FACTORISING, Columns
from convexdsl_risk.design import design_of
from convexdsl_risk.methods.backtracking import most_halvings
from convexdsl_risk.methods.subproblem import Goal, minimise
from convexdsl_risk.methods.sweeps import ColumnQuadratic, GramQuadratic
from convexdsl_risk.methods.working_sets import WorkingSets
from convexdsl_risk.monitor import Monitor
from convexdsl_risk.problem import Bound, Problem, Start
from convexdsl_risk.risk import Curvature, Evaluation, LocalRisk

LARGEST_GRAM = 3000
# How many passes over the columns a Gram matrix may cost from the start. Most of a working set
# stays at zero, so its passes are cheap.
_SWEEPS_A_GRAM, _SWEEPS_A_PART = 12, 3
_COPYING = 3  # visits that copying an entry by columns costs
_GRAM_FILL = 4  # its most cells for each entry of the columns
_FEW_CURVED = 0.5  # of the rows
_FLAT_ROOM, _SMALL_GRAM = 2, 400  # cells for each entry of the data then, and columns besides
_PATIENCE = 1.5  # Gram matrices that sweeps may look set to cost
_GAP_REDUCTION = 0.1  # that a working set must reach before another is chosen
_EFFORT = 2  # passes over all the data, that choosing another costs
_ROW_VISITS = 10  # what a row's loss and its derivatives cost
_FORCING = 0.03  # the reduction of its gap that a Newton step's quadratic needs
_MOST_STEPS = 10
_HALVINGS = 40
_ARMIJO = 1e-3
_ROUNDING = 1e-14


def solve(problem: Problem, start: Start, monitor: Monitor) -> None:
    descent, w = Descent(problem, monitor), start.w
    while not monitor.report(problem.risk.evaluate(w)):
        w = descent.step(monitor.latest, monitor.wanted_gap / 2)


class Descent:
    def __init__(self, problem: Problem, monitor: Monitor) -> None:
        assert isinstance(problem.risk, LocalRisk)
        self._problem, self._risk, self._monitor = problem, problem.risk, monitor
        self._sets = WorkingSets(problem, problem.risk)

    def step(self, bound: Bound, final_gap: float) -> Floats:
        """A better model, from one working set."""
        risk, at = self._risk, bound.at
        part, rough_gap = risk.kept_work, 0.0
        if part is None or not self._sets.suffice(part.columns.kept, bound):
            columns = Columns(risk.store, self._sets.choose(bound))
            part = risk.kept_work = _Part(risk, columns, part)
            # The fewer columns are new, the likelier that this set is the last.
            reduction = min(_GAP_REDUCTION, self._sets.novelty**2)
            rough_gap = 0.0 if columns.whole else reduction * bound.gap
        part.is_stuck = self._monitor.is_flagging
        goal = Goal(final_gap, rough_gap, _EFFORT * risk.columns.pass_cost, self._monitor.must_stop)
        problem, kept = self._problem, part.columns.kept
        if not part.columns.whole:
            problem = replace(problem, regulariser=problem.regulariser.restrict(kept))
        own = Evaluation(at.w[kept], at.value, at.slopes, at.gradient[kept])
        own_w, margins = part.improve(problem, own, risk.margins(at.w), goal)
        w = np.zeros(len(at.w))
        w[kept] = own_w
        if margins is not None:
            risk.remember(w, margins)
        return w


class _Part:
    """The risk in some of its columns. It outlasts a solve, and so knows no regulariser."""

    def __init__(self, risk: LocalRisk, columns: Columns, last: "_Part | None") -> None:
        self.columns, self._risk = columns, risk
        self.is_stuck = False  # then only factorising helps, whatever room it takes
        self._spent: float = last._spent if last else 0.0  # visits, since the last Gram matrix
        self._exact = risk.only_ramp is not None and risk.only_ramp.quadratic
        self._hessian: Floats | None = None
        self._known: tuple[Indices, Floats] | None = None  # the last part's columns and Hessian
        if last and self._exact and last._hessian is not None:
            self._known = last.columns.kept, last._hessian
        self._diagonal = np.full(len(columns.kept), np.nan)
        self._damping = 0.0 if self._exact else 1e-6

    def improve(
        self, problem: Problem, at: Evaluation, margins: Floats, goal: Goal
    ) -> tuple[Floats, Floats | None]:
        """A model that meets the goal in these columns, and its margins if they come cheaply."""
        risk, columns = self._risk, self.columns
        if self._exact:
            w = self._target(problem, at, margins, goal)[0]
            return w, columns.product(w) + risk.offset if columns.are_copied else None
        for left in reversed(range(1 if columns.whole else _MOST_STEPS)):
            target, visits = self._target(problem, at, margins, goal)
            w, margins, value = self._search(problem, at, margins, target)
            if not left or goal.stop():
                break
            slopes = risk.slopes_of(margins)
            at = Evaluation(w, value, slopes, columns.pull(slopes))
            goal = goal.after(visits + 2 * columns.pass_cost + _ROW_VISITS * len(margins))
            if goal.is_met(problem.bound(at).gap):
                break
        return w, margins

    def _target(
        self, problem: Problem, at: Evaluation, margins: Floats, goal: Goal
    ) -> tuple[Floats, float]:
        """The minimum of the quadratic model, and the visits that it took.

        Sweeps go over the data unless a Gram matrix looks cheaper.
        """
        curvature, regulariser = self._risk.curvature_of(margins, self.columns), problem.regulariser
        curved = np.count_nonzero(curvature.weights != 0) / len(margins)
        w, gradient, visits = at.w.copy(), problem.data_gradient(at), 0.0
        forcing, patience = 0.0 if self._exact else _FORCING, self._patience(problem, curved)
        if patience > 0:
            quadratic = self._by_columns(self._damped(curvature), at.slopes)
            is_done = minimise(quadratic, regulariser, w, goal, forcing, patience)
            visits = quadratic.visits
            self._spent += visits
            if is_done:
                return w, visits
            gradient = quadratic.gradient()
            del quadratic  # whose copy of the columns makes room for the Gram matrix
        if self._hessian is None or not self._exact:
            self._hessian = self._new_hessian(problem, curvature, curved)
            visits += self.columns.gram_cost
        gram = GramQuadratic(self._hessian, gradient)
        minimise(gram, regulariser, w, goal.after(visits), forcing**2)
        return w, visits + gram.visits

    def _new_hessian(self, problem: Problem, curvature: Curvature, curved: float) -> Floats:
        known, self._known, self._hessian, self._spent = self._known, None, None, 0.0
        if self._exact:
            self.columns.drop_copies()
        if known:
            hessian = self.columns.gram_from(curvature.weights, *known)
        elif curved < _FEW_CURVED and self._risk.only_ramp:
            hessian = curvature.dense()  # with damping on its diagonal, so that it skips flat rows
            hessian.reshape(-1)[:: len(hessian) + 1] += self._damping * self._full_diagonal
        else:
            hessian = self._damped(curvature).dense()
        if problem.quadratic is not None:
            hessian += problem.quadratic.toarray()
        return hessian

    @cached_property
    def _full_diagonal(self) -> Floats:
        """The Hessian's, if no row of a ramp were flat."""
        assert self._risk.only_ramp is not None
        squares = self._risk.design.column_squares(self._risk.only_ramp.ramp.stiffness)
        return squares[self.columns.kept]

    def _patience(self, problem: Problem, curved: float) -> float:
        """The visits that sweeps over the data may still need, before a Gram matrix is cheaper."""
        columns, size = self.columns, len(self.columns.kept)
        if self._hessian is not None or problem.quadratic is not None:
            return 0.0
        if self.is_stuck and size <= LARGEST_GRAM:
            return 0.0
        # With few curved rows it is cheap to form, and sweeps are slow to converge.
        room = _FLAT_ROOM * self._risk.design.nnz + _SMALL_GRAM**2
        if curved < _FEW_CURVED and size <= LARGEST_GRAM and size**2 <= room:
            cost = curved * columns.gram_cost + FACTORISING * size**3
            return 0.0 if size <= _SMALL_GRAM else _PATIENCE * cost
        # It should take no more room than the data, and a move in it should be the cheaper one.
        if size > LARGEST_GRAM or size**2 > min(self._risk.design.nnz, _GRAM_FILL * columns.nnz):
            self._known = None
            return np.inf
        sweeping = (_SWEEPS_A_GRAM if columns.whole else _SWEEPS_A_PART) * columns.pass_cost
        if self._known or columns.gram_cost <= sweeping + _COPYING * columns.nnz * self._exact:
            return 0.0
        # What was spent before hints at what is to come, as along a path.
        return _PATIENCE * columns.gram_cost - self._spent * self._exact / 2

    def _damped(self, curvature: Curvature) -> Curvature:
        if self._exact:
            return curvature
        self._diagonal[:] = np.nan
        # Damping gives a curvature to columns that see only the straight parts of a loss.
        damping = self._damping * self._typical_weight(curvature.weights)
        return replace(curvature, weights=curvature.weights + damping)

    def _by_columns(self, curvature: Curvature, slopes: Floats) -> Any:
        weights = curvature.weights
        if curvature.coupled is None:
            return ColumnQuadratic(self.columns.transposed, weights, slopes, self._diagonal)
        # The Hessian's negative part counts as rows of weight -1.
        added = curvature.coupled.height
        stacked = vstack([self.columns.matrix, curvature.coupled.matrix()], format="csc")
        return ColumnQuadratic(
            design_of(stacked.T),
            np.append(weights, np.full(added, -1.0)),
            np.append(slopes, np.zeros(added)),
            self._diagonal,
        )

    def _typical_weight(self, weights: Floats) -> Floats | float:
        loss = self._risk.only_ramp
        return loss.ramp.stiffness if loss else float(weights.mean()) or 1.0

    def _search(
        self, problem: Problem, at: Evaluation, margins: Floats, target: Floats
    ) -> tuple[Floats, Floats, float]:
        """Backtracks until the objective falls as promised. Returns w, its margins and its risk."""
        w, direction = at.w, target - at.w
        change = self.columns.product(direction)
        promised = problem.data_gradient(at) @ direction
        promised += problem.regulariser.penalty.change(w, target)
        allowed = at.value + problem.beside_risk(w)
        allowed += _ROUNDING * (abs(at.value) + abs(allowed))
        for halvings in range(most_halvings(direction, _HALVINGS)):
            step = 0.5**halvings
            new, moved = w + step * direction if halvings else target, margins + step * change
            value = self._risk.value_of(moved)
            if value + problem.beside_risk(new) <= allowed + _ARMIJO * step * promised:
                self._damping = min(max(self._damping * (10 if halvings else 0.1), 1e-10), 1.0)
                return new, moved, value
        self._damping = 1.0
        return w, margins, at.value
