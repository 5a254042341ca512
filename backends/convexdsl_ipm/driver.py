"""Iterates until the referee accepts an answer, a limit is reached, or progress ends."""

from collections.abc import Callable
from enum import Enum, auto
from math import isfinite

import numpy as np

from convexdsl.backend import Progress, Referee, Reformulation
from convexdsl.cores import usable_threads
from convexdsl.program import Floats, Program
from convexdsl_ipm.cones.protocol import Breakdown
from convexdsl_ipm.leads import Leads
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.scaling import Scaled, choose_units, scale
from convexdsl_ipm.stepper import Stepper
from convexdsl_ipm.strategy import Strategy
from convexdsl_ipm.vectors import peak
from convexdsl_ipm.watch import Watch

# An iteration predicted to take fewer nanoseconds than this is worth spending on more digits.
_CHEAP = 7e4
_SLOW = 2e7  # and one that takes more would keep Ctrl-C waiting
_MORE_DIGITS = 1e-4
_MARGIN = 0.7  # of the tolerance, so that the checker seldom refuses what the cheap test passed


class Ending(Enum):
    SETTLED = auto()
    RAY = auto()  # accepted, and in need of a feasible point
    REFUTED = auto()  # a Farkas vector was accepted
    LIMIT = auto()
    STALLED = auto()
    SUSPECT = auto()  # stalled, with the dual objective running far above the primal one


class Run:
    """Solves `way.program`, and offers what it finds for the program that `way` leads back to."""

    def __init__(
        self,
        way: Reformulation,
        referee: Referee,
        strategy: Strategy,
        offer: Callable[[Floats, Floats], bool] | None = None,
    ) -> None:
        """An optimum goes to `offer`, if it is wanted as something other than a solution."""
        self._referee, self._accepts = referee, offer or referee.offer_solution
        scaled, self._stepper = self._prepare(way.program, strategy)
        self._scaled = scaled
        self._way, self._unit = way.then(scaled), scaled.objective_unit
        largest_cost = max(peak(way.program.cost), peak(way.program.quadratic.data))
        self._has_objective = bool(largest_cost)
        # An objective this small counts as zero: the checker's floor, or less in small units.
        self._objective_floor = 0.01 * min(1, min(1, largest_cost) / self._unit)
        self._goal = self._enough = _MARGIN * referee.settings.tol
        self._cheap = self._stepper.iteration_cost < _CHEAP
        # The errors at which to polish, the next one last.
        self._polish_at = [self._goal] if strategy.polish_cones or not way.program.sets else []
        if self._cheap or (strategy.seek_zeros and self._polish_at):
            self._goal *= _MORE_DIGITS
            self._polish_at.insert(0, self._goal)
        self._watch, self._leads = Watch(self._stepper.iterate), Leads()

    def _prepare(self, program: Program, strategy: Strategy) -> tuple[Scaled, Stepper]:
        scaled = scale(program, choose_units(program, strategy.trust_units))
        threads = usable_threads(self._referee.settings.threads)
        return scaled, Stepper(scaled.program, threads, strategy)

    def last_x(self) -> Floats:
        """Where the iterations ended, in the variables of the program that was given."""
        return self._scaled.ray(self._stepper.iterate.x)

    def finish(self) -> Ending:
        self._referee.if_cut_off(lambda: self._offer(*self._watch.best))
        try:
            is_slow = self._stepper.iteration_cost > _SLOW
            ending = self._referee.shield(self._iterate) if is_slow else self._iterate()
        except Breakdown:
            ending = Ending.STALLED
        if ending in (Ending.STALLED, Ending.LIMIT):
            is_solved = self._offer(*self._watch.best)
            ending = Ending.SETTLED if is_solved else self._follow_leads() or ending
        if ending is Ending.STALLED and self._has_objective and self._watch.looks_infeasible():
            return Ending.SUSPECT
        return ending

    def running_off(self) -> bool:
        return self._watch.running_off()

    def may_never_meet(self) -> bool:
        """Whether the constraints may only come arbitrarily close, which a polyhedron's cannot."""
        return bool(self._way.program.sets) and self._watch.feasible_only_in_the_limit()

    def may_miss_optimum(self, ending: Ending) -> bool:
        certified = ending in (Ending.RAY, Ending.REFUTED)
        # Over a polyhedron, a bounded linear or quadratic objective always attains its optimum.
        attained = ending is Ending.SETTLED and not self._way.program.sets
        return self._has_objective and not (certified or attained) and self.running_off()

    def _start(self) -> None:
        self._stepper.start()

    def _iterate(self) -> Ending:
        stepper, referee, point = self._stepper, self._referee, self._stepper.iterate
        self._start()
        measures = stepper.measure()
        while True:
            error = self._error(measures)
            if not isfinite(error):
                return Ending.STALLED
            self._watch.record(measures, error)
            if self._offer_polished(measures, error):
                return Ending.SETTLED
            goal = self._enough if self._watch.crawling() else self._goal
            if error <= goal and self._offer(point.x, point.y):
                return Ending.SETTLED
            if ending := self._offer_certificates(measures):
                return ending
            if referee.must_stop():
                return Ending.LIMIT
            if self._watch.stalled(self._goal):
                return Ending.STALLED
            step = stepper.step(measures)
            measures = stepper.measure()
            referee.count(1, self._progress(measures, step))

    def _progress(self, measures: Measures, step: float) -> Progress:
        objectives = self._unit * measures.objective, self._unit * measures.dual_objective
        return Progress(*objectives, measures.relative_primal, measures.relative_dual, step)

    def _error(self, measures: Measures) -> float:
        """The checker's test of the gap, which scaling leaves alone, and the relative residuals."""
        primal, dual = measures.relative_primal, measures.relative_dual
        if not self._has_objective:
            return primal
        gap = abs(measures.objective - measures.dual_objective) + measures.hidden
        return max(gap / (abs(measures.objective) + self._objective_floor), primal, dual)

    def _offer_polished(self, measures: Measures, error: float) -> bool:
        waiting = [level for level in self._polish_at if error > level]
        if waiting == self._polish_at or not (self._has_objective and self._stepper.can_polish):
            return False
        self._polish_at = waiting
        point, polished = self._stepper.polished(measures, 3 if self._cheap else 1)
        # A right guess leaves rounding alone. An early one that leaves more is not worth having.
        allowed = self._goal if error <= self._goal else min(self._goal, _MORE_DIGITS * error)
        return self._error(polished) <= allowed and self._offer(point.x, point.y)

    def _offer(self, x: Floats, y: Floats) -> bool:
        x, y = self._way.solution(x, y if self._has_objective else np.zeros_like(y))
        return self._accepts(x, y)

    def _offer_certificates(self, measures: Measures) -> Ending | None:
        is_ripe = (
            self._leads.note(measures, self._stepper.iterate) or self._watch.growth_has_ended()
        )
        return self._follow_leads() if is_ripe else None

    def _follow_leads(self) -> Ending | None:
        if self._leads.offer_farkas(self._way, self._referee):
            return Ending.REFUTED
        return Ending.RAY if self._leads.offer_ray(self._way, self._referee) else None
