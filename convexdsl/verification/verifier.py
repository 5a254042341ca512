"""Puts the point, the multipliers and the claims of an answer to the test, in that order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from convexdsl.api.compiled import Compiled
from convexdsl.api.tables import number
from convexdsl.checking import Assessment, Outcome
from convexdsl.checking.optimality import feasibility
from convexdsl.checking.plans import objective_floor, plan_feasibility
from convexdsl.program import Program
from convexdsl.settings import Settings
from convexdsl.verification.claim import Claim, read_claim
from convexdsl.verification.point import Point
from convexdsl.verification.prices import Prices
from convexdsl.verification.proofs import Prover, Solve
from convexdsl.verification.verdict import Condition, Failure, Verification

_WITHOUT_OPTIMUM = ("infeasible", "unbounded")
_SETTLED = ("optimal", *_WITHOUT_OPTIMUM)


def verify(
    compiled: Compiled,
    program: Program,
    document: Any,
    source: str,
    solve: Solve,
    settings: Settings,
) -> Verification:
    """`program` is the compiled one or its relaxation, and `source` names the answer."""
    form = compiled.answer(np.zeros(program.columns), None, None)
    claim = read_claim(document, form, source)
    if claim.variables is None:
        return Verification((_no_point(claim, solve(program, settings)),))
    point = Point(compiled, program, claim.variables, settings.tol)
    prices = Prices(program, point, claim, source)
    prover = Prover(program, point, solve, settings)
    if not prover.added.are_determined:
        point.evaluate(prover.x)
    verifier = _Verifier(compiled, program, point, prover, settings.tol)
    if point.failures:
        verdict = verifier.undeclared()
    else:
        verdict = verifier.continuous(prices) if program.integer is None else verifier.integer()
    failures = [
        *verdict.failures,
        *_false_status(claim, verdict),
        *verifier.figures(claim, verdict),
    ]
    failures.sort(key=lambda failure: get_args(Condition).index(failure.condition))
    return replace(verdict, failures=tuple(failures))


def _no_point(claim: Claim, solved: Outcome) -> Failure:
    message = f"the answer says {claim.status}, and has no point"
    if solved.status in _SETTLED:
        truth = "has an optimum" if solved.status == "optimal" else f"is {solved.status}"
        agrees = solved.status == claim.status
        message += (
            f"; the problem is indeed {claim.status}" if agrees else f", but the problem {truth}"
        )
    return Failure("claim", "status", None, message)


def _false_status(claim: Claim, verdict: Verification) -> Iterator[Failure]:
    if claim.status == "infeasible" and verdict.feasible:
        yield Failure("claim", "status", None, "the answer says infeasible, of a feasible point")
    if claim.status == "unbounded" and verdict.dual_objective is not None:
        yield Failure("claim", "status", None, "the answer says unbounded, but there is a bound")


class _Verifier:
    def __init__(
        self, compiled: Compiled, program: Program, point: Point, prover: Prover, tol: float
    ) -> None:
        self._compiled, self._program, self._point = compiled, program, point
        self._prover, self._tol = prover, tol

    def undeclared(self) -> Verification:
        """A point that breaks its declarations is not optimal; its rows are judged where it is."""
        free = np.full(self._program.columns, np.inf)
        found = feasibility(
            replace(self._program, lower=-free, upper=free), self._prover.x, self._tol
        )
        failures = [*self._point.failures, *self._point.row_failures(self._program, found)]
        return self._of_point(failures, False, None, None)

    def continuous(self, prices: Prices) -> Verification:
        program, prover = self._program, self._prover
        alone = prover.by_given_alone(prices.duals) if prices.given else None
        found = alone or prover.by_own_bound()
        rows = [*self._point.row_failures(program, feasibility(program, found.x, self._tol))]
        # A certificate is held to a tighter tolerance than a point is, so it goes first.
        status = "optimal" if alone else prover.solved.status
        accepted = found.optimal and status not in _WITHOUT_OPTIMUM
        is_bound = accepted or (status == "optimal" and found.dual_excess <= 1)
        bound = found.bound if accepted else found.dual_objective if is_bound else None
        verdict = self._of_point(rows, accepted, found.objective, bound)
        if not (prices.given and verdict.feasible):
            return verdict
        failures = self._of_prices(prices, found, alone or prover.by_given(prices.duals, found))
        if accepted:
            is_wrong = any(failure.condition != "claim" for failure in failures)
            verdict = replace(verdict, multipliers="wrong" if is_wrong else "right")
        return replace(verdict, failures=(*verdict.failures, *failures))

    def integer(self) -> Verification:
        """Prices with the integers fixed prove nothing of the plan, so they are not judged."""
        found = plan_feasibility(self._program, self._prover.x, self._tol)
        rows = [*self._point.row_failures(self._program, found)]
        judged, bound = self._prover.by_search(), self._prover.solved.dual_objective
        return self._of_point(rows, judged.status == "optimal", judged.objective, bound)

    def figures(self, claim: Claim, verdict: Verification) -> Iterator[Failure]:
        """A claimed figure and ours may each be off by the tolerance."""
        sense, objective = self._compiled.sense, verdict.objective
        if objective is None:
            return
        allowance = 2 * self._tol * self._size(objective)
        if claim.objective is not None and (error := abs(claim.objective - objective)) > allowance:
            said, truth = number(claim.objective, 10), number(objective, 10)
            message = f"the answer says that the objective is {said}, but it is {truth}"
            yield Failure("claim", "objective", error, message)
        if claim.dual_objective is None or not verdict.feasible:
            return
        best = sense * objective
        if not verdict.point_is_optimal and self._prover.solved.status == "optimal":
            best = min(best, self._prover.solved.objective or 0.0)
        if (error := sense * claim.dual_objective - best) > allowance:
            said, reached = number(claim.dual_objective, 10), number(sense * best, 10)
            message = f"the dual objective {said} is no bound: a point has {reached}"
            yield Failure("claim", "dual_objective", error, message)

    def _of_point(
        self, failures: list[Failure], accepted: bool, value: float | None, bound: float | None
    ) -> Verification:
        """`value` and `bound` are the program's. Outside a domain the objective has no value."""
        objective, dual = (
            None if v is None else self._compiled.sense * v + 0.0 for v in (value, bound)
        )
        written = self._point.answer.objective
        if not accepted and (written is not None or any(f.condition == "domain" for f in failures)):
            objective = written
        verdict = Verification(
            tuple(failures),
            not failures,
            accepted and not failures,
            objective=objective,
            dual_objective=dual,
        )
        if failures:
            return verdict
        if objective is not None and dual is not None:
            gap = abs(objective - dual)
            verdict = replace(verdict, gap=gap, relative_gap=gap / self._size(objective))
        return verdict if accepted else replace(verdict, failures=(self._gap(verdict),))

    def _size(self, objective: float) -> float:
        return abs(objective) + objective_floor(self._program)

    def _gap(self, verdict: Verification) -> Failure:
        status = self._prover.solved.status
        if status in _WITHOUT_OPTIMUM:
            message = f"the problem is {status}"
        elif verdict.relative_gap is None:
            message = f"no bound on the objective was found: the solve for one ends {status}"
        elif verdict.relative_gap <= self._tol:
            message = "the point's violations are small, but worth more than the tolerance"
        else:
            message = f"the objective is {number(verdict.gap, 3)} from the bound"
        return Failure("gap", "objective", verdict.gap, message)

    def _of_prices(self, prices: Prices, own: Assessment, given: Assessment) -> list[Failure]:
        failures = [*prices.failures(given, self._tol), *prices.stationarity(given)]
        if given.optimal or not own.optimal:
            return failures
        failures += prices.differences(self._compiled.answer(own.x, own.y, own.z), own, self._tol)
        if all(failure.condition == "claim" for failure in failures):
            gap = abs(given.objective - given.dual_objective)
            message = f"the multipliers leave a gap of {number(gap, 3)}"
            failures.append(Failure("gap", "multipliers", gap, message))
        return failures
