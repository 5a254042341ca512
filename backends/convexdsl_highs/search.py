"""Integer programs: HiGHS's branch and cut, repeated where its tolerance let a plan leak.

HiGHS takes 1e-7 for zero, so x ≤ 1e9·b can pass it with x = 100 and b "zero". Its bound is still
valid then, but no rounded plan reaches it. So the search is run again at a finer tolerance, and
after that on each side of the leaking column.
"""

from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from math import inf
from time import perf_counter

import numpy as np

from convexdsl.auxiliary import without_objective
from convexdsl.backend import Progress, Referee, Reformulation
from convexdsl.checking.optimality import feasibility
from convexdsl.checking.plans import objective_floor, with_integers_fixed
from convexdsl.checking.products import transposed_product
from convexdsl.program import Floats, Program
from convexdsl_highs import linear
from convexdsl_highs.run import SMALLEST_ENTRY, Found, Run, Status, cost_scale, scaled_entries

_USUAL_TOLERANCE, _FINE_TOLERANCE = 1e-6, 1e-9
_MOST_RUNS = 200
_PRICING_SECONDS = 0.2  # the continuous columns are solved again even when time is up
_LOG_SECONDS = 1.0


@dataclass(frozen=True, order=True)
class _Part:
    """The program within tighter bounds, and a bound on its objective."""

    bound: float
    program: Program = field(compare=False)
    tolerance: float = field(default=_FINE_TOLERANCE, compare=False)


class Search:
    def __init__(self, way: Reformulation, referee: Referee) -> None:
        self._way, self._referee = way, referee
        self._open = [_Part(-inf, way.program, _USUAL_TOLERANCE)]
        self._closed_bound = inf
        self._seen = Found()
        self._logged_at = perf_counter()

    def finish(self) -> None:
        self._warn_of_lost_entries()
        for _ in range(_MOST_RUNS):
            if not self._open or self._referee.must_stop():
                return
            part = heappop(self._open)
            found = self._run(part)
            if found.status in (Status.kUnbounded, Status.kUnboundedOrInfeasible):
                self._settle_endless()
                return
            if found.x is not None:
                self._price(found.x)
            part = replace(part, bound=max(part.bound, found.bound))
            bound = self._overall(part.bound)
            if self._referee.offer_bound(bound):
                if bound == inf:
                    self._certify_infeasible()
                return
            self._divide(part, found)

    def _overall(self, bound: float) -> float:
        """The bound on the whole program, given that of the part in hand."""
        return min(bound, self._closed_bound, *(part.bound for part in self._open[:1]))

    def _run(self, part: _Part) -> Found:
        referee, program = self._referee, part.program
        gap = referee.settings.search_gap
        options = {
            "mip_rel_gap": gap,
            "mip_abs_gap": gap * objective_floor(program) * cost_scale(program),
            "mip_feasibility_tolerance": part.tolerance,
            "mip_max_nodes": int(min(referee.iterations_left(), linear.LARGEST_COUNT)),
            "threads": referee.settings.threads or 0,
        }
        self._seen = Found()
        return Run(program, options).finish(
            referee.seconds_left(), lambda found: self._watch(part, found)
        )

    def _watch(self, part: _Part, found: Found) -> None:
        """Hands over each incumbent and bound at once, since the search may be cut off."""
        seen, self._seen = self._seen, found
        if found.x is not None and found.x is not seen.x:
            self._referee.offer_feasible(linear.original_point(self._way, found.x))
        bound = self._overall(max(part.bound, found.bound))
        self._referee.offer_bound(bound)
        progress = None
        is_news = found.objective != seen.objective or found.status != seen.status
        if is_news or perf_counter() > self._logged_at + _LOG_SECONDS:
            progress, self._logged_at = Progress(found.objective, bound, 0, 0, 0), perf_counter()
        self._referee.count(max(found.steps - seen.steps, 0), progress)

    def _price(self, x: Floats) -> None:
        """Solves for the continuous columns again, with the others rounded and fixed."""
        fixed = with_integers_fixed(self._way.program, x)
        for options in linear.ACCURACIES:
            seconds = max(self._referee.seconds_left(), _PRICING_SECONDS)
            found = linear.simplex(fixed, self._referee, options, seconds)
            if found.status != Status.kOptimal or found.x is None or found.y is None:
                return
            if self._referee.offer_solution(*self._way.solution(found.x, found.y)):
                return

    def _divide(self, part: _Part, found: Found) -> None:
        """Goes on with a part whose best plan did not survive rounding, or else closes it."""
        parts = []
        if found.status == Status.kOptimal and found.x is not None:
            parts = [replace(part, program=half) for half in _halves(part.program, found.x)]
        if part.tolerance > _FINE_TOLERANCE and found.status != Status.kInfeasible:
            parts = [replace(part, tolerance=_FINE_TOLERANCE)]
        for smaller in parts:
            heappush(self._open, smaller)
        if not parts:
            self._closed_bound = min(self._closed_bound, part.bound)

    def _settle_endless(self) -> None:
        """With rational data, a ray of the relaxation and any one plan make it unbounded."""
        program = self._way.program
        relaxed = replace(self._way, program=replace(program, integer=None))
        linear.prove_ray(relaxed, self._referee, Found())
        options = {"threads": self._referee.settings.threads or 0}
        found = Run(without_objective(program), options).finish(self._referee.seconds_left())
        if found.x is not None:
            self._referee.offer_feasible(linear.original_point(self._way, found.x))
        elif found.status == Status.kInfeasible:
            self._referee.offer_bound(inf)
            self._certify_infeasible()

    def _certify_infeasible(self) -> None:
        """There is a certificate only if the relaxation is infeasible too."""
        tol = self._referee.settings.tol
        relaxed = without_objective(replace(self._way.program, integer=None))
        found = linear.simplex(relaxed, self._referee, {}, self._referee.seconds_left())
        if found.status != Status.kOptimal:
            linear.prove_infeasible(replace(self._way, program=relaxed), self._referee, found)
        elif found.x is not None and feasibility(relaxed, found.x, tol).excess <= 1:
            self._referee.warn("only integrality is at fault: the relaxation is feasible")

    def _warn_of_lost_entries(self) -> None:
        if lost := np.count_nonzero(np.abs(scaled_entries(self._way.program)) <= SMALLEST_ENTRY):
            self._referee.warn(
                f"the search and its bound ignore coefficients of {SMALLEST_ENTRY:g} or less, "
                f"of which the constraints have {lost}"
            )


def _halves(program: Program, x: Floats) -> list[Program]:
    """The two sides of the column whose rounding moves a row most; none if x is integral."""
    sizes = transposed_product(program.matrix, np.zeros(program.rows))[2] + np.abs(program.cost)
    leaks = np.abs(x - np.rint(x)) * sizes * program.integer * (program.lower < program.upper)
    if not leaks.any():
        return []
    column = leaks.argmax()
    # x may lie just outside its bounds, and each half must be smaller than the whole.
    cut = np.clip(np.floor(x[column]), program.lower[column], program.upper[column] - 1)
    lower, upper = program.lower.copy(), program.upper.copy()
    upper[column], lower[column] = np.floor(cut), np.floor(cut) + 1
    return [replace(program, upper=upper), replace(program, lower=lower)]
