"""The order in which the rules run."""

from dataclasses import dataclass

import numpy as np

from convexdsl.backend import Reformulation
from convexdsl.program import Floats, Program
from convexdsl_ipm.presolve.columns import ColumnRules, lone_columns
from convexdsl_ipm.presolve.layout import Layout, lay_out
from convexdsl_ipm.presolve.parallel import count_parallel_rows, merge_parallel
from convexdsl_ipm.presolve.postsolve import finish
from convexdsl_ipm.presolve.rows import RowRules
from convexdsl_ipm.presolve.substitution import Substitution
from convexdsl_ipm.presolve.workspace import Workspace

_LARGE = 100_000  # entries and lines; beyond, a factorisation may cost far more than a pass
_WORTH_A_ROUND = 0.03  # the share of the lines that merging must change


@dataclass(frozen=True)
class Presolved(Reformulation):
    """A reformulation, with any certificate for the original program that turned up on the way."""

    found_farkas: Floats | None = None
    found_ray: Floats | None = None


def presolve(program: Program, minimal: bool = False, thrifty: bool = False) -> Presolved:
    """A smaller program with no fixed column, no empty or free linear row and no crossed limits.

    The sets must be cones. `minimal` does nothing more than that promise needs. `thrifty` leaves a
    small program without cones alone, if the reductions in sight would not repay their time.
    """
    lines, same = lay_out(program), Reformulation.identity(program)
    is_crossed = bool(np.count_nonzero(lines.lower > lines.upper))
    if not (is_crossed or _is_promising(lines, minimal, thrifty and not program.sets)):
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


def _is_promising(lines: Layout, minimal: bool, thrifty: bool) -> bool:
    """Judged on the program's own arrays. With no plain column to move, the rows tell exactly."""
    columns = lines.columns
    if np.count_nonzero(lines.lower[:columns] == lines.upper[:columns]):
        return True
    if minimal:
        return RowRules(lines, minimal).prospects(1) > 0
    thrifty = thrifty and len(lines.value) + len(lines.size) < _LARGE
    if not thrifty and np.count_nonzero(lines.roles) < columns:
        return True
    enough = _worth_presolving(len(lines.size)) if thrifty else 1
    missing = enough - RowRules(lines, minimal).prospects(enough)
    if missing > 0:
        missing -= lone_columns(lines)
    return missing <= 0 or count_parallel_rows(lines) >= missing


def _worth_presolving(lines: int) -> int:
    """The reductions in sight that repay presolve's fixed cost and its passes in a sparse solve."""
    return 1 + min(20, lines // 8) + lines // 64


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
    while not minimal:
        Substitution(work, rows).sweep()
        settle()
        changes = work.changes
        merge_parallel(work)
        settle()
        if work.changes - changes <= _WORTH_A_ROUND * len(work.lines.size):
            return
