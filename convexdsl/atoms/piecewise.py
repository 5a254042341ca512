"""Piecewise linear functions that grow with their arguments, and their mirror images."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.atom import (
    CONCAVE,
    CONVEX,
    DECREASING,
    DIM,
    INCREASING,
    Atom,
    Domain,
    Kind,
    Parameter,
    Shape,
    Sign,
    always,
    sign_of_any,
    sign_of_first,
    sign_of_sum,
)
from convexdsl.atoms.calculus import Ramp
from convexdsl.atoms.conjugate import Conjugate
from convexdsl.atoms.epigraph import Pair, VectorEpigraph, clipped
from convexdsl.atoms.graph import Affine, Graph
from convexdsl.program import Floats
from convexdsl.ragged import Lengths


class Hinge(VectorEpigraph):
    """max(z, 0). The conjugate is zero on 0 ≤ u ≤ w."""

    def value(self, z: Floats) -> Floats:
        return np.maximum(z, 0)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        yield w, clipped(u, 0, w)

    def ramp(self) -> Ramp:
        return Ramp.of(len(self.lengths), 0.0, 1.0, 0.0)

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        excess = graph.nonnegative(len(t))
        graph.at_least(excess, z)
        graph.define(t, excess)


class Max(VectorEpigraph):
    """The largest entry. The conjugate is zero on u ≥ 0, Σu = w."""

    def value(self, z: Floats) -> Floats:
        return ragged.largest(z, self.lengths)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        u = np.maximum(u, 0)
        yield self.totals(u), u

    def gradient(self, z: Floats) -> Floats:
        largest = 1.0 * (z == self.spread(self.value(z)))
        return largest / self.spread(self.totals(largest))

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        graph.at_least(t.repeat(self.lengths), z)


def sum_largest(entries: Floats, lengths: Lengths, k: Floats | float) -> Floats:
    """A fractional k takes that part of the next entry."""
    descending = entries[np.lexsort((-entries, ragged.owners(lengths)))]
    ranks = ragged.ranges(np.zeros_like(lengths), lengths)
    shares = np.clip(np.repeat(checked_count(k, lengths), lengths) - ranks, 0, 1)
    return ragged.totals(shares * np.where(shares > 0, descending, 0), lengths)


def checked_count(k: Floats | float, lengths: Lengths) -> Floats:
    if not np.all(np.greater(k, 0)):
        raise ValueError("k must be positive")
    return np.minimum(k, lengths, dtype=float)


@dataclass(frozen=True, eq=False)
class SumLargest(VectorEpigraph):
    """min ks + Σ max(z - s, 0) over s. The conjugate is zero on 0 ≤ u ≤ w, Σu = kw."""

    counts: Floats  # k, at most the length

    def value(self, z: Floats) -> Floats:
        return sum_largest(z, self.lengths, self.counts)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        u = clipped(u, 0, self.spread(w))
        missing = self.counts * w - self.totals(u)
        room = np.where(self.spread(missing > 0), self.spread(w) - u, u)
        total_room = self.totals(room)
        yield w, u + room * self.spread(np.where(total_room > 0, missing / total_room, 0))

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        threshold, excess = graph.free(len(t)), graph.nonnegative(len(z))
        graph.at_least(excess + threshold.repeat(self.lengths), z)
        graph.define(t, self.counts * threshold + excess.totals(self.lengths))


def _sign_of_maximum(*signs: Sign) -> Sign:
    possible = sign_of_any(*signs)
    if any(sign is Sign.POSITIVE for sign in signs):
        return Sign.POSITIVE
    return possible & Sign.NONNEG if any(sign in Sign.NONNEG for sign in signs) else possible


_X = Parameter("x", INCREASING)
_Y = Parameter("y", INCREASING)
COUNT = Parameter("k", kind=Kind.SCALAR, domain=Domain.POSITIVE, data=True)

_MAX = Atom(
    "max",
    (_X, DIM),
    Shape.REDUCTION,
    CONVEX,
    sign_of_first,
    value=ragged.largest,
    epigraph=Max.of,
    needs_entries=True,
    conjugate=Conjugate(
        (1,),
        limits=("sum(u) == w",),
        subgradient=(
            "{u} is nonnegative, sums to 1, and is 0 except at the largest entries of {x}"
        ),
    ),
)
_MAXIMUM = Atom(
    "maximum",
    (_X, _Y),
    Shape.ENTRYWISE,
    CONVEX,
    _sign_of_maximum,
    value=lambda *arrays: reduce(np.maximum, arrays),
    epigraph=Max.of,
    variadic=True,
    spelling="max",
    conjugate=Conjugate(
        (1,),
        limits=("{sum} == w",),
        subgradient=(
            "the parts of {u} are nonnegative, sum to 1, and are 0 except for the largest of {x}"
        ),
    ),
)
_SUM_LARGEST = Atom(
    "sum_largest",
    (_X, COUNT, DIM),
    Shape.REDUCTION,
    CONVEX,
    sign_of_sum,
    value=sum_largest,
    epigraph=lambda lengths, k: SumLargest(lengths, checked_count(k, lengths)),
    conjugate=Conjugate(
        (1,),
        limits=("u <= w", "sum(u) == k * w"),
        subgradient="{u} is 1 at the {k} largest entries of {x} and 0 elsewhere; ties may share",
    ),
)

ATOMS = (
    _MAX,
    _MAXIMUM,
    _SUM_LARGEST,
    Atom(
        "min",
        (_X, DIM),
        Shape.REDUCTION,
        CONCAVE,
        sign_of_first,
        value=ragged.smallest,
        mirror=_MAX,
        needs_entries=True,
    ),
    Atom(
        "minimum",
        (_X, _Y),
        Shape.ENTRYWISE,
        CONCAVE,
        lambda *signs: -_sign_of_maximum(*(-sign for sign in signs)),
        value=lambda *arrays: reduce(np.minimum, arrays),
        mirror=_MAXIMUM,
        variadic=True,
        spelling="min",
    ),
    Atom(
        "sum_smallest",
        (_X, COUNT, DIM),
        Shape.REDUCTION,
        CONCAVE,
        sign_of_sum,
        value=lambda entries, lengths, k: -sum_largest(-entries, lengths, k),
        mirror=_SUM_LARGEST,
    ),
    Atom(
        "pos",
        (_X,),
        Shape.ENTRYWISE,
        CONVEX,
        lambda sign: _sign_of_maximum(sign, Sign.ZERO),
        value=lambda x: np.maximum(x, 0.0),
        epigraph=Hinge.of,
        conjugate=Conjugate(
            (1,),
            limits=("u <= w",),
            subgradient=(
                "{u} is 1 where {x} > 0, 0 where {x} < 0, and between 0 and 1 where {x} = 0"
            ),
        ),
    ),
    Atom(
        "neg",
        (Parameter("x", DECREASING),),
        Shape.ENTRYWISE,
        CONVEX,
        always(Sign.NONNEG),
        value=lambda x: np.maximum(-x, 0.0),
        definition="pos(-x)",
    ),
)
