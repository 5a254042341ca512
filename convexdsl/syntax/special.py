"""The arguments of a call, and the functions whose arguments are sets, tables and files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan

from convexdsl.model import (
    ONE,
    Cardinality,
    ColumnNames,
    Columns,
    Expr,
    Load,
    Member,
    Set,
    Table,
    Text,
    Vector,
    call,
    constant_value,
    describe,
    length_of,
)
from convexdsl.syntax.domains import member, members
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.scope import Scope
from convexdsl.syntax.words import nearest

DIM_HINT = "write dim = 1 to go down each column, or dim = 2 to go along each row"


@dataclass(frozen=True)
class Arguments:
    call: Phrase
    positional: list[Phrase]
    keywords: Mapping[str, Phrase]

    @property
    def name(self) -> str:
        return self.call.children[0].value

    @staticmethod
    def of(call: Phrase, scope: Scope) -> "Arguments":
        listed = call.find("arguments")
        positional: list[Phrase] = []
        keywords: dict[str, Phrase] = {}
        for part in listed.children if listed else call.all("generator"):
            if part.type != "keyword":
                if keywords:
                    raise scope.error(
                        "an argument without a name follows a named one",
                        part,
                        "put the named ones last",
                    )
                positional.append(part)
            elif part.children[0].value in keywords:
                raise scope.error(f"`{part.children[0].value}` is given twice", part, "keep one")
            else:
                keywords[part.children[0].value] = part.children[1]
        return Arguments(call, positional, keywords)

    def by_name(
        self, names: Sequence[str], needed: int, scope: Scope, keywords: Sequence[str] = ()
    ) -> dict[str, Phrase]:
        """The arguments in the order of the names, of which the first `needed` must be there."""
        shown = [*names[:8], *(f"{word} = ..." for word in keywords)]
        usage = f"write {self.name}({', '.join(shown)})"
        if len(self.positional) > len(names):
            hint = DIM_HINT if "dim" in keywords else usage
            message = f"{self.name} takes at most {len(names)} argument{'s' * (len(names) != 1)}"
            raise scope.error(message, self.positional[len(names)], hint)
        given = dict(zip(names, self.positional, strict=False))
        for word, value in self.keywords.items():
            if word in given:
                raise scope.error(f"`{word}` is given twice", value, usage)
            if word not in (*names, *keywords):
                hint = nearest(word, [*names, *keywords]) or usage
                if word == "axis":
                    hint = f"NumPy counts axis from 0, and dim counts from 1: {DIM_HINT}"
                raise scope.error(
                    f"{self.name} has no argument `{word}`", self._keyword(word), hint
                )
            given[word] = value
        present = [name for name in names if name in given]
        for name in names[: max(needed, len(present))]:
            if name not in given:
                raise scope.error(f"{self.name} needs its argument `{name}`", self.call, usage)
        return {name: given[name] for name in (*present, *keywords) if name in given}

    def _keyword(self, word: str) -> Phrase:
        names = (part.children[0] for part in self.call.children[2].all("keyword"))
        return next(name for name in names if name.value == word)


def _load(arguments: Arguments, scope: Scope) -> Expr:
    given = arguments.by_name(["path", "sheet"], 1, scope, keywords=["empty"])
    texts, empty = {}, None
    if written := given.pop("empty", None):
        empty = constant_value(scope.value(written))
        if empty is None or isnan(empty):
            raise scope.error("`empty` must be a number", written, "write empty = 0")
    for name, part in given.items():
        if part.type != "STRING":
            hint = 'write load("file.csv"); --set NAME=@FILE swaps it'
            raise scope.error(f"the {name} must be written out in double quotes", part, hint)
        texts[name] = part.value[1:-1]
    path = texts["path"].replace("\\", "/")
    load = Load(path, texts.get("sheet"), empty=empty, span=scope.span(arguments.call))
    return replace(load, file_rank=scope.file_rank(load))


def _table(phrase: Phrase, scope: Scope) -> str:
    meaning = replace(scope, file_rank=lambda _: 2).resolve(phrase)
    if not isinstance(meaning, Table):
        hint = 'declare one first: table t = load("file.csv")'
        raise scope.error(f"`{scope.text(phrase)}` is not a table", phrase, hint)
    return meaning.name


def _columns(arguments: Arguments, scope: Scope) -> Expr:
    usage = f'write {arguments.name}(t, "a", "b")'
    if not arguments.positional or arguments.keywords:
        raise scope.error(f"{arguments.name} takes a table and names", arguments.call, usage)
    table, *parts = arguments.positional
    name, names = _table(table, scope), []
    for part in parts:
        value = scope.value(part)
        for item in value.items if isinstance(value, Vector) else [value]:
            if not isinstance(item, Text):
                raise scope.error("a column's name goes in double quotes", part, usage)
            names.append(item.value)
    dropped = arguments.name == "drop" or not parts
    return Columns(name, tuple(names), dropped, span=scope.span(arguments.call))


def _names(arguments: Arguments, scope: Scope) -> Expr:
    table = _table(arguments.by_name(["t"], 1, scope)["t"], scope)
    return ColumnNames(table, span=scope.span(arguments.call))


def _len(arguments: Arguments, scope: Scope) -> Expr:
    phrase = arguments.by_name(["S"], 1, scope)["S"]
    meaning, span = scope.resolve(phrase), scope.span(arguments.call)
    if isinstance(meaning, Set):
        return Cardinality(meaning, span=span)
    value = scope.as_value(meaning, phrase)
    if value.rank != 1:
        message = f"len needs a set or a vector, but this is {describe(value.axes)}"
        raise scope.shape_error(message, phrase, "write size(A, 1) for the rows of a matrix")
    if value.has_variables and (length := length_of(value.axes[0])):
        return length.at(span)
    return call("size", scope.data(value, phrase, "this length"), ONE, span=span)


def _member(arguments: Arguments, scope: Scope) -> Expr:
    names = ["s", "S"] if arguments.name in ("prev", "next") else ["S"]
    given = arguments.by_name(names, len(names), scope)
    among = members(given["S"], scope)
    of = member(given["s"], scope, "a member of a set") if "s" in given else (None,)
    if among.arity > 1 or len(of) > 1:
        hint = "apply it to one index and the set that this index comes from"
        raise scope.error(f"{arguments.name} does not work on tuples", arguments.call, hint)
    return Member(arguments.name, among, of[0], span=scope.span(arguments.call))


SPECIAL_FUNCTIONS: dict[str, Callable[[Arguments, Scope], Expr]] = {
    "load": _load,
    "columns": _columns,
    "drop": _columns,
    "names": _names,
    "len": _len,
    **dict.fromkeys(["first", "last", "prev", "next"], _member),
}
