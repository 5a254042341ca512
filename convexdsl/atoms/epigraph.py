"""Batches of epigraphs {(t, z): f(z) ≤ t} of convex functions f, as the checker needs them.

The multiplier of (t, z) is (w, -u), and the infimum of wt - u'z over the set is -(wf)*(u), where
(wf)*(u) = sup u'z - w f(z) is the weighted conjugate. It is finite only if w ≥ 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.atom import Mask
from convexdsl.atoms.graph import Affine, Graph
from convexdsl.program import ConvexSet, Floats, Integers
from convexdsl.ragged import Indices, Lengths

Pair = tuple[Floats, Floats]  # (t, z) or (w, u): one number a member, and the members' entries

TINY = 1e-150  # stands in for the closed end of an open domain
_ROUNDING = 1e-13
_SMALL = 0.1  # below this size the checker counts a move as absolute
_EXCUSABLE = 1e-5  # a relative violation of f(z) ≤ t that a smaller move of z may stand in for
_SINGULAR = 1e50


@dataclass(frozen=True, eq=False)
class Epigraph(ABC):
    """Member k has one row t and then lengths[k] rows z. Every field is an array."""

    lengths: Lengths

    @classmethod
    def of(cls, lengths: Lengths, *data: Floats | float) -> Self:
        """From data that are scalars or have one number a member."""
        lengths = np.asarray(lengths)
        return cls(lengths, *(ragged.one_each(value, lengths) for value in data))

    @abstractmethod
    def value(self, z: Floats) -> Floats:
        """f(z) for each member, at a z in the domain."""

    @abstractmethod
    def enter(self, t: Floats, z: Floats) -> Pair:
        """A nearby point of the epigraph."""

    def recede(self, t: Floats, z: Floats) -> Pair:
        """A nearby direction of recession. As written, for an f that is positively homogeneous."""
        return self.enter(t, z)

    @abstractmethod
    def enter_dual(self, w: Floats, u: Floats) -> tuple[Floats, Floats, Floats]:
        """A nearby (w, u) at which the conjugate is finite, and each member's conjugate."""

    @abstractmethod
    def graph(self, graph: Graph, t: Affine, z: Affine) -> None:
        """States f(z) ≤ t with linear rows and cones."""

    @cached_property
    def sizes(self) -> Integers:
        return (self.lengths + 1).astype(np.int32)

    @cached_property
    def t_rows(self) -> Indices:
        return ragged.starts(self.sizes)

    @cached_property
    def z_rows(self) -> Indices:
        return ragged.ranges(self.t_rows + 1, self.lengths)

    def select(self, members: Mask | Indices) -> Self:
        """Some of the members, if every field has an entry a member."""
        return type(self)(*(getattr(self, field.name)[members] for field in fields(self)))

    def totals(self, entries: Floats) -> Floats:
        return ragged.totals(entries, self.lengths)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each member's value at each of its entries."""
        return values.repeat(self.lengths)

    @np.errstate(all="ignore")
    def repair(self, point: Floats) -> Floats:
        return ragged.join(*self.enter(*ragged.split(point, self.lengths)), self.lengths)

    @np.errstate(all="ignore")
    def repair_ray(self, direction: Floats) -> Floats:
        return ragged.join(*self.recede(*ragged.split(direction, self.lengths)), self.lengths)

    @np.errstate(all="ignore")
    def repair_dual(self, multiplier: Floats) -> tuple[Floats, float]:
        w, negated = ragged.split(multiplier, self.lengths)
        w, u, conjugate = self.enter_dual(w, -negated)
        return ragged.join(w, -u, self.lengths), -float(np.add.reduce(conjugate))


