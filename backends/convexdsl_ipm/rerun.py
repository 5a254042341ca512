"""One re-solve in a workspace that is kept: first from the last optimum, then by iterations.

Only a unique optimum is offered, since that is the one that a solve from scratch finds too.
"""

from dataclasses import dataclass
from typing import Any

from convexdsl.backend import Referee, Reformulation
from convexdsl.program import Floats, Program
from convexdsl_ipm.cones.protocol import Breakdown
from convexdsl_ipm.driver import Ending, Run
from convexdsl_ipm.following import Follower, can_follow
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point
from convexdsl_ipm.scaling import Scaled, choose_units, scale
from convexdsl_ipm.stepper import Stepper
from convexdsl_ipm.strategy import Strategy
from convexdsl_ipm.vectors import combine, peak, rescale

_GUESSES = 6
_MOST_ITERATIONS = 30
# An answer of another size than this shows that the units no longer fit.
_SMALLEST, _LARGEST = 1e-3, 1e5
_EXACT = 1e-11  # the error that a right guess leaves
_NEARLY = 1e-6  # one that another step of Newton's removes
_HANDOVER = 1e-4  # the error at which the follower takes over from the iterations
_WARMTH = 0.7  # the last optimum's share in a start
_LONGEST_REST = 32


@dataclass
class Patience:
    """Sits out more turns after each failure in a row."""

    _failures: int = 0
    _rest: int = 0

    def may_try(self) -> bool:
        self._rest -= 1
        return self._rest < 0

    def record(self, success: bool) -> bool:
        self._failures = 0 if success else self._failures + 1
        self._rest = min(max(self._failures - 1, 0) ** 2, _LONGEST_REST)
        return success


class Workspace:
    def __init__(self, program: Program, strategy: Strategy, own_columns: int) -> None:
        self.own_columns = own_columns
        self._units = choose_units(program, strategy.trust_units)
        self._loaded = program
        self.stepper = Stepper(scale(program, self._units).program, 1, strategy)
        self.has_faces = self.stepper.can_polish and not program.sets
        self.follower = Follower(self.stepper) if can_follow(program) else None
        self.guessing, self.following = Patience(), Patience()
        self.optimum = Point(self.stepper.layout.embedding.shape)  # the last one, once there is one
        self.has_optimum = False
        self._first_start: tuple[Floats, float] | None = None

    def start(self) -> None:
        """Between the last optimum and the first start, which needs no factorisation."""
        iterate = self.stepper.iterate
        if self._first_start is None:
            self.stepper.start()
            self._first_start = iterate.whole.copy(), iterate.kappa
            return
        whole, kappa = self._first_start
        combine(iterate.whole, _WARMTH, self.optimum.whole, 1 - _WARMTH, whole)
        iterate.kappa = (1 - _WARMTH) * kappa
        self.stepper.start(is_placed=True)

    def load(self, program: Program) -> Scaled:
        scaled = scale(program, self._units)
        before, self._loaded = self._loaded, program
        is_same = _same(before.matrix, program.matrix) and _same(
            before.quadratic, program.quadratic
        )
        self.stepper.load(scaled.program, not is_same)
        return scaled


def _same(first: Any, second: Any) -> bool:
    """Of two matrices with one pattern."""
    return first is second or first.data.tobytes() == second.data.tobytes()


class _Doubtful(Exception):
    """A solve from scratch might give another answer."""


class Rerun(Run):
    def __init__(
        self, way: Reformulation, referee: Referee, strategy: Strategy, workspace: Workspace
    ) -> None:
        self._workspace, self._iterations = workspace, 0
        super().__init__(way, referee, strategy)

    def _prepare(self, program: Program, strategy: Strategy) -> tuple[Scaled, Stepper]:
        return self._workspace.load(program), self._workspace.stepper

    def _start(self) -> None:
        self._workspace.start()

    def settles(self) -> bool:
        if not self._has_objective or self._referee.must_stop():
            return False
        try:
            return self._corrects_last_optimum() or self._iterate() is Ending.SETTLED
        except (Breakdown, _Doubtful):
            return False

    def _corrects_last_optimum(self) -> bool:
        """Changing the limits that bind is the cheaper way, and following reaches further."""
        workspace = self._workspace
        if not workspace.has_optimum:
            return False
        may_guess = workspace.has_faces and workspace.guessing.may_try()
        if may_guess and workspace.guessing.record(self._takes(self._stepper.repolished(_GUESSES))):
            return True
        may_follow = workspace.following.may_try()
        return may_follow and workspace.following.record(self._follows(workspace.optimum))

    def _follows(self, near: Point) -> bool:
        if (follower := self._workspace.follower) is None:
            return False
        try:
            found = follower.follow(near)
            if found and _EXACT < self._error(found[1]) < _NEARLY:
                found = follower.follow(found[0])
        except Breakdown:
            return False
        return found is not None and self._takes(found)

    def _takes(self, polished: tuple[Point, Measures]) -> bool:
        """An exact optimum, which counts as one iteration."""
        point, measures = polished
        if not self._error(measures) <= min(self._goal, _EXACT):
            return False
        self._referee.count(1, self._progress(measures, 1.0))
        return self._stepper.polisher.is_strict() and self._offer(point.x, point.y)

    def _offer_polished(self, measures: Measures, error: float) -> bool:
        """Over curved cones the follower finishes, since it alone can tell a tie there."""
        if self._workspace.has_faces or not self._workspace.follower:
            return super()._offer_polished(measures, error)
        if error < _HANDOVER and not self._follows(self._stepper.iterate):
            raise _Doubtful
        return error < _HANDOVER

    def _offer(self, x: Floats, y: Floats) -> bool:
        workspace, stepper, polisher = self._workspace, self._stepper, self._stepper.polisher
        is_polished, is_curved = x is polisher.point.x, bool(self._way.program.sets)
        is_clear = polisher.is_strict() if is_polished else is_curved
        point = polisher.point if is_polished else stepper.iterate
        # Once polished, multipliers may rightly all be zero: the test of uniqueness sees to scale.
        in_scale = _SMALLEST < peak(x) < _LARGEST and peak(point.dual) < _LARGEST
        in_scale = in_scale and (is_polished or peak(point.dual) > _SMALLEST)
        is_unique = is_clear and (workspace.follower or polisher).is_unique(workspace.own_columns)
        if not (is_unique and in_scale) or (not is_polished and self._watch.running_off()):
            raise _Doubtful
        workspace.has_optimum = True
        rescale(workspace.optimum.whole, 1, point.whole)
        return super()._offer(x, y)

    def _offer_certificates(self, m: Measures) -> Ending | None:
        """Gives up where a certificate would be looked for."""
        self._iterations += 1
        is_lost = max(m.primal_size, m.dual_size) > _LARGEST or self._iterations > _MOST_ITERATIONS
        return Ending.STALLED if is_lost else None
