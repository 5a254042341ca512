"""Runs a backend, checks what it offers, and states the status."""

import sys
from collections.abc import Callable
from dataclasses import replace
from math import inf
from time import perf_counter
from typing import TypeVar

import numpy as np

from convexdsl.backend import Backend, Progress
from convexdsl.checking.certificates import check_farkas, check_ray
from convexdsl.checking.findings import NO_REMAINDER, Assessment, Remainder
from convexdsl.checking.optimality import assess_quickly, feasibility
from convexdsl.checking.outcome import Outcome, Status
from convexdsl.checking.plans import Plan, check_plan, objective_floor
from convexdsl.cores import using_threads
from convexdsl.heap import in_huge_pages, prefer_huge_pages
from convexdsl.interruption import INTERRUPTED, OutOfTime, promptly
from convexdsl.program import Floats, Program
from convexdsl.settings import Settings

Log = Callable[[int, Progress], None]
T = TypeVar("T")

# A point whose errors are within this many tolerances is `inaccurate`; a worse one, `unknown`.
_NEAR = 1e4
_SMALL = 10_000
_WORTH_HUGE_PAGES = 5_000
_PAST_SMALL_PAGES = 200_000  # compiling this much has touched those that a spacer would skip


def judge(
    program: Program, backend: Backend, settings: Settings, log: Log | None = None
) -> Outcome:
    """`log` is called with each iteration's number and progress. Ctrl-C counts as a limit."""
    referee = (_Referee if program.integer is None else _IntegerReferee)(program, settings, log)
    size = len(program.matrix.data) + len(program.quadratic.data) + program.rows

    def solve() -> None:
        with using_threads(settings.threads):
            backend.solve(program, referee)

    try:
        if size >= getattr(backend, "long_calls_from", _SMALL):
            referee.shield(solve)
        elif size >= _PAST_SMALL_PAGES:
            prefer_huge_pages()
            solve()
        elif size >= _WORTH_HUGE_PAGES:
            in_huge_pages(solve)
        else:
            backend.solve(program, referee)
    except OutOfTime:
        referee.last_offer()
    except KeyboardInterrupt:
        referee.interrupted = True
        referee.warn(INTERRUPTED)
        referee.last_offer()
    finally:
        referee.if_cut_off(lambda: None)  # lets go of the backend's arrays
    return referee.outcome()


