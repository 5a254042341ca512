"""Sets, conditions and generators."""

from collections.abc import Sequence
from dataclasses import replace

from convexdsl.model import (
    And,
    Array,
    Binding,
    ColumnNames,
    Compare,
    Comprehension,
    Condition,
    Distinct,
    Domain,
    Expr,
    In,
    Key,
    Node,
    Not,
    Or,
    Range,
    Set,
    SetBuilder,
    Text,
    Vector,
    constant_value,
    describe,
    fresh_name,
    may_fit,
)
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import ungrouped
from convexdsl.syntax.scope import Meaning, Rule, Scope

RELATIONS = {"≤": "<=", "≥": ">=", "⪰": ">>", "⪯": "<<", "≠": "!="}


def whole_number(value: Expr, phrase: Phrase, scope: Scope, role: str) -> Expr:
    constant = constant_value(scope.scalar_data(value, phrase, role))
    if isinstance(value, Text) or not (constant is None or constant.is_integer()):
        raise scope.error(f"{role} must be a whole number", phrase, "floor and ceil round")
    return value


def _range(phrase: Phrase, scope: Scope) -> Range:
    low, high = (
        whole_number(scope.value(end), end, scope, "an end of a range") for end in phrase.children
    )
    return Range(low, high, span=scope.span(phrase))


def _tuple(phrase: Phrase, scope: Scope) -> Key:
    parts = [(scope.resolve(part), part) for part in phrase.children[1:-1]]
    items = (item for meaning, part in parts for item in _items(meaning, part, scope))
    return Key(tuple(items), span=scope.span(phrase))


def _items(meaning: Meaning, phrase: Phrase, scope: Scope) -> tuple[Expr, ...]:
    return meaning.items if isinstance(meaning, Key) else (scope.as_value(meaning, phrase),)


def member(phrase: Phrase, scope: Scope, role: str) -> tuple[Expr, ...]:
    """The one or several scalars that name a member of a set."""
    items = _items(scope.resolve(phrase), phrase, scope)
    return tuple(scope.scalar_data(item, phrase, role) for item in items)


def members(phrase: Phrase, scope: Scope) -> Set:
    """A set, or the distinct entries of a vector."""
    return as_set(scope.resolve(phrase), phrase, scope)


def as_set(meaning: Meaning, phrase: Phrase, scope: Scope) -> Set:
    if isinstance(meaning, Set):
        return meaning
    span = scope.span(phrase)
    columns = tuple(scope.data(item, phrase, "a set") for item in _items(meaning, phrase, scope))
    for column in columns:
        if isinstance(column, Comprehension) and len(columns) == 1 and not column.body.rank:
            return SetBuilder((column.body,), column.domain, span=span)
        if column.rank != 1:
            hint = 'write a range such as 1..n, a list such as ["a", "b"], or a table\'s column'
            if len(columns) == 1 and not column.rank and not isinstance(column, Text):
                hint = f"write 1..{scope.text(phrase)}"
            message = f"a set is needed here, but this is {describe(column.axes)}"
            raise scope.shape_error(message, phrase, hint)
        if not may_fit(column.axes[0], columns[0].axes[0]):
            raise scope.shape_error(
                "these lists differ in length", phrase, "each tuple takes one of each"
            )
    return Distinct(columns, span=span)


def _iterated(phrase: Phrase, scope: Scope) -> Set:
    """The set that an index runs over. A vector might repeat a value, and a set would hide that."""
    meaning = scope.resolve(phrase)
    result = as_set(meaning, phrase, scope)
    match meaning:
        case Set() | ColumnNames() | Key():
            return result
        case Array(values) if len(set(values.tolist())) == len(values):
            return result
        case Vector(items) if len(set(items)) == len(items):
            return result
        case Comprehension(body, domain) if domain.indices == (body,):
            return result
    text = scope.text(phrase)
    raise scope.error(
        f"`{text}` is a vector, whose repeated values could count once or each time",
        phrase,
        f"declare set S = {text} for its distinct values, or run over its positions",
    )


def bind(
    pairs: Sequence[tuple[Sequence[Phrase], Phrase]], test: Phrase | None, scope: Scope
) -> tuple[Domain, Scope]:
    """The domain of some (index names, set) pairs and a filter, and the scope inside it."""
    bindings = []
    for names, where in pairs:
        over = _iterated(where, scope)
        if len(names) not in (1, over.arity):
            raise scope.error(
                f"a member of `{scope.text(where)}` has {_count(over.arity)}, not {len(names)}",
                where,
                "write i in S, j in S for all pairs"
                if over.arity == 1
                else "name one for each part",
            )
        binding = Binding(_index_names(names, over.arity, where, scope), over)
        indices = binding.indices
        meanings: Sequence[Node] = indices if len(names) == over.arity else [Key(indices)]
        local = {**scope.local, **{n.value: m for n, m in zip(names, meanings, strict=True)}}
        scope = replace(scope, local=local, indices=scope.indices.union(binding.names))
        bindings.append(binding.at(scope.span(names[0], where)))
    span = scope.span(pairs[0][0][0], test or pairs[-1][1])
    scope = scope.guard()
    return Domain(tuple(bindings), condition(test, scope) if test else None, span=span), scope


def _count(arity: int) -> str:
    return "one index" if arity == 1 else f"{arity} indices"


