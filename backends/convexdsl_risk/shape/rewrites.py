"""Undoes the ways in which people spell a loss with variables and constraints of their own."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse

from convexdsl.atoms.quadratics import SumSquares
from convexdsl.program import Floats, Program
from convexdsl.sparse import canonical
from convexdsl_risk.shape.caps import boxes
from convexdsl_risk.shape.members import Rows
from convexdsl_risk.shape.slacks import differences, idle_floors, slacks
from convexdsl_risk.shape.uses import (
    Rewritten,
    Uses,
    one_a_row,
    others,
    placed,
    value_columns,
    with_columns,
    with_rows,
)

Rewrite = Callable[[Uses], Rewritten | None]  # None if it finds nothing to do


def in_turn(program: Program, rewrites: Iterable[Rewrite]) -> list[Rewritten]:
    """All of them need linear rows."""
    steps, uses = list[Rewritten](), None
    for rewrite in rewrites:
        if program.linear_rows and (step := rewrite(uses := uses or Uses(program))):
            steps.append(step)
            program, uses = step.program, None
    return steps


def values_last(rows: Rows) -> Rewritten | None:
    """Moves the columns t behind the others."""
    program, is_t = rows.program, value_columns(rows)
    if is_t[program.columns - np.count_nonzero(is_t) :].all():
        return None
    order = np.argsort(is_t, kind="stable")
    return Rewritten(with_columns(program, order), order, lambda x, y: (x[np.argsort(order)], y))


def squares(uses: Uses) -> Rewritten | None:
    """States ½dr² as a term, for a residual r that an equation defines, as `quad_form` has it."""
    program, quadratic = uses.program, uses.program.quadratic
    if not quadratic.nnz:
        return None
    diagonal = quadratic.diagonal()
    free = np.isinf(program.lower) & np.isinf(program.upper) & (uses.in_sets == 0)
    alone = (np.diff(quadratic.indptr) == 1) & (diagonal > 0)
    rows, columns, _ = uses.entries_of(free & alone & (uses.in_linear == 1))
    columns = columns[uses.is_equation[rows] & one_a_row(rows, columns)]
    # The model's own ridge stays one, where a few equations happen to single out its variables.
    if not 1 < len(columns) == np.count_nonzero(uses.is_equation):
        return None
    count, width = len(columns), program.columns + 1
    entries = np.append(1.0, np.sqrt(diagonal[columns] / 2))
    block = sparse.csr_array((entries, np.append(width - 1, columns), np.arange(count + 2)))
    rest = quadratic - sparse.diags_array(diagonal * uses.mask(columns))
    widened = sparse.hstack([program.matrix, sparse.csr_array((program.rows, 1))], format="csr")
    new = replace(
        program,
        quadratic=canonical(sparse.block_diag([rest, sparse.csr_array((1, 1))], format="csr")),
        cost=np.append(program.cost, 1.0),
        lower=np.append(program.lower, -np.inf),
        upper=np.append(program.upper, np.inf),
        matrix=canonical(sparse.vstack([widened, block], format="csr")),
        offset=np.append(program.offset, np.zeros(count + 1)),
        sets=(*program.sets, SumSquares(np.array([count]))),
    )
    old_columns = np.append(np.arange(program.columns), 0)  # a start needs no value for the term
    return Rewritten(new, old_columns, lambda x, y: (x[:-1], y[: program.rows]))


def definitions(uses: Uses) -> Rewritten | None:
    """Substitutes r in `r == A * x - b`, and s in `abs(x) <= s` where only the cost has s."""
    program = uses.program
    free = uses.own & np.isinf(program.lower) & (uses.in_linear == 1)
    rows, columns, factors = uses.entries_of(free)
    side = uses.sides[rows]
    pushed = (side * factors * program.cost[columns] > 0) & (uses.in_sets[columns] == 0)
    chosen = uses.is_equation[rows] | pushed
    chosen[chosen] = one_a_row(rows[chosen], columns[chosen])
    rows, columns, factors = rows[chosen], columns[chosen], factors[chosen]
    if not len(rows):
        return None
    # x = mapping·(kept columns) + base
    kept, kept_rows = others(columns, program.columns), others(rows, program.rows)
    placing = sparse.csr_array((-1 / factors, (columns, rows)), program.matrix.shape[::-1])
    mapping = (sparse.eye_array(program.columns, format="csr") + placing @ program.matrix)[:, kept]
    base = np.zeros(program.columns)
    base[columns] = uses.limits[rows] / factors
    rest = with_rows(program, kept_rows)
    new = replace(
        with_columns(rest, kept),
        cost=program.cost @ mapping,
        constant=program.constant + float(program.cost @ base),
        matrix=canonical(rest.matrix @ mapping),
        offset=rest.offset + rest.matrix @ base,
    )

    def back(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        y = placed(y, kept_rows, program.rows)
        y[rows] = (program.cost - y @ program.matrix)[columns] / factors
        return mapping @ x + base, y

    return Rewritten(new, kept, back)


# Each turn of `boxes` takes one kind of function, and max(abs(x)) has two.
ALL = boxes, boxes, squares, definitions, differences, idle_floors, slacks
