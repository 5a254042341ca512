"""Collects columns, rows and an objective, and assembles them into a Program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.epigraph import Epigraph, concatenate
from convexdsl.compressing import Triplets
from convexdsl.cones import Semidefinite
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra
from convexdsl.lowering.arrays import Affine, affine_from, as_affine, columns_at, compressed
from convexdsl.lowering.borrowing import Borrowed, substituted
from convexdsl.lowering.joins import Indices, Mask, require_members
from convexdsl.program import ConvexSet, Floats, Program
from convexdsl.tracing.traced import Traced, add_at


@dataclass(eq=False)
class Rows:
    """Consecutive rows of the program. `start` is known once it is assembled."""

    count: int
    start: int = -1


@dataclass(eq=False)
class _Block:
    rows: Rows
    terms: Affine
    lower: Floats | None = None
    upper: Floats | None = None
    batch: ConvexSet | None = None
    arguments: Triplets | None = None  # of epigraphs, whose `terms` have only the columns t


@dataclass(frozen=True)
class Usage:
    """What the finished rows and objective make of some columns."""

    columns: Indices
    weights: Floats  # in the objective
    in_rows: Mask
    mentioned: Mask  # anywhere, even with a coefficient of zero

    @property
    def used(self) -> Mask:
        return self.in_rows | (self.weights != 0)


# Adds whatever gives some columns their meaning, and returns those that are to be kept.
Settle = Callable[[Usage], Mask]


class Builder:
    def __init__(self, declared: int) -> None:
        self.count = declared
        self.borrowed: list[Borrowed] = []
        self._linear: dict[Rows, _Block] = {}
        self._sets: dict[type, list[_Block]] = {}
        self._deferred: list[tuple[Indices, Settle]] = []
        self._cost = np.zeros(0)
        self._constant = 0.0
        self._quadratic: list[tuple[Indices, Indices, Floats]] = []
        self._unmarked: list[Affine] = []
        self._mentioned = np.zeros(0, bool)

    def new_columns(self, count: int) -> Affine:
        self.count += count
        require_members(self.count, "the expanded model", "variables")
        return columns_at(np.arange(self.count - count, self.count), ())

    def defer(self, count: int, settle: Settle) -> Affine:
        """New columns that stand for something, which is stated once their uses are known."""
        columns = self.new_columns(count)
        self._deferred.append((columns.columns, settle))
        return columns

    def stand_in(
        self,
        count: int,
        state: Callable[[Affine], None],
        minimise: Callable[[Floats], None] | None = None,
    ) -> Affine:
        """Columns that `state` defines, or `minimise` replaces if only the objective has them."""

        def settle(usage: Usage) -> Mask:
            is_needed = usage.in_rows.any() or (usage.weights.any() and not minimise)
            if is_needed:
                state(columns_at(usage.columns, ()))
            elif minimise and usage.weights.any():
                minimise(usage.weights)
            return np.full(count, is_needed)

        return self.defer(count, settle)

    def borrow(self, product: Borrowed) -> Affine:
        """The columns of a product of data and declared columns, which starts at `count`."""

        def settle(usage: Usage) -> Mask:
            if usage.weights.any():
                self.add_cost(product.cost(usage.weights))
            return np.zeros(product.count, bool)

        self.borrowed.append(product)
        return self.defer(product.count, settle)

    def written_out(self, terms: Affine) -> Affine:
        """An equal value without borrowed columns."""
        own = Triplets(terms.rows, terms.columns, terms.coefficients)
        if not self.borrowed or len(parts := substituted([own], self.borrowed)) == 1:
            return terms
        matrix = compressed(parts, (terms.array.size, self.count))
        return affine_from(matrix, terms.array, terms.axes)

    def equate(self, left: Affine, right: Affine) -> None:
        gap = as_affine(algebra.subtract(algebra.flatten(left), algebra.flatten(right)))
        self.add_linear(gap, -gap.array, -gap.array)

    def add_linear(self, terms: Affine, lower: Floats, upper: Floats) -> Rows:
        """lower ≤ terms ≤ upper, whose constants the limits have taken in already."""
        rows = Rows(len(lower))
        self._linear[rows] = _Block(rows, _finite(terms), lower, upper)
        self._unmarked.append(terms)
        return rows

    def add_upper_limits(self, rows: Rows, terms: Affine, upper: Floats) -> bool:
        """Makes ranges of rows that have lower limits, if they have these very terms."""
        block = self._linear[rows]
        assert block.lower is not None
        fits = (
            rows.count == len(upper)
            and algebra.same_terms(block.terms, terms)
            and (block.lower <= upper).all()
        )
        if fits:
            block.upper = upper
        return bool(fits)

    def add_set(self, batch: ConvexSet, terms: Affine) -> Rows:
        if not np.isfinite(terms.array).all():
            raise ModelError("this has a constant that is not finite")
        rows = Rows(terms.array.size)
        self._sets.setdefault(type(batch), []).append(_Block(rows, _finite(terms), batch=batch))
        self._unmarked.append(terms)
        return rows

    def add_epigraphs(self, batch: Epigraph, z: Affine, t: Affine) -> None:
        """The rows (t, z). The terms of z may be most of the data, and are not copied."""
        offset = np.zeros(len(batch.t_rows) + len(batch.z_rows))
        offset = add_at(offset, batch.z_rows, z.array.reshape(-1))
        self.add_set(
            batch, Affine(np.asarray(batch.t_rows, np.int64), t.columns, t.coefficients, offset)
        )
        arguments = Triplets(z.rows, z.columns, _finite(z).coefficients, places=batch.z_rows)
        self._sets[type(batch)][-1].arguments = arguments
        self._unmarked.append(z)

    def add_cost(self, terms: Affine) -> None:
        """Adds the sum of the entries to the objective."""
        cost = _grown(self._cost, self.count)
        self._cost = add_at(cost, _finite(terms).columns, terms.coefficients)
        self._mentioned = _grown(self._mentioned, self.count)
        self._mentioned[terms.columns] = True
        self._constant = self._constant + terms.array.sum()

    def add_quadratic(self, rows: Indices, columns: Indices, numbers: Floats) -> None:
        """Adds ½ x'Px to the objective, for the symmetric P with these entries."""
        self._quadratic.append((rows, columns, numbers))
        self._unmarked.append(Affine(rows, columns, numbers, np.zeros(0)))

    def _settle(self) -> Mask:
        """The columns to keep. Later ones are functions of earlier ones, so they go first."""
        in_rows, dropped = np.zeros(0, bool), [np.zeros(0, np.int64)]
        while self._deferred:
            columns, settle = self._deferred.pop()
            in_rows = self._mark(in_rows)
            usage = Usage(columns, self._cost[columns], in_rows[columns], self._mentioned[columns])
            dropped.append(columns[~settle(usage)])
        self._unmarked.clear()
        kept = np.ones(self.count, bool)
        kept[np.concatenate(dropped)] = False
        return kept

    def _mark(self, in_rows: Mask) -> Mask:
        """Brings up to date which columns the rows so far use."""
        in_rows, self._cost = _grown(in_rows, self.count), _grown(self._cost, self.count)
        self._mentioned = _grown(self._mentioned, self.count)
        while self._unmarked:
            terms = self._unmarked.pop()
            self._mentioned[terms.columns] = True
            in_rows[terms.columns[np.flatnonzero(terms.coefficients)]] = True
        return in_rows

    def program(self, lower: Floats, upper: Floats, integer: Mask | None) -> Program:
        """The arrays are those of the declared columns, which come first."""
        kept = self._settle()
        width = int(np.count_nonzero(kept))
        numbering = None if width == self.count else np.maximum(kept.cumsum() - 1, 0)
        linear = list(self._linear.values())
        conic = [block for blocks in self._sets.values() for block in blocks]
        height = 0
        for block in linear + conic:
            block.rows.start, height = height, height + block.rows.count
        parts = [
            Triplets(b.terms.rows, b.terms.columns, b.terms.coefficients, b.rows.start)
            for b in linear + conic
        ]
        parts += [b.arguments._replace(first_row=b.rows.start) for b in conic if b.arguments]
        row_lower = _joined([block.lower for block in linear])
        cost = _grown(self._cost, self.count)[: self.count]
        unbounded = np.full(width - len(lower), np.inf)
        sets = tuple(_one_batch([b.batch for b in blocks]) for blocks in self._sets.values())
        return Program(
            quadratic=self._symmetric(width, numbering),
            cost=cost if numbering is None else cost[kept],
            constant=self._constant if type(self._constant) is Traced else float(self._constant),
            lower=_joined([lower, -unbounded]) if len(unbounded) else lower,
            upper=_joined([upper, unbounded]) if len(unbounded) else upper,
            matrix=_matrix(substituted(parts, self.borrowed), numbering, (height, width)),
            offset=_joined([np.zeros(len(row_lower)), *(b.terms.array.reshape(-1) for b in conic)]),
            row_lower=row_lower,
            row_upper=_joined([block.upper for block in linear]),
            sets=sets,
            integer=None if integer is None else np.pad(integer, (0, len(unbounded))),
        )

    def _symmetric(self, width: int, numbering: Indices | None) -> Any:
        parts = [
            Triplets(rows if numbering is None else numbering[rows], columns, numbers)
            for rows, columns, numbers in self._quadratic
        ]
        matrix = _matrix(parts, numbering, (width, width))
        if not parts:
            return matrix
        if not np.isfinite(matrix.data).all():
            raise ModelError("a coefficient of the objective is not finite")
        if len(matrix.data) == sum(len(part.rows) for part in parts):
            return matrix
        # Duplicates may have been summed in different orders on the two sides of the diagonal.
        rows, halves = ragged.owners(np.diff(matrix.indptr)), matrix.data / 2
        sides = [Triplets(rows, matrix.indices, halves), Triplets(matrix.indices, rows, halves)]
        return compressed(sides, (width, width))


def _finite(terms: Affine) -> Affine:
    if not np.isfinite(terms.coefficients).all():
        raise ModelError("a coefficient here is too large to represent", hint="rescale the model")
    return terms


def _grown(array: Any, size: int) -> Any:
    """At least this long, with room to grow."""
    if len(array) >= size:
        return array
    return np.concatenate([array, np.zeros(max(size - len(array), len(array)), array.dtype)])


def _joined(arrays: Sequence[Any]) -> Floats:
    return np.concatenate(arrays) if arrays else np.zeros(0)


def _matrix(parts: list[Triplets], numbering: Indices | None, shape: tuple[int, int]) -> Any:
    if numbering is not None:
        parts = [
            part if part.factor else part._replace(columns=numbering[part.columns])
            for part in parts
        ]
    return compressed(parts, shape)


def _one_batch(batches: Sequence[Any]) -> ConvexSet:
    if len(batches) == 1:
        return batches[0]
    if isinstance(batches[0], Semidefinite):
        return Semidefinite(np.concatenate([batch.orders for batch in batches]))
    return concatenate(batches)
