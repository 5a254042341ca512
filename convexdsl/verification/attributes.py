"""The bounds, symmetry and integrality that a variable's declaration asks of its values."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from convexdsl.api.tables import number
from convexdsl.checking.findings import Feasibility
from convexdsl.checking.optimality import feasibility
from convexdsl.lowering.axes import entry_name
from convexdsl.lowering.joins import Indices
from convexdsl.lowering.labelled import Labelled
from convexdsl.program import Floats, Program
from convexdsl.sparse import canonical
from convexdsl.verification.verdict import Condition, Failure, worst


def declared_failures(
    name: str, given: Labelled, columns: Indices, means: Floats, program: Program, tol: float
) -> Iterator[Failure]:
    """`means` has each column's value, which for mirrored entries is their mean."""
    columns = columns.ravel()
    values, free = means[columns], np.full(len(columns), np.inf)

    def outside(
        condition: Condition, suffix: str, phrase: str, entries: Floats, low: Floats, high: Floats
    ) -> list[Failure]:
        if ((low <= entries) & (entries <= high)).all():
            return []
        found = _within(entries, low, high, tol)

        def describe(entry: int) -> Failure:
            amount = abs(float(found.violations[entry]))
            value = f"{entry_name(name, given.axes, entry)} = {number(given.array.flat[entry], 10)}"
            where = entry_name(name + suffix, given.axes, entry)
            return Failure(condition, where, amount, f"{value} is {number(amount, 3)} {phrase}")

        return worst(found.excesses, describe)

    lower, upper, own = program.lower[columns], program.upper[columns], given.array.ravel()
    yield from outside("bound", ".lower", "below its lower bound", values, lower, free)
    yield from outside("bound", ".upper", "above its upper bound", values, -free, upper)
    yield from outside("symmetry", "", "from its mean with its mirror image", own, values, values)
    if program.integer is not None:
        # Judged as if it were 1: unlike a limit, a whole number gets no more room for being large.
        ones = np.ones(len(columns))
        shifted = ones + np.where(program.integer[columns], values - np.rint(values), 0)
        yield from outside("integrality", "", "from a whole number", shifted, ones, ones)


def _within(values: Floats, lower: Floats, upper: Floats, tol: float) -> Feasibility:
    """The checker moves a point into its bounds unasked, so limits on entries are put as rows."""
    count = len(values)
    zeros, free = np.zeros(count), np.full(count, np.inf)
    nothing, identity = sparse.csr_array((count, count)), canonical(sparse.eye_array(count))
    rows = Program(nothing, zeros, 0.0, -free, free, identity, zeros, lower, upper)
    return feasibility(rows, values, tol)
