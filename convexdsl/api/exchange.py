"""An exchange file as a model: one variable `x`, and the constraints `rows` and `cones`."""

from collections.abc import Collection, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from convexdsl.api.analysis import Analysis, Sizes
from convexdsl.api.compiled import Given, Numeric
from convexdsl.compressing import magnitudes
from convexdsl.data.files import FilePath
from convexdsl.errors import ModelError, Place
from convexdsl.explaining.suspicions import suspicions
from convexdsl.formats import read_problem
from convexdsl.lowering.axes import Axis, Interval, Listed, entry_name, show_label
from convexdsl.lowering.classes import problem_class
from convexdsl.lowering.labelled import Answer, Labelled, Priced, Pricing
from convexdsl.program import Floats

if TYPE_CHECKING:
    from convexdsl.explaining.families import Family


class ExchangeCompiler:
    """Reading compiles the file, so this is its own Compiled too."""

    parameters = ()

    def __init__(self, path: FilePath) -> None:
        self.name = str(path)
        self._place = Place(self.name)
        self._problem = read_problem(path)
        self.program = self._problem.program
        self.sense = -1 if self._problem.maximize else 1
        self.warnings = self._problem.warnings
        self._count = self.program.columns - self._problem.added_columns

    def reported_names(self, given: Given) -> list[str]:
        return ["x", "rows", "cones", "x.lower", "x.upper"]

    def written(self, given: Given) -> None:
        return None

    def compile(self, given: Given) -> "ExchangeCompiler":
        for name in given:
            raise ModelError(f"cannot set {name}: only a .cvx model has parameters", self._place)
        return self

    def for_sweep(self, swept: Collection[str]) -> "ExchangeCompiler":
        return self

    @property
    def problem_class(self) -> str:
        return problem_class(self.program)

    @property
    def coefficient_range(self) -> tuple[float, float]:
        return magnitudes(self.program.matrix.data)

    def names(self) -> tuple[Sequence[str] | None, Sequence[str] | None]:
        return self._problem.column_names, self._problem.row_names

    def integer_place(self) -> Place:
        return self._place

    def analyse(self, given: Given, show: Collection[str]) -> Analysis:
        self.compile(given)
        if show:
            raise ModelError("only a .cvx model has data and constraints to show", self._place)
        sizes = Sizes.of(self.program, self._count)
        return Analysis(self.problem_class, sizes, warnings=(*self.warnings, *suspicions(self)))

    def row_name(self, row: int, side: str) -> str:
        if row < self.program.linear_rows:
            return entry_name("rows", [self._rows], row)
        return f"cones[{row - self.program.linear_rows + 1}]"

    def families(self) -> "list[Family]":
        from convexdsl.explaining.families import file_families

        return file_families(self.program, self._rows, self._columns)

    def without(self, names: Collection[str]) -> "ExchangeCompiler":
        """A row may be given by its own name."""
        from convexdsl.explaining.loosening import loosened

        rows = set(self._problem.row_names or ())
        names = [f"rows[{show_label(name)}]" if name in rows else name for name in names]
        reduced = copy(self)
        reduced.program = loosened(self.program, self.families(), names)
        return reduced

    def numeric_parameters(self, given: Given) -> dict[str, Numeric]:
        return {}

    def sign_premises(self, constraint: str) -> list[str]:
        return []

    def data_warnings(self) -> list[str]:
        return []

    def unused_variables(self) -> list[str]:
        program = self.program
        used = (program.cost != 0) | (np.diff(program.quadratic.indptr) > 0)
        used[program.matrix.indices] = True
        if not len(unused := np.flatnonzero(~used[: self._count])):
            return []
        from convexdsl.explaining.families import entry_names

        return entry_names("x", [self._columns], unused)

    @property
    def declared_columns(self) -> int:
        return self._count

    def answer(
        self, x: Floats, y: Floats | None, z: Floats | None, optimum: float | None = None
    ) -> Answer:
        constraints = self._row_prices(x, y) | self._bound_prices(x, z)
        return Answer(None, {"x": Labelled(x[: self._count], (self._columns,))}, {}, constraints)

    def variable_columns(self) -> dict[str, Labelled]:
        return {"x": Labelled(np.arange(self._count), (self._columns,))}

    def pricings(self, values: Floats, answer: Answer) -> dict[str, Pricing]:
        """The multiplier of a row with two limits prices the nearer one."""
        program, linear = self.program, self.program.linear_rows
        lower, upper = program.row_lower, program.row_upper
        activity = program.matrix[:linear, : self._count] @ values
        is_equation = lower == upper
        signs = np.where(is_equation | (upper - activity < activity - lower), -1.0, 1.0)
        bounds = program.rows + np.arange(self._count)
        every = {
            "rows": Pricing(np.arange(linear), signs, self.sense * signs, ~is_equation),
            "cones": Pricing(np.arange(linear, program.rows), 1, self.sense, False, is_conic=True),
            "x.lower": Pricing(bounds, 1, self.sense, True),
            "x.upper": Pricing(bounds, -1, -self.sense, True),
        }
        return {name: every[name] for name in answer.constraints}

    def _row_prices(self, x: Floats, y: Floats | None) -> dict[str, Priced]:
        program, linear = self.program, self.program.linear_rows
        activity = program.matrix @ x + program.offset
        prices = {}
        if linear:
            lower, upper = program.row_lower, program.row_upper
            slack = np.minimum(activity[:linear] - lower, upper - activity[:linear])
            duals = None if y is None else y[:linear]
            signs = -1 if duals is None else np.where(lower == upper, -1, np.sign(duals))
            prices["rows"] = self._priced(self._rows, duals, signs, slack)
        if program.sets:
            axis = Interval(program.rows - linear)
            prices["cones"] = self._priced(
                axis, None if y is None else y[linear:], 1, activity[linear:]
            )
        return prices

    def _bound_prices(self, x: Floats, z: Floats | None) -> dict[str, Priced]:
        prices = {}
        own = slice(self._count)
        for side, bound, sign in (
            ("lower", self.program.lower, 1),
            ("upper", self.program.upper, -1),
        ):
            if np.isfinite(bound[own]).any():
                duals = None if z is None else sign * np.maximum(sign * z[own], 0)
                slack = sign * (x[own] - bound[own])
                prices[f"x.{side}"] = self._priced(self._columns, duals, sign, slack)
        return prices

    def _priced(
        self, axis: Axis, duals: Floats | None, signs: Floats | int, slack: Floats
    ) -> Priced:
        """The program's duals are its shadow prices; `signs` makes multipliers of them."""
        if duals is None:
            return Priced(None, None, Labelled(slack, (axis,)))
        arrays = (signs * duals, self.sense * duals, slack)
        return Priced(*(Labelled(array, (axis,)) for array in arrays))

    @cached_property
    def _columns(self) -> Axis:
        return _axis(self._problem.column_names, self._count)

    @cached_property
    def _rows(self) -> Axis:
        return _axis(self._problem.row_names, self.program.linear_rows)


def _axis(names: Sequence[str] | None, size: int) -> Axis:
    return Interval(size) if names is None else Listed(size, np.array(list(names), dtype=str))
