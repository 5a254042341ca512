"""Squares, and the functions made from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.atom import (
    CONVEX,
    DECREASING,
    DIM,
    WITH_MAGNITUDE,
    Atom,
    Domain,
    Kind,
    Parameter,
    Shape,
    Sign,
    always,
    sign_of_magnitude,
)
from convexdsl.atoms.calculus import Ramp
from convexdsl.atoms.conjugate import Conjugate
from convexdsl.atoms.epigraph import Pair, Penalty, VectorEpigraph, clipped
from convexdsl.atoms.graph import Affine, Graph
from convexdsl.program import Floats
from convexdsl.ragged import Indices, Lengths, quotient


def sum_squares(entries: Floats, lengths: Lengths) -> Floats:
    return ragged.totals(entries * entries, lengths)


def _shrunk(z: Floats, lengths: Lengths, limit: Floats) -> Floats:
    """z, scaled down where its sum of squares is above the limit."""
    total = sum_squares(z, lengths)
    factor = np.where(total > limit, np.sqrt(quotient(np.maximum(limit, 0), total)), 1)
    return z * np.repeat(factor, lengths)


class SumSquares(Penalty):
    """‖z‖², whose conjugate is ‖u‖²/4w."""

    def value(self, z: Floats) -> Floats:
        return sum_squares(z, self.lengths)

    def moves(self, t: Floats, z: Floats) -> Iterator[Floats]:
        yield z
        yield _shrunk(z, self.lengths, t)

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, 0), np.zeros_like(z)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        is_finite = np.isfinite(self.conjugate(w, u))
        yield (
            w,
            u if np.count_nonzero(is_finite) == len(w) else np.where(self.spread(is_finite), u, 0),
        )

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        return quotient(self.value(u), 4 * w)

    def ramp(self) -> Ramp:
        return Ramp.of(int(self.lengths.sum()), -np.inf, np.inf, 0.5)

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        # ‖z‖² ≤ (t/s)·s is best conditioned at s = ‖z‖, which a limit on t tells. A large constant
        # in z may stay or cancel, so s is then put halfway between it and 1.
        limit, offset = graph.magnitude(t), np.sqrt(self.value(graph.magnitude(z)))
        scale = np.sqrt(np.where(limit > 0, limit, np.maximum(offset, 1)))
        graph.bound_squares((1 / scale) * t, scale, z, self.lengths)

    def penalise(self, graph: Graph, t_rows: Indices, z: Affine) -> None:
        graph.add_squares(self.spread(t_rows), z)


def huber(x: Floats, threshold: Floats | float = 1.0) -> Floats:
    return _huber(x, _checked_threshold(threshold))


def _huber(x: Floats, threshold: Floats | float) -> Floats:
    size = np.abs(x)
    inner = np.minimum(size, threshold)
    return inner * (2 * size - inner)


def _checked_threshold(threshold: Floats | float) -> Floats | float:
    if not np.all(np.greater_equal(threshold, 0) & np.isfinite(threshold)):
        raise ValueError("M must be nonnegative and finite")
    return threshold


@dataclass(frozen=True, eq=False)
class Huber(Penalty):
    """min a² + 2M|b| over a + b = z. The conjugate is u²/4w on |u| ≤ 2Mw."""

    thresholds: Floats  # M

    def value(self, z: Floats) -> Floats:
        return _huber(z, self.thresholds)

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, 2 * self.thresholds * np.abs(z)), z

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        limit = 2 * self.thresholds * w
        yield w, clipped(u, -limit, limit)

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        return quotient(u**2, 4 * w)

    def ramp(self) -> Ramp:
        return Ramp.of(len(self.lengths), -2 * self.thresholds, 2 * self.thresholds, 0.5)

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        inner, linear = self._split(graph, z)
        square = graph.free(len(t))
        graph.bound_squares(square, np.ones(len(t)), inner)
        graph.define(t, square + linear)

    def penalise(self, graph: Graph, t_rows: Indices, z: Affine) -> None:
        inner, linear = self._split(graph, z)
        graph.add_squares(t_rows, inner)
        graph.add_cost(t_rows, linear)

    def _split(self, graph: Graph, z: Affine) -> tuple[Affine, Affine]:
        """a and 2M|b|."""
        inner = graph.free(len(z))
        above, below = graph.nonnegative(len(z)), graph.nonnegative(len(z))
        graph.equal(inner + above - below, z)
        return inner, 2 * self.thresholds * (above + below)


def _over(top: Floats, bottom: Floats) -> Floats:
    return np.where(bottom < 0, np.nan, quotient(top, np.abs(bottom)))


class QuadOverLin(VectorEpigraph):
    """‖x‖²/y of z = (x, y). With u = (a, b), the conjugate is zero on ‖a‖² ≤ -4wb, b ≤ 0."""

    @cached_property
    def x_entries(self) -> Indices:
        return ragged.ranges(ragged.starts(self.lengths), self.lengths - 1)

    @cached_property
    def y_entries(self) -> Indices:
        return np.cumsum(self.lengths) - 1

    def _paired(self, x: Floats, y: Floats) -> Floats:
        z = np.empty(len(x) + len(y))
        z[self.x_entries], z[self.y_entries] = x, y
        return z

    def value(self, z: Floats) -> Floats:
        return _over(sum_squares(z[self.x_entries], self.lengths - 1), z[self.y_entries])

    def moves(self, t: Floats, z: Floats) -> Iterator[Floats]:
        x, y, t = z[self.x_entries], np.maximum(z[self.y_entries], 0), np.maximum(t, 0)
        yield self._paired(x, y)
        yield self._paired(x, np.maximum(y, quotient(sum_squares(x, self.lengths - 1), t)))
        yield self._paired(_shrunk(x, self.lengths - 1, t * y), y)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        # The dual cone is the cone itself, in (4w, a, -b).
        flip = self._paired(np.ones(len(self.x_entries)), -np.ones(len(w)))
        scaled, flipped = self.enter(4 * w, flip * u)
        yield scaled / 4, flip * flipped

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        graph.bound_squares(t, z[self.y_entries], z[self.x_entries], self.lengths - 1)


_X = Parameter("x", WITH_MAGNITUDE)
_THRESHOLD = Parameter("M", domain=Domain.NONNEG, data=True, optional=True, default=1.0)

ATOMS = (
    Atom(
        "square",
        (_X,),
        Shape.ENTRYWISE,
        CONVEX,
        sign_of_magnitude,
        value=np.square,
        epigraph=SumSquares.of,
        conjugate=Conjugate(
            (0,), "-square_over(u, w) / 4", point="u ./ (2 * w)", gradient=("2 * x",)
        ),
    ),
    Atom(
        "sum_squares",
        (_X, DIM),
        Shape.REDUCTION,
        CONVEX,
        always(Sign.NONNEG),
        value=sum_squares,
        epigraph=SumSquares.of,
        conjugate=Conjugate(
            (0,), "-quad_over_lin(u, w) / 4", point="u / (2 * w)", gradient=("2 * x",)
        ),
    ),
    Atom(
        "huber",
        (_X, _THRESHOLD),
        Shape.ENTRYWISE,
        CONVEX,
        always(Sign.NONNEG),
        value=huber,
        epigraph=lambda lengths, threshold: Huber.of(lengths, _checked_threshold(threshold)),
        conjugate=Conjugate(
            (0,),
            "-square_over(u, w) / 4",
            limits=("abs(u) <= 2 * M .* w",),
            gradient=("2 * max(-M, min(x, M))",),
        ),
    ),
    Atom(
        "quad_over_lin",
        (_X, Parameter("y", DECREASING, Kind.SCALAR, Domain.POSITIVE)),
        Shape.REDUCTION,
        CONVEX,
        always(Sign.NONNEG),
        value=lambda entries, lengths, y: _over(sum_squares(entries, lengths), y),
        epigraph=QuadOverLin.of,
        data_definition="sum_squares(x) * inv_pos(y)",
        conjugate=Conjugate(
            (0, -1),
            limits=("quad_over_lin(u, v) <= 4 * w",),
            plain=Conjugate((0, -1), limits=("sum_squares(u) <= 4 * w * v",), signs_implied=True),
            gradient=("2 * x / y", "-f / y"),
        ),
    ),
    Atom(
        "square_over",
        (_X, Parameter("y", DECREASING, domain=Domain.POSITIVE)),
        Shape.ENTRYWISE,
        CONVEX,
        always(Sign.NONNEG),
        value=lambda x, y: _over(np.square(x), y),
        epigraph=QuadOverLin.of,
        data_definition="square(x) .* inv_pos(y)",
        conjugate=Conjugate(
            (0, -1),
            limits=("square_over(u, v) <= 4 * w",),
            plain=Conjugate((0, -1), limits=("square(u) <= 4 * w .* v",), signs_implied=True),
            gradient=("2 * x ./ y", "-f ./ y"),
        ),
    ),
    Atom(
        "quad_form",
        (
            Parameter("x", kind=Kind.VECTOR),
            Parameter("P", kind=Kind.SQUARE, domain=Domain.PSD, data=True),
        ),
        Shape.SCALAR,
        CONVEX,
        always(Sign.NONNEG),
        value=lambda x, matrix: np.sum(x * (matrix @ x), axis=(-2, -1)),
        definition="sum_squares(psd_root(P) * x)",
    ),
)
