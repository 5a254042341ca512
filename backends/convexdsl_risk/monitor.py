"""The loop that all methods share: termination, limits, progress and the log."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from convexdsl.backend import Progress, Referee
from convexdsl.program import Floats
from convexdsl_risk.balancing import balanced, is_balanced, trivial
from convexdsl_risk.deadline import Deadline, Trial
from convexdsl_risk.problem import Bound, Problem
from convexdsl_risk.risk import Evaluation

Offer = Callable[[Bound], bool]  # gives a bound to the checker, and returns the verdict

_SAFETY = 0.9  # of the tolerance, as room for the checker's rounding
_AFTER_REFUSAL = 0.1
_NEARLY = 10  # a residual within this many tolerances is the checker's to judge
_PROGRESS = 0.99
_SETTLING = 1  # idle iterations
_OBJECTIVE_FLOOR = 1e-4
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Allowance:
    """How long a method may go on, besides the user's limits."""

    idle_iterations: float  # in a row, that lower neither the gap nor the objective
    iterations: float = inf  # unless the user sets a limit
    trial: Trial | None = None  # if another solver is waiting to take over


class Monitor:
    """A method reports each iteration here, and returns as soon as it is told to."""

    def __init__(
        self, problem: Problem, referee: Referee, offer: Offer, allowance: Allowance
    ) -> None:
        self.settings = referee.settings
        self.accepted = False
        self.latest: Bound
        self._problem, self._referee, self._offer = problem, referee, offer
        self._allowance = allowance
        self._deadline = Deadline(allowance.trial)
        self._best: Bound | None = None
        self._offered: Bound | None = None
        self._refused_gap = self._least_gap = self._least_objective = inf
        self._iterations = self._idle = 0
        self._has_estimated = False  # whether the checker has seen a gap that may be no bound

    @property
    def wanted_gap(self) -> float:
        """What the next offer needs."""
        size = abs(self.latest.objective) + _OBJECTIVE_FLOOR * self.settings.tol
        return min(_SAFETY * self.settings.tol * size, _AFTER_REFUSAL * self._refused_gap)

    @property
    def is_flagging(self) -> bool:
        """Whether the method is half way to being stopped for want of progress."""
        return 2 * self._idle > self._allowance.idle_iterations

    def report(self, at: Evaluation, step: float = 1.0, multipliers: Floats | None = None) -> bool:
        """Records an iteration, the first being the start, and returns whether to stop."""
        return self.report_bound(self._problem.bound(at, multipliers), step)

    def report_bound(self, bound: Bound, step: float = 1.0) -> bool:
        self.latest = bound
        self._count(bound, step)
        self._deadline.note(bound.gap, self.wanted_gap)
        if self._best is not None and _refutes(bound, self._best):
            self._best, self._refused_gap = None, inf
        if self._best is None or bound.gap <= self._best.gap:
            self._best = bound
        if bound.gap <= self.wanted_gap < inf:
            self._try_to_prove(bound)
            self._refused_gap = max(bound.gap, _AFTER_REFUSAL**2 * self.wanted_gap)
        elif self._is_held_up_by_rounding(bound):
            self._try_to_prove(bound)
        return self.accepted or self._stalled(bound) or self.must_stop()

    def hand_over(self) -> None:
        """Another method goes on, and is not to be judged by the progress of the last."""
        self._least_gap, self._least_objective, self._idle = inf, inf, 0

    def must_stop(self) -> bool:
        """For long stretches between reports."""
        return self._deadline.is_past() or self._referee.must_stop()

    @np.errstate(all="ignore")
    def finish(self) -> None:
        """Offers the best point, with a gap that is a true one or else with a warning."""
        if self.accepted or self._best is None:
            return
        is_last = self._allowance.trial is None or self._referee.must_stop()
        if self._best is not self._offered:
            # Balancing can cost more than the attempt did, and the next solver has no use for it.
            bound = balanced(self._problem, self._best) if is_last else self._best
            if not is_balanced(bound) and bound.gap > _NEARLY * self.wanted_gap:
                bound = trivial(self._problem, bound) or bound
            self._submit(bound)
        if is_last and self._has_estimated and not self.accepted:
            self._referee.warn("the dual point is infeasible, so the gap is only an estimate")

    def _is_held_up_by_rounding(self, bound: Bound) -> bool:
        """A large intercept's last digit leaves a residual that only balancing can remove."""
        is_settled = abs(bound.objective - self._least_objective) <= self.wanted_gap
        return self._idle == _SETTLING and is_settled and bound.gap <= 3 * bound.doubt < inf

    def _try_to_prove(self, bound: Bound) -> None:
        proof = balanced(self._problem, bound)
        if proof.gap <= self.wanted_gap / _SAFETY:
            self._offered = bound
            self._submit(proof)

    def _submit(self, bound: Bound) -> None:
        self._has_estimated |= not is_balanced(bound)
        self.accepted = self._offer(bound)

    def _count(self, bound: Bound, step: float) -> None:
        done, residual = int(self._best is not None), bound.sums.worst_residual
        figures = bound.objective, bound.dual_objective, bound.infeasibility, residual
        self._referee.count(done, Progress(*figures, step))
        self._iterations += done
        if self.settings.max_iter is None and self._iterations >= self._allowance.iterations:
            self._referee.reach_limit()

    def _stalled(self, bound: Bound) -> bool:
        lower = bound.objective < self._least_objective - self.wanted_gap
        self._idle += 1
        if lower or bound.gap < _PROGRESS * self._least_gap:
            self._idle, self._least_gap = 0, bound.gap
            self._least_objective = min(self._least_objective, bound.objective)
        return self._idle > self._allowance.idle_iterations


def _refutes(bound: Bound, earlier: Bound) -> bool:
    """A residual on a variable that is still near zero makes a gap look far smaller than it is."""
    is_lower = bound.objective < earlier.objective - earlier.gap - _ROUNDING * abs(bound.objective)
    return is_lower and bool(earlier.sums.residual) and bound.multipliers is None
