"""The piecewise quadratic terms of a program, as one ramp a row."""

from dataclasses import dataclass

import numpy as np

from convexdsl.atoms.atom import Mask
from convexdsl.atoms.calculus import Ramp, is_ramped
from convexdsl.atoms.piecewise import Max
from convexdsl.backend import Unsupported
from convexdsl.program import Floats
from convexdsl.ragged import Indices
from convexdsl_risk.shape.members import Members, Rows

_PARALLEL = 1e-14


@dataclass(frozen=True, eq=False)
class Terms:
    """The column owners[k] is at least a sum with the term kinks[k] + ramp(row - kinks[k])."""

    rows: Indices
    owners: Indices
    kinks: Floats
    ramp: Ramp

    @staticmethod
    def joined(parts: "list[Terms]") -> "Terms":
        if len(parts) == 1:
            return parts[0]
        fields = [
            (t.rows, t.owners, t.kinks, t.ramp.lower, t.ramp.upper, t.ramp.softness) for t in parts
        ]
        nothing = (np.zeros(0, np.intp),) * 2 + (np.zeros(0),) * 4
        places, owners, kinks, *ramp = map(np.concatenate, zip(nothing, *fields, strict=True))
        return Terms(places, owners, kinks, Ramp(*ramp))

    def select(self, chosen: Mask | Indices) -> "Terms":
        return Terms(
            self.rows[chosen], self.owners[chosen], self.kinks[chosen], self.ramp.select(chosen)
        )


@dataclass(frozen=True, eq=False)
class Pairs:
    """Terms max(z, ratio·z + constant), such as the hinge and the quantile loss."""

    rows: Indices
    partners: Indices
    ratios: Floats
    owners: Indices

    def share(self, y: Floats, weights: Floats) -> None:
        """Splits each row's multiplier between the two pieces."""
        y[self.partners] = -(weights[self.owners] + y[self.rows]) / (1 - self.ratios)
        y[self.rows] = -weights[self.owners] - y[self.partners]

    def join(self, y: Floats) -> None:
        y[self.rows] += self.ratios * y[self.partners]


@dataclass(frozen=True, eq=False)
class Nesting:
    """Rows that are factor·t for the t of an inner term, as in pos(z)²."""

    outer_rows: Indices
    factors: Floats
    inner_rows: Indices
    inner_owners: Indices


def ramp_terms(
    rows: Rows, batches: list[Members]
) -> tuple[list[Terms], list[Pairs], list[Members]]:
    """The terms, those of them that are pairs, and the members that are no ramps."""
    terms, pairs, others = [], [], []
    for members in batches:
        batch = members.batch
        if is_ramped(batch):
            count, owners = len(members.z_rows), members.t_columns
            owners = np.broadcast_to(
                owners if len(owners) == 1 else members.batch.spread(owners), count
            )
            terms.append(Terms(members.z_rows, owners, np.broadcast_to(0.0, count), batch.ramp()))
        elif isinstance(batch, Max) and (found := _as_pairs(rows, members)):
            terms.append(found[0])
            pairs.append(found[1])
        else:
            others.append(members)
    return terms, pairs, others


def _as_pairs(rows: Rows, members: Members) -> tuple[Terms, Pairs] | None:
    if (members.batch.lengths != 2).any():
        return None
    first, second = members.t_rows + 1, members.t_rows + 2
    swapped = rows.lengths[first] < rows.lengths[second]
    first, second = first + swapped, second - swapped
    sloped = rows.lengths[second] > 0
    matrix, ratios = rows.program.matrix, np.zeros(len(first))
    leading = [matrix.data[matrix.indptr[piece[sloped]]] for piece in (first, second)]
    ratios[sloped] = leading[1] / leading[0]
    if (ratios == 1).any() or not _parallel(rows, first[sloped], second[sloped], ratios[sloped]):
        return None
    offset = rows.program.offset
    kinks = (offset[second] - ratios * offset[first]) / (1 - ratios)
    ramp = Ramp(np.minimum(ratios, 1), np.maximum(ratios, 1), np.zeros(len(ratios)))
    owners = members.t_columns
    return Terms(first, owners, kinks, ramp), Pairs(first, second, ratios, owners)


def _parallel(rows: Rows, first: Indices, second: Indices, ratios: Floats) -> bool:
    if (rows.lengths[first] != rows.lengths[second]).any():
        return False
    matrix, left, right = rows.program.matrix, rows.entries(first), rows.entries(second)
    expected = matrix.data[left] * ratios.repeat(rows.lengths[first])
    return np.array_equal(matrix.indices[left], matrix.indices[right]) and np.allclose(
        matrix.data[right], expected, rtol=_PARALLEL, atol=0
    )


def flattened(
    rows: Rows, parts: list[Terms], width: int, used: Mask
) -> tuple[list[Terms], Nesting]:
    """Composes each term of a column t, which is beyond `width`, with the term that defines t.

    `used` marks the columns that the objective or a budget has.
    """
    if all(rows.last[part.rows].max(initial=-1) < width for part in parts):
        none = np.zeros(0, np.intp)
        return parts, Nesting(none, np.zeros(0), none, none)
    terms = Terms.joined(parts)
    terms = terms.select(np.arange(len(terms.rows)))  # a copy, to change
    is_outer = rows.last[terms.rows] >= width
    outer = terms.select(np.flatnonzero(is_outer))
    columns, factors = rows.last[outer.rows], rows.factor[outer.rows]
    counts = np.bincount(terms.owners, minlength=len(used))
    term_of = np.zeros(len(used), np.intp)
    term_of[terms.owners] = np.arange(len(terms.owners))
    places = term_of[columns]
    inner = terms.select(places)
    # The outer term's extreme slopes in t, which a negative factor swaps, as in min(z, 0)².
    lower, upper = np.sort(factors * np.array([outer.ramp.lower, outer.ramp.upper]), axis=0)
    fits = rows.are_plain(outer.rows) & (counts[columns] == 1) & ~used[columns]
    fits &= (outer.kinks == 0) & (lower <= 0) & ~is_outer[places]
    fits &= (inner.kinks == 0) & (inner.ramp.softness == 0) & (inner.ramp.upper == 1)
    fits &= (inner.ramp.lower == 0) | (inner.ramp.lower == -1)
    if not fits.all() or np.bincount(columns).max() > 1:
        raise Unsupported("one function is nested in another")
    terms.rows[is_outer] = inner.rows
    terms.ramp.lower[is_outer] = np.where(inner.ramp.lower < 0, -upper, 0)
    terms.ramp.upper[is_outer] = upper
    terms.ramp.softness[is_outer] /= factors**2
    kept = np.ones(len(is_outer), bool)
    kept[places] = False
    return [terms.select(kept)], Nesting(outer.rows, factors, inner.rows, inner.owners)
