"""A convex model and its values, as a Program whose rows and columns keep their names."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexdsl.compressing import magnitudes
from convexdsl.errors import ModelError
from convexdsl.lowering import algebra, constraints
from convexdsl.lowering.arrays import as_affine
from convexdsl.lowering.axes import entry_name
from convexdsl.lowering.builder import Rows
from convexdsl.lowering.classes import problem_class
from convexdsl.lowering.constraints import Stated
from convexdsl.lowering.evaluator import blaming
from convexdsl.lowering.expansion import Expander
from convexdsl.lowering.layout import Layout, Placed
from convexdsl.lowering.misfits import data_warnings
from convexdsl.lowering.values import Values
from convexdsl.model import Expr, Model, Number
from convexdsl.program import Program
from convexdsl.reuse import is_small


@dataclass(frozen=True, eq=False)
class Binding:
    program: Program
    sense: int  # the objective as written is the program's times this
    values: Values
    layout: Layout
    stated: dict[str, Stated]
    domain_rows: tuple[Rows, ...]  # all that is left of functions whose weight is zero
    sound_lets: frozenset[str]  # those that binding evaluated, so that their data has no fault

    @cached_property
    def model(self) -> Model:
        """As it was written."""
        return self.values.model

    @cached_property
    def variables(self) -> dict[str, Placed]:
        return self.layout.variables

    @cached_property
    def declared_columns(self) -> int:
        return self.layout.count

    @cached_property
    def is_light(self) -> bool:
        """Whether it costs little to keep, and holds nothing that its caller can change."""
        return is_small(self.program) and self.values.is_light

    @cached_property
    def problem_class(self) -> str:
        return problem_class(self.program)

    @property
    def coefficient_range(self) -> tuple[float, float]:
        return magnitudes(self.program.matrix.data)

    @cached_property
    def data_warnings(self) -> list[str]:
        return data_warnings(self.values)

    @cached_property
    def _owners(self) -> dict[int, list[Stated]]:
        """The constraints by their first row."""
        owners: dict[int, list[Stated]] = {}
        for stated in self.stated.values():
            if stated.rows.count:
                owners.setdefault(stated.rows.start, []).append(stated)
        return owners

    @cached_property
    def _starts(self) -> list[int]:
        return sorted(self._owners)

    def column_name(self, column: int) -> str:
        """The columns that the compiler added are _1, _2, ..."""
        if column >= self.layout.count:
            return f"_{column - self.layout.count + 1}"
        return self.layout.owner(column).entry_name(column)

    def row_name(self, row: int, side: str = "") -> str:
        """Such as need["iron"]; empty for a row that the compiler added.

        Both halves of a chain may be one row. Then `side`, "lower" or "upper", chooses.
        """
        starts = self._starts
        owners = self._owners[starts[bisect_right(starts, row) - 1]] if starts else []
        if not owners or not 0 <= row - owners[0].rows.start < owners[0].rows.count:
            return ""
        stated = owners[-1 if side == "upper" else 0]
        name = stated.name if side or len(owners) == 1 else stated.name.partition(".")[0]
        slot = row - stated.rows.start
        if stated.entries is None:
            members = stated.axes[:-2] if stated.order > 1 else stated.axes
            return entry_name(name, members, slot // stated.triangle)
        assert stated.slots is not None
        first = slot if stated.slots[slot] == slot else int(np.argmax(stated.slots == slot))
        return entry_name(name, stated.axes, int(stated.entries[first]))


def bind(convex: Model, values: Values) -> Binding:
    """The model must be a certified one, in which any atom may be replaced by its epigraph."""
    layout = Layout(values)
    expander = Expander(values, layout)
    objective = convex.objective
    sense = -1 if objective and objective.sense == "maximize" else 1
    if objective:
        with blaming(objective):
            _minimise(expander, objective.expression, sense)
    stated: dict[str, Stated] = {}
    previous = None
    for constraint in convex.constraints:
        with blaming(constraint):
            previous = stated[constraint.name] = constraints.state(expander, constraint, previous)
    for placed in layout.variables.values():
        if "psd" in placed.declaration.attributes:
            with blaming(placed.declaration):
                previous = constraints.state_psd(expander.builder, placed)
            stated[previous.name] = previous
    expander.root.memo.clear()  # makes room for the matrix
    with blaming(objective or Number(0.0)):
        lower, upper = layout.bounds
        program = expander.builder.program(lower, upper, layout.integers)
    if not is_small(program):
        layout.release()
    domain_rows, lets = tuple(expander.domain_rows), frozenset(expander.lets)
    return Binding(program, sense, values, layout, stated, domain_rows, lets)


def _minimise(expander: Expander, expression: Expr, sense: int) -> None:
    value = expander.evaluate(expression, expander.root)
    if not np.isfinite(value.array).all():
        raise ModelError(f"the objective has the constant {value.array[0]}, which is not finite")
    expander.builder.add_cost(as_affine(value if sense > 0 else algebra.negate(value)))
