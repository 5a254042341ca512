"""The terms whose rows are single columns, which make up the penalty and the budget."""

import numpy as np

from convexdsl.atoms.norms import Norm2
from convexdsl.program import Floats
from convexdsl_risk.regulariser import Groups, Penalty, Split
from convexdsl_risk.shape.members import Members, Rows
from convexdsl_risk.shape.ramps import Terms
from convexdsl_risk.shape.scans import Singles


class Penalties:
    """Takes what it can of the terms and members, and leaves the rest as `terms` and `others`."""

    def __init__(self, rows: Rows, terms: list[Terms], others: list[Members], width: int) -> None:
        self._width = width
        singles = [Singles(rows.program, part) for part in terms]
        self._singles = [found for found in singles if found.count]
        self.terms = Terms.joined(
            [
                part.select(np.flatnonzero(found.others())) if found.count else part
                for part, found in zip(terms, singles, strict=True)
                if found.count < len(part.rows)
            ]
        )
        self.others, self._groups = [], Groups(np.zeros(0, np.intp), np.zeros(0, np.intp))
        self._grouped: Members | None = None
        for members in others:
            if isinstance(members.batch, Norm2) and self._grouped is None:
                members = self._take_groups(rows, members)
            if len(members):
                self.others.append(members)

    def _take_groups(self, rows: Rows, members: Members) -> Members:
        sizes = np.abs(rows.factor[members.z_rows])
        even = sizes == members.batch.spread(np.abs(rows.factor[members.t_rows + 1]))
        chosen = members.every(rows.are_plain(members.z_rows) & even)
        grouped = members.select(chosen)
        columns = rows.last[grouped.z_rows]
        if not len(grouped) or np.bincount(columns).max() > 1:
            return members
        self._grouped, self._groups = grouped, Groups(columns, grouped.batch.lengths)
        self._factors = rows.factor[grouped.z_rows]
        self._group_factors = np.abs(rows.factor[grouped.t_rows + 1])
        return members.select(~chosen)

    def weighted(self, weights: Floats, ridge: Floats | float = 0.0) -> Penalty:
        """Σ weights·x over all columns, as a function of the model, with some more ridge."""
        width, group = self._width, np.zeros(0)
        if (grouped := self._grouped) is not None:
            group = weights[grouped.t_columns] * self._group_factors
        l1, ridge = np.zeros(width), np.full(width, ridge)
        for singles in self._singles:
            singles.add(weights, l1, ridge)
        return Penalty(np.ascontiguousarray(weights[:width]), ridge, l1, group, self._groups)

    def write(self, y: Floats, split: Split, penalty: Penalty, weights: Floats) -> None:
        """The rows' multipliers, where `penalty` is the one that these weights give."""
        for singles in self._singles:
            singles.write(y, split, penalty, weights)
        if self._grouped is not None:
            y[self._grouped.z_rows] = -split.group[self._groups.columns] / self._factors
