"""Expressions that contain no others: literals, indices and the names of declarations."""

from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from convexdsl.model.node import Axes, Expr, Set, node

if TYPE_CHECKING:
    from convexdsl.model.declarations import Parameter, Variable


@node
class Number(Expr):
    value: float


@node
class Text(Expr):
    """A label."""

    value: str


@node
class Positions(Set):
    """An axis without members of its own: it counts from 1 and fits any axis of its length."""

    length: Expr | None = None
    table: str | None = None  # whose rows these are; they never meet labels by position


def positions(length: int) -> Positions:
    return Positions(Number(float(length)))


@node
class Array(Expr):
    """A vector or matrix of plain numbers."""

    values: NDArray[np.float64]

    def _identity(self) -> tuple[Any, ...]:
        return (self.values.shape, self.values.tobytes())

    def _infer_axes(self) -> Axes:
        self.values.flags.writeable = False
        return tuple(positions(length) for length in self.values.shape)

    def __repr__(self) -> str:
        return f"Array({self.values!r})"


@node
class IndexName(Expr):
    """An index of an enclosing generator or family. `over` holds its values, if that is known."""

    name: str
    over: Set | None = field(default=None, compare=False)

    def _find_free_indices(self) -> frozenset[str]:
        return frozenset([self.name])


@node
class Extent(Expr):
    """size(name, dim) of a parameter that was declared without axes."""

    name: str
    dim: int
    written: int | None = field(default=None, compare=False)  # in the model's own value


@node
class _Declared(Expr):
    """A use of a declaration, which its name alone tells from others."""

    declaration: "Parameter | Variable"

    @property
    def name(self) -> str:
        return self.declaration.name

    def _identity(self) -> tuple[Any, ...]:
        return (self.declaration.name,)

    def _infer_axes(self) -> Axes:
        return self.declaration.axes


@node
class Param(_Declared):
    declaration: "Parameter"

    def _finish(self) -> None:
        super()._finish()
        sources = (*self.axes, self.declaration.value, self.declaration.within)
        self.__dict__["depth"] = 1 + max((part.depth for part in sources if part), default=0)


@node
class Var(_Declared):
    declaration: "Variable"

    def _finish(self) -> None:
        super()._finish()
        self.__dict__["has_variables"] = True
