"""Undoes the ways in which people spell a loss with variables and constraints of their own.

Each rewrite returns None if it finds nothing to do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from convexdsl.atoms.atom import Mask
from convexdsl.atoms.epigraph import Epigraph
from convexdsl.atoms.norms import Norm1, NormInf
from convexdsl.atoms.piecewise import Max
from convexdsl.atoms.quadratics import SumSquares
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import canonical
from convexdsl_risk.shape.members import Members, Rows, members_of

_LONG_DIAGONAL = 3


@dataclass(frozen=True, eq=False)
class Rewritten:
    program: Program
    columns: Indices  # the old column of each new one
    back: Callable[[Floats, Floats], tuple[Floats, Floats]]  # (x, y) to the old program's


def values_last(rows: Rows) -> Rewritten | None:
    """Moves the columns t behind the others."""
    program, is_t = rows.program, _value_columns(rows)
    if is_t[program.columns - np.count_nonzero(is_t) :].all():
        return None
    order = np.argsort(is_t, kind="stable")
    return Rewritten(_with_columns(program, order), order, lambda x, y: (x[np.argsort(order)], y))


def definitions(program: Program) -> Rewritten | None:
    """Substitutes r in `r == A * x - b`, and s in `abs(x) <= s` where only the cost has s."""
    uses = _Uses(program)
    free = uses.own & np.isinf(program.lower) & (uses.in_linear == 1)
    rows, columns, factors = uses.entries_of(free)
    side = uses.sides[rows]
    pushed = (side * factors * program.cost[columns] > 0) & (uses.in_sets[columns] == 0)
    chosen = (program.row_lower[rows] == program.row_upper[rows]) | pushed
    chosen[chosen] = _one_a_row(rows[chosen], columns[chosen])
    rows, columns, factors = rows[chosen], columns[chosen], factors[chosen]
    if not len(rows):
        return None
    # x = mapping·(kept columns) + base
    kept, kept_rows = _others(columns, program.columns), _others(rows, program.rows)
    placing = sparse.csr_array((-1 / factors, (columns, rows)), program.matrix.shape[::-1])
    mapping = (sparse.eye_array(program.columns, format="csr") + placing @ program.matrix)[:, kept]
    base = np.zeros(program.columns)
    base[columns] = uses.limits[rows] / factors
    rest = _with_rows(program, kept_rows)
    new = replace(
        _with_columns(rest, kept),
        cost=program.cost @ mapping,
        constant=program.constant + float(program.cost @ base),
        matrix=canonical(rest.matrix @ mapping),
        offset=rest.offset + rest.matrix @ base,
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        y = _placed(y, kept_rows, program.rows)
        y[rows] = (program.cost - y @ program.matrix)[columns] / factors
        return mapping @ x + base, y

    return Rewritten(new, kept, back)


def slacks(program: Program) -> Rewritten | None:
    """States `s >= a, s >= b` as max(a, b) ≤ s. If s is only squared, b may be left out."""
    uses = _Uses(program)
    rows, columns, factors, pieces = _slack_entries(uses)
    if not len(rows):
        return None
    owners, member = np.unique(columns, return_inverse=True)
    count, order = len(owners), np.argsort(member, kind="stable")
    places = 3 * member + 1
    places[order[1:]] += np.diff(member[order]) == 0
    shape = 3 * count, program.columns
    scaled = sparse.csr_array((-1 / factors, (places, rows)), (3 * count, program.rows))
    block = scaled @ program.matrix
    block.data[uses.mask(owners)[block.indices]] = 0
    block = block + sparse.csr_array((np.ones(count), (3 * np.arange(count), owners)), shape)
    offset = np.zeros(3 * count)
    offset[2::3] = np.where(pieces[owners] == 2, program.lower[owners], 0)
    offset[places] = uses.limits[rows] / factors
    kept_rows = _others(rows, program.rows)
    rest = _with_rows(program, kept_rows)
    new = replace(
        rest,
        lower=np.where(uses.mask(owners), -np.inf, program.lower),
        matrix=canonical(sparse.vstack([rest.matrix, block], format="csr")),
        offset=np.concatenate([rest.offset, offset]),
        sets=(*program.sets, Max(np.full(count, 2))),
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        old = _placed(y[: rest.rows], kept_rows, program.rows)
        old[rows] = -y[rest.rows + places] / factors
        return x, old

    return Rewritten(new, np.arange(program.columns), back)


def _slack_entries(uses: "_Uses") -> tuple[Indices, Indices, Floats, Indices]:
    """The rows, columns and factors of the slacks' entries, and each column's count of floors."""
    program = uses.program
    pieces = uses.in_linear + np.isfinite(program.lower)
    priced = (pieces == 2) & (program.cost > 0) & (uses.in_sets == 0)
    squared = (pieces <= 2) & (program.cost == 0) & (uses.in_sets == 1) & _squared(uses)
    rows, columns, factors = uses.entries_of(uses.own & (priced | squared))
    spoilt = uses.mask(columns[uses.sides[rows] * factors <= 0])
    good = ~spoilt[columns]
    spoilt[columns[good][~_one_a_row(rows[good], columns[good])]] = True
    # A column with nothing but bounds is part of the model.
    good = ~spoilt[columns] & uses.mask(columns[uses.rows.lengths[rows] > 1])[columns]
    return rows[good], columns[good], factors[good], pieces


def _squared(uses: "_Uses") -> Mask:
    """The columns that some square has as its argument."""
    batches = [part for part in members_of(uses.rows) if isinstance(part.batch, SumSquares)]
    rows = np.concatenate([np.zeros(0, np.intp), *(part.z_rows for part in batches)])
    return uses.mask(uses.rows.last[rows[uses.rows.are_plain(rows)]])


def boxes(program: Program) -> Rewritten | None:
    """States `abs(x) <= r` and `norm(x, inf) <= r` as -r ≤ x ≤ r."""
    uses = _Uses(program)
    capped = (uses.in_linear == 1) & (uses.in_sets == 1) & (program.cost == 0)
    rows, columns, factors = uses.entries_of(capped)
    caps = (uses.rows.lengths[rows] == 1) & (uses.sides[rows] * factors < 0)
    cap_of = np.full(program.columns, -1)
    cap_of[columns[caps]] = rows[caps]
    for position, members in enumerate(members_of(uses.rows)):
        batch = members.batch
        chosen = (cap_of[members.t_columns] >= 0) & isinstance(batch, Norm1 | NormInf)
        chosen &= (batch.lengths == 1) | isinstance(batch, NormInf)
        if chosen.any():
            return _as_ranges(uses, position, members, chosen, cap_of)
    return None


def _as_ranges(
    uses: "_Uses", position: int, members: Members, chosen: Mask, cap_of: Indices
) -> Rewritten:
    """For some members of the batch at this position. Row cap_of[t] limits the column t."""
    program, batch = uses.program, members.batch
    part = members.select(chosen)
    cap_rows, z_rows, t_rows = cap_of[part.t_columns], part.z_rows, part.t_rows
    radii = uses.limits[cap_rows] / uses.rows.factor[cap_rows]
    kept = _others(part.t_columns, program.columns)
    kept_rows = _others(np.concatenate([cap_rows, t_rows, z_rows]), program.rows)
    rest, order = _with_rows(program, kept_rows), np.concatenate([z_rows, kept_rows])
    left = () if chosen.all() else (batch.select(~chosen),)
    spread, centres = part.batch.spread(radii), -program.offset[z_rows]
    new = replace(
        program,
        matrix=program.matrix[order],
        offset=np.concatenate([np.zeros(len(z_rows)), rest.offset]),
        row_lower=np.concatenate([centres - spread, rest.row_lower]),
        row_upper=np.concatenate([centres + spread, rest.row_upper]),
        sets=(*program.sets[:position], *left, *program.sets[position + 1 :]),
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        x, y = _placed(x, kept, program.columns), _placed(y, order, program.rows)
        x[part.t_columns] = radii
        y[t_rows] = part.batch.totals(np.abs(y[z_rows]))
        y[cap_rows] = -y[t_rows] / uses.rows.factor[cap_rows]
        return x, y

    return Rewritten(_with_columns(new, kept), kept, back)


class _Uses:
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
        self.own &= ~_value_columns(self.rows) & (np.diff(program.quadratic.indptr) == 0)
        # 1 for a row with only a lower limit, and -1 for one with only an upper.
        self.sides = 1 * np.isinf(program.row_upper) - np.isinf(program.row_lower)
        self.limits = np.where(self.sides > 0, program.row_lower, program.row_upper)

    def mask(self, columns: Indices) -> Mask:
        return _placed(np.ones(len(columns), bool), columns, self.program.columns)

    def entries_of(self, columns: Mask) -> tuple[Indices, Indices, Floats]:
        """In the linear rows."""
        matrix = self.program.matrix
        found = np.flatnonzero(columns[matrix.indices[: self._end]])
        rows = np.searchsorted(matrix.indptr, found, side="right") - 1
        return rows, matrix.indices[found], matrix.data[found]


def _one_a_row(rows: Indices, columns: Indices) -> Mask:
    """Of several candidates in a row, the one on a long diagonal, as a vector's entries are."""
    _, diagonal, lengths = np.unique(columns - rows, return_inverse=True, return_counts=True)
    order = np.lexsort((-lengths[diagonal], rows))
    chosen = np.zeros(len(rows), bool)
    chosen[order[np.diff(rows[order], prepend=-1) > 0]] = True
    return chosen & ((np.bincount(rows)[rows] == 1) | (lengths[diagonal] >= _LONG_DIAGONAL))


def _value_columns(rows: Rows) -> Mask:
    is_t = np.zeros(rows.program.columns, bool)
    for batch, block in rows.program.blocks():
        assert isinstance(batch, Epigraph)
        is_t[rows.last[block.start + batch.t_rows]] = True
    return is_t


def _others(places: Indices, count: int) -> Indices:
    return np.delete(np.arange(count), places)


def _placed(values: np.ndarray, places: Indices, count: int) -> np.ndarray:
    result = np.zeros(count, values.dtype)
    result[places] = values
    return result


def _with_rows(program: Program, kept: Indices) -> Program:
    linear = kept[kept < program.linear_rows]
    return replace(
        program,
        matrix=program.matrix[kept],
        offset=program.offset[kept],
        row_lower=program.row_lower[linear],
        row_upper=program.row_upper[linear],
    )


def _with_columns(program: Program, kept: Indices) -> Program:
    return replace(
        program,
        quadratic=canonical(program.quadratic[kept][:, kept]),
        cost=program.cost[kept],
        lower=program.lower[kept],
        upper=program.upper[kept],
        matrix=canonical(program.matrix[:, kept]),
    )
