"""What models and exchange files have in common: a Program, and the way back to their names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from convexdsl.api.analysis import Analysis
from convexdsl.errors import Place, Span
from convexdsl.lowering.labelled import Answer, Labelled, Pricing
from convexdsl.program import Floats, Program

if TYPE_CHECKING:
    from convexdsl.explaining.families import Family
    from convexdsl.model import Model

Given = Mapping[str, Any]  # values by parameter name


@dataclass(frozen=True)
class Numeric:
    """A parameter that holds real numbers."""

    value: Labelled
    is_symmetric: bool


class Compiled(Protocol):
    @property
    def program(self) -> Program: ...

    @property
    def problem_class(self) -> str: ...

    @property
    def coefficient_range(self) -> tuple[float, float]:
        """The least and the greatest magnitude in the matrix."""

    @property
    def sense(self) -> int:
        """The objective as written is the program's times this."""

    def answer(
        self, x: Floats, y: Floats | None, z: Floats | None, optimum: float | None = None
    ) -> Answer:
        """`optimum` is the objective as written, if that is known."""

    def variable_columns(self) -> dict[str, Labelled]:
        """Each entry's column, shaped as its variable."""

    def pricings(self, values: Floats, answer: Answer) -> dict[str, Pricing]:
        """Where each constraint's multipliers belong, at declared values with this answer."""

    def row_name(self, row: int, side: str) -> str:
        """Empty for one that the compiler added."""

    @property
    def declared_columns(self) -> int:
        """How many columns are the variables' own. They come first."""

    def families(self) -> "list[Family]": ...

    def sign_premises(self, constraint: str) -> list[str]:
        """The bounds and constraints whose signs its convex reading rests on."""

    def unused_variables(self) -> list[str]: ...

    def data_warnings(self) -> list[str]: ...

    def names(self) -> tuple[Sequence[str] | None, Sequence[str] | None]:
        """Of the first columns and of the linear rows, for an exchange file."""

    def integer_place(self) -> Span | Place | None:
        """Where integrality is asked for."""


class Compiler(Protocol):
    """One .cvx text or exchange file."""

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> tuple[str, ...]: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    def reported_names(self, given: Given) -> list[str]:
        """The names that a result may have."""

    def written(self, given: Given) -> "Model | None":
        """A text's statements, with no value left in them that a given one replaces."""

    def without(self, names: Collection[str]) -> "Compiler":
        """Another one, with these constraints, bounds or single entries dropped."""

    def for_sweep(self, swept: Collection[str]) -> "Compiler":
        """The same for a run of solves in which only these names change, and nothing in place."""

    def numeric_parameters(self, given: Given) -> dict[str, Numeric]: ...

    def compile(self, given: Given) -> Compiled: ...

    def analyse(self, given: Given, show: Collection[str]) -> Analysis: ...
