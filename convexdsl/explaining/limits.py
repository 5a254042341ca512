"""A program as a list of the user's own limits, any subset of which is a program again.

A limit is one entry of a constraint or of a declared bound. The rows that the compiler added give
its own columns their meaning, and go with whichever limits use those columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from convexdsl.atoms.epigraph import Epigraph
from convexdsl.checking.products import transposed_product
from convexdsl.explaining.cones import has_domain, inward, selected
from convexdsl.explaining.families import Family, cone_starts, entry_names
from convexdsl.lowering.joins import Indices, Mask
from convexdsl.program import Floats, Program
from convexdsl.ragged import ranges
from convexdsl.sparse import canonical, sparse_matrix

# A certificate's sum over a column has cancelled when it is this small against its terms.
_CANCELLED = 1e-8


@dataclass(frozen=True, eq=False)
class Part:
    """Some limits as a program with free columns and no objective."""

    program: Program
    members: Indices
    rows: Indices  # each member's first
    sizes: Indices
    columns: Indices  # in the whole program

    @cached_property
    def is_linear(self) -> Mask:
        return self.rows < self.program.linear_rows

    def weights(self, y: Floats) -> Floats:
        """Each member's part in a certificate, which scaling its rows leaves alone."""
        return self._totals(np.abs(y) * self._row_sizes)

    def silenced(self, y: Floats, members: Mask) -> Floats:
        y = y.copy()
        y[ranges(self.rows[members], self.sizes[members])] = 0
        return y

    @cached_property
    def scales(self) -> Floats:
        return self._totals(self._row_sizes) / self.sizes

    def loosened(
        self, members: Indices, amounts: Floats, columns: Indices, cost: Floats
    ) -> Program:
        """With new columns t ≥ 0 to minimise: members[k] moves inward by amounts[k]·t[columns[k]].

        On a linear row that is upward.
        """
        program, sizes = self.program, self.sizes[members]
        rows = ranges(self.rows[members], sizes)
        moves = inward(program)[rows] * amounts.repeat(sizes)
        added = sparse_matrix(rows, columns.repeat(sizes), moves, (program.rows, len(cost)))
        width, integer = program.columns + len(cost), program.integer
        return replace(
            program,
            quadratic=sparse.csr_array((width, width)),
            cost=np.concatenate([program.cost, cost]),
            lower=np.concatenate([program.lower, np.zeros(len(cost))]),
            upper=np.full(width, np.inf),
            matrix=canonical(sparse.hstack([program.matrix, added], format="csr")),
            integer=None if integer is None else np.pad(integer, (0, len(cost))),
        )

    @cached_property
    def _row_sizes(self) -> Floats:
        sizes = abs(self.program.matrix).sum(axis=1)
        return np.where(sizes > 0, sizes, 1.0)

    def _totals(self, values: Floats) -> Floats:
        owners = np.arange(len(self.rows)).repeat(self.sizes)
        return np.bincount(owners, values[ranges(self.rows, self.sizes)], len(self.rows)).astype(
            float
        )


