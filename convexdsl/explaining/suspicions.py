"""Warnings about a model that can be solved, but may not be what was meant."""

from collections.abc import Iterator
from math import log10
from typing import TYPE_CHECKING

import numpy as np

from convexdsl.compressing import magnitudes

if TYPE_CHECKING:
    from convexdsl.api.compiled import Compiled

# Doubles carry 16 digits, and the tolerance asks for 6 of them.
_WIDEST_SPAN = 1e10
_MOST_NAMED = 5


def suspicions(compiled: "Compiled") -> Iterator[str]:
    if unused := compiled.unused_variables():
        more = len(unused) - _MOST_NAMED
        names = ", ".join(unused[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        subject = f"the variable {names} is" if len(unused) == 1 else f"the variables {names} are"
        yield f"{subject} not used by the objective or any constraint"
    yield from compiled.data_warnings()
    entries, cost = compiled.program.matrix.data, compiled.program.cost
    for subject, numbers, (smallest, largest), place in (
        ("coefficients", entries, compiled.coefficient_range, _in_rows),
        ("the objective's coefficients", cost, magnitudes(cost), _on_column),
    ):
        if largest / _WIDEST_SPAN >= smallest:
            least, most = (int(np.argmax(np.abs(numbers) == size)) for size in (smallest, largest))
            yield (
                f"{subject} span {log10(largest) - log10(smallest):.0f} orders of magnitude, "
                f"from {numbers[least]:.3g} {place(compiled, least)} "
                f"to {numbers[most]:.3g} {place(compiled, most)}; "
                "other units may give a more accurate answer"
            )


def _in_rows(compiled: "Compiled", entry: int) -> str:
    matrix = compiled.program.matrix
    row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
    owner = compiled.row_name(row, "") or "a function's argument"
    return f"{_on_column(compiled, matrix.indices[entry])} in {owner}"


def _on_column(compiled: "Compiled", column: int) -> str:
    from convexdsl.explaining.families import column_names

    names = column_names(compiled.variable_columns(), np.array([column]))
    return f"on {next(iter(names), 'a function')}"
