"""Declarations of parameters and variables: their axes, attributes and values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from convexdsl.model import (
    ONE,
    UNIT,
    Axes,
    Column,
    Columns,
    Comprehension,
    Distinct,
    Domain,
    Expr,
    Extent,
    Keyed,
    Param,
    Parameter,
    Positions,
    Range,
    Set,
    Table,
    Variable,
    constant_value,
    describe,
    may_fit,
    mismatch_hint,
    static_length,
    walk,
)
from convexdsl.syntax.domains import (
    RELATIONS,
    as_set,
    family_domain,
    is_family,
    members,
    whole_number,
)
from convexdsl.syntax.literals import is_labelled, labelled
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import bracketed
from convexdsl.syntax.scope import Scope

_STRICT = {"positive": "nonneg, or >= 1e-6", "pd": "psd"}
_OPPOSITES = [{"nonneg", "nonpos"}, {"positive", "nonpos"}]


def axis_phrases(declared: Phrase) -> list[Phrase]:
    return bracketed(declared.children[1]) if len(declared.children) > 1 else []


def _axis(phrase: Phrase, scope: Scope) -> Set:
    if phrase.type in ("all", "SEMICOLON"):
        raise scope.error(
            "an axis is a size, a range or a set", phrase, "write x[n], x[0..T] or x[S]"
        )
    if phrase.type == "NAME" and scope.find(phrase.value) is None:
        hint = f"declare it first, as in param {phrase.value} = 3, or as a size in a param's axes"
        raise scope.unknown(phrase, hint)
    meaning = scope.resolve(phrase)
    if not isinstance(meaning, Expr) or meaning.rank:
        if isinstance(meaning, Param):
            hint = f"declare set S = {meaning.name} for its values, or write len({meaning.name})"
            raise scope.shape_error("an axis is a size, a range or a set", phrase, hint)
        return as_set(meaning, phrase, scope)
    size = whole_number(meaning, phrase, scope, "a size")
    if (constant_value(size) or 0) < 0:
        raise scope.error("a size cannot be negative", phrase, "write a range, as in x[-3..3]")
    return Range(ONE, size, span=scope.span(phrase))


def _axes(declared: Phrase, scope: Scope) -> tuple[Axes, Domain | None, Scope]:
    """The axes, and where they name indices their domain and the scope inside it."""
    items = axis_phrases(declared)
    if is_family(items):
        domain, inner = family_domain(items, scope)
        return domain.axes, domain, inner
    return tuple(_axis(item, scope) for item in items), None, scope


def _attributes(statement: Phrase, kind: str) -> list[Phrase]:
    attributes = statement.find("attributes")
    return attributes.all(kind) if attributes else []


def _flags(statement: Phrase, axes: Axes, scope: Scope) -> frozenset[str]:
    flags: set[str] = set()
    for attribute in _attributes(statement, "attribute"):
        word = attribute.children[0].value
        if statement.type == "variable" and word in _STRICT:
            hint = f"a strict bound cannot be imposed: write {_STRICT[word]}"
            raise scope.error(f"`{word}` is for parameters only", attribute, hint)
        flags.add(word)
        if any(pair <= flags for pair in _OPPOSITES):
            raise scope.error(f"`{word}` contradicts the sign before it", attribute, "keep one")
        if word in ("symmetric", "psd", "pd"):
            flags.add("symmetric")
            if len(axes) < 2 or not may_fit(*axes[-2:]):
                message = f"`{word}` needs a square matrix, but this is {describe(axes)}"
                raise scope.shape_error(message, attribute, "declare its axes, as in X[n, n]")
    return frozenset(flags)


def variables(statement: Phrase, scope: Scope) -> Iterator[tuple[Phrase, Variable]]:
    for within in _attributes(statement, "within"):
        hint = "write bounds and attributes, as in var x >= 0, <= 1 or var x binary"
        raise scope.error("a variable cannot be confined to a set", within, hint)
    for declared in statement.all("declared"):
        name = declared.children[0]
        axes, domain, inner = _axes(declared, scope)
        bounds: dict[str, Expr] = {}
        for bound in _attributes(statement, "bound"):
            token, limit = bound.children
            relation = RELATIONS.get(token.value, token.value)
            if relation not in ("<=", ">="):
                hint = "write psd" if relation == ">>" else "write >= or <=, or else a constraint"
                raise scope.error(f"`{token.value}` cannot bound a variable", token, hint)
            if relation in bounds:
                hint = "write max(a, b) or min(a, b), or else a constraint"
                raise scope.error(f"there is a second bound with `{token.value}`", bound, hint)
            bounds[relation] = _bound(limit, axes, domain, inner)
        flags = _flags(statement, axes, scope)
        lower, upper = bounds.get(">="), bounds.get("<=")
        yield name, Variable(name.value, axes, flags, lower, upper, span=scope.span(declared))


def _bound(limit: Phrase, axes: Axes, domain: Domain | None, scope: Scope) -> Expr:
    if is_labelled(limit):
        return labelled(limit, axes, None, scope)
    value = scope.data(scope.number(limit), limit, "a bound", "write it as a constraint")
    if domain and value.free_indices:
        value = Comprehension(
            scope.scalar_data(value, limit, "this bound"), domain, span=value.span
        )
    _check_fit(value, axes, "the bound", limit, scope)
    return value


def _check_fit(value: Expr, axes: Axes, role: str, phrase: Phrase, scope: Scope) -> None:
    if value.rank and not (value.rank == len(axes) and all(map(may_fit, axes, value.axes))):
        message = f"{role} is {describe(value.axes)}, but {describe(axes)} is declared"
        raise scope.shape_error(message, phrase, mismatch_hint(axes, value.axes))


def new_sizes(statement: Phrase, scope: Scope) -> Iterator[tuple[Phrase, Parameter]]:
    """The sizes in a parameter's axes that its data will settle."""
    declared, value = statement.children[1], statement.find("value")
    for position, item in enumerate(axis_phrases(declared)):
        if item.type == "NAME" and scope.find(item.value) is None:
            is_keyed = value and (value.find("by") or is_labelled(value.children[0]))
            if is_keyed or item.value in scope.resolution.upcoming:
                raise scope.unknown(item, f"declare it first, as in set {item.value} = t.name")
            owner = (declared.children[0].value, position)
            flags = frozenset(["integer", "nonneg"])
            yield item, Parameter(item.value, (), flags, size_of=owner, span=scope.span(item))