class _Referee:
    def __init__(self, program: Program, settings: Settings, log: Log | None) -> None:
        self.settings = settings
        self.interrupted = self._is_shielded = False
        self.last_offer: Callable[[], object] = lambda: None
        self._program = program
        self._log = log
        self._started = perf_counter()
        self._verify_seconds = 0.0
        self._iterations = 0
        self._warnings: list[str] = []
        self._best: Assessment | None = None
        self._feasible: Floats | None = None
        self._farkas: Floats | None = None
        self._ray: Floats | None = None

    def offer_solution(self, x: Floats, y: Floats) -> bool:
        return self.offer_with_remainder(x, y, NO_REMAINDER)

    def offer_with_remainder(self, x: Floats, y: Floats, rest: Remainder) -> bool:
        x, y = _vector(x, self._program.columns), _vector(y, self._program.rows)
        found = self._timed(lambda: assess_quickly(self._program, x, y, self.settings.tol, rest))
        is_optimal = found.optimal
        # A later optimal point replaces an earlier one: it is the polished or the tighter one.
        best = self._best
        if is_optimal or best is None or found.excess <= best.excess or found.refutes(best):
            self._best = found
        if found.primal_excess <= 1 and self._feasible is None:
            self._feasible = found.x
        return is_optimal

    def offer_feasible(self, x: Floats) -> bool:
        x = _vector(x, self._program.columns)
        found = self._timed(lambda: feasibility(self._program, x, self.settings.tol))
        if found.excess <= 1:
            self._feasible = found.x
        return found.excess <= 1

    def offer_farkas(self, y: Floats) -> bool:
        y = _vector(y, self._program.rows)
        proof = self._timed(lambda: check_farkas(self._program, y))
        if proof is not None:
            self._farkas = proof
        return proof is not None

    def offer_ray(self, direction: Floats) -> bool:
        direction = _vector(direction, self._program.columns)
        proof = self._timed(lambda: check_ray(self._program, direction))
        if proof is not None:
            self._ray = proof
        return proof is not None

    def offer_bound(self, bound: float) -> bool:
        return False  # a continuous program's bound comes from its multipliers

    def count(self, iterations: int = 1, progress: Progress | None = None) -> None:
        self._iterations += iterations
        if self._log and progress:
            self._log(self._iterations, progress)

    def must_stop(self) -> bool:
        return self.interrupted or self.iterations_left() <= 0 or self.seconds_left() <= 0

    def reach_limit(self) -> None:
        self.settings = replace(self.settings, max_iter=self._iterations)

    def shield(self, work: Callable[[], T]) -> T:
        if self._is_shielded or sys.getprofile():  # a profiler follows one thread
            return work()
        self._is_shielded = True
        try:
            seconds = None if self.settings.time_limit is None else max(self.seconds_left(), 0)
            return promptly(lambda: in_huge_pages(work), seconds)
        finally:
            self._is_shielded = False

    def if_cut_off(self, offer: Callable[[], object]) -> None:
        self.last_offer = offer

    def iterations_left(self) -> float:
        most = self.settings.max_iter
        return inf if most is None else most - self._iterations

    def seconds_left(self) -> float:
        limit = self.settings.time_limit
        return inf if limit is None else limit - (perf_counter() - self._started)

    def withdraw(self, reason: str) -> None:
        self._feasible = None
        if self._best and self._best.optimal:
            self._best = replace(self._best, primal_excess=2.0)
            self.warn(reason)

    def warn(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.append(message)

    def outcome(self) -> Outcome:
        status, best = self._status(), self._best
        outcome = Outcome(status, self._iterations, warnings=tuple(self._warnings))
        outcome.verify_seconds = self._verify_seconds
        outcome.solve_seconds = perf_counter() - self._started - self._verify_seconds
        if status == "infeasible":
            outcome.farkas = self._farkas
        elif status == "unbounded":
            outcome.x, outcome.ray = self._feasible, self._ray
        elif best is not None and (best.primal_excess < inf or np.isfinite(best.x).all()):
            outcome.x, outcome.y, outcome.z = best.x, best.y, best.z
            outcome.objective, outcome.dual_objective = best.objective, best.bound
            outcome.gap = abs(best.objective - best.bound)
            outcome.relative_gap = best.relative_gap
            outcome.primal_residual = best.primal_residual
            outcome.dual_residual = best.dual_residual
        return outcome

    def _status(self) -> Status:
        # A certificate is held to a tighter tolerance than a point is, so it goes first.
        if self._farkas is not None:
            return "infeasible"
        if self._ray is not None and self._feasible is not None:
            return "unbounded"
        excess = self._best.excess if self._best and self._ray is None else inf
        if excess <= 1:
            return "optimal"
        if self.must_stop():
            return "limit"
        return "inaccurate" if excess <= max(_NEAR, _NEAR * 1e-6 / self.settings.tol) else "unknown"

    def _timed(self, check: Callable[[], T]) -> T:
        started = perf_counter()
        result = check()
        self._verify_seconds += perf_counter() - started
        return result


class _IntegerReferee(_Referee):
    """Proves each plan feasible, and holds the best one against the search's own bound."""

    _plan: Plan | None = None
    _claimed_bound = -inf

    def offer_solution(self, x: Floats, y: Floats) -> bool:
        plan = self._keep(x, _vector(y, self._program.rows))
        return plan is not None and plan.y is not None

    def offer_feasible(self, x: Floats) -> bool:
        return self._keep(x, None) is not None

    def offer_bound(self, bound: float) -> bool:
        self._claimed_bound = bound
        return self._status() in ("optimal", "infeasible")

    def outcome(self) -> Outcome:
        outcome, plan = replace(super().outcome(), nodes=self._iterations), self._plan
        if outcome.status in ("infeasible", "unbounded"):
            return outcome
        bound = self._bound()
        outcome = replace(outcome, dual_objective=bound if bound > -inf else None)
        if plan is None:
            return outcome
        if bound > -inf:
            outcome = replace(outcome, gap=plan.objective - bound, relative_gap=self._gap(plan))
        return replace(outcome, **vars(plan))

    def _keep(self, x: Floats, y: Floats | None) -> Plan | None:
        x, tol, best = _vector(x, self._program.columns), self.settings.tol, self._plan
        plan = self._timed(lambda: check_plan(self._program, x, y, tol))
        if plan is None:
            return None
        # A plan that was solved again is the cleaner one, even at a slightly higher cost.
        margin = 0 if plan.y is None else tol * self._size(plan)
        if best is None or plan.objective < best.objective + margin:
            self._plan, self._feasible = plan, plan.x
        return plan

    def _size(self, plan: Plan) -> float:
        return abs(plan.objective) + objective_floor(self._program)

    def _bound(self) -> float:
        """The search's, unless a ray or a plan refutes it."""
        bound, plan = self._claimed_bound, self._plan
        if plan is None:
            return bound
        if self._ray is None and bound <= plan.objective + self.settings.tol * self._size(plan):
            return min(bound, plan.objective)
        return -inf

    def _gap(self, plan: Plan) -> float:
        return (plan.objective - self._bound()) / self._size(plan)

    def _status(self) -> Status:
        status, plan = super()._status(), self._plan
        if status in ("infeasible", "unbounded"):
            return status
        if plan is None:
            return "infeasible" if self._claimed_bound == inf else status
        if self._gap(plan) <= self.settings.search_gap:
            return "optimal"
        return "inaccurate" if status == "unknown" and self._gap(plan) < inf else status


def _vector(values: Floats, length: int) -> Floats:
    """No check changes or keeps the vector that it is given."""
    vector = np.asarray(values, dtype=np.float64)
    if vector.shape != (length,):
        raise ValueError(f"a backend offered an array of shape {vector.shape}, not ({length},)")
    return vector
