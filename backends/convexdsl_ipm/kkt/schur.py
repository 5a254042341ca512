"""The two placements of semidefinite blocks. Both eliminate them, and neither forms H.

In the terms of cones/semidefinite.py, dU = Bξ + weight·base, where ξ is the solution on the items
that the blocks touch. The blocks add sign·B'KB to the matrix.
"""

from dataclasses import replace

import numpy as np

from convexdsl import ragged
from convexdsl.program import Floats, Integers, Program
from convexdsl.ragged import Indices
from convexdsl_ipm.cones.costs import dense_cost, listed_cost
from convexdsl_ipm.cones.semidefinite import SemidefiniteBatch
from convexdsl_ipm.kkt.block_data import BlockData
from convexdsl_ipm.kkt.gram import Gram
from convexdsl_ipm.kkt.matrices import Matrices
from convexdsl_ipm.kkt.placement import Footprint
from convexdsl_ipm.memory import require
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.semidefinite.entries import Terms, terms
from convexdsl_ipm.vectors import clear, combine, gather_scaled, rescale, scatter_scaled, view

_LISTED_BYTES = 90  # for each entry of a complement that goes to the sparse solver
_FILL = 5  # a guess at how much more the blocks' complements cost together than apart
# Correctors save few iterations here, so they are priced to run only beside a dear complement.
_CORRECTOR = 5
_SLIGHT = 1e5  # nanoseconds


class _Eliminated:
    """A placement, and its own `Complement`."""

    def __init__(
        self,
        cone: SemidefiniteBatch,
        data: Terms,
        span: slice,
        sign: int,
        dropped: Integers,
    ) -> None:
        """`data` is B: a place for each packed entry, and a column for each item of the span."""
        blocks = cone.blocks
        self._cone, self._scaling, self._pairs = cone, cone.scaling, cone.pairs
        self._span, self._dropped = span, dropped
        matrices = Matrices(data, span.stop - span.start, blocks.packed_starts, blocks.orders.max())
        self._gram, self._data = Gram(matrices, blocks.orders), BlockData(matrices, cone)
        cone.split = self._data.split
        ends = matrices.block_starts
        self._members, self._counts = span.start + matrices.items, ends[1:] - ends[:-1]
        self.items = np.bincount(self._members).nonzero()[0].astype(np.int32)
        labels = self.items.searchsorted(self._members)
        self.sign, self.packed_size, self._labels = sign, cone.size, labels.astype(np.int32)
        self._work, self._image = map(view, np.empty((2, cone.size)))

    def footprint(self, first_extra: int) -> Footprint:
        apart = (dense_cost(self._counts) + listed_cost(self._counts)).sum()
        if not len(self.items) or dense_cost(len(self.items)) > _FILL * apart + _SLIGHT:
            return self.listed()
        return replace(self._unlisted(), complement=self)

    def _unlisted(self) -> Footprint:
        return Footprint(
            firm=self.items,
            dropped=self._dropped,
            factor_cost=self._cone.cost + self._gram.cost,
            corrector_cost=_CORRECTOR * self._cone.cost,
        )

    def listed(self) -> Footprint:
        """One triangle for all the blocks or one each, by columns, with the diagonal."""
        items, orders = self.items, np.array([len(self.items)])
        columns: Indices = self._labels
        if np.square(self._counts, dtype=float).sum() < len(items) ** 2:
            ranking = np.lexsort((self._members, ragged.owners(self._counts)))
            items, orders, columns = self._members[ranking], self._counts, np.argsort(ranking)
        lengths = np.repeat(np.cumsum(orders), orders) - np.arange(len(items))
        require(_LISTED_BYTES * lengths.sum(), f"a Schur complement of order {len(self.items):,}")
        self._listing = columns.astype(np.int32), ragged.starts(lengths)[columns] - columns
        rows = items[ragged.ranges(np.arange(len(items)), lengths)]
        return replace(self._unlisted(), rows=rows, columns=np.repeat(items, lengths))

    def fill(self, diagonal: Floats, entries: Floats) -> None:
        self._scaling.is_empty = True  # an interrupted solve may have left a term
        if len(entries):
            entries.fill(0)
            self._gram.add(entries, *self._listing, self._scaling)
            entries *= self.sign

    def add_to(self, out: Floats, offsets: Indices, stride: int) -> None:
        self._gram.add(out, stride * self._labels, offsets[self._labels], self._scaling)

    def add_products(self, out: Floats, rows: Floats) -> None:
        own, packed, image = self.items - self._span.start, self._work, self._image
        shares, traces = np.zeros((2, len(rows), self._span.stop - self._span.start))
        shares[:, own] = rows
        for share, trace in zip(shares, traces, strict=True):
            clear(packed)
            clear(image)
            self._data.whole.add_combination(packed, share)
            self._scaling.subtract_direct(image, packed)
            self._data.whole.add_traces(trace, -1, image)
        out += traces[:, own]

    def sharpen(self) -> bool:
        was_sharp, self._scaling.sharp = self._scaling.sharp, True
        return not was_sharp

    def _base(self, residual: Residual) -> Floats:
        raise NotImplementedError

    def reduce(self, items: Floats, target: Floats, weight: float, residual: Residual) -> None:
        """Adds B' times the dV of ξ = 0."""
        scaling, work, own = self._scaling, self._work, items[self._span]
        if scaling.is_direct:
            rescale(work, weight, self._base(residual))
            rescale(self._image, 1, target[self._pairs])
            scaling.subtract_direct(self._image, work)
            self._data.whole.add_traces(own, self.sign, self._image)
            return
        # The base stays in the sum only beside a target's term, since two solves may overlap.
        was_empty = scaling.is_empty
        if weight:
            clear(work)
            if scaling.blocks.add_denoised(work, weight, self._base(residual), self._cone.u):
                scaling.gather(scaling.v, work)
        self._data.add_traces(own, self.sign, target[self._pairs], self._image)
        scaling.is_empty = was_empty

    def recover(
        self, out: Point, items: Floats, target: Floats, weight: float, residual: Residual
    ) -> None:
        scaling, rest = self._scaling, self._work
        solution, base = items[self._span], self._base(residual)
        du, dv = self._cone.sides(out.s, out.z)
        outers = self._data.combine(rest, solution)
        combine(du, 1, rest, weight, base)
        self._data.add_apart(du, solution)
        rescale(dv, 1, target[self._pairs])
        if scaling.is_direct:
            # The terms of dU may cancel, so it is scaled whole.
            scaling.subtract_direct(dv, du)
            return
        if scaling.is_empty:
            scaling.blocks.add_denoised(rest, weight, base, self._cone.u)
        scaling.subtract_outers(dv, scaling.v, outers)
        scaling.gather(scaling.v, rest)
        scaling.flush(dv)


