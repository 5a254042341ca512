"""The statements of a model, and the model itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from convexdsl.errors import Source, Span
from convexdsl.model.data import Load
from convexdsl.model.leaves import IndexName, Param, Text, Var
from convexdsl.model.node import Axes, Expr, Node, Set
from convexdsl.model.operations import Index, LetRef
from convexdsl.model.sets import Compare, Domain, SetRef
from convexdsl.model.shapes import common_axes
from convexdsl.model.traversal import walk


@dataclass(frozen=True)
class Statement:
    span: Span | None = field(default=None, kw_only=True, compare=False, repr=False)


@dataclass(frozen=True)
class Declaration(Statement):
    name: str


@dataclass(frozen=True)
class Parameter(Declaration):
    axes: Axes = ()
    attributes: frozenset[str] = frozenset()
    value: Expr | None = None
    within: Set | None = None  # holds the values, if they are labels
    declared_axes: bool = True  # or else they follow from the value
    size_of: tuple[str, int] | None = None  # the parameter and axis whose data settles this size


@dataclass(frozen=True)
class Variable(Declaration):
    axes: Axes = ()
    attributes: frozenset[str] = frozenset()
    lower: Expr | None = None
    upper: Expr | None = None


@dataclass(frozen=True)
class SetDeclaration(Declaration):
    body: Set
    within: tuple[Set, ...] = ()

    @property
    def reference(self) -> SetRef:
        return SetRef(self.name, self.body, self.within)


@dataclass(frozen=True)
class Table(Declaration):
    source: Load


@dataclass(frozen=True)
class Let(Declaration):
    """A named expression. The body of a family is a Comprehension."""

    body: Expr

    @property
    def reference(self) -> LetRef:
        return LetRef(self.name, self.body)


@dataclass(frozen=True)
class Definition(Declaration):
    """A `def`. Its body has no shape until it is called, so only its text is kept."""

    parameters: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class Objective(Statement):
    sense: str  # "minimize" or "maximize"
    expression: Expr


@dataclass(frozen=True)
class Constraint(Statement):
    """`left relation right` for each member of the domain.

    A chain is two of them: NAME.lower is middle >= small, and NAME.upper is middle <= large.
    """

    name: str
    relation: str  # ==, <=, >=, >> or <<
    left: Expr
    right: Expr
    domain: Domain | None = None
    named: bool = True

    @property
    def family(self) -> str:
        """The name as written, which both halves of a chain share."""
        return self.name.partition(".")[0]

    @property
    def entry_axes(self) -> Axes:
        return common_axes((self.left, self.right), "compare", self.span)

    @property
    def axes(self) -> Axes:
        return (self.domain.axes if self.domain else ()) + self.entry_axes


D = TypeVar("D", bound=Declaration)


@dataclass(frozen=True)
class Model:
    """A problem as it was written, with every name resolved and no data."""

    declarations: tuple[Declaration, ...]
    objective: Objective | None
    constraints: tuple[Constraint, ...]
    source: Source | None = field(default=None, compare=False)

    def _named(self, kind: type[D]) -> dict[str, D]:
        return {part.name: part for part in self.declarations if isinstance(part, kind)}

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return self._named(Parameter)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return self._named(Variable)

    @cached_property
    def sets(self) -> dict[str, SetDeclaration]:
        return self._named(SetDeclaration)

    @cached_property
    def tables(self) -> dict[str, Table]:
        return self._named(Table)

    @cached_property
    def lets(self) -> dict[str, Let]:
        return self._named(Let)

    @cached_property
    def unused_variables(self) -> list[str]:
        """Those that neither the objective nor a constraint mentions."""
        unused, seen = dict(self.variables), set()
        pending: list[Node] = [side for c in self.constraints for side in (c.left, c.right)]
        pending += [self.objective.expression] if self.objective else []
        while pending and unused:
            node = pending.pop()
            if node.has_variables and id(node) not in seen:
                seen.add(id(node))
                pending += node.children()
                if isinstance(node, Var):
                    unused.pop(node.name, None)
        return list(unused)

    @cached_property
    def compared_labels(self) -> list[tuple[str, SetRef]]:
        """Each written label that a condition equates with a member of a named set."""
        if self.source and '"' not in self.source.text:
            return []
        parts = (*self.declarations, self.objective, *self.constraints)
        roots = (root for part in parts if part for root in vars(part).values())
        tests = (node for root in roots if isinstance(root, Node) for node in walk(root))
        return list(dict.fromkeys(pair for test in tests for pair in _equated_labels(test)))

    def map(self, function: Callable[[Expr], Expr]) -> "Model":
        """The model with the function applied to each let, objective and side of a constraint."""
        declarations = tuple(
            replace(part, body=function(part.body)) if isinstance(part, Let) else part
            for part in self.declarations
        )
        objective = self.objective
        if objective:
            objective = replace(objective, expression=function(objective.expression))
        constraints = tuple(
            replace(part, left=function(part.left), right=function(part.right))
            for part in self.constraints
        )
        return Model(declarations, objective, constraints, self.source)


def _equated_labels(test: Node) -> Iterator[tuple[str, SetRef]]:
    if not (isinstance(test, Compare) and test.relation in ("==", "!=")):
        return
    for label, other in (test.left, test.right), (test.right, test.left):
        match label, other:
            case Text(text), IndexName(over=SetRef() as members) if members.arity == 1:
                yield text, members
            case Text(text), Param(declared) | Index(Param(declared)):
                if isinstance(declared.within, SetRef):
                    yield text, declared.within
