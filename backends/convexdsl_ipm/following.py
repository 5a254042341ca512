"""Follows an optimum over second-order cones to that of a nearby program, by Newton's method.

A pair (s, z) is complementary if s is the projection of v = s - z onto its cone, so the conditions
for an optimum are equations in x, y and v. They have kinks, so their derivative is taken from the
central pair with the same v, whose scaling is that derivative. Its μ falls with the error squared.
"""

from typing import Any

from convexdsl.cones import RotatedSecondOrder, SecondOrder
from convexdsl.program import Program
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.stepper import Stepper
from convexdsl_ipm.vectors import rescale

_MOST_STEPS = 12
_LEAST_MU = 3e-7  # a smaller one leaves too few digits in a cone's scaling
_REGULARISATION = 1e-8
_NEAR = 2e-6  # an error that the last step squares to rounding
_LOST = 1e3
_PLAIN = 1e-5


def can_follow(program: Program) -> bool:
    return all(isinstance(batch, SecondOrder | RotatedSecondOrder) for batch in program.sets)


class Follower:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._embedding = stepper, stepper.layout.embedding
        self._cones: list[Any] = stepper.layout.cones
        shape = self._embedding.shape
        self._point, self._change, self._level = Point(shape), Point(shape), Point(shape)
        self._residual = Residual(shape)
        self._level.whole[:] = 1

    def follow(self, near: Point) -> tuple[Point, Measures] | None:
        """For the program that the stepper has now. The last step is the polisher's."""
        point, system, mu = self._point, self._stepper.system, 1.0
        rescale(point.whole, 1, near.whole)
        for _ in range(_MOST_STEPS):
            point.tau, point.kappa = 1, 0
            for cone in self._cones:
                cone.separate(point.s, point.z, 0)
            measures = self._embedding.measure(point, self._residual)
            error = max(measures.relative_primal, measures.relative_dual)
            if not error < _LOST:
                break
            mu = max(min(mu, error * error), _LEAST_MU)
            self._linearise(mu)
            if error < _NEAR or not self._embedding.shape.pairs:
                # Beside equal slacks and multipliers, the smaller of each pair has fallen faster.
                self._stepper.polisher.guess(point, self._level, measures)
                return self._stepper.repolished(1)
            system.factor(_REGULARISATION, _REGULARISATION)
            system.solve(self._change, 1, self._residual, system.no_target)
            point.add(1, self._change)
        return None

    def is_strict(self, point: Point) -> bool:
        """Whether s + z is plainly inside each curved cone, as it is amid any ties."""
        total = point.s + point.z
        return all(cone.margins(total, total)[0] > _PLAIN for cone in self._cones[1:])

    def _linearise(self, mu: float) -> None:
        s, z = self._point.s, self._point.z
        for cone in self._cones:
            cone.separate(s, z, mu)
            cone.scale(s, z)
            cone.separate(s, z, 0)
