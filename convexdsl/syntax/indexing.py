"""Subscripts of arrays, and the parts of tables and files."""

from dataclasses import replace

from convexdsl.model import (
    ONE,
    All,
    Column,
    Comprehension,
    Expr,
    Index,
    Key,
    LetRef,
    Load,
    Number,
    Positions,
    Range,
    Set,
    SetRef,
    Subscript,
    Table,
    Text,
    constant_value,
    describe,
    static_length,
    transpose,
)
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import bracketed, ungrouped
from convexdsl.syntax.scope import Rule, Scope


def _part(phrase: Phrase, scope: Scope) -> Expr:
    owner, _, name = phrase.children
    return _named_part(owner, name.value, phrase, scope)


def _named_part(owner: Phrase, name: str, phrase: Phrase, scope: Scope) -> Expr:
    """A table's column, or a part of a container file."""
    meaning = replace(scope, file_rank=lambda _: 2).resolve(owner)
    span = scope.span(phrase)
    if isinstance(meaning, Table):
        return Column(meaning.name, name, span=span)
    if isinstance(meaning, Load) and meaning.part is None:
        load = Load(meaning.path, name, empty=meaning.empty, span=span)
        return replace(load, file_rank=scope.file_rank(load))
    text = scope.text(owner)
    hint = "only a table or a loaded file has named parts; declare it with `table`"
    hint = {"T": f"write {text}' for the transpose"}.get(name, hint)
    raise scope.error(f"`{text}` has no part `{name}`", phrase, hint)


def _has_parts(owner: Phrase, scope: Scope) -> bool:
    if owner.type == "NAME":
        return isinstance(scope.find(owner.value), Table)
    return owner.type == "call" and owner.children[0].value == "load"


def _index(phrase: Phrase, scope: Scope) -> Expr:
    owner, brackets = phrase.children
    parts = bracketed(brackets)
    if len(parts) == 1 and parts[0].type == "STRING" and _has_parts(owner, scope):
        return _named_part(owner, parts[0].value[1:-1], phrase, scope)
    base = scope.value(owner)
    given = [pair for part in parts for pair in _given(part, scope)]
    if base.is_row and len(given) == base.axes[1].arity:
        base = transpose(base, base.span)
    family = base.body if isinstance(base, LetRef) else None
    if isinstance(family, Comprehension) and len(given) == len(family.domain.names):
        given += [(All(), brackets)] * family.body.rank
    subscripts = _grouped(given, base, phrase, scope)
    if len([part for part in subscripts if isinstance(part, Expr) and part.axes]) > 1:
        raise scope.error(
            "two vectors as indices could pick pairs of entries or a whole block",
            phrase,
            "write [X[a[k], b[k]] for k in 1..n] for the pairs, or X[a, :][:, b] for the block",
        )
    return Index(base, subscripts, span=scope.span(phrase))


def _given(part: Phrase, scope: Scope) -> list[tuple[Subscript, Phrase]]:
    """One item between the brackets, with a tuple spread out."""
    if part.type == "SEMICOLON":
        raise scope.error("unexpected `;`", part, "separate indices with commas")
    meaning = All(span=scope.span(part)) if part.type == "all" else scope.resolve(part)
    if isinstance(meaning, (Number, All, Set)):
        return [(meaning, part)]
    items = meaning.items if isinstance(meaning, Key) else [scope.as_value(meaning, part)]
    for item in items:
        if scope.data(item, part, "an index").rank > 1:
            hint = "index with a scalar, a vector, a range or a set"
            raise scope.shape_error(f"an index cannot be {describe(item.axes)}", part, hint)
    return [(item, part) for item in items]


def _grouped(
    given: list[tuple[Subscript, Phrase]], base: Expr, phrase: Phrase, scope: Scope
) -> tuple[Subscript, ...]:
    """One subscript for each axis. An axis of tuples takes several of those given."""
    subscripts: list[Subscript] = []
    position = 0
    for axis in base.axes:
        if position == len(given):
            break
        first, part = given[position]
        if isinstance(first, Set) and first.arity > axis.arity:
            hint = "write [X[i, j] for (i, j) in E] for these entries"
            raise scope.error("a set of tuples cannot index this axis", part, hint)
        whole = isinstance(first, All) or (isinstance(first, Set) and first.arity == axis.arity)
        if axis.arity == 1 or (whole and len(given) - position <= _indices_left(base, subscripts)):
            _check_literal(first, axis, part, scope)
            subscripts.append(first)
            position += 1
        else:
            taken = given[position : position + axis.arity]
            position += axis.arity
            subscripts.append(_key(taken, scope))
    if position != len(given) or len(subscripts) != base.rank:
        raise _wrong_count(base, len(given), phrase, scope)
    return tuple(subscripts)


def _indices_left(base: Expr, subscripts: list[Subscript]) -> int:
    """The most indices that can remain if the next axis takes just one."""
    return 1 + sum(axis.arity for axis in base.axes[len(subscripts) + 1 :])


def _key(taken: list[tuple[Subscript, Phrase]], scope: Scope) -> Key:
    items = []
    for item, part in taken:
        if not isinstance(item, Expr) or item.rank:
            hint = "pick them with a filter, as in sum(x[i, j] for j in T if (i, j) in E)"
            raise scope.error("an axis of tuples cannot be sliced", part, hint)
        items.append(item)
    return Key(tuple(items), span=scope.span(taken[0][1], taken[-1][1]))


def _wrong_count(base: Expr, count: int, phrase: Phrase, scope: Scope) -> Exception:
    owner = ungrouped(phrase.children[0])
    text, needed = scope.text(owner), sum(axis.arity for axis in base.axes)
    if needed:
        message = f"takes {needed} {'index' if needed == 1 else 'indices'}, not {count}"
        hint = "give them all in one pair of brackets; `:` takes a whole axis, as in X[i, :]"
    else:
        message, hint = "takes no index", "declare its axes, as in param a[n] or var x[n]"
    return scope.shape_error(f"`{text}` is {describe(base.axes)} and {message}", phrase, hint)


def _check_literal(subscript: Subscript, axis: Set, part: Phrase, scope: Scope) -> None:
    """Refuses a literal index that lies outside its axis whatever the data."""
    while isinstance(axis, SetRef):
        axis = axis.body
    if isinstance(axis, Range):
        low, high = constant_value(axis.low), constant_value(axis.high)
    elif isinstance(axis, Positions):
        low, high = ONE.value, static_length(axis)
    else:
        return
    if isinstance(subscript, Text):
        message = f'"{subscript.value}" is a label, but this axis is numbered'
        raise scope.error(message, part, "declare the axis as a set of labels")
    if scope.guarded or not isinstance(subscript, Number):
        return
    value = subscript.value
    if not value.is_integer():
        raise scope.error(
            f"the index {value:g} is not a whole number", part, "floor and ceil round"
        )
    if low is not None and value < low:
        message = f"the index {value:.0f} is outside its axis, which starts at {low:.0f}"
        raise scope.error(message, part, "an axis n is 1..n, and an index never wraps")
    if high is not None and value > high:
        message = f"the index {value:.0f} is outside its axis, which ends at {high:.0f}"
        raise scope.error(message, part, "both ends of a range are included")


RULES: dict[str, Rule] = {"index": _index, "part": _part}
