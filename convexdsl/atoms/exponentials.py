"""Exponentials, logarithms and entropies."""

from collections.abc import Iterator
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
    Parameter,
    Shape,
    Sign,
    always,
    sign_of_first,
)
from convexdsl.atoms.conjugate import Conjugate
from convexdsl.atoms.epigraph import TINY, Pair, Separable, VectorEpigraph
from convexdsl.atoms.graph import Affine, Graph
from convexdsl.program import Floats
from convexdsl.ragged import Lengths


def rel_entr(x: Floats, y: Floats | float) -> Floats:
    """x log(x/y), and 0 where x = 0 and y ≥ 0."""
    ratio = np.divide(x, y)
    # The logarithm of the ratio is the more accurate, unless the ratio leaves the range of floats.
    logarithm = np.where((ratio > TINY) & (ratio < 1 / TINY), np.log(ratio), np.log(x) - np.log(y))
    return np.where(np.less(y, 0), np.nan, np.where(np.equal(x, 0), 0.0, x * logarithm))


def log_sum_exp(entries: Floats, lengths: Lengths) -> Floats:
    peak = ragged.largest(entries, lengths)
    shift = np.where(np.isfinite(peak), peak, 0)
    return shift + np.log(ragged.totals(np.exp(entries - np.repeat(shift, lengths)), lengths))


class Exp(Separable):
    """The conjugate is u log(u/w) - u on u ≥ 0."""

    def terms(self, z: Floats) -> Floats:
        return np.exp(z)

    def below(self, level: Floats, z: Floats) -> Floats:
        return np.minimum(z, np.log(np.maximum(level, TINY)))

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, 0), np.minimum(z, 0)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        u = np.maximum(u, 0)
        yield np.where((w == 0) & (u > 0), TINY, w), u

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        return rel_entr(u, w) - u

    def gradient(self, z: Floats) -> Floats:
        return np.exp(z)

    def curvature(self, z: Floats) -> tuple[Floats, Floats | None]:
        return np.exp(z), None

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        # exp(z - log s) ≤ t/s, where s is the limit on t.
        limit = graph.magnitude(t)
        scale = np.where(limit > 0, limit, 1)
        graph.bound_exp(z - Affine.of_constant(np.log(scale), len(t)), 1.0, (1 / scale) * t)


class Log(Separable):
    """φ = -log z, whose conjugate is w log(-w/u) - w on u < 0."""

    def terms(self, z: Floats) -> Floats:
        return -np.log(z)

    def within_domain(self, z: Floats) -> Floats:
        return np.where(z > 0, z, TINY)

    def below(self, level: Floats, z: Floats) -> Floats:
        return np.maximum(z, np.exp(-level))

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, 0), np.maximum(z, 0)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        yield np.where(ragged.largest(u, self.lengths) < 0, w, 0), np.minimum(u, 0)

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        return self.totals(rel_entr(self.spread(w), np.abs(u))) - self.lengths * w

    def gradient(self, z: Floats) -> Floats:
        return -1 / z

    def curvature(self, z: Floats) -> tuple[Floats, Floats | None]:
        return 1 / z**2, None

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        graph.bound_exp(-t, 1.0, z)


class Entropy(VectorEpigraph):
    """z log z, whose conjugate is w exp(u/w - 1)."""

    def value(self, z: Floats) -> Floats:
        return rel_entr(z, 1.0)

    def moves(self, t: Floats, z: Floats) -> Iterator[Floats]:
        yield np.maximum(z, 0)
        # Near zero, where the slope is endless, z log z is close to t at z = t/log(-t).
        yield np.maximum(z, np.where((t < 0) & (t > -0.1), t / np.log(-t), 0))

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, 0), np.zeros_like(z)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        yield w, np.where((w > 0) & np.isfinite(self.conjugate(w, u)), u, np.minimum(u, 0))

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        return np.where(w > 0, w * np.exp(u / w - 1), 0)

    def gradient(self, z: Floats) -> Floats:
        return 1 + np.log(z)

    def curvature(self, z: Floats) -> tuple[Floats, Floats | None]:
        return 1 / z, None

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        graph.bound_exp(-t, z, Affine.of_constant(1.0, len(t)))


