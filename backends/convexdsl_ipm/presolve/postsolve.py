"""The reduced program that a workspace holds, and the way back from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from convexdsl.checking.products import product
from convexdsl.checking.sums import dot
from convexdsl.program import Floats, Integers, Program
from convexdsl.sparse import from_parts
from convexdsl_ipm.presolve.layout import Layout
from convexdsl_ipm.presolve.matrix import gathered, renumbered
from convexdsl_ipm.presolve.tape import Tape
from convexdsl_ipm.presolve.workspace import Workspace

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_Lines = NDArray[np.intp]


@dataclass(eq=False, slots=True)
class Postsolve:
    original: Program
    tape: Tape
    fixed: Floats
    kept_columns: _Lines
    kept_rows: _Lines  # of the linear ones
    cone_rows: _Lines

    def solution(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        x = self._values(x, self.fixed.copy(), ray=False)
        quadratic = self.original.quadratic
        return x, self._multipliers(y, product(quadratic, x)[0] if len(quadratic.data) else 0, 1)

    def farkas(self, y: Floats) -> Floats:
        return self._multipliers(y, 0, 0)

    def ray(self, direction: Floats) -> Floats:
        return self._values(direction, np.zeros(len(self.fixed)), ray=True)

    def _values(self, kept: Floats, values: Floats, ray: bool) -> Floats:
        values[self.kept_columns] = kept
        self.tape.undo_values(values, ray)
        return values

    def _multipliers(self, y: Floats, curvature: Floats | float, weight: float) -> Floats:
        columns, linear = len(self.fixed), len(self.kept_rows)
        linear_end = columns + self.original.linear_rows
        prices = np.zeros(columns + self.original.rows)
        prices[:columns], prices[self.kept_rows] = curvature, y[:linear]
        prices[linear_end : linear_end + len(self.cone_rows)] = y[linear:][self.cone_rows]
        self.tape.undo_multipliers(prices, weight)
        prices[linear_end:] = y[linear:]
        return prices[columns:]


def finish(original: Program, work: Workspace) -> tuple[Program, Postsolve]:
    work.price_kept_columns()
    work.tape.close()
    lines, fixed = work.lines, np.asarray(work.fixed)
    is_kept = lines.size >= 0
    columns = is_kept[: lines.columns].nonzero()[0]
    rows = is_kept[lines.columns :].nonzero()[0] + lines.columns
    linear = rows[: len(rows) - len(lines.cone_rows)]
    places = renumbered(lines.size[: lines.columns])

    entries, indices, starts = gathered(
        lines.start[rows], lines.end[rows], lines.crossing, lines.value, places
    )
    offset = original.offset[original.linear_rows - len(linear) :].copy()
    if original.sets:
        starts = _place_cone_rows(lines, starts, offset, len(linear))
    quadratic, cost, constant = original.quadratic, lines.cost, original.constant + work.constant
    if len(columns) < lines.columns:
        if len(quadratic.data):
            pull = product(quadratic, fixed)[0]
            cost, constant = cost + pull, constant + dot(fixed, pull)[0] / 2
        quadratic = _restricted(quadratic, columns, places)
    reduced = Program(
        quadratic=quadratic,
        cost=cost[columns],
        constant=constant,
        lower=lines.lower[columns],
        upper=lines.upper[columns],
        matrix=from_parts(entries, indices, starts, (len(offset), len(columns))),
        offset=offset,
        row_lower=lines.lower[linear],
        row_upper=lines.upper[linear],
        sets=original.sets,
    )
    return reduced, Postsolve(original, work.tape, fixed, columns, linear, lines.cone_rows)


def _restricted(quadratic: "csr_array", columns: _Lines, places: Integers) -> "csr_array":
    edges, shape = quadratic.indptr, (len(columns), len(columns))
    if not len(quadratic.data):
        return from_parts(quadratic.data, quadratic.indices, edges[: len(columns) + 1], shape)
    parts = gathered(edges[columns], edges[1:][columns], quadratic.indices, quadratic.data, places)
    return from_parts(*parts, shape)


def _place_cone_rows(lines: Layout, starts: Integers, offset: Floats, linear: int) -> Integers:
    """Sets their offsets, and returns the starts of all rows, the empty ones included."""
    lower, upper = lines.lower[lines.linear_end :], lines.upper[lines.linear_end :]
    offset[linear:][lines.cone_rows] = -np.where(np.isinf(lower), upper, lower)
    if len(starts) == len(offset) + 1:
        return starts
    spread = np.zeros(len(offset) + 1, np.int32)
    spread[: linear + 1] = starts[: linear + 1]
    spread[linear + 1 :][lines.cone_rows] = starts[linear + 1 :]
    return np.maximum.accumulate(spread, out=spread)
