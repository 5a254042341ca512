"""Newton directions of the homogeneous embedding, at an iterate w with τ = 1.

The embedding adds the equation κ + x'Px/τ + q'x + (the constants)'(y, z) = 0 to the residuals r of
point.py. Times τ, its left side is w·r + G, with G = s'z + τκ and w·r = x'r_dual + (y, z)'r_primal.

Write a direction as d₀ + t(m + w), where t = dτ, d₀ solves the Newton equations with τ fixed, and m
solves them for the residual r and the target -2s. Linearising the added equation then gives

    t = (d₀·r + z'ds₀ + s'dz₀ + τκ's target + weight·G) / (G - m·r).

Every term shrinks with μ, so nothing cancels, as it does when τ's column is made of b and q.
While τ is held, t = 0 and m is not needed: that is the ordinary infeasible method.
"""

from typing import Any

import cython

from convexdsl.program import Floats
from convexdsl_ipm.kkt.system import ReducedSystem
from convexdsl_ipm.point import Point, Residual, Shape
from convexdsl_ipm.vectors import combine, dot


@cython.final
@cython.cclass
class Newton:
    _system: Any
    _iterate: Any
    _residual: Any
    _tau_column: Any
    _holds_tau: cython.bint
    _total: float  # G
    _denominator: float

    def __init__(
        self, shape: Shape, system: ReducedSystem, iterate: Point, residual: Residual
    ) -> None:
        self._system, self._iterate, self._residual = system, iterate, residual
        self._tau_column = Point(shape)

    def predict(self, out: Point, affine_target: Floats, total: float, hold_tau: bool) -> None:
        """The affine direction. Comes first after each factorisation."""
        iterate, column, residual = self._iterate, self._tau_column, self._residual
        self._holds_tau, self._total = hold_tau, total
        if hold_tau:
            self._system.solve(out, 1, residual, affine_target)
        else:
            # m/2 has the predictor's target, with half its weight.
            self._system.solve_pair((out, column), (1, 0.5), (residual, residual), affine_target)
            # G - m·r is κ plus a sum of squares.
            self._denominator = max(total - 2 * self._against_residual(column), iterate.kappa)
            combine(column.whole, 2, column.whole, 1, iterate.whole)
        self._add_tau(out, 0, -iterate.kappa)

    def solve(self, out: Point, weight: float, target: Floats, kappa_target: float) -> None:
        """The direction that removes this share of the residuals and meets these targets."""
        self._system.solve(out, weight, self._residual, target)
        known: float = kappa_target + weight * self._total
        if not self._holds_tau:
            known += dot(self._iterate.z, out.s) + dot(self._iterate.s, out.z)
        self._add_tau(out, known, kappa_target)

    def cancel(self, out: Point, error: Residual) -> None:
        """The correction that removes this error from a direction's residuals."""
        self._system.solve(out, 1, error, self._system.no_target)
        self._add_tau(out, 0, 0)

    @cython.cfunc
    def _add_tau(self, out: Point, known: float, kappa_target: float) -> cython.void:
        tau: float = 0
        if not self._holds_tau:
            tau = (self._against_residual(out) + known) / self._denominator
            combine(out.whole, 1, out.whole, tau, self._tau_column.whole)
        out.tau, out.kappa = tau, kappa_target - self._iterate.kappa * tau

    @cython.cfunc
    def _against_residual(self, direction: Point) -> float:
        return dot(direction.x, self._residual.dual) + dot(direction.dual, self._residual.primal)
