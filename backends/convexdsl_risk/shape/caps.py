"""Rewrites of constraints f(z) ≤ r, where r is a number."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexdsl.atoms.atom import Mask
from convexdsl.atoms.epigraph import VectorEpigraph
from convexdsl.atoms.norms import Norm1, Norm2, NormInf
from convexdsl.atoms.piecewise import Max
from convexdsl.atoms.quadratics import SumSquares
from convexdsl.program import ConvexSet, Floats
from convexdsl.ragged import Indices
from convexdsl_risk.shape.members import Members, members_of
from convexdsl_risk.shape.uses import Rewritten, Uses, others, placed, with_columns, with_rows


@dataclass(frozen=True, eq=False)
class _Capped:
    """Members of one batch, whose values are used only by the rows factors·t ≤ factors·radii."""

    members: Members
    rows: Indices
    factors: Floats
    radii: Floats
    other_sets: tuple[ConvexSet, ...]

    def complete(self, x: Floats, y: Floats, prices: Floats) -> tuple[Floats, Floats]:
        """Writes the values, and their multipliers."""
        x[self.members.t_columns] = self.radii
        y[self.members.t_rows], y[self.rows] = prices, -prices / self.factors
        return x, y


def boxes(uses: Uses) -> Rewritten | None:
    """States `abs(x) <= r` and `norm(x, inf) <= r` as -r ≤ x ≤ r, and `max(x) <= r` as x ≤ r."""
    if not (capped := _capped(uses, _limits_each_entry)):
        return None
    program, part, z_rows = uses.program, capped.members, capped.members.z_rows
    kept = others(part.t_columns, program.columns)
    kept_rows = others(np.concatenate([capped.rows, part.t_rows, z_rows]), program.rows)
    rest, order = with_rows(program, kept_rows), np.concatenate([z_rows, kept_rows])
    above, centres = part.batch.spread(capped.radii), -program.offset[z_rows]
    below = np.inf if isinstance(part.batch, Max) else above
    new = replace(
        program,
        matrix=program.matrix[order],
        offset=np.concatenate([np.zeros(len(z_rows)), rest.offset]),
        row_lower=np.concatenate([centres - below, rest.row_lower]),
        row_upper=np.concatenate([centres + above, rest.row_upper]),
        sets=capped.other_sets,
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        x, y = placed(x, kept, program.columns), placed(y, order, program.rows)
        return capped.complete(x, y, part.batch.totals(np.abs(y[z_rows])))

    return Rewritten(with_columns(new, kept), kept, back)


def _limits_each_entry(batch: VectorEpigraph) -> Mask | bool:
    return batch.lengths == 1 if isinstance(batch, Norm1) else isinstance(batch, NormInf | Max)


def squared_balls(uses: Uses) -> Rewritten | None:
    """States `norm(x) <= r` as ‖x‖² ≤ r², which may have weights, and goes with any penalty."""
    capped = _capped(uses, lambda batch: isinstance(batch, Norm2))
    if not capped or not (capped.radii > 0).all():
        return None
    program, part = uses.program, capped.members
    moved = np.sort(np.concatenate([part.t_rows, part.z_rows]))
    order = np.concatenate([others(moved, program.rows), moved])
    growth = np.ones(program.linear_rows)
    growth[capped.rows] = capped.radii
    new = replace(
        with_rows(program, order),
        row_lower=growth * program.row_lower,
        row_upper=growth * program.row_upper,
        sets=(*capped.other_sets, SumSquares(part.batch.lengths)),
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        y = placed(y, order, program.rows)
        return capped.complete(x, y, part.batch.value(y[part.z_rows]))

    return Rewritten(new, np.arange(program.columns), back)


def _capped(uses: Uses, fits: Callable[[VectorEpigraph], Mask | bool]) -> _Capped | None:
    """In the first batch that has such members."""
    program = uses.program
    once = (uses.in_linear == 1) & (uses.in_sets == 1) & (program.cost == 0)
    rows, columns, factors = uses.entries_of(once)
    caps = (uses.rows.lengths[rows] == 1) & (uses.sides[rows] * factors < 0)
    cap_of = np.full(program.columns, -1)
    cap_of[columns[caps]] = rows[caps]
    for position, members in enumerate(members_of(uses.rows)):
        chosen = (cap_of[members.t_columns] >= 0) & fits(members.batch)
        if chosen.any():
            part = members.select(chosen)
            rows = cap_of[part.t_columns]
            left = () if chosen.all() else (members.batch.select(~chosen),)
            sets = *program.sets[:position], *left, *program.sets[position + 1 :]
            factors = uses.rows.factor[rows]
            return _Capped(part, rows, factors, uses.limits[rows] / factors, sets)
    return None
