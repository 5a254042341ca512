"""Constraints: their names, families, relations and chains."""

from collections.abc import Sequence

from convexdsl.model import (
    ZERO,
    Constraint,
    Domain,
    Expr,
    ShapeError,
    common_axes,
    describe,
    may_fit,
)
from convexdsl.syntax.domains import RELATIONS, family_domain, generator_domain
from convexdsl.syntax.layout import CONTINUATION_HINT
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import bracketed, ungrouped
from convexdsl.syntax.scope import Scope

_REVERSED = {"<=": ">=", ">=": "<=", "<<": ">>", ">>": "<<"}
_REFUSED = {
    "<": "a solver cannot keep to a strict inequality: write <=, with a margin if you need one",
    ">": "a solver cannot keep to a strict inequality: write >=, with a margin if you need one",
    "!=": "that is not convex; != belongs to `if` conditions",
}


def written_name(statement: Phrase, scope: Scope) -> Phrase | None:
    label = statement.find("label")
    if label is None:
        return None
    head = label.children[0]
    name = head.children[0] if head.type == "index" else head
    if name.type != "NAME":
        hint = "write NAME: a <= b, or NAME[i in S]: a <= b"
        raise scope.error(f"`{scope.text(head)}` cannot name a constraint", head, hint)
    return name


def constraints(statement: Phrase, name: str, scope: Scope) -> list[Constraint]:
    """The one constraint of a statement, or the two halves of a chain."""
    label = statement.find("label")
    body = ungrouped(statement.children[1 if label else 0])
    domain, scope = _family(label, statement.find("domain"), scope)
    relations = _relations(body, scope)
    sides = [scope.number(side) for side in body.children[::2]]
    if len(sides) == 2:
        parts = [(name, relations[0], sides[0], sides[1])]
    else:
        falling = relations[0] in (">=", ">>")
        small, middle, large = sides[::-1] if falling else sides
        below = _REVERSED[relations[0]] if falling else relations[0]
        parts = [
            (f"{name}.lower", _REVERSED[below], middle, small),
            (f"{name}.upper", below, middle, large),
        ]
    span = scope.span(body)
    for _, relation, left, right in parts:
        if relation in ("<<", ">>"):
            _check_matrices((left, right))
        common_axes((left, right), "compare", span)
    return [Constraint(*part, domain, named=bool(label), span=span) for part in parts]


def _family(
    label: Phrase | None, clauses: Phrase | None, scope: Scope
) -> tuple[Domain | None, Scope]:
    if label and label.children[0].type == "index":
        if clauses:
            hint = "put them all in the brackets, as in NAME[i in S, j in T]"
            raise scope.error("this family names indices in two places", clauses, hint)
        return family_domain(bracketed(label.children[0].children[1]), scope)
    return generator_domain(clauses, scope) if clauses else (None, scope)


def _relations(body: Phrase, scope: Scope) -> list[str]:
    if body.type != "comparison":
        raise not_a_constraint(body, scope)
    tokens = body.children[1::2]
    relations = [RELATIONS.get(token.value, token.value) for token in tokens]
    for token, relation in zip(tokens, relations, strict=True):
        if relation in _REFUSED:
            message = f"`{token.value}` cannot be a constraint"
            raise scope.error(message, token, _REFUSED[relation])
    hint = "write a <= b <= c, or separate constraints"
    if len(tokens) > 2:
        raise scope.error("a chain has at most three parts", tokens[2], hint)
    if len(tokens) == 2 and (relations[0] != relations[1] or "==" in relations):
        raise scope.error("a chain is two inequalities in one direction", tokens[1], hint)
    return relations


def not_a_constraint(body: Phrase, scope: Scope) -> Exception:
    hints = {
        "conditional": "filter a family, as in NAME[i in S if cond]: ..., or bracket (a if cond)",
        "conjunction": "write one constraint a line",
        "disjunction": "either-or is not convex: model it with a binary variable",
        "membership": "write bounds or attributes, as in var x >= 0, <= 1 or var x binary",
    }
    hint = hints.get(body.type, "a constraint has ==, <= or >=")
    if scope.text(body).startswith("-"):
        hint = f"{hint}; {CONTINUATION_HINT}"
    return scope.error(f"`{scope.text(body)}` is not a statement", body, hint)


def _check_matrices(sides: Sequence[Expr]) -> None:
    matrices = [side for side in sides if side != ZERO] or sides
    for side in matrices:
        if side.rank == 2 and may_fit(*side.axes):
            continue
        hints = {0: "write t * eye(n) for a multiple of the identity", 1: "write >= or <="}
        hint = hints.get(side.rank, "write a family, as in X[k, :, :] >> 0 for k in 1..K")
        if side.rank == 2 or not any(other.rank for other in sides):
            hint = "write >= or <= to compare entry by entry"
        message = f"the semidefinite order needs square matrices or 0, not {describe(side.axes)}"
        raise ShapeError(message, side.span, hint)