def parameter(statement: Phrase, ranks: Mapping[str, int], scope: Scope) -> Parameter:
    declared, written = statement.children[1], statement.find("value")
    name = declared.children[0].value
    for bound in _attributes(statement, "bound"):
        hint = "write nonneg, nonpos or positive"
        raise scope.error("only a variable can have bounds", bound, hint)
    axes, domain, inner = _axes(declared, scope)
    value = None
    if axes:
        value = _filling(written, axes, domain, inner) if written else None
    else:
        rank = ranks.get(name)
        if written:
            value = written_value(
                written, None, scope if rank is None else _reading(written, rank, scope)
            )
        axes = _open_axes(name, value, rank, statement)
    within = [members(part.children[1], scope) for part in _attributes(statement, "within")]
    if len(within) > 1 or any(part.arity > 1 for part in within):
        raise scope.error(
            "a parameter's labels come from one plain set", statement, "write param p[S] in T"
        )
    flags = _flags(statement, axes, scope)
    has_axes = len(declared.children) > 1
    span = scope.span(declared)
    return Parameter(name, axes, flags, value, next(iter(within), None), has_axes, span=span)


def _reading(written: Phrase, rank: int, scope: Scope) -> Scope:
    """The scope in which a value that is just a file has the rank, and so need not be opened."""
    source = written.children[0]
    if source.type == "part" or (
        source.type == "index"
        and source.children[0].type == "call"
        and bracketed(source.children[1])[0].type == "STRING"
    ):
        source = source.children[0]
    if source.type == "call" and source.children[0].value == "load":
        return replace(scope, file_rank=lambda _: rank)
    return scope


