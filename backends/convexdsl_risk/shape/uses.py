"""What rewrites share: where a program has each column, and copies with fewer rows or columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexdsl.atoms.atom import Mask
from convexdsl.atoms.epigraph import Epigraph
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import canonical
from convexdsl_risk.shape.members import Rows

_LONG_DIAGONAL = 3


@dataclass(frozen=True, eq=False)
class Rewritten:
    program: Program
    columns: Indices  # the old column of each new one
    back: Callable[[Floats, Floats], tuple[Floats, Floats]]  # (x, y) to the old program's


class Uses:
    """Where a program has each of its columns."""

    def __init__(self, program: Program) -> None:
        self.program, self.rows = program, Rows(program)
        matrix, linear, width = program.matrix, program.linear_rows, program.columns
        self._end = end = matrix.indptr[linear]
        self.in_linear = np.bincount(matrix.indices[:end], minlength=width)
        self.in_sets = np.bincount(matrix.indices[end:], minlength=width)
        singles = self.rows.last[linear:][self.rows.lengths[linear:] == 1]
        # Columns of the user's own, which sets take only as whole arguments.
        self.own = (np.bincount(singles, minlength=width) == self.in_sets) & np.isinf(program.upper)
        self.own &= ~value_columns(self.rows) & (np.diff(program.quadratic.indptr) == 0)
        self.outside_sets = self.own & (self.in_sets == 0)
        self.limit_counts = self.in_linear + np.isfinite(program.lower)  # with a lower bound
        self.is_equation = program.row_lower == program.row_upper
        # 1 for a row with only a lower limit, and -1 for one with only an upper.
        self.sides = 1 * np.isinf(program.row_upper) - np.isinf(program.row_lower)
        self.limits = np.where(self.sides > 0, program.row_lower, program.row_upper)

    def mask(self, columns: Indices) -> Mask:
        return placed(np.ones(len(columns), bool), columns, self.program.columns)

    def entries_of(self, columns: Mask) -> tuple[Indices, Indices, Floats]:
        """In the linear rows."""
        matrix = self.program.matrix
        found = np.flatnonzero(columns[matrix.indices[: self._end if columns.any() else 0]])
        rows = np.searchsorted(matrix.indptr, found, side="right") - 1
        return rows, matrix.indices[found], matrix.data[found]


def one_a_row(rows: Indices, columns: Indices) -> Mask:
    """Of several candidates in a row, the one on a long diagonal, as a vector's entries are."""
    _, diagonal, lengths = np.unique(columns - rows, return_inverse=True, return_counts=True)
    order = np.lexsort((-lengths[diagonal], rows))
    chosen = np.zeros(len(rows), bool)
    chosen[order[np.diff(rows[order], prepend=-1) > 0]] = True
    return chosen & ((np.bincount(rows)[rows] == 1) | (lengths[diagonal] >= _LONG_DIAGONAL))


def value_columns(rows: Rows) -> Mask:
    is_t = np.zeros(rows.program.columns, bool)
    for batch, block in rows.program.blocks():
        assert isinstance(batch, Epigraph)
        is_t[rows.last[block.start + batch.t_rows]] = True
    return is_t


def others(places: Indices, count: int) -> Indices:
    return np.delete(np.arange(count), places)


def placed(values: np.ndarray, places: Indices, count: int) -> np.ndarray:
    result = np.zeros(count, values.dtype)
    result[places] = values
    return result


def with_rows(program: Program, kept: Indices) -> Program:
    linear = kept[kept < program.linear_rows]
    return replace(
        program,
        matrix=program.matrix[kept],
        offset=program.offset[kept],
        row_lower=program.row_lower[linear],
        row_upper=program.row_upper[linear],
    )


def with_columns(program: Program, kept: Indices) -> Program:
    return replace(
        program,
        quadratic=canonical(program.quadratic[kept][:, kept]),
        cost=program.cost[kept],
        lower=program.lower[kept],
        upper=program.upper[kept],
        matrix=canonical(program.matrix[:, kept]),
    )
