"""Rewrites of the variables that a linear program has for the kinks of a loss or a norm."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from convexdsl.atoms.atom import Mask
from convexdsl.atoms.piecewise import Max
from convexdsl.atoms.quadratics import SumSquares
from convexdsl.program import Floats
from convexdsl.ragged import Indices
from convexdsl.sparse import canonical
from convexdsl_risk.shape.members import members_of
from convexdsl_risk.shape.uses import (
    Rewritten,
    Uses,
    one_a_row,
    others,
    placed,
    with_columns,
    with_rows,
)


def differences(uses: Uses) -> Rewritten | None:
    """States `a == u - v`, for u and v that each have a floor, as a limit on v alone."""
    program = uses.program
    if not uses.is_equation.any():
        return None
    rows, columns, factors, least, floors = _rising_parts(uses)
    if not len(rows):
        return None
    # u = (limit - the rest of its row) / factor, which must be at least its floor.
    prices, limits = placed(program.cost[columns] / factors, rows, program.rows), uses.limits[rows]
    row_lower, row_upper = program.row_lower.copy(), program.row_upper.copy()
    row_lower[rows], row_upper[rows] = -np.inf, limits - factors * least
    new = replace(
        program,
        cost=program.cost - prices @ program.matrix,
        constant=program.constant + float(prices[rows] @ limits),
        row_lower=row_lower,
        row_upper=row_upper,
    )
    kept, kept_rows = others(columns, program.columns), others(floors, program.rows)

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        x, y = placed(x, kept, program.columns), placed(y, kept_rows, program.rows) + prices
        x[columns] = (limits - (program.matrix @ x)[rows]) / factors
        reduced_costs = program.cost - y @ program.matrix
        y[floors] = reduced_costs[uses.rows.last[floors]] / uses.rows.factor[floors]
        return x, y

    return Rewritten(with_columns(with_rows(new, kept_rows), kept), kept, back)


def _rising_parts(uses: Uses) -> tuple[Indices, Indices, Floats, Floats, Indices]:
    """The row, column, factor and least value of each u, and the rows that are their floors."""
    program, least = uses.program, uses.program.lower.copy()
    rows, columns, factors = uses.entries_of(uses.outside_sets & (uses.limit_counts == 2))
    is_floor = (uses.sides[rows] * factors > 0) & (uses.rows.lengths[rows] == 1)
    least[columns[is_floor]] = uses.limits[rows[is_floor]] / factors[is_floor]
    is_part = uses.is_equation[rows] & np.isfinite(least[columns])
    chosen = is_part & (factors > 0)
    for side in (factors > 0, factors < 0):
        chosen &= np.bincount(rows[is_part & side], minlength=program.rows)[rows] == 1
    floors = rows[is_floor & uses.mask(columns[chosen])[columns]]
    return rows[chosen], columns[chosen], factors[chosen], least[columns[chosen]], floors


def idle_floors(uses: Uses) -> Rewritten | None:
    """Drops `t >= 0` beside `-t <= a <= t`, since the mean of those two rows says as much."""
    program = uses.program
    rows, columns, factors = uses.entries_of(uses.outside_sets & np.isin(uses.limit_counts, (3, 4)))
    is_floor, is_single = uses.sides[rows] * factors > 0, uses.rows.lengths[rows] == 1
    paired = is_floor & ~is_single
    paired &= np.bincount(columns[paired], minlength=program.columns)[columns] == 2
    if not paired.any():
        return None
    places, shape = (columns[paired], rows[paired]), program.matrix.shape[::-1]
    halves = sparse.csr_array((0.5 / factors[paired], places), shape)
    is_alone = np.diff(canonical(halves @ program.matrix).indptr) == 1
    implied = np.where(is_alone, halves[:, : program.linear_rows] @ uses.limits, -np.inf)
    idle = rows[is_floor & is_single & (uses.limits[rows] / factors <= implied[columns])]
    lower = np.where(program.lower <= implied, -np.inf, program.lower)
    if not len(idle) and np.array_equal(lower, program.lower):
        return None
    kept_rows = others(idle, program.rows)
    return Rewritten(
        replace(with_rows(program, kept_rows), lower=lower),
        np.arange(program.columns),
        lambda x, y: (x, placed(y, kept_rows, program.rows)),
    )


def slacks(uses: Uses) -> Rewritten | None:
    """States `s >= a, s >= b` as max(a, b) ≤ s. If s is only squared, b may be left out."""
    program = uses.program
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
    kept_rows = others(rows, program.rows)
    rest = with_rows(program, kept_rows)
    new = replace(
        rest,
        lower=np.where(uses.mask(owners), -np.inf, program.lower),
        matrix=canonical(sparse.vstack([rest.matrix, block], format="csr")),
        offset=np.concatenate([rest.offset, offset]),
        sets=(*program.sets, Max(np.full(count, 2))),
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        old = placed(y[: rest.rows], kept_rows, program.rows)
        old[rows] = -y[rest.rows + places] / factors
        return x, old

    return Rewritten(new, np.arange(program.columns), back)


def _slack_entries(uses: Uses) -> tuple[Indices, Indices, Floats, Indices]:
    """The rows, columns and factors of the slacks' entries, and each column's count of floors."""
    program = uses.program
    rows, columns, factors = uses.entries_of(uses.outside_sets & (uses.in_linear <= 3))
    # A budget holds a slack down as a cost does, and keeps its row.
    is_cap = (uses.sides[rows] * factors < 0) & (uses.rows.lengths[rows] > 1)
    is_cap &= np.bincount(rows[is_cap], minlength=program.rows)[rows] == uses.rows.lengths[rows]
    caps, capped = rows[is_cap], uses.mask(columns[is_cap])
    pieces = uses.limit_counts - capped
    is_held = (program.cost > 0) | (capped & (program.cost == 0))
    priced = (pieces == 2) & is_held & (uses.in_sets == 0)
    squared = (pieces <= 2) & (program.cost == 0) & (uses.in_sets == 1) & _squared(uses)
    rows, columns, factors = uses.entries_of(uses.own & (priced | squared))
    is_floor = ~placed(np.ones(len(caps), bool), caps, program.rows)[rows]
    rows, columns, factors = rows[is_floor], columns[is_floor], factors[is_floor]
    spoilt = uses.mask(columns[uses.sides[rows] * factors <= 0])
    good = ~spoilt[columns]
    spoilt[columns[good][~one_a_row(rows[good], columns[good])]] = True
    # A column with nothing but bounds is part of the model.
    good = ~spoilt[columns] & uses.mask(columns[uses.rows.lengths[rows] > 1])[columns]
    return rows[good], columns[good], factors[good], pieces


def _squared(uses: Uses) -> Mask:
    """The columns that some square has as its argument."""
    batches = [part for part in members_of(uses.rows) if isinstance(part.batch, SumSquares)]
    rows = np.concatenate([np.zeros(0, np.intp), *(part.z_rows for part in batches)])
    return uses.mask(uses.rows.last[rows[uses.rows.are_plain(rows)]])