def _open_axes(name: str, value: Expr | None, rank: int | None, statement: Phrase) -> Axes:
    """The axes of a parameter declared without any. A new value may change their lengths."""
    if value is not None and rank in (None, value.rank):
        axes = value.axes
    else:
        words = {part.children[0].value for part in _attributes(statement, "attribute")}
        is_matrix = not words.isdisjoint(["symmetric", "psd", "pd"])
        axes = (Positions(),) * (2 * is_matrix if rank is None else rank)
    return tuple(
        replace(axis, length=Extent(name, dim, static_length(axis)))
        if isinstance(axis, Positions)
        else axis
        for dim, axis in enumerate(axes, 1)
    )


def _filling(written: Phrase, axes: Axes, domain: Domain | None, scope: Scope) -> Expr:
    """The value of a parameter with declared axes."""
    value = written_value(written, axes, _reading(written, len(axes), scope))
    if domain and (value.free_indices or not value.rank):
        if value.rank:
            message = f"a formula must give a scalar, but this is {describe(value.axes)}"
            raise scope.shape_error(message, written, "name an index for every axis")
        return Comprehension(value, domain, span=value.span)
    if len(axes) != 1 or not _may_be_vector(value, axes[0]):
        _check_fit(value, axes, "the value", written, scope)
    return value


def _may_be_vector(value: Expr, axis: Set) -> bool:
    """Whether the value may be a matrix of one column or one row that fills the axis."""
    if value.rank != 2:
        return False
    rows, columns = value.axes
    if may_fit(rows, axis) and may_fit(columns, UNIT):
        return True
    return may_fit(rows, UNIT) and may_fit(columns, axis) and not isinstance(value, Columns)


def written_value(written: Phrase, axes: Axes | None, scope: Scope) -> Expr:
    source, by, fallback = written.children[0], written.find("by"), written.find("default")
    default = None
    if fallback:
        part = fallback.children[1]
        default = scope.scalar_data(scope.value(part), part, "a default")
    if by:
        return _keyed(written, by, axes, default, scope)
    if is_labelled(source):
        return labelled(source, axes, default, scope)
    if fallback:
        hint = 'it goes with `by`, as in t.cost by name default 0, or with {"a": 1}'
        raise scope.error("no entry is missing here, so there is no default", fallback, hint)
    return scope.data(scope.value(source), source, "a parameter", "name it with let instead")


def _keyed(
    written: Phrase, by: Phrase, axes: Axes | None, default: Expr | None, scope: Scope
) -> Keyed:
    source = written.children[0]
    keys = tuple(key.value.strip('"') for key in by.children)
    meaning, values = scope.resolve(source), None
    if isinstance(meaning, Table):
        tables = {meaning.name}
    else:
        values = scope.data(scope.as_value(meaning, source), source, "a parameter")
        tables = {part.table for part in walk(values) if isinstance(part, Column | Columns)}
    if len(tables) != 1 or (values and values.rank not in (1, 2)):
        hint = "write t.cost by name for a column, or t by name for a wide table"
        raise scope.error("`by` needs the columns of exactly one table", source, hint)
    table = tables.pop()
    is_wide = values is None or values.rank == 2
    if axes is None and not is_wide:
        axes = (Distinct(tuple(Column(table, key, span=scope.span(by)) for key in keys)),)
    needed = sum(axis.arity for axis in axes or ()) - is_wide
    if axes is None or len(keys) != needed or (is_wide and axes[-1].arity > 1):
        hint = (
            "write a[S, T] = t.value by s, u for a long table, or a[S, T] = t by s for a wide one"
        )
        message = f"`by` must name {needed} key column{'s' * (needed != 1)} here, not {len(keys)}"
        raise scope.error(message if needed > 0 else "a wide table needs two axes", by, hint)
    return Keyed(table, values, keys, default, axes, span=scope.span(written))
