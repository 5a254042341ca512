"""Refines a direction on the unreduced, unregularised equations.

Regularisation and replaced pivots spoil the factor along a few directions only. Plain refinement
crawls along those; generalised conjugate residuals remove about one of them in each step.
"""

from typing import Any, NamedTuple

import cython
from cython.cimports.libc.math import INFINITY

from convexdsl_ipm.embedding import Embedding
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.newton import Newton
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.vectors import add_and_peak, dot, peak

_MOST_STEPS = 6
_SHARE = cython.declare(cython.double, 0.05)
_ROUNDING = cython.declare(cython.double, 1e-14)
_HARMLESS = cython.declare(cython.double, 1e-8)  # of the iterate's size


class Accuracy(NamedTuple):
    """Errors are ∞-norms in the residuals, before refinement."""

    primal_error: float
    dual_error: float
    primal_allowed: float
    dual_allowed: float
    primal_move: float  # the sizes of dx and dy, if there is an error to explain by them
    dual_move: float
    refinements: int
    excess: float  # the error after refinement, over what is allowed


@cython.final
@cython.cclass
class Refiner:
    error = cython.declare(object, visibility="readonly")
    _embedding: Any
    _newton: Any
    _residual: Any

    def __init__(self, embedding: Embedding, newton: Newton, residual: Residual) -> None:
        self._embedding, self._newton, self._residual = embedding, newton, residual
        self.error = Residual(embedding.shape)

    def refine(
        self, direction: Point, spare: Point, weight: float, measures: Measures, mu: float
    ) -> Accuracy:
        """`direction` should remove the share `weight` of the residuals."""
        error, residual = self.error, self._residual
        self._embedding.residuals(direction, error)
        primal_error: float = add_and_peak(error.primal, weight, residual.primal)
        dual_error: float = add_and_peak(error.dual, weight, residual.dual)
        primal = _allowed(measures.primal_residual, mu, measures.primal_size, measures.dual_size)
        dual = _allowed(measures.dual_residual, mu, measures.dual_size, measures.primal_size)
        excess: float = max(primal_error / primal, dual_error / dual)
        if excess <= 1:
            return Accuracy(primal_error, dual_error, primal, dual, 0, 0, 0, excess)
        moves = (
            peak(direction.x) + abs(direction.tau) * measures.primal_size,
            peak(direction.y) + abs(direction.tau) * measures.dual_size,
        )
        outcome = self._correct(direction, spare, primal, dual, excess)
        return Accuracy(primal_error, dual_error, primal, dual, *moves, *outcome)

    def _correct(
        self, direction: Point, spare: Point, primal: float, dual: float, excess: float
    ) -> tuple[int, float]:
        """Returns the steps taken, and the error's excess over `primal` and `dual` after them."""

        def inner(u: Residual, v: Residual) -> float:
            on_rows: float = dot(u.primal, v.primal)
            on_columns: float = dot(u.dual, v.dual)
            return on_rows / primal / primal + on_columns / dual / dual

        error, shape = self.error, self._embedding.shape
        basis: list[tuple[Point, Residual]] = []  # corrections and their images
        squares: list[float] = []
        while 1 < excess < INFINITY and len(squares) < _MOST_STEPS:
            correction, image = Point(shape) if basis else spare, Residual(shape)
            self._newton.cancel(correction, error)
            self._embedding.residuals(correction, image)
            for (earlier, earlier_image), square in zip(basis, squares, strict=True):
                overlap = inner(image, earlier_image) / square
                correction.add(-overlap, earlier)
                image.add(-overlap, earlier_image)
            basis.append((correction, image))
            squares.append(square := inner(image, image))
            if not 0 < square < INFINITY:
                break
            length = -inner(error, image) / square
            direction.add(length, correction)
            error.add(length, image)
            previous, excess = excess, max(peak(error.primal) / primal, peak(error.dual) / dual)
            if len(squares) > 1 and excess > 0.9 * previous:
                break
        return len(squares), excess


@cython.cfunc
def _allowed(residual: float, mu: float, size: float, weights: float) -> float:
    """An error is harmless beside the residual, or if its product with the weights is below μ."""
    return max(
        _SHARE * max(residual, min(mu / (1 + weights), _HARMLESS * (1 + size))),
        _ROUNDING * (1 + size),
    )