def _interleaved(x: Floats, y: Floats) -> Floats:
    return np.column_stack([x, y]).ravel()


class RelativeEntropy(VectorEpigraph):
    """x log(x/y) of z = (x, y). With u = (a, b), the conjugate is zero on w exp(a/w - 1) ≤ -b."""

    def value(self, z: Floats) -> Floats:
        return rel_entr(z[::2], z[1::2])

    def moves(self, t: Floats, z: Floats) -> Iterator[Floats]:
        x, y = np.maximum(z[::2], 0), np.maximum(z[1::2], 0)
        yield _interleaved(x, y)
        yield _interleaved(x, np.maximum(y, x * np.exp(-t / x)))
        yield _interleaved(np.zeros_like(x), y)

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        a, b = u[::2], np.minimum(u[1::2], 0)
        yield np.zeros_like(w), _interleaved(np.minimum(a, 0), b)
        w = np.where(w > 0, w, np.nan)
        yield w, _interleaved(a, np.minimum(b, -w * np.exp(a / w - 1)))
        yield w, _interleaved(np.minimum(a, w * (1 + np.log(-b / w))), b)

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        firsts = ragged.starts(self.lengths)
        graph.bound_exp(-t, z[firsts], z[firsts + 1])


class LogSumExp(VectorEpigraph):
    """The conjugate is Σ u log(u/w) on u ≥ 0, Σu = w."""

    def value(self, z: Floats) -> Floats:
        return log_sum_exp(z, self.lengths)

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, ragged.largest(z, self.lengths)), z

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        u = np.maximum(u, 0)
        yield self.totals(u), u

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        return self.totals(rel_entr(u, self.spread(w)))

    def gradient(self, z: Floats) -> Floats:
        return np.exp(z - self.spread(self.value(z)))

    def curvature(self, z: Floats) -> tuple[Floats, Floats | None]:
        shares = self.gradient(z)
        return shares, shares

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        """exp(z[i] - t) ≤ r[i] with Σr = 1."""
        shares = graph.free(len(z))
        graph.bound_exp(z - t.repeat(self.lengths), 1.0, shares)
        graph.equal(shares.totals(self.lengths), Affine.of_constant(1.0, len(t)))


class Logistic(VectorEpigraph):
    """log(1 + exp z). The conjugate is u log(u/w) + (w - u) log(1 - u/w) on 0 ≤ u ≤ w."""

    def value(self, z: Floats) -> Floats:
        return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))  # far faster than logaddexp

    def recede(self, t: Floats, z: Floats) -> Pair:
        return np.maximum(t, np.maximum(z, 0)), z

    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        yield w, np.clip(u, 0, w)

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        # NumPy's logarithm is vectorised, and ten times as fast as rel_entr.
        whole, rest = np.maximum(w, TINY), w - u
        return u * np.log(np.maximum(u / whole, TINY)) + rest * np.log(
            np.maximum(rest / whole, TINY)
        )

    def gradient(self, z: Floats) -> Floats:
        return 1 / (1 + np.exp(-z))

    def curvature(self, z: Floats) -> tuple[Floats, Floats | None]:
        odds = np.exp(-np.abs(z))
        return odds / (1 + odds) ** 2, None

    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        """exp(z - t) ≤ r and exp(-t) ≤ 1 - r."""
        share = graph.free(len(t))
        graph.bound_exp(z - t, 1.0, share)
        graph.bound_exp(-t, 1.0, Affine.of_constant(1.0, len(t)) - share)


_X = Parameter("x", INCREASING)
_MASS = Parameter("x", domain=Domain.NONNEG)