class VectorEpigraph(Epigraph):
    """Repairs by taking, for each member, the least of a few moves that f suggests."""

    def moves(self, t: Floats, z: Floats) -> Iterator[Floats]:
        """The nearest z of the domain; then, if f can be steep, nearby z with f(z) close to t."""
        yield z

    @abstractmethod
    def dual_moves(self, w: Floats, u: Floats) -> Iterator[Pair]:
        """Nearby (w, u) at which the conjugate is finite, given w ≥ 0."""

    def conjugate(self, w: Floats, u: Floats) -> Floats:
        """(wf)*(u) at a point that `dual_moves` gave. As written, for a homogeneous f."""
        return np.zeros(len(w))

    def enter(self, t: Floats, z: Floats) -> Pair:
        # Raising t last puts every candidate inside, however rough its move.
        moves = self.moves(t, z)
        plain_z = next(moves)
        plain_t = np.maximum(t, self.value(plain_z))
        if _is_rounding(plain := (plain_t, plain_z), t, z):
            return plain
        if not (others := [(np.maximum(t, self.value(moved)), moved) for moved in moves]):
            return plain
        new_t, new_z = self._nearest(t, z, [plain, *others])
        # A tiny move of z must not excuse a large violation of f(z) ≤ t, as raising x from 0 would
        # in xy ≥ 1 with a huge y. The exception is 0/0, which is reached by shrinking z.
        grows = self.totals((np.abs(new_z) > np.abs(plain_z)).astype(float)) > 0
        singular = ~(plain_t < _SINGULAR)
        new_t = np.where(singular & grows, np.maximum(new_t, _SINGULAR), new_t)
        moved = singular | (plain_t - t <= _EXCUSABLE * (_SMALL + np.abs(t)))
        return np.where(moved, new_t, plain_t), np.where(self.spread(moved), new_z, plain_z)

    def enter_dual(self, w: Floats, u: Floats) -> tuple[Floats, Floats, Floats]:
        candidates = self.dual_moves(np.maximum(w, 0), u)
        first = next(candidates)
        w, u = first if _is_rounding(first, w, u) else self._nearest(w, u, [first, *candidates])
        return w, u, self.conjugate(w, u)

    def _nearest(self, t: Floats, z: Floats, candidates: Iterable[Pair]) -> Pair:
        """For each member, the candidate whose largest move is least, relative to what moved."""

        def distance(new_t: Floats, new_z: Floats) -> Floats:
            of_z = ragged.largest(np.abs(new_z - z) / (_SMALL + np.abs(z)), self.lengths)
            worst = np.maximum(np.abs(new_t - t) / (_SMALL + np.abs(t)), of_z)
            return np.where(np.isnan(worst), np.inf, worst)

        (best_t, best_z), *others = candidates
        for new_t, new_z in others:
            nearer = distance(new_t, new_z) < distance(best_t, best_z)
            best_t = np.where(nearer, new_t, best_t)
            best_z = np.where(self.spread(nearer), new_z, best_z)
        return best_t, best_z


def clipped(u: Floats, low: Floats | float, high: Floats) -> Floats:
    """np.clip, which takes several times as long to start."""
    return np.minimum(np.maximum(u, low), high)


def _is_rounding(move: Pair, t: Floats, z: Floats) -> bool:
    """Whether a move is so small that no better one is worth looking for."""
    new_t, new_z = move
    return ragged.is_near(new_t, t, _ROUNDING) and (
        new_z is z or ragged.is_near(new_z, z, _ROUNDING)
    )


class Separable(VectorEpigraph):
    """f(z) = Σ φ(z[i]) for a φ that can be steep. The graph is for one entry a member."""

    @abstractmethod
    def terms(self, z: Floats) -> Floats:
        """φ at each entry."""

    @abstractmethod
    def below(self, level: Floats, z: Floats) -> Floats:
        """Points of the domain near z at which φ is about `level`, or less."""

    def within_domain(self, z: Floats) -> Floats:
        return z

    def value(self, z: Floats) -> Floats:
        return self.totals(self.terms(z))

    def moves(self, t: Floats, z: Floats) -> Iterator[Floats]:
        z = self.within_domain(z)
        yield z
        terms = self.terms(z)
        worst = terms == self.spread(ragged.largest(terms, self.lengths))
        level = (t - self.totals(np.where(worst, 0, terms))) / self.totals(1.0 * worst)
        yield np.where(worst, self.below(self.spread(level), z), z)


class Penalty(VectorEpigraph):
    """An epigraph that needs no cone where t is only minimised. Fields have an entry a member."""

    @abstractmethod
    def penalise(self, graph: Graph, t_rows: Indices, z: Affine) -> None:
        """Adds f(z) to the objective in the place of each t."""


Batch = TypeVar("Batch", bound=ConvexSet)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch with the members of several epigraph batches of one type."""
    first = batches[0]
    assert isinstance(first, Epigraph)
    columns = ([getattr(batch, field.name) for batch in batches] for field in fields(first))
    return type(first)(*map(np.concatenate, columns))
