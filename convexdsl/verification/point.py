"""An answer's point in the program's columns, and the constraints that it violates."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from convexdsl.api.compiled import Compiled
from convexdsl.api.tables import number
from convexdsl.checking.findings import Feasibility
from convexdsl.lowering.axes import entry_name
from convexdsl.lowering.joins import Indices
from convexdsl.lowering.labelled import Labelled, Pricing
from convexdsl.program import Floats, Program
from convexdsl.verification.attributes import declared_failures
from convexdsl.verification.verdict import Failure, worst

_NAMES_IN_A_ROW = 3


class Point:
    """`values` are the declared columns, with mirrored entries averaged.

    Unless a declaration fails, they are then put exactly within their bounds and made whole.
    """

    def __init__(
        self, compiled: Compiled, program: Program, given: dict[str, Labelled], tol: float
    ) -> None:
        self._compiled, self._columns = (
            compiled,
            {name: v.array for name, v in compiled.variable_columns().items()},
        )
        columns = np.concatenate([[], *(c.ravel() for c in self._columns.values())]).astype(int)
        entries = np.concatenate([[], *(given[name].array.ravel() for name in self._columns)])
        x = np.zeros(program.columns)
        np.add.at(x, columns, entries / np.bincount(columns)[columns])
        self.failures = [
            failure
            for name, own in self._columns.items()
            for failure in declared_failures(name, given[name], own, x, program, tol)
        ]
        if not self.failures:
            x = np.minimum(np.maximum(x, program.lower), program.upper)
            x = x if program.integer is None else np.where(program.integer, np.rint(x), x)
        self.values = x[: columns.max(initial=-1) + 1]
        self.evaluate(x)
        self.pricings = compiled.pricings(self.values, self.answer)

    def evaluate(self, x: Floats) -> None:
        """Only an exchange file's slacks depend on the added columns."""
        self.answer = self._compiled.answer(x, None, None)

    def column_name(self, column: int) -> str:
        name, columns = next(item for item in self._columns.items() if (item[1] == column).any())
        return entry_name(name, self.answer.variables[name].axes, int((columns == column).argmax()))

    def row_failures(self, program: Program, found: Feasibility) -> Iterator[Failure]:
        """Of the constraints as written, then of the functions' domains."""
        excesses = np.concatenate([found.excesses, np.zeros(program.columns + 1)])
        unnamed = excesses.copy()
        for name, pricing in self.pricings.items():
            slack, own = self.answer.constraints[name].slack, excesses[pricing.places]
            unnamed[pricing.places] = 0
            if pricing.is_conic:
                yield from self._cone_failures(pricing.places[own > 1], found)
            else:
                # Both halves of a chain may be one row, which fails only the one without slack.
                own = np.where(pricing.is_signed & (slack.array > 0), 0, own)
                yield from worst(own, partial(_violated, name, slack, pricing, found))
        yield from worst(unnamed, partial(self._outside_domain, program, found))

    def _cone_failures(self, rows: Indices, found: Feasibility) -> Iterator[Failure]:
        """A matrix fails on its whole diagonal, and is named once."""

        def describe(entry: int) -> Failure:
            where = self._compiled.row_name(int(rows[entry]), "")
            amount = abs(float(found.violations[rows[entry]]))
            message = f"{where} is {number(amount, 3)} outside its cone"
            return Failure("constraint", where, amount, message)

        failures = worst(found.excesses[rows], describe)
        yield from {failure.where: replace(failure, others=0) for failure in failures}.values()

    def _outside_domain(self, program: Program, found: Feasibility, row: int) -> Failure:
        columns = program.matrix[[row]].indices
        declared = columns[columns < len(self.values)].tolist()
        names = [self.column_name(column) for column in declared[:_NAMES_IN_A_ROW]]
        where = ", ".join(names + ["..."] * (len(declared) > len(names))) or "a nested function"
        amount = abs(float(found.violations[row]))
        message = (
            f"an argument made of {where} is {number(amount, 3)} outside its function's domain"
        )
        return Failure("domain", where, amount, message)


def _violated(
    name: str, slack: Labelled, pricing: Pricing, found: Feasibility, entry: int
) -> Failure:
    where, amount = entry_name(name, slack.axes, entry), abs(float(slack.array.flat[entry]))
    if np.isnan(amount):
        amount = abs(float(found.violations[pricing.places.flat[entry]]))
    return Failure("constraint", where, amount, f"{where} is violated by {number(amount, 3)}")