ATOMS = (
    Atom(
        "exp",
        (_X,),
        Shape.ENTRYWISE,
        CONVEX,
        always(Sign.POSITIVE),
        value=np.exp,
        epigraph=Exp.of,
        conjugate=Conjugate(
            (1,), "u - rel_entr(u, w)", signs_implied=True, point="log(u ./ w)", gradient=("f",)
        ),
    ),
    Atom(
        "log",
        (Parameter("x", INCREASING, domain=Domain.POSITIVE),),
        Shape.ENTRYWISE,
        CONCAVE,
        value=np.log,
        epigraph=Log.of,
        conjugate=Conjugate(
            (-1,),
            "w - rel_entr(w, u)",
            signs_implied=True,
            plain=Conjugate((-1,), "w .* log(u ./ w) + w", signs_implied=True),
            point="w ./ u",
            gradient=("1 ./ x",),
        ),
    ),
    Atom(
        "log1p",
        (Parameter("x", INCREASING, domain=Domain.ABOVE_MINUS_ONE),),
        Shape.ENTRYWISE,
        CONCAVE,
        sign_of_first,
        value=np.log1p,
        definition="log(1 + x)",
    ),
    Atom(
        "entr",
        (_MASS,),
        Shape.ENTRYWISE,
        CONCAVE,
        value=lambda x: -rel_entr(x, 1.0),
        epigraph=Entropy.of,
        conjugate=Conjugate(
            (0,),
            "-t",
            limits=("u <= w - rel_entr(w, t)",),
            plain=Conjugate((0,), "-w .* exp(u ./ w - 1)"),
            point="exp(u ./ w - 1)",
            gradient=("-log(x) - 1",),
        ),
    ),
    Atom(
        "rel_entr",
        (_MASS, Parameter("y", DECREASING, domain=Domain.NONNEG)),
        Shape.ENTRYWISE,
        CONVEX,
        value=rel_entr,
        epigraph=RelativeEntropy.of,
        conjugate=Conjugate(
            (0, -1),
            limits=("u <= w - rel_entr(w, v)",),
            signs_implied=True,
            plain=Conjugate((0, -1), limits=("w .* exp(u ./ w - 1) <= v",), signs_implied=True),
            gradient=("log(x ./ y) + 1", "-x ./ y"),
            with_data=Conjugate(
                (0,),
                "-y .* t",
                limits=("u <= w - rel_entr(w, t)",),
                plain=Conjugate((0,), "-w .* y .* exp(u ./ w - 1)"),
                point="y .* exp(u ./ w - 1)",
                gradient=("log(x ./ y) + 1",),
            ),
        ),
    ),
    Atom(
        "kl_div",
        (_MASS, Parameter("y", domain=Domain.NONNEG)),
        Shape.ENTRYWISE,
        CONVEX,
        always(Sign.NONNEG),
        value=lambda x, y: rel_entr(x, y) - x + y,
        definition="rel_entr(x, y) - x + y",
    ),
    Atom(
        "logistic",
        (_X,),
        Shape.ENTRYWISE,
        CONVEX,
        always(Sign.POSITIVE),
        value=lambda x: np.logaddexp(0.0, x),
        epigraph=Logistic.of,
        conjugate=Conjugate(
            (1,),
            "-rel_entr(u, w) - rel_entr(w - u, w)",
            signs_implied=True,
            gradient=("1 ./ (1 + exp(-x))",),
        ),
    ),
    Atom(
        "log_sum_exp",
        (_X, DIM),
        Shape.REDUCTION,
        CONVEX,
        lambda sign: Sign.NONNEG if sign in Sign.NONNEG else Sign.ANY,
        value=log_sum_exp,
        epigraph=LogSumExp.of,
        needs_entries=True,
        conjugate=Conjugate(
            (1,),
            "-sum(rel_entr(u, w))",
            limits=("sum(u) == w",),
            signs_implied=True,
            gradient=("exp(x - f)",),
        ),
    ),
    Atom(
        "log_add_exp",
        (_X, Parameter("y", INCREASING)),
        Shape.ENTRYWISE,
        CONVEX,
        lambda *signs: Sign.NONNEG if any(sign in Sign.NONNEG for sign in signs) else Sign.ANY,
        value=lambda *arrays: reduce(np.logaddexp, arrays),
        epigraph=LogSumExp.of,
        variadic=True,
        conjugate=Conjugate(
            (1,),
            "-rel_entr(u, w)",
            limits=("{sum} == w",),
            signs_implied=True,
            gradient=("exp(x - f)",),
        ),
    ),
)
