"""The order in which the rules run."""

from dataclasses import dataclass

import numpy as np

from convexdsl.backend import Reformulation
from convexdsl.program import Floats, Program
from convexdsl_ipm.presolve.columns import ColumnRules
from convexdsl_ipm.presolve.layout import Layout, lay_out
from convexdsl_ipm.presolve.parallel import merge_parallel, parallel_rows
from convexdsl_ipm.presolve.postsolve import finish
from convexdsl_ipm.presolve.rows import RowRules
from convexdsl_ipm.presolve.substitution import Substitution
from convexdsl_ipm.presolve.workspace import Workspace


@dataclass(frozen=True)
class Presolved(Reformulation):
    """A reformulation, with any certificate for the original program that turned up on the way."""

    found_farkas: Floats | None = None
    found_ray: Floats | None = None


def presolve(program: Program, minimal: bool = False) -> Presolved:
    """A smaller program with no fixed column, no empty or free linear row and no crossed limits.

    The sets must be cones. `minimal` does nothing more than that promise needs.
    """
    lines, same = lay_out(program), Reformulation.identity(program)
    is_crossed = bool(np.count_nonzero(lines.lower > lines.upper))
    if not (is_crossed or _may_shrink(lines, minimal)):
        return Presolved(program, same.solution, same.farkas, same.ray)
    work = Workspace(lines)
    if is_crossed:
        np.minimum(lines.lower, lines.upper, out=lines.lower)
        work.refute({})
    _reduce(work, minimal)
    farkas = None
    if work.farkas is not None:
        farkas = np.zeros(program.rows)
        farkas[: program.linear_rows] = work.farkas[lines.columns : lines.linear_end]
    reduced, back = finish(program, work) if work.changes or is_crossed else (program, same)
    return Presolved(reduced, back.solution, back.farkas, back.ray, farkas, work.ray)


def _may_shrink(lines: Layout, minimal: bool) -> bool:
    """With no plain column to move, the rows tell, before the matrix is copied."""
    columns = lines.columns
    return bool(
        (not minimal and np.count_nonzero(lines.roles) < columns)
        or np.count_nonzero(lines.lower[:columns] == lines.upper[:columns])
        or RowRules(lines, minimal).would_apply()
        or (not minimal and parallel_rows(lines))
    )


def _reduce(work: Workspace, minimal: bool) -> None:
    rows, columns = RowRules(work.lines, minimal), ColumnRules(work, minimal)

    def settle() -> None:
        """Runs the cheap rules on whatever has changed, until nothing does."""
        changes = -1
        while changes != work.changes:
            changes = work.changes
            columns.apply(work.changed_columns())
            rows.apply(work, work.changed_rows())

    settle()
    if minimal:
        return
    merge_parallel(work)
    settle()
    Substitution(work, rows).sweep()
    settle()
