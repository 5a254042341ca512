"""A Program as presolve sees it: columns and rows alike, and no empty cone rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from convexdsl import ragged
from convexdsl.cones import Exponential, Power, RotatedSecondOrder, SecondOrder, Semidefinite
from convexdsl.program import Floats, Integers, Program

# A column's role. Only a plain one may be moved or substituted for the sake of its cost.
PLAIN = 0
CURVED = 1  # the quadratic touches it
IN_MATRIX_VARIABLE = 2  # it gets no new bounds either, so that the solver still sees the matrix

# For each cone, the places in a member that can rise, and that can fall, without leaving it.
_SAFE_MOVES: dict[type, tuple[list[int], list[int]]] = {
    SecondOrder: ([0], []),
    RotatedSecondOrder: ([0, 1], []),
    Exponential: ([2], [0]),
    Power: ([0, 1], []),
}
_NO_ROWS = np.zeros(0, np.intp)


@dataclass(eq=False, slots=True)
class Layout:
    """Columns and rows are numbered together as lines: columns, linear rows, then `cone_rows`.

    A line's entries lie from its start to its end, in the order of the lines that cross it there.
    Those that cross a removed line may linger. They are harmless in most sums, because a removed
    column has bounds of zero and a removed row has no limits.

    A cone's row has limits too: minus its offset, on each side towards which a move could leave
    the cone. So a column is locked by it, and shifts it, just as with a linear row.
    """

    columns: int
    linear_end: int
    cone_rows: NDArray[np.intp]  # those with entries, counted from the first cone row
    start: Integers
    end: Integers
    size: Integers  # the entries that count; -1 once the line is removed
    crossing: Integers  # by entry, like `value`
    value: Floats
    lower: Floats
    upper: Floats
    # For row i at 2i and 2i + 1: the size of the terms that were added to each of its limits,
    # which sets their rounding error.
    terms: Floats
    cost: Floats
    roles: NDArray[np.uint8]


def lay_out(program: Program) -> Layout:
    """The rows' entries and the cost are still the program's own, and the columns have none."""
    columns, linear, starts = program.columns, program.linear_rows, program.matrix.indptr
    curved = program.quadratic.indptr
    roles = (curved[1:] != curved[:-1]).view(np.uint8)  # PLAIN or CURVED
    lower, upper = [program.lower, program.row_lower], [program.upper, program.row_upper]
    edges, cone_rows = [np.zeros(columns, np.int32), starts[: linear + 1]], _NO_ROWS
    if program.sets:
        cone_rows = (starts[linear + 1 :] != starts[linear:-1]).nonzero()[0]
        edges.append(starts[linear + 1 + cone_rows])
        cone_lower, cone_upper = _cone_limits(program, linear + cone_rows)
        lower.append(cone_lower)
        upper.append(cone_upper)
        _mark_matrix_variables(program, roles)
    starts = np.concatenate(edges)
    return Layout(
        columns=columns,
        linear_end=columns + linear,
        cone_rows=cone_rows,
        start=starts[:-1],
        end=starts[1:],
        size=starts[1:] - starts[:-1],
        crossing=np.ascontiguousarray(program.matrix.indices),
        value=np.ascontiguousarray(program.matrix.data),
        lower=np.concatenate(lower, dtype=float),
        upper=np.concatenate(upper, dtype=float),
        terms=np.zeros(2 * (linear + len(cone_rows))),
        cost=program.cost,
        roles=roles,
    )


def _cone_limits(program: Program, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
    can_rise, can_fall = np.zeros(program.rows, bool), np.zeros(program.rows, bool)
    for batch, block in program.blocks():
        rising, falling = _SAFE_MOVES.get(type(batch), ([], []))
        heads = (block.start + ragged.starts(batch.sizes))[:, None]
        can_rise[heads + np.array(rising, int)] = True
        can_fall[heads + np.array(falling, int)] = True
    level = -program.offset[rows]
    return np.where(can_fall[rows], -np.inf, level), np.where(can_rise[rows], np.inf, level)


def _mark_matrix_variables(program: Program, roles: NDArray[np.uint8]) -> None:
    """A semidefinite member with as many entries as rows is taken to have one in each."""
    starts, columns = program.matrix.indptr, program.matrix.indices
    for batch, block in program.blocks():
        if isinstance(batch, Semidefinite):
            edges = starts[block.start + np.concatenate([[0], np.cumsum(batch.sizes)])]
            counts = np.diff(edges)
            in_variable = np.repeat(counts == batch.sizes, counts)
            roles[columns[edges[0] : edges[-1]][in_variable]] = IN_MATRIX_VARIABLE
