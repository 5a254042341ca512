"""Recognises losses plus a regulariser in a program, however they were written."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from convexdsl.atoms.norms import Norm2
from convexdsl.backend import Unsupported
from convexdsl.program import Floats, Program
from convexdsl_risk.problem import Bound, Problem, Start
from convexdsl_risk.shape import rewrites
from convexdsl_risk.shape.caps import boxes, squared_balls
from convexdsl_risk.shape.members import Rows, require_losses
from convexdsl_risk.shape.reading import Reading
from convexdsl_risk.shape.uses import Rewritten


@dataclass(frozen=True, eq=False)
class Shape:
    reading: Reading
    steps: tuple[Rewritten, ...]  # from the program to the one that was read

    @property
    def problem(self) -> Problem:
        return self.reading.problem

    def answer(self, bound: Bound, slopes: Floats) -> tuple[Floats, Floats]:
        """The program's x and y."""
        x, y = self.reading.point(bound.at.w), self.reading.multipliers(bound, slopes)
        for step in reversed(self.steps):
            x, y = step.back(x, y)
        return x, y

    def start(self, x: Floats, y: Floats | None) -> Start:
        """From an answer that has the program's rows and columns."""
        for step in self.steps:
            x = x[step.columns]
        slopes = None if y is None or self.steps else self.reading.slopes_from(y)
        return Start(self.reading.risk.recalled(x[: self.problem.width]), slopes)


def recognise(program: Program, earlier: Shape | None = None) -> Shape:
    """Raises Unsupported, with the reason, for a program of another shape.

    If only the weights differ from an earlier shape's, its work is kept.
    """
    if earlier and not earlier.steps and (reading := earlier.reading.reweighted(program)):
        return Shape(reading, ())
    require_losses(program)
    if not program.matrix.nnz:
        raise Unsupported("it has no loss")
    for attempts in _readings(program):
        with suppress(Unsupported):
            return _with_loss(_read(program, attempts))
    return _with_loss(_read(program, ()))


def recognise_summand(program: Program, width: int) -> Shape:
    """Of one of several programs that share their first columns, which must stay as they are."""
    require_losses(program)
    shape = _read(program, (boxes,))
    if shape.problem.width != width:
        raise Unsupported("it has a term that is no loss or penalty")
    return shape


def _readings(program: Program) -> Iterator[tuple[rewrites.Rewrite, ...]]:
    """The rewrites to try, before the program is read as it is."""
    if program.linear_rows:
        yield rewrites.ALL
        if any(isinstance(batch, Norm2) for batch in program.sets):
            yield *rewrites.ALL, squared_balls


def _with_loss(shape: Shape) -> Shape:
    if not shape.reading.risk.design.height and shape.problem.quadratic is None:
        raise Unsupported("it has no loss")
    return shape


def _read(program: Program, attempts: tuple[rewrites.Rewrite, ...]) -> Shape:
    steps = rewrites.in_turn(program, attempts)
    rows = Rows(steps[-1].program if steps else program)
    if step := rewrites.values_last(rows):
        steps.append(step)
        rows = Rows(step.program)
    return Shape(Reading(rows), tuple(steps))
