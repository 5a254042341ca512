"""Vector norms. The conjugate of each is zero where the dual norm of u is at most w."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.atom import (
    CONVEX,
    DIM,
    WITH_MAGNITUDE,
    Atom,
    Domain,
    Kind,
    Mask,
    Parameter,
    Shape,
    Sign,
    always,
    sign_of_magnitude,
)
from convexdsl.atoms.calculus import Ramp
from convexdsl.atoms.conjugate import Conjugate
from convexdsl.atoms.epigraph import Pair, VectorEpigraph, clipped
from convexdsl.atoms.graph import Affine, Graph
from convexdsl.program import Floats
from convexdsl.ragged import Lengths


def norm(entries: Floats, lengths: Lengths, p: Floats | float = 2.0) -> Floats:
    _check_order(p)
    if np.equal(p, 2).all():
        return ragged.norms(entries, lengths)
    magnitudes = np.abs(entries)
    if np.equal(p, 1).all():
        return ragged.totals(magnitudes, lengths)
    peak = np.maximum(ragged.largest(magnitudes, lengths), 0)
    orders = ragged.one_each(p, lengths)
    powers = ragged.quotient(magnitudes, np.repeat(peak, lengths)) ** np.repeat(orders, lengths)
    return peak * ragged.totals(powers, lengths) ** (1 / orders)


def _check_order(p: Floats | float) -> None:
    if not np.greater_equal(p, 1).all():
        raise ValueError("p must be at least 1")


class Norm1(VectorEpigraph):
    def value(self, z: Floats) -> Floats:
        return self.totals(np.abs(z))

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        limit = self.spread(w)
        yield w, clipped(u, -limit, limit)

    def ramp(self) -> Ramp:
        return Ramp.of(int(self.lengths.sum()), -1.0, 1.0, 0.0)

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        above, below = graph.nonnegative(len(z)), graph.nonnegative(len(z))
        graph.equal(above - below, z)
        graph.define(t, (above + below).totals(self.lengths))


class _Norm(VectorEpigraph):
    @abstractmethod
    def dual_norm(self, u: Floats) -> Floats: ...

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        length = self.dual_norm(u)
        yield w, u * self.spread(np.where(length > w, w / length, 1))


class Norm2(_Norm):
    def value(self, z: Floats) -> Floats:
        return ragged.norms(z, self.lengths)

    def dual_norm(self, u: Floats) -> Floats:
        return self.value(u)

    def gradient(self, z: Floats) -> Floats:
        return ragged.quotient(z, self.spread(self.value(z)))

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        graph.bound_norm(t, z, self.lengths)


class NormInf(_Norm):
    def value(self, z: Floats) -> Floats:
        return np.maximum(ragged.largest(np.abs(z), self.lengths), 0)

    def dual_norm(self, u: Floats) -> Floats:
        return self.totals(np.abs(u))

    def gradient(self, z: Floats) -> Floats:
        largest = np.abs(z) == self.spread(self.value(z))
        return np.sign(z) * largest / self.spread(self.totals(1.0 * largest))

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        limit = t.repeat(self.lengths)
        if graph.is_long(z):
            room = graph.nonnegative(len(z))
            graph.equal(limit - room, z)
            graph.at_least(2.0 * limit, room)
            return
        graph.at_least(limit, z)
        graph.at_least(limit, -z)


@dataclass(frozen=True, eq=False)
class NormP(_Norm):
    """For 1 < p < ∞: |z[i]| ≤ r[i]^(1/p) t^(1 - 1/p) with Σr = t."""

    orders: Floats

    def value(self, z: Floats) -> Floats:
        return norm(z, self.lengths, self.orders)

    def dual_norm(self, u: Floats) -> Floats:
        return norm(u, self.lengths, 1 / (1 - 1 / self.orders))

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        shares = graph.free(len(z))
        graph.bound_by_mean(shares, t.repeat(self.lengths), z, self.spread(1 / self.orders))
        graph.equal(t, shares.totals(self.lengths))


_X = Parameter("x", WITH_MAGNITUDE)
_P = Parameter(
    "p", kind=Kind.SCALAR, domain=Domain.AT_LEAST_ONE, data=True, optional=True, default=2.0
)
_DUAL_NORM = Conjugate((0,), limits=("norm(u, q) <= w",))
_SIGNS = "{u} is the sign of {x} where that is not 0, and between -1 and 1 where it is"
_NORM = Atom(
    "norm",
    (_X, _P, DIM),
    Shape.REDUCTION,
    CONVEX,
    always(Sign.NONNEG),
    value=norm,
    conjugate=_DUAL_NORM,
)
_NORM_1 = replace(
    _NORM,
    epigraph=lambda lengths, _: Norm1.of(lengths),
    conjugate=replace(_DUAL_NORM, subgradient=_SIGNS),
)
_NORM_2 = replace(
    _NORM,
    epigraph=lambda lengths, _: Norm2.of(lengths),
    conjugate=replace(
        _DUAL_NORM,
        subgradient=(
            "{u} is the unit vector along {x} if that is not 0, and no longer than 1 if it is"
        ),
    ),
)
_NORM_INF = replace(
    _NORM,
    epigraph=lambda lengths, _: NormInf.of(lengths),
    conjugate=replace(
        _DUAL_NORM,
        subgradient=(
            "{u} has 1-norm at most 1; unless {x} is 0 it is 1, and lies on the"
            " largest magnitudes, with their signs"
        ),
    ),
)
_NORM_P = replace(_NORM, epigraph=NormP.of)


def _cases(p: Floats) -> list[tuple[Atom, Mask]]:
    _check_order(p)
    cases = [
        (_NORM_1, p == 1),
        (_NORM_2, p == 2),
        (_NORM_INF, p == np.inf),
        (_NORM_P, (p != 1) & (p != 2) & (p != np.inf)),
    ]
    return [(atom, members) for atom, members in cases if members.any()]


ATOMS = (
    replace(_NORM, cases=_cases),
    replace(
        _NORM,
        key="norm_fro",
        parameters=(_X,),
        epigraph=Norm2.of,
        spelling="norm",
        option="fro",
        conjugate=Conjugate((0,), limits=("norm(u, 2) <= w",)),
    ),
    Atom(
        "abs",
        (_X,),
        Shape.ENTRYWISE,
        CONVEX,
        sign_of_magnitude,
        value=np.abs,
        epigraph=Norm1.of,
        conjugate=Conjugate((0,), limits=("abs(u) <= w",), subgradient=_SIGNS),
    ),
    Atom(
        "hypot",
        (_X, Parameter("y", WITH_MAGNITUDE)),
        Shape.ENTRYWISE,
        CONVEX,
        sign_of_magnitude,
        value=lambda *arrays: reduce(np.hypot, arrays, 0.0),
        epigraph=Norm2.of,
        variadic=True,
        conjugate=Conjugate((0,), limits=("hypot({list}) <= w",)),
    ),
    Atom(
        "tv",
        (Parameter("x"),),
        Shape.SCALAR,
        CONVEX,
        always(Sign.NONNEG),
        definition="norm(diff(x), 1)",
        matrix_definition=(
            "sum(hypot(diff(x, dim = 1) * eye(size(x, 2), size(x, 2) - 1),"
            " eye(size(x, 1) - 1, size(x, 1)) * diff(x, dim = 2)))"
        ),
    ),
)