class Limits:
    """Limit k keeps places[k] between lower[k] and upper[k], or else in its cone."""

    def __init__(self, program: Program, families: Sequence[Family], declared: int) -> None:
        self.program, self.families, self._declared = program, families, declared
        cones = np.zeros(program.rows - program.linear_rows)
        lower = np.concatenate([program.row_lower, cones, program.lower])
        upper = np.concatenate([program.row_upper, cones, program.upper])
        owners = np.arange(len(families)).repeat([len(family.places) for family in families])
        places = np.concatenate([owners[:0], *(family.places for family in families)])
        entries = np.concatenate([owners[:0], *(family.entries for family in families)])
        below = np.array([family.limits_below for family in families], bool)[owners]
        above = np.array([family.limits_above for family in families], bool)[owners]
        lower, upper = (
            np.where(below, lower[places], -np.inf),
            np.where(above, upper[places], np.inf),
        )
        # Mirrored entries share a place, and the first one speaks for both.
        kept = np.sort(np.unique(owners * (program.rows + declared) + places, return_index=True)[1])
        kept = kept[np.isfinite(lower[kept]) | np.isfinite(upper[kept])]
        self.owners, self.entries, self.places = owners[kept], entries[kept], places[kept]
        self.lower, self.upper = lower[kept], upper[kept]
        self.everything = np.arange(len(kept))

        # A unit is a linear row or a member of a set.
        self._starts = np.concatenate([np.arange(program.linear_rows), cone_starts(program)])
        self._sizes = np.diff(self._starts)
        self._is_added = np.ones(len(self._sizes), bool)
        self._is_added[self._units(places)] = False

    def names(self, members: Indices) -> list[str]:
        """The members must be in order."""
        owners, firsts = np.unique(self.owners[members], return_index=True)
        families = [self.families[owner] for owner in owners]
        groups = np.split(self.entries[members], firsts[1:])
        return [
            name
            for family, entries in zip(families, groups, strict=False)
            for name in entry_names(family.name, family.axes, entries)
        ]

    def used_by(self, farkas: Floats) -> Indices:
        """The limits that a certificate combines. The bounds' z complete it: A'y + z = 0."""
        program = self.program
        lower, upper = (
            np.concatenate([rows, np.zeros(program.rows - len(rows)), columns])
            for rows, columns in (
                (program.row_lower, program.lower),
                (program.row_upper, program.upper),
            )
        )
        if (crossed := lower > upper).any():
            return np.flatnonzero(self.places == crossed.argmax())
        pull, terms, _ = transposed_product(program.matrix, farkas)
        prices = np.concatenate([farkas, np.where(np.abs(pull) > _CANCELLED * terms, -pull, 0)])
        cones = self._starts[program.linear_rows : -1]
        prices[cones] = np.add.reduceat(np.abs(farkas), cones)
        prices = prices[self.places]
        return np.flatnonzero(
            (prices != 0) & np.isfinite(np.where(prices > 0, self.lower, self.upper))
        )

    def touching(self, members: Indices, columns: Indices) -> Indices:
        marks = np.bincount(columns, minlength=self.program.columns)
        return members[abs(self._with_bounds[self.places[members]]) @ marks > 0]

    def part(self, members: Indices, with_domain: bool = False) -> Part:
        """`with_domain` adds the rows that say where the objective is defined."""
        program, places = self.program, self.places[members]
        is_cone = (program.linear_rows <= places) & (places < program.rows)
        units = self._needed(self._units(places), with_domain)
        units[self._units(places[is_cone])] = True
        added = np.flatnonzero(units[: program.linear_rows])
        cone_units = program.linear_rows + np.flatnonzero(units[program.linear_rows :])
        cone_rows = ranges(self._starts[cone_units], self._sizes[cone_units])
        linear = members[~is_cone]
        matrix = self._with_bounds[np.concatenate([self.places[linear], added, cone_rows])]
        columns = np.flatnonzero(np.bincount(matrix.indices, minlength=program.columns))
        columns = columns if len(columns) else np.arange(min(1, program.columns))
        width, height = len(columns), len(linear) + len(added)
        integer = None if program.integer is None else program.integer[columns]
        ends = np.cumsum([program.linear_rows, *(len(batch.sizes) for batch in program.sets)])
        chosen = zip(program.sets, np.split(units, ends)[1:], strict=False)
        restricted = Program(
            quadratic=sparse.csr_array((width, width)),
            cost=np.zeros(width),
            constant=0.0,
            lower=np.full(width, -np.inf),
            upper=np.full(width, np.inf),
            matrix=canonical(matrix[:, columns]),
            offset=np.concatenate([np.zeros(height), program.offset[cone_rows]]),
            row_lower=np.concatenate([self.lower[linear], program.row_lower[added]]),
            row_upper=np.concatenate([self.upper[linear], program.row_upper[added]]),
            sets=tuple(selected(batch, mask) for batch, mask in chosen if mask.any()),
            integer=integer if integer is not None and integer.any() else None,
        )
        rows, sizes = np.cumsum(~is_cone) - 1, np.ones(len(members), np.int64)
        rows[is_cone] = height + np.searchsorted(cone_rows, places[is_cone])
        sizes[is_cone] = self._sizes[self._units(places[is_cone])]
        return Part(restricted, members, rows, sizes, columns)

    @cached_property
    def has_domain(self) -> bool:
        """Whether the compiler's own rows may be more than definitions."""
        program, linear = self.program, self.program.linear_rows
        return any(map(has_domain, program.sets)) or bool(
            (self._is_added[:linear] & (program.row_lower != program.row_upper)).any()
        )

    def _units(self, places: Indices) -> Indices:
        """Of those places that are rows."""
        return np.searchsorted(self._starts, places[places < self.program.rows])

    @cached_property
    def _with_bounds(self) -> sparse.csr_array:
        identity = sparse.eye_array(self._declared, self.program.columns, format="csr")
        return sparse.vstack([self.program.matrix, identity], format="csr")

    def _needed(self, units: Indices, with_domain: bool) -> Mask:
        """The added units that these ones lead to, through added columns."""
        if not self._is_added.any():
            return self._is_added.copy()
        from scipy.sparse.csgraph import dijkstra

        count, roots = len(self._is_added), [units]
        if with_domain and self.has_domain:
            program = self.program
            in_objective = (program.cost != 0) | (np.diff(program.quadratic.indptr) > 0)
            on_declared_alone = self._is_added & (np.diff(self._uses.indptr)[:count] == 0)
            roots += [count + np.flatnonzero(in_objective), np.flatnonzero(on_declared_alone)]
        distances = dijkstra(self._uses, indices=np.concatenate(roots), min_only=True)
        return self._is_added & np.isfinite(distances[:count])

    @cached_property
    def _uses(self) -> sparse.csr_array:
        """A graph on units and then columns. A unit leads to its added columns, and they to the
        added units that may define them: an epigraph defines its t alone."""
        program, count = self.program, len(self._is_added)
        terms = program.matrix.tocoo()
        rows, columns = (part[terms.col >= self._declared] for part in (terms.row, terms.col))
        units, columns = np.arange(count).repeat(self._sizes)[rows], count + columns
        is_argument = np.zeros(program.rows, bool)
        for batch, block in program.blocks():
            if isinstance(batch, Epigraph):
                is_argument[block.start + batch.z_rows] = True
        defines = self._is_added[units] & ~is_argument[rows]
        tails = np.concatenate([units, columns[defines]])
        heads = np.concatenate([columns, units[defines]])
        return sparse_matrix(tails, heads, np.ones(len(tails)), (count + program.columns,) * 2)