def _index_names(
    names: Sequence[Phrase], arity: int, where: Phrase, scope: Scope
) -> tuple[str, ...]:
    """Names that no index around has, not even one in the caller of a def."""
    written = [scope.new_name(name) for name in names]
    for position, name in enumerate(names):
        if name.value in scope.local or name.value in written[:position]:
            target = f"({', '.join(written)})" if len(names) > 1 else name.value
            hint = f"bind only new names, and filter with `if {target} in {scope.text(where)}`"
            raise scope.error(f"`{name.value}` is already in scope here", name, hint)
    if len(names) < arity:
        written = [f"{written[0]}_{position + 1}" for position in range(arity)]
    chosen: list[str] = []
    for base in written:
        chosen.append(fresh_name(base, scope.indices.union(chosen)))
    return tuple(chosen)


def generator_domain(domain: Phrase, scope: Scope) -> tuple[Domain, Scope]:
    """`for i in S, j in T if condition`."""
    pairs = []
    for binding in domain.all("binding"):
        target, where = binding.children
        pairs.append((target.children if target.type == "names" else [target], where))
    test = domain.children[-1]
    return bind(pairs, None if test.type == "binding" else test, scope)


def is_family(items: Sequence[Phrase]) -> bool:
    """Whether some axes name their indices."""
    return any(item.type in ("membership", "conditional") for item in items)


def family_domain(items: Sequence[Phrase], scope: Scope) -> tuple[Domain, Scope]:
    """`[i in S, j in T if condition]`, which the grammar has read as subscripts."""
    test = None
    if items[-1].type == "conditional" and len(items[-1].children) == 2:
        last, test = items[-1].children
        items = [*items[:-1], last]
    pairs = []
    for item in items:
        names = []
        if item.type == "membership" and len(item.children) == 3:
            target = ungrouped(item.children[0])
            names = target.children[1:-1] if target.type == "tuple" else [target]
        if not names or any(name.type != "NAME" for name in names):
            hint = "name an index for every axis and filter last: [i in S, (j, k) in E if i != j]"
            raise scope.error(
                f"`{scope.text(item)}` does not name an index and its set", item, hint
            )
        pairs.append((names, item.children[2]))
    return bind(pairs, test, scope)


def generated(generator: Phrase, scope: Scope) -> Comprehension | SetBuilder:
    body, clauses = generator.children
    domain, inner = generator_domain(clauses, scope)
    meaning = inner.resolve(body)
    span = scope.span(generator)
    if isinstance(meaning, Key):
        items = (scope.scalar_data(item, body, "a member of a set") for item in meaning.items)
        return SetBuilder(tuple(items), domain, span=span)
    return Comprehension(inner.as_value(meaning, body), domain, span=span)


def condition(phrase: Phrase, scope: Scope) -> Condition:
    meaning = scope.resolve(phrase)
    if not isinstance(meaning, Condition):
        text = scope.text(phrase)
        raise scope.error(f"`{text}` is not a condition", phrase, f"compare it, as in {text} != 0")
    return meaning


def _comparison(phrase: Phrase, scope: Scope) -> Condition:
    sides = [member(side, scope, "a side of a condition") for side in phrase.children[::2]]
    span = scope.span(phrase)
    tests: list[Condition] = []
    for left, token, right in zip(sides, phrase.children[1::2], sides[1:], strict=False):
        relation = RELATIONS.get(token.value, token.value)
        if relation in ("<<", ">>"):
            raise scope.error(f"`{token.value}` belongs to constraints", token, "write < or >")
        if len(left) != len(right) or (len(left) > 1 and relation not in ("==", "!=")):
            raise scope.error("these cannot be compared", phrase, "write (i, j) == (k, l), or !=")
        parts = tuple(Compare(relation, *pair, span=span) for pair in zip(left, right, strict=True))
        join = And if relation == "==" else Or
        tests.append(parts[0] if len(parts) == 1 else join(parts, span=span))
    return tests[0] if len(tests) == 1 else And(tuple(tests), span=span)


def _membership(phrase: Phrase, scope: Scope) -> Condition:
    items = member(phrase.children[0], scope, "a side of a condition")
    where = phrase.children[-1]
    among = members(where, scope)
    if len(items) != among.arity:
        message = f"a member of `{scope.text(where)}` has {_count(among.arity)}, not {len(items)}"
        raise scope.error(message, phrase.children[0], "a tuple is written (i, j)")
    test = In(items, among, span=scope.span(phrase))
    return Not(test, span=test.span) if len(phrase.children) == 4 else test


def _conditions(phrase: Phrase, scope: Scope) -> Condition:
    join = And if phrase.type == "conjunction" else Or
    return join(tuple(condition(part, scope) for part in phrase.children), span=scope.span(phrase))


RULES: dict[str, Rule] = {
    "range": _range,
    "tuple": _tuple,
    "generator": generated,
    "comprehension": lambda phrase, scope: generated(phrase.children[1], scope).at(
        scope.span(phrase)
    ),
    "comparison": _comparison,
    "membership": _membership,
    "negation": lambda phrase, scope: Not(
        condition(phrase.children[1], scope), span=scope.span(phrase)
    ),
    "conjunction": _conditions,
    "disjunction": _conditions,
}
