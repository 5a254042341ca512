"""A program's epigraphs, sorted by what their values t are used for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.atom import Mask
from convexdsl.atoms.calculus import is_ramped, is_sloped
from convexdsl.atoms.epigraph import VectorEpigraph
from convexdsl.backend import Unsupported
from convexdsl.program import Program
from convexdsl.ragged import Indices
from convexdsl_risk.shape.scans import row_ends


@dataclass(frozen=True, eq=False)
class Members:
    """Some of one batch, each with the row and the column of its t."""

    batch: VectorEpigraph
    t_rows: Indices
    t_columns: Indices

    def __len__(self) -> int:
        return len(self.t_rows)

    @cached_property
    def z_rows(self) -> Indices:
        return ragged.ranges(self.t_rows + 1, self.batch.lengths)

    def select(self, chosen: Mask) -> "Members":
        if chosen.all():
            return self
        return Members(self.batch.select(chosen), self.t_rows[chosen], self.t_columns[chosen])

    def every(self, entries: Mask) -> Mask:
        """The members all of whose entries are among these."""
        return np.logical_and.reduceat(entries, ragged.starts(self.batch.lengths))


class Rows:
    """What can be told of a program's rows without reading through them.

    That is each one's `last` column, or -1, and its `factor` if it has no other column, or 0.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.last, self.factor = row_ends(program.matrix)

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.program.matrix.indptr)

    def are_plain(self, rows: Indices) -> Mask:
        """Whether each is a multiple of one column."""
        return (self.factor[rows] != 0) & (self.program.offset[rows] == 0)

    def entries(self, rows: Indices) -> Indices:
        return ragged.ranges(self.program.matrix.indptr[rows], self.lengths[rows])


def require_losses(program: Program) -> None:
    """The test that costs nothing, and that most other programs fail."""
    if program.integer is not None:
        raise Unsupported("it has integer variables")
    for batch in program.sets:
        if not (is_ramped(batch) or is_sloped(batch)):
            raise Unsupported(f"it has a term that is no loss or penalty ({type(batch).__name__})")


def members_of(rows: Rows) -> list[Members]:
    found = []
    for batch, block in rows.program.blocks():
        assert isinstance(batch, VectorEpigraph)
        t_rows = block.start + batch.t_rows
        if not ((rows.factor[t_rows] == 1) & (rows.program.offset[t_rows] == 0)).all():
            raise Unsupported("a function's value is tied to other variables")
        found.append(Members(batch, t_rows, rows.last[t_rows].astype(np.intp)))
    return found
