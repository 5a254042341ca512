"""A model's statements, resolved in order."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from convexdsl import limits
from convexdsl.atoms import CONSTANTS
from convexdsl.model import (
    Comprehension,
    Constraint,
    Declaration,
    Definition,
    Let,
    Load,
    Model,
    Node,
    Objective,
    Param,
    SetDeclaration,
    Table,
    Var,
    Variable,
    describe,
    fresh_name,
)
from convexdsl.syntax import arrays
from convexdsl.syntax.constraints import constraints, not_a_constraint, written_name
from convexdsl.syntax.domains import family_domain, members
from convexdsl.syntax.functions import check_function
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import ungrouped
from convexdsl.syntax.scope import Function, Meaning, Scope


def declared_names(statements: list[Phrase]) -> Iterator[Phrase]:
    for statement in statements:
        if statement.type in ("set", "table", "definition"):
            yield statement.children[1]
        elif statement.type in ("parameter", "variable", "let"):
            yield from (declared.children[0] for declared in statement.all("declared"))


class Statements:
    """Gathers a Model."""

    def __init__(self, scope: Scope, ranks: Mapping[str, int]) -> None:
        self.scope = scope
        self.ranks = ranks
        self.declarations: dict[str, Declaration] = {}
        self.objective: Objective | None = None
        self.constraints: list[Constraint] = []
        self.constraint_names: set[str] = set()
        self.after_subject_to = False

    def resolve(self, statements: list[Phrase]) -> Model:
        scope = self.scope
        labels = (written_name(part, scope) for part in statements if part.type == "constraint")
        written = {name.value for name in labels if name}
        for statement in statements:
            match statement.type:
                case "SUBJECT_TO":
                    self.after_subject_to = True
                case "objective":
                    self._objective(statement)
                case "constraint":
                    self._constraint(statement, written)
                case _:
                    self._declaration(statement)
        declarations = tuple(self.declarations.values())
        return Model(declarations, self.objective, tuple(self.constraints), scope.resolution.source)

    def _declaration(self, statement: Phrase) -> None:
        scope, name = self.scope, statement.children[1]
        match statement.type:
            case "parameter":
                for item, size in arrays.new_sizes(statement, scope):
                    self._declare(item, size, Param(size))
                parameter = arrays.parameter(statement, self.ranks, scope)
                self._declare(name.children[0], parameter, Param(parameter))
            case "variable":
                for item, variable in arrays.variables(statement, scope):
                    self._declare(item, variable, Var(variable))
            case "set":
                declaration = _set(statement, scope)
                self._declare(name, declaration, declaration.reference)
            case "table":
                table = _table(statement, scope)
                self._declare(name, table, table)
            case "let":
                let = _let(statement, scope)
                self._declare(name.children[0], let, let.reference)
            case "definition":
                self._declare(name, *_definition(statement, scope))

    def _declare(self, name: Phrase, declaration: Declaration, meaning: Meaning) -> None:
        scope = self.scope
        if earlier := self.declarations.get(scope.new_name(name)):
            line = earlier.span.place().line if earlier.span else 0
            message = f"`{name.value}` is already declared, in line {line}"
            raise scope.error(message, name, "choose another name")
        if isinstance(meaning, Node) and meaning.depth > limits.MAX_DEPTH:
            raise scope.too_deep(name)
        scope.resolution.declared[name.value] = (len(self.declarations), meaning)
        self.declarations[name.value] = declaration

    def _objective(self, statement: Phrase) -> None:
        scope, word, body = self.scope, statement.children[0], statement.children[-1]
        if self.objective:
            hint = "add the two up with weights, or make one a constraint"
            raise scope.error("a model has at most one objective", word, hint)
        value = scope.number(body)
        if value.rank:
            message = f"the objective must be a scalar, but this is {describe(value.axes)}"
            raise scope.shape_error(message, body, "reduce it, with sum or norm for example")
        sense = word.value.replace("ise", "ize")
        self.objective = Objective(sense, value, span=scope.span(body))

    def _constraint(self, statement: Phrase, written: set[str]) -> None:
        scope = self.scope
        label = written_name(statement, scope)
        if not self.after_subject_to:
            body = ungrouped(statement.children[1 if label else 0])
            if body.type != "comparison":
                raise not_a_constraint(body, scope)
            hint = "put a line `subject to` before the constraints"
            raise scope.error("a constraint comes before `subject to`", statement, hint)
        if label and label.value in self.constraint_names:
            hint = "choose another name, or make them one family: NAME[i in S]: ..."
            raise scope.error(f"there is already a constraint `{label.value}`", label, hint)
        name = label.value if label else fresh_name(f"c{len(self.constraint_names) + 1}", written)
        parts = constraints(statement, name, scope)
        namesake = self.declarations.get(name)
        if len(parts) == 2 and isinstance(namesake, Variable) and _is_bounded(namesake):
            message = f"`{name}.lower` and `{name}.upper` also name the bounds of the variable"
            raise scope.error(message, label or statement, "give this chain another name")
        self.constraint_names.add(name)
        self.constraints += parts


def _is_bounded(variable: Variable) -> bool:
    signs = variable.attributes & {"nonneg", "nonpos", "binary"}
    return bool(signs or variable.lower or variable.upper)


def _set(statement: Phrase, scope: Scope) -> SetDeclaration:
    name, value = statement.children[1], statement.children[-1]
    body, within = members(value, scope), []
    if statement.children[2].value == "in":
        product = statement.children[3]
        parts = product.children[1:-1] if product.type == "tuple" else [product]
        within = [members(part, scope) for part in parts]
        arity = sum(part.arity for part in within)
        if value.type == "list" and not value.find("row"):
            body = replace(body, columns=body.children() * arity)  # type: ignore[call-arg]
        if arity != body.arity:
            message = f"each member needs {arity} parts, but these have {body.arity}"
            hint = "write (t.from, t.to) or [(1, 2), (2, 3)] for pairs"
            raise scope.error(message, value, hint)
    return SetDeclaration(name.value, body, tuple(within), span=scope.span(name))


def _table(statement: Phrase, scope: Scope) -> Table:
    name, value = statement.children[1], statement.children[-1]
    source = replace(scope, file_rank=lambda _: 2).resolve(value)
    if not isinstance(source, Load):
        raise scope.error("a table comes from a file", value, 'write table t = load("file.csv")')
    return Table(name.value, source, span=scope.span(name))


def _let(statement: Phrase, scope: Scope) -> Let:
    declared, value = statement.children[1], statement.children[-1]
    if items := arrays.axis_phrases(declared):
        domain, inner = family_domain(items, scope)
        body = Comprehension(inner.value(value), domain, span=scope.span(value))
        return Let(declared.children[0].value, body, span=scope.span(declared))
    return Let(declared.children[0].value, scope.value(value), span=scope.span(declared))


def _definition(statement: Phrase, scope: Scope) -> tuple[Definition, Function]:
    name, body, listed = statement.children[1], statement.children[-1], statement.find("names")
    parameters: dict[str, None] = {}
    for parameter in listed.children if listed else []:
        if scope.new_name(parameter) in parameters:
            raise scope.error(f"`{parameter.value}` is repeated", parameter, "choose another name")
        parameters[parameter.value] = None
    _check_names(body, name.value, set(parameters), scope)
    text = scope.resolution.source.text[body.start_pos : body.end_pos]
    return (
        Definition(name.value, tuple(parameters), text, span=scope.span(name)),
        Function(name.value, tuple(parameters), body, len(scope.resolution.declared)),
    )


def _check_names(body: Phrase, own_name: str, local: set[str], scope: Scope) -> None:
    """Finds recursion and unknown names in a def, which might never be called."""
    used, pending = [], [body]
    while pending:
        phrase = pending.pop()
        parts = getattr(phrase, "children", [])
        match phrase.type:
            case "NAME":
                used.append(phrase)
            case "call":
                if parts[0].value == own_name:
                    hint = "a def cannot recur; to build on a function, choose another name"
                    raise scope.error(f"`{own_name}` calls itself", parts[0], hint)
                check_function(parts[0], scope)
                parts = parts[1:]
            case "binding":
                local.update(name.value for name in getattr(parts[0], "children", parts[:1]))
            case "keyword":
                parts = parts[1:]
            case "part":
                parts = parts[:1]
        pending.extend(reversed(parts))
    for name in used:
        if not (name.value in local or name.value in CONSTANTS or scope.find(name.value)):
            raise replace(scope, local=dict.fromkeys(local, Node())).unknown(name)
