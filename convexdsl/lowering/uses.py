"""What the expansion into cones needs to know of a program, beyond its sets."""

from functools import cached_property
from typing import Any

import numpy as np

from convexdsl.atoms.epigraph import Epigraph
from convexdsl.compressing import column_counts, magnitudes
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.reuse import Traits, key_of_entries, key_of_pattern, key_of_sets


def _t_rows(program: Program) -> Indices:
    epigraphs = [rows.start + b.t_rows for b, rows in program.blocks() if isinstance(b, Epigraph)]
    return np.concatenate([np.zeros(0, int), *epigraphs])


class Uses:
    """How a program uses the columns that its rows name."""

    def __init__(self, program: Program) -> None:
        self._program, matrix = program, program.matrix
        rows = _t_rows(program)
        firsts = matrix.indptr[rows]
        is_single = (matrix.indptr[rows + 1] - firsts == 1) & (program.offset[rows] == 0)
        is_single[is_single] = matrix.data[firsts[is_single]] == 1
        self._t_rows = rows = rows[is_single]
        self._t_columns = columns = matrix.indices[firsts[is_single]]
        plain = np.isinf(program.lower[columns]) & np.isinf(program.upper[columns])
        plain &= program.quadratic.indptr[columns] == program.quadratic.indptr[columns + 1]
        plain &= np.bincount(columns)[columns] == 1
        if program.integer is not None:
            plain &= ~program.integer[columns]
        # The rows t whose column may be replaced, and the cost of those that no other row uses.
        self.fresh, self.lone_cost = np.zeros(program.rows, bool), np.zeros(program.rows)
        self.fresh[rows] = plain
        counts = column_counts(matrix, columns.min(initial=program.columns))[columns]
        self.lone_cost[rows] = program.cost[columns] * (plain & (counts == 1))

    @cached_property
    def counts(self) -> Indices:
        return column_counts(self._program.matrix)

    @cached_property
    def column(self) -> Indices:
        """A row that is a multiple of one column has that column here, and any other row -1."""
        return self._of_single_rows(self._program.matrix.indices, -1)

    @cached_property
    def factor(self) -> Floats:
        return self._of_single_rows(self._program.matrix.data, 0.0)

    def _of_single_rows(self, entries: Any, otherwise: float) -> Any:
        starts, found = self._program.matrix.indptr, np.full(self._program.rows, otherwise)
        single = (starts[1:] - starts[:-1] == 1) & (self._program.offset == 0)
        found[single] = entries[starts[:-1][single]]
        return found

    def traits(self) -> Traits:
        """Programs that share these differ here only in magnitudes and the sizes of costs."""
        starts, t_columns = self._program.matrix.indptr, self._t_columns
        short, factors = (
            np.flatnonzero(starts[1:] - starts[:-1] == 1),
            starts[:-1][self.column >= 0],
        )
        return {
            ("sets",): key_of_sets,
            ("quadratic",): key_of_pattern,
            ("matrix",): lambda matrix: key_of_entries(matrix, factors),
            ("offset",): lambda offset: (offset[short] == 0).tobytes(),
            ("cost",): lambda cost: (cost[t_columns] > 0).tobytes(),
            ("lower", "upper"): lambda *bounds: [np.isinf(b[t_columns]).tobytes() for b in bounds],
            ("integer",): lambda integer: integer is not None and integer.tobytes(),
        }

    @cached_property
    def _limiting_rows(self) -> Indices:
        matrix, linear = self._program.matrix, self._program.linear_rows
        found = np.flatnonzero(np.isin(matrix.indices[: matrix.indptr[linear]], self._t_columns))
        return np.unique(np.searchsorted(matrix.indptr, found, side="right") - 1)

    def scales(self, program: Program) -> Floats:
        """For a program with these traits, a few numbers that its magnitudes move with."""
        rows = self._limiting_rows
        peaks = [magnitudes(numbers)[1] for numbers in (program.offset, program.matrix.data)]
        return np.abs(np.concatenate([peaks, program.row_lower[rows], program.row_upper[rows]]))

    def magnitudes(self) -> Floats:
        """The size that the constants suggest for each row; 0 if none."""
        sizes = np.abs(self._program.offset)
        sizes[_t_rows(self._program)] = 0
        sizes[self._t_rows] = _upper_limits(self._program, self._t_columns)[self._t_columns]
        return sizes


def _upper_limits(program: Program, t_columns: Indices) -> Floats:
    """For each t, its limit in a row such as Σ a·t ≤ b that has no other kind of column; or 0."""
    matrix, linear = program.matrix, program.linear_rows
    is_t = np.zeros(program.columns, dtype=bool)
    is_t[t_columns] = True
    found = np.flatnonzero(is_t[matrix.indices[: matrix.indptr[linear]]])
    rows = np.searchsorted(matrix.indptr, found, side="right") - 1
    pure = np.bincount(rows, minlength=linear) == np.diff(matrix.indptr[: linear + 1])
    factors = matrix.data[found]
    limits = np.where(factors > 0, program.row_upper[rows], program.row_lower[rows]) / factors
    useful = pure[rows] & (limits > 0)
    least = np.where(program.upper > 0, program.upper, np.inf)
    np.minimum.at(least, matrix.indices[found[useful]], limits[useful])
    return np.where(np.isfinite(least), least, 0)
