"""What the convexity check asks about data, and its record of having asked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from convexdsl.convexity.forms import Polynomial
from convexdsl.convexity.notes import excerpt
from convexdsl.model import (
    Column,
    Columns,
    Domain,
    Expr,
    Extent,
    Keyed,
    Node,
    Param,
    SetRef,
    Var,
    constant_value,
    walk,
)
from convexdsl.program import Floats
from convexdsl.syntax import show

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The generators, families and conditions around an expression, outermost first.
Scope = tuple[Domain, ...]


class Facts(Protocol):
    """Numbers for expressions. A method returns None if a parameter that it needs has no value.

    An expression's entries are those for the scope's first member, then for its second, and so on.
    Columns are those of the declared variables in the program.
    """

    def data(self, expression: Expr, scope: Scope) -> Any:
        """An array with the members along its first axis, or one sparse matrix for them all."""

    def affine(self, expression: Expr, scope: Scope) -> "tuple[csr_array, Floats] | None":
        """The coefficients, entries by columns, and the constants."""

    def polynomial(self, expression: Expr, scope: Scope) -> Polynomial | None:
        """The entries of an expression that is linear in products of two affine ones."""

    def value(self, expression: Expr, scope: Scope, x: Floats) -> Floats:
        """The entries of any expression at a point, with NaN outside a function's domain."""

    def bounds(self) -> tuple[Floats, Floats] | None:
        """The declared lower and upper bounds of the columns."""

    def column_name(self, column: int) -> str: ...


@dataclass(frozen=True)
class Assumption:
    """Something that today's data satisfies and that no attribute promises."""

    expression: Expr
    scope: Scope
    claim: str  # an attribute such as "nonneg" or "psd", or else words that follow "is"

    def __str__(self) -> str:
        where = [show(domain) for domain in self.scope if self.expression.free_indices]
        return f"{excerpt(self.expression)} is {self.claim}" + "".join(
            f", {part.strip()}" for part in where
        )


class Evidence:
    """The facts, together with what has been asked of them and concluded from them."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.assumptions: dict[Assumption, None] = {}
        self.names: set[str] = set()
        self.lacks_values = False  # whether some question went unanswered

    def consult(self, *nodes: Node) -> Facts:
        """The facts, for a question about these nodes."""
        for node in nodes:
            self.names |= _data_names(node)
        return self.facts

    def data(self, expression: Expr, scope: Scope) -> Any:
        data = self.consult(expression, *scope).data(expression, scope)
        if data is None and scope and not expression.free_indices:
            return self.data(expression, ())
        self.lacks_values |= data is None
        return data

    def numbers(self, expression: Expr, scope: Scope) -> Floats | None:
        """The values that data takes, in no order and not each as often as it occurs."""
        if (literal := constant_value(expression)) is not None:
            return np.array([literal])
        data = self.data(expression, scope)
        if not hasattr(data, "tocsr"):
            return None if data is None else data.ravel()
        stored = data.tocsr().data
        return np.append(stored, 0.0) if len(stored) < data.shape[0] * data.shape[1] else stored

    def assume(self, expression: Expr, scope: Scope, claim: str) -> None:
        if expression.has_variables or expression.free_indices or _data_names(expression):
            self.assumptions[Assumption(expression, scope, claim)] = None


def _data_names(root: Node) -> set[str]:
    """The parameters, sets and tables in a node and in its variables' declarations."""
    names = set()
    for node in walk(root):
        match node:
            case Param() | SetRef() | Extent():
                names.add(node.name)
            case Column() | Columns() | Keyed():
                names.add(node.table)
            case Var(declaration):
                parts = (*declaration.axes, declaration.lower, declaration.upper)
                names.update(*(_data_names(part) for part in parts if part))
    return names
