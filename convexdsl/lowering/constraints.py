"""Turns constraints and declared bounds into rows, and records where their multipliers will be."""

from dataclasses import dataclass, replace

import numpy as np

from convexdsl import model
from convexdsl.cones import Semidefinite
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra, generators, products, symmetry
from convexdsl.lowering.arrays import (
    Affine,
    Axes,
    Numbers,
    Value,
    as_affine,
    columns_at,
    shape_of,
    zeros,
)
from convexdsl.lowering.axes import entry_name
from convexdsl.lowering.builder import Builder, Rows
from convexdsl.lowering.evaluator import Evaluator
from convexdsl.lowering.expansion import Expander
from convexdsl.lowering.joins import Indices
from convexdsl.lowering.layout import Placed
from convexdsl.lowering.rearranging import square
from convexdsl.program import Floats

# Two sides without variables are taken as equal if they differ by this part of their size.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Stated:
    """Where a constraint went: its entry entries[k] is row slots[k] of `rows`.

    Entries with one row share its multiplier, and those with none are no constraint.
    A semidefinite constraint has no `entries` or `slots`: its rows are its matrices, packed.
    """

    name: str
    relation: str
    axes: Axes
    rows: Rows
    entries: Indices | None = None
    slots: Indices | None = None
    order: int = 1  # of the matrices

    @property
    def triangle(self) -> int:
        """The number of rows of each matrix."""
        return self.order * (self.order + 1) // 2


@dataclass(frozen=True)
class Sides:
    """Both sides of a constraint for each member of its family, whose axes are `outer`."""

    left: Value
    right: Value
    count: int
    outer: Axes

    @classmethod
    def of(cls, evaluator: Evaluator, constraint: model.Constraint) -> "Sides":
        frame = evaluator.root
        outer: Axes = ()
        if constraint.domain:
            frame = generators.extend(evaluator, frame, constraint.domain, ordered=True)
            outer = generators.family_axes(evaluator, evaluator.root, frame, constraint.domain)
        if not frame.count:
            axes = evaluator.known_axes(constraint.entry_axes)
            nothing = Numbers(zeros(shape_of(0, axes)), axes)
            return cls(nothing, nothing, 0, outer)
        left, right = (
            evaluator.evaluate(side, frame) for side in (constraint.left, constraint.right)
        )
        left, right = algebra.aligned([left, right])[0]
        return cls(left, right, frame.count, outer)

    def difference(self, evaluator: Evaluator, semidefinite: bool) -> Value:
        """left - right, for each member."""
        gap = evaluator.add([self.left, algebra.negate(self.right)])
        gap = evaluator.spread(gap, self.count, gap.axes)
        return square(gap) if semidefinite and len(gap.axes) >= 2 else gap


def is_semidefinite(relation: str) -> bool:
    return relation in (">>", "<<")


def state(expander: Expander, constraint: model.Constraint, previous: Stated | None) -> Stated:
    relation = constraint.relation
    if is_semidefinite(relation):
        stated, gap, _ = _gap(expander, constraint)
        larger = gap if relation == ">>" else algebra.negate(gap)
        return _semidefinite(expander.builder, stated, larger)

    stated, terms, limits = _linear(expander, constraint)
    is_upper_half = previous and previous.name == f"{constraint.family}.lower"
    if (
        previous
        and is_upper_half
        and expander.builder.add_upper_limits(previous.rows, terms, limits)
    ):
        return replace(stated, rows=previous.rows)
    lower = np.full(len(limits), -np.inf) if relation == "<=" else limits
    upper = np.full(len(limits), np.inf) if relation == ">=" else limits
    return replace(stated, rows=expander.builder.add_linear(terms, lower, upper))


def _gap(expander: Expander, constraint: model.Constraint) -> tuple[Stated, Affine, Sides]:
    sides = Sides.of(expander, constraint)
    gap = as_affine(sides.difference(expander, is_semidefinite(constraint.relation)))
    is_square = len(gap.axes) >= 2 and gap.shape[-1] == gap.shape[-2]
    if is_square or expander.layout.has_mirrored(gap):  # so that equal rows are found
        gap = expander.written_out(gap)
    if np.isnan(gap.array).any() and any(
        np.isnan(side.array).any() for side in (sides.left, sides.right)
    ):
        raise ModelError(
            "a constant in this constraint is not a number", hint="inf - inf has no value"
        )
    axes = (*sides.outer, *gap.axes)
    return Stated(constraint.name, constraint.relation, axes, Rows(0)), gap, sides


def _linear(expander: Expander, constraint: model.Constraint) -> tuple[Stated, Affine, Floats]:
    """The distinct rows' terms and limits, which have no place in the program yet."""
    stated, gap, sides = _gap(expander, constraint)
    limits = _limits(gap, sides, stated)
    entries = np.isfinite(limits).nonzero()[0]
    terms = as_affine(algebra.flatten(gap))
    if len(entries) < len(limits):
        terms, limits = terms.take(entries, ()), limits[entries]
    slots = np.arange(len(entries))
    if len(entries) > 1 and (expander.layout.has_mirrored(terms) or symmetry.looks_symmetric(gap)):
        kept, slots = np.unique(symmetry.representatives(terms), return_inverse=True)
        terms, limits = terms.take(kept, ()), limits[kept]
    return replace(stated, entries=entries, slots=slots), terms, limits


def _limits(gap: Affine, sides: Sides, stated: Stated) -> Floats:
    """What the terms of each entry are compared with; not finite where there is no constraint."""
    limits = 0.0 - gap.array
    is_rounding = np.abs(limits) < _ROUNDING * np.abs(
        algebra.padded(sides.right.array, len(gap.axes))
    )
    limits = limits.reshape(-1)
    if (is_rounding.reshape(-1) & (limits != 0)).any():
        has_terms = np.bincount(gap.rows, minlength=len(limits)) > 0
        limits[is_rounding.reshape(-1) & ~has_terms] = 0.0
    impossible = -np.inf if stated.relation == "<=" else np.inf
    wrong = ~np.isfinite(limits) if stated.relation == "==" else limits == impossible
    if wrong.any():
        name = entry_name(stated.name, stated.axes, int(wrong.argmax()))
        raise ModelError(f"{name} can never hold, because one of its sides is infinite")
    return limits


def _semidefinite(builder: Builder, stated: Stated, matrices: Value) -> Stated:
    if not np.prod(matrices.shape):
        return stated
    matrices = products.as_matrix(matrices)
    terms, order = symmetry.packed(matrices, "the difference of the two sides"), matrices.shape[-1]
    rows = builder.add_set(Semidefinite(np.full(terms.shape[0], order, np.int32)), terms)
    return replace(stated, rows=rows, order=order)


def state_psd(builder: Builder, placed: Placed) -> Stated:
    """The variable's columns are already its lower triangles, in the cone's order."""
    axes, order = (*placed.axes[:-1], placed.axes[-2]), placed.axes[-1].size
    stated = Stated(f"{placed.declaration.name}.psd", ">>", axes, Rows(0))
    if not placed.count:
        return stated
    weights = symmetry.packing_weights(order)
    count = placed.count // len(weights)
    terms = columns_at(np.arange(placed.start, placed.start + placed.count), ())
    terms = replace(terms, coefficients=np.tile(weights, count))
    rows = builder.add_set(Semidefinite(np.full(count, order, np.int32)), terms)
    return replace(stated, rows=rows, order=order)
