"""Names, numbers and operators."""

import math
from functools import lru_cache

from convexdsl import limits
from convexdsl.atoms import CONSTANTS
from convexdsl.errors import Span
from convexdsl.model import (
    ZERO,
    Conditional,
    Expr,
    MatMul,
    Negate,
    Node,
    Number,
    Power,
    Product,
    Quotient,
    ShapeError,
    Sum,
    Text,
    describe,
    multiply,
    transpose,
)
from convexdsl.syntax.domains import condition
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.scope import Meaning, Rule, Scope


def _name(name: Phrase, scope: Scope) -> Meaning:
    meaning = scope.find(name.value)
    if meaning is None:
        if name.value not in CONSTANTS:
            raise scope.unknown(name)
        return Number(CONSTANTS[name.value], span=scope.span(name))
    # An argument keeps the place where the caller wrote it.
    if isinstance(meaning, Node) and meaning.span is None:
        return meaning.at(scope.span(name))
    return meaning


def _number(number: Phrase, scope: Scope) -> Number:
    literal = _literal(number.value)
    if math.isinf(literal.value):
        raise scope.error("this number is too large", number, "write inf for no bound")
    return literal.at(scope.span(number))


@lru_cache(maxsize=4096)
def _literal(text: str) -> Number:
    return Number(float(text))


def _negated(operand: Expr, span: Span | None) -> Expr:
    if isinstance(operand, Number):
        return Number(0.0 - operand.value, span=span)
    return Negate(operand, span=span)


def _signed(phrase: Phrase, scope: Scope) -> Expr:
    sign, operand = phrase.children
    value = scope.number(operand)
    return _negated(value, scope.span(phrase)) if sign.value == "-" else value


def _sum(phrase: Phrase, scope: Scope) -> Expr:
    parts = phrase.children
    terms = [scope.number(parts[0])]
    for sign, part in zip(parts[1::2], parts[2::2], strict=True):
        term = scope.number(part)
        terms.append(Negate(term, span=scope.span(sign, part)) if sign.value == "-" else term)
    return Sum(tuple(terms), span=scope.span(phrase))


def _product(phrase: Phrase, scope: Scope) -> Expr:
    parts = phrase.children
    product = scope.number(parts[0])
    for operator, part in zip(parts[1::2], parts[2::2], strict=True):
        product = _times(product, operator.value, scope.number(part), scope.span(phrase, part))
        if product.depth > limits.MAX_DEPTH:
            raise scope.too_deep(part)
    return product


def _times(left: Expr, operator: str, right: Expr, span: Span | None) -> Expr:
    match operator:
        case "*":
            return multiply(left, right, span)
        case "@":
            return MatMul(left, right, span=span)
        case ".*":
            return Product(left, right, span=span)
        case "/" if _is_matrix(right) or (left.rank and right.rank):
            hint = "write ./ to divide entry by entry"
            if _is_matrix(right):
                hint += ", or multiply by inv(A)"
            message = f"cannot divide {describe(left.axes)} by {describe(right.axes)}"
            raise ShapeError(message, span, hint)
    return Quotient(left, right, span=span)


def _is_matrix(value: Expr) -> bool:
    return value.rank > 1 and not value.is_row


def _power(phrase: Phrase, scope: Scope) -> Expr:
    left, operator, right = phrase.children
    base = scope.number(left)
    if right.type == "NAME" and right.value == "T" and scope.find("T") is None:
        raise scope.error("unknown name `T`", right, f"write {scope.text(left)}' for the transpose")
    exponent = scope.number(right)
    if operator.value == "^" and (_is_matrix(base) or _is_matrix(exponent)):
        raise scope.shape_error(
            "`^` of a matrix could be the matrix power or the power of each entry",
            phrase,
            "write .^ entry by entry, A * A for the matrix power, or inv(A) for the inverse",
        )
    return Power(base, exponent, span=scope.span(phrase))


def _conditional(phrase: Phrase, scope: Scope) -> Expr:
    then, test, *otherwise = phrase.children
    scope = scope.guard()
    branches = scope.value(then), scope.value(otherwise[0]) if otherwise else ZERO
    return Conditional(condition(test, scope), *branches, span=scope.span(phrase))


RULES: dict[str, Rule] = {
    "NAME": _name,
    "NUMBER": _number,
    "STRING": lambda string, scope: Text(string.value[1:-1], span=scope.span(string)),
    "group": lambda phrase, scope: scope.resolve(phrase.children[1]),
    "signed": _signed,
    "sum": _sum,
    "product": _product,
    "power": _power,
    "transpose": lambda phrase, scope: transpose(
        scope.value(phrase.children[0]), scope.span(phrase)
    ),
    "conditional": _conditional,
}
