"""Follows an optimum to that of a nearby program, by Newton's method.

A pair (s, z) is complementary if s is the projection of v = s - z onto its cone, so the conditions
for an optimum are equations in x, y and v. They have kinks, which the derivative rounds over a
width that falls with the error.
"""

from convexdsl.cones import Exponential, RotatedSecondOrder, SecondOrder
from convexdsl.program import Program
from convexdsl_ipm.cones.nonsymmetric import NonsymmetricBatch
from convexdsl_ipm.cones.protocol import Separable
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.stepper import Stepper
from convexdsl_ipm.vectors import rescale

_MOST_STEPS = 12
_LEAST_MU = 1e-14
_REGULARISATION = 1e-8
_NEAR = 2e-6  # an error that the last step squares to rounding
_LOST = 1e3
_PLAIN = 1e-3  # nearer to a kink, an optimum may be the edge of a tie


def can_follow(program: Program) -> bool:
    return all(
        isinstance(batch, SecondOrder | RotatedSecondOrder | Exponential) for batch in program.sets
    )


class Follower:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._embedding = stepper, stepper.layout.embedding
        self._limits = stepper.layout.orthant
        self._cones: list[Separable] = [
            cone.pairs() if isinstance(cone, NonsymmetricBatch) else cone
            for cone in stepper.layout.cones[1:]
        ]
        shape = self._embedding.shape
        self._point, self._change, self._level = Point(shape), Point(shape), Point(shape)
        self._residual = Residual(shape)
        self._level.whole[:] = self._margin = 1.0

    def follow(self, near: Point) -> tuple[Point, Measures] | None:
        """For the program that the stepper has now. The last step is the polisher's."""
        point, system, mu = self._point, self._stepper.system, 1.0
        rescale(point.whole, 1, near.whole)
        for _ in range(_MOST_STEPS):
            point.tau, point.kappa = 1, 0
            self._limits.separate(point.s, point.z)
            self._margin = min([cone.separate(point.s, point.z) for cone in self._cones], default=1)
            measures = self._embedding.measure(point, self._residual)
            error = max(measures.relative_primal, measures.relative_dual)
            if not error < _LOST:
                break
            is_last = error < _NEAR or not self._embedding.shape.pairs
            if is_last and self._margin < _PLAIN:
                break
            mu = _LEAST_MU if is_last else min(mu, error * error)
            for cone in (self._limits, *self._cones):
                cone.linearise(point.s, point.z, mu)
            if is_last:
                # Beside equal slacks and multipliers, the smaller of each pair has fallen faster.
                self._stepper.polisher.guess(point, self._level, measures)
                return self._stepper.repolished(1)
            system.factor(_REGULARISATION, _REGULARISATION)
            system.solve(self._change, 1, self._residual, system.no_target)
            point.add(1, self._change)
        return None

    def is_unique(self, columns: int) -> bool:
        """Of the optimum just found. Near a kink, rounding stiffens the way along a tie."""
        return self._stepper.polisher.is_unique(columns, min(1, 10 * self._margin))