class MatrixInequalities(_Eliminated):
    """U is the slack, B is the blocks' rows of A, and the complement falls on the columns."""

    def __init__(self, cone: SemidefiniteBatch, program: Program, rows: Integers) -> None:
        data = terms(program.matrix, rows)
        super().__init__(cone, data, slice(0, program.columns), 1, program.columns + rows)

    def _base(self, residual: Residual) -> Floats:
        return residual.pairs[self._pairs]


class MatrixVariables(_Eliminated):
    """Each packed entry is a multiple of a column of its own. U is the multiplier, B is those
    columns of A over their multiples, and the complement falls on the rows."""

    def __init__(
        self,
        cone: SemidefiniteBatch,
        program: Program,
        rows: Integers,
        columns: Integers,
        factors: Floats,
    ) -> None:
        place_of, others = np.full(program.columns, -1, np.int32), np.ones(program.rows, bool)
        place_of[columns], others[rows] = np.arange(len(columns)), False
        users = others.nonzero()[0].astype(np.int32)
        found = terms(program.matrix, users)
        places = place_of[found.columns]
        own = places.argsort(kind="stable")[np.count_nonzero(places < 0) :]
        data = Terms(
            places[own], users[found.places[own]], found.values[own] / factors[places[own]]
        )
        span = slice(program.columns, program.columns + program.rows)
        super().__init__(cone, data, span, -1, np.concatenate([span.start + rows, columns]))
        self._columns, self._inverses = columns, 1 / factors
        self._gathered = view(np.empty(cone.size))

    def _base(self, residual: Residual) -> Floats:
        gather_scaled(self._gathered, residual.dual, self._columns, self._inverses)
        return self._gathered

    def reduce(self, items: Floats, target: Floats, weight: float, residual: Residual) -> None:
        super().reduce(items, target, weight, residual)
        self._data.whole.add_traces(items[self._span], weight, residual.pairs[self._pairs])

    def recover(
        self, out: Point, items: Floats, target: Floats, weight: float, residual: Residual
    ) -> None:
        super().recover(out, items, target, weight, residual)
        combine(self._work, 1, out.s[self._pairs], -weight, residual.pairs[self._pairs])
        scatter_scaled(items, self._work, self._columns, self._inverses)
