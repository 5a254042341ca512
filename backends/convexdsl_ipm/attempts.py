"""Takes a conic program through presolve and as many runs as its verdict needs."""

from collections.abc import Callable
from dataclasses import replace

from convexdsl.auxiliary import least_violation, steepest_ray, without_objective
from convexdsl.backend import Referee, Reformulation
from convexdsl.program import Floats, Program
from convexdsl_ipm.balancing import balanced
from convexdsl_ipm.driver import Ending, Run
from convexdsl_ipm.presolve import presolve
from convexdsl_ipm.semidefinite import choose_sides, decompose, has_blocks
from convexdsl_ipm.strategy import STRATEGIES, Strategy
from convexdsl_ipm.threads import threads_for_blocks

_LARGE, _DENSE = 100_000, 20  # entries in all, and for each row and column
_NEVER_MEET = "the violation falls only as the variables grow: no point may be feasible"
_NOT_ATTAINED = "the variables keep growing as the value improves: no optimum may exist"


class Attempts:
    def __init__(self, cones: Reformulation, referee: Referee) -> None:
        self._cones, self._referee = cones, referee
        self._may_never_meet = False  # some run's violation fell only as its iterate grew
        self._tried_least_violation = self._tried_steepest_ray = False

    def make(self, strategy: Strategy) -> Ending:
        referee = self._referee
        cones = self._cones.then(decompose(self._cones.program, strategy.overlap))
        minimal = not strategy.presolve or _is_dense(cones.program)
        presolved = presolve(cones.program, minimal, strategy.thrifty)
        farkas, ray = presolved.found_farkas, presolved.found_ray
        if farkas is not None and referee.offer_farkas(cones.farkas(farkas)):
            return Ending.SETTLED
        way = cones.then(presolved).then(choose_sides(presolved.program))
        has_ray = ray is not None and referee.offer_ray(cones.ray(ray))
        with threads_for_blocks(way.program, referee.settings):
            ending = Ending.RAY if has_ray else self._optimise(way, strategy)
            if ending is Ending.RAY:
                return self._find_point(way, strategy)
            if ending is Ending.SUSPECT and self._refutes(way, strategy):
                return Ending.REFUTED
        return Ending.STALLED if ending is Ending.SUSPECT else ending

    def _refutes(self, way: Reformulation, strategy: Strategy) -> bool:
        if self.refute_by_least_violation():
            return True
        # An objective can drag the iterates of an infeasible program along a ray. Without it they
        # converge to the certificate.
        return self._find_point(way, strategy) is Ending.REFUTED

    def refute_by_least_violation(self) -> bool:
        """The embedding can lose a certificate of small margin among iterates that run off. This
        linear program has a finite optimum, whose multipliers are a certificate if there is one."""
        cones, columns = self._cones, self._cones.program.columns
        if cones.program.sets or self._tried_least_violation:
            return False
        self._tried_least_violation = True
        way = Reformulation(
            least_violation(cones.program),
            solution=lambda x, y: (x, cones.farkas(y)),
            farkas=cones.farkas,
            ray=lambda direction: cones.ray(direction[:columns]),
        )
        return self._certifies(way, lambda _, y: self._referee.offer_farkas(y))

    def _finds_steepest_ray(self) -> bool:
        """The same for a ray, which a quadratic objective's iterates may circle without end."""
        cones, rows = self._cones, self._cones.program.rows
        if cones.program.sets or self._tried_steepest_ray:
            return False
        self._tried_steepest_ray = True
        way = Reformulation(
            steepest_ray(cones.program),
            solution=lambda x, y: (cones.ray(x), y),
            farkas=lambda y: cones.farkas(y[len(y) - rows :]),
            ray=cones.ray,
        )
        return self._certifies(way, lambda x, _: self._referee.offer_ray(x))

    def _certifies(self, way: Reformulation, offer: Callable[[Floats, Floats], bool]) -> bool:
        run = Run(way.then(presolve(way.program)), self._referee, STRATEGIES[0], offer)
        return run.finish() is Ending.SETTLED

    def _optimise(self, way: Reformulation, strategy: Strategy) -> Ending:
        run = Run(way, self._referee, strategy)
        ending = self._finish(run)
        if ending in (Ending.STALLED, Ending.SUSPECT) and (
            evened := balanced(way.program, run.last_x())
        ):
            del run  # before the next one allocates
            run = Run(way.then(evened), self._referee, strategy)
            ending = self._finish(run)
        is_doubtful = ending is Ending.SETTLED and self._may_never_meet and run.running_off()
        del run
        # Either the constraints meet only at infinity, or it is the objective that leads there.
        if is_doubtful and self._find_point(way, STRATEGIES[0]) is not Ending.SETTLED:
            self._referee.withdraw(_NEVER_MEET)
        return ending

    def _finish(self, run: Run) -> Ending:
        ending = run.finish()
        if ending is Ending.STALLED and run.running_off() and self._finds_steepest_ray():
            return Ending.RAY
        self._may_never_meet |= run.may_never_meet()
        if run.may_miss_optimum(ending):
            self._referee.warn(_NOT_ATTAINED)
        return ending

    def _find_point(self, way: Reformulation, strategy: Strategy) -> Ending:
        referee = self._referee
        constraints = replace(way, program=without_objective(way.program))
        run = Run(constraints, referee, strategy, lambda x, _: referee.offer_feasible(x))
        ending = run.finish()
        if ending is Ending.SETTLED and run.may_never_meet():
            referee.withdraw(_NEVER_MEET)
        return Ending.STALLED if ending is Ending.SUSPECT else ending


def _is_dense(program: Program) -> bool:
    """Then each reduction walks long rows, and saves little of a factorisation by BLAS."""
    is_dense = program.matrix.nnz > max(_LARGE, _DENSE * (program.rows + program.columns))
    return is_dense and not has_blocks(program)
