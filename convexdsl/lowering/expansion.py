"""Evaluates a convex model's expressions to affine ones, with new columns for what is not."""

from dataclasses import replace
from functools import partial

import numpy as np

from convexdsl import model
from convexdsl.atoms import Atom, Domain
from convexdsl.lowering import algebra, epigraphs, products, quadratics
from convexdsl.lowering.arrays import Affine, Value, as_affine, columns_at, numbered
from convexdsl.lowering.borrowing import borrowed
from convexdsl.lowering.builder import Builder, Rows, Usage
from convexdsl.lowering.domains import nonnegative_entries
from convexdsl.lowering.frames import Frame
from convexdsl.lowering.joins import Mask
from convexdsl.lowering.layout import Layout
from convexdsl.lowering.polynomials import ColumnEvaluator, PolynomialEvaluator
from convexdsl.lowering.values import Values

# Sums with more terms than this get a column of their own before they are repeated as often.
_LONG = 100


class Expander(ColumnEvaluator):
    def __init__(self, values: Values, layout: Layout) -> None:
        super().__init__(values, layout)
        self.builder = Builder(layout.count)
        self.domain_rows: list[Rows] = []
        self.lets: set[str] = set()  # those that have been evaluated
        self._in_family = False

    def is_kept(self, node: model.Expr) -> bool:
        makes_columns = isinstance(node, model.Call | model.Power | model.Quadratic | model.Reduce)
        makes_columns |= isinstance(node, model.MatMul) and bool(self.builder.borrowed)
        return (
            makes_columns and self.builder.count > self.layout.count and node.has_variables
        ) or super().is_kept(node)

    def named(self, let: model.LetRef) -> Value:
        self.lets.add(let.name)
        outer, self._in_family = self._in_family, isinstance(let.body, model.Comprehension)
        try:
            return super().named(let)
        finally:
            self._in_family = outer

    def epigraph(self, atom: Atom, uses: epigraphs.Uses) -> Affine:
        """A domain holds even where the atom's weight is zero, but not for an unused `let`."""
        batch, in_family = uses.batch(atom), self._in_family
        domains = {part.domain for part in atom.parameters if not part.data} - {Domain.ANY}

        def settle(usage: Usage) -> Mask:
            kept = np.asarray(usage.used)
            idle = ~kept & (usage.mentioned if in_family else True)
            if domains & {Domain.PSD, Domain.PD}:
                kept |= idle
            elif domains and idle.any():
                self._state_domain(atom, uses.select(idle))
            if kept.all():
                self.builder.add_epigraphs(batch, uses.z, columns_at(usage.columns, ()))
            elif kept.any():
                chosen = uses.select(kept)
                members, t = chosen.batch(atom), columns_at(usage.columns[kept], ())
                self.builder.add_epigraphs(members, chosen.z, t)
            return kept

        return self.builder.defer(len(uses.lengths), settle)

    def _state_domain(self, atom: Atom, uses: epigraphs.Uses) -> None:
        """Plain rows, since the t of a weightless log(x) would run off to infinity as x nears 0."""
        z = uses.z.take(np.flatnonzero(nonnegative_entries(uses.batch(atom))), ())
        self.domain_rows.append(self.builder.add_linear(z, -z.array, np.full(len(z.array), np.inf)))

    def matmul(self, left: Value, right: Value) -> Value:
        if isinstance(left, Affine) and not isinstance(right, Affine):
            return algebra.transpose(self.matmul(algebra.transpose(right), algebra.transpose(left)))
        if isinstance(left, Affine) or not isinstance(right, Affine):
            return super().matmul(left, right)
        if left.shape[:2] != (1, 1):  # mixing borrowed rows again and again would cost more
            right = self.written_out(right)
        product = borrowed(left, right, self.builder.count)
        if not (product and self.layout.has_only_own(right)):
            return super().matmul(left, right)
        terms, constant = self.builder.borrow(product), products.constant_part(left, right)
        return replace(terms, array=constant, axes=(left.axes[0], right.axes[1]))

    def written_out(self, terms: Affine) -> Affine:
        return self.builder.written_out(terms)

    def quadratic_form(self, vector: Affine, matrix: Value) -> Value:
        return quadratics.form(self.builder, self.written_out(vector), matrix)

    def quadratic(self, node: model.Quadratic, frame: Frame) -> Value:
        evaluator = PolynomialEvaluator(self.values, self.layout)
        value = evaluator.evaluate(node.body, frame)
        if not np.prod(value.shape):
            return value
        entries = quadratics.general(self.builder, evaluator.polynomial(value), node.root)
        return entries.reshape(value.shape[0], value.axes)

    def before_copying(self, value: Affine, copies: int) -> Affine:
        """x - mean(x) would otherwise have n² terms."""
        if copies > _LONG:
            value = self.written_out(value)
        if (
            copies <= _LONG
            or len(value.rows) <= _LONG * value.array.size
            or not np.isfinite(value.array).all()
        ):
            return value
        columns = self.builder.stand_in(value.array.size, partial(self.builder.equate, value))
        return columns.reshape(value.shape[0], value.axes)

    def cumulative(self, value: Affine) -> Affine:
        """A long running sum is the s with s[i] - s[i - 1] = value[i]."""
        if value.shape[-1] <= _LONG or not np.isfinite(value.array).all():
            return super().cumulative(value)

        def state(sums: Affine) -> None:
            later = numbered(value.shape)[..., 1:].reshape(-1)
            earlier = algebra.scatter(
                [(sums.take(later - 1, ()), later.__getitem__)], len(sums.array), ()
            )
            self.builder.equate(as_affine(algebra.subtract(sums, earlier)), value)

        return self.builder.stand_in(value.array.size, state).reshape(value.shape[0], value.axes)
