"""A program's linear rows, as a box and either one budget or some equations."""

import numpy as np

from convexdsl.atoms.atom import Mask
from convexdsl.backend import Unsupported
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl_risk.problem import Equations
from convexdsl_risk.shape.members import Rows


class Limits:
    """The model has the first `width` columns. A budget reads spending'x ≤ limit, or =."""

    def __init__(self, rows: Rows, width: int) -> None:
        program, count = rows.program, rows.program.linear_rows
        on_model = rows.last[:count] < width
        single, empty = (rows.factor[:count] != 0) & on_model, rows.last[:count] < 0
        idle = empty & (program.row_lower <= 0) & (program.row_upper >= 0)
        idle |= np.isinf(program.row_lower) & np.isinf(program.row_upper)
        self._read_box(rows, np.flatnonzero(single), width)
        general = np.flatnonzero(~single & ~idle)
        # Two rows that matter are too many already, or else equations.
        if len(general) > 1 and self._are_implied(program, general[:2]).any():
            general = general[~self._are_implied(program, general)]
        self.general = general
        lower, upper = program.row_lower[general], program.row_upper[general]
        self.exact = bool((lower == upper).all() and on_model[general].all())
        if len(general) > 1 and not self.exact:
            raise Unsupported("its constraints are more than a box with one simplex or ball")
        self.equations = None
        if len(general) and self.exact:
            self.equations = Equations(program.matrix[general][:, :width], upper)
        self.spending, self.limit, self._sign = np.broadcast_to(0.0, program.columns), None, 1.0
        if len(general) == 1:
            if not self.exact and np.isfinite(lower[0]) and np.isfinite(upper[0]):
                raise Unsupported("a constraint has limits on both sides")
            self._sign = 1.0 if np.isfinite(upper[0]) else -1.0
            self.limit = float(upper[0] if self._sign > 0 else -lower[0])
            self.spending = self._sign * program.matrix[general].toarray()[0]

    def _are_implied(self, program: Program, chosen: Indices) -> Mask:
        """By the box, as the domain of log(a'w) is for a ≥ 0 and w ≥ 0."""
        matrix = program.matrix[chosen]
        unlimited = np.full(program.columns - len(self.lower), np.inf)
        lower, upper = np.append(self.lower, -unlimited), np.append(self.upper, unlimited)
        rising, falling = matrix.maximum(0), matrix.minimum(0)
        least, greatest = rising @ lower + falling @ upper, rising @ upper + falling @ lower
        return (program.row_lower[chosen] <= least) & (greatest <= program.row_upper[chosen])

    def _read_box(self, rows: Rows, singles: Indices, width: int) -> None:
        program = rows.program
        columns, factors = rows.last[singles], rows.factor[singles]
        ends = np.array([program.row_lower[singles], program.row_upper[singles]]) / factors
        least, greatest = np.where(factors > 0, ends, ends[::-1])
        self.lower, self.upper = map(
            np.ascontiguousarray, (program.lower[:width], program.upper[:width])
        )
        if len(singles):
            self.lower, self.upper = self.lower.copy(), self.upper.copy()
            np.maximum.at(self.lower, columns, least)
            np.minimum.at(self.upper, columns, greatest)
        if (self.lower > self.upper).any():
            raise Unsupported("its bounds cross")
        # For each side, one row that sets it, for the columns that have such a row.
        self._setters = []
        for own, tightest in ((least, self.lower), (greatest, self.upper)):
            sets = (own == tightest[columns]) & np.isfinite(own)
            chosen = np.flatnonzero(sets)[np.unique(columns[sets], return_index=True)[1]]
            self._setters.append((singles[chosen], columns[chosen], factors[chosen]))

    def write(self, y: Floats, push: Floats, price: float, multipliers: Floats | None) -> None:
        """The rows' multipliers. `push` is the slope that the box takes."""
        sides = np.minimum, np.maximum
        for (rows, columns, factors), side in zip(self._setters, sides, strict=True):
            y[rows] -= side(push[columns], 0) / factors
        y[self.general] = -self._sign * price if multipliers is None else multipliers
