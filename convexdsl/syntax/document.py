"""The ways in: a whole model, a lone constant, and the definition of a function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from convexdsl.collector import collector_paused
from convexdsl.errors import Source
from convexdsl.model import Axes, Expr, Model, Set
from convexdsl.syntax import arithmetic, arrays, domains, functions, indexing, literals
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.phrases import read_phrases
from convexdsl.syntax.scope import FileRank, Resolution, Scope
from convexdsl.syntax.statements import Statements, declared_names

_RULES = arithmetic.RULES | domains.RULES | functions.RULES | indexing.RULES | literals.RULES


@dataclass(frozen=True)
class Document:
    """A text with sound syntax, whose meaning may still depend on the ranks of some data."""

    source: Source
    statements: list[Phrase]

    @property
    def open_ranks(self) -> frozenset[str]:
        """The parameters declared without axes, which take the rank of their value."""
        heads = (part.children[1] for part in self.statements if part.type == "parameter")
        return frozenset(head.children[0].value for head in heads if len(head.children) == 1)

    @property
    def unshaped(self) -> frozenset[str]:
        """The parameters with neither axes nor a value, which are scalars until they get one."""
        parameters = (part for part in self.statements if part.type == "parameter")
        valueless = declared_names([part for part in parameters if not part.find("value")])
        return self.open_ranks.intersection(name.value for name in valueless)

    def resolve(
        self, ranks: Mapping[str, int] | None = None, file_rank: FileRank | None = None
    ) -> Model:
        """The model, given the ranks of supplied values and a way to find that of a file."""
        names = list(declared_names(self.statements))
        upcoming = {name.value: name for name in reversed(names)}
        scope = Scope(Resolution(self.source, _RULES, upcoming=upcoming))
        if file_rank:
            scope = replace(scope, file_rank=file_rank)
        with collector_paused():
            return Statements(scope, ranks or {}).resolve(self.statements)


def read(text: str, name: str = "<model>") -> Document:
    source, model = read_phrases(text, name, "model")
    return Document(source, model.children)


def parse(
    text: str,
    name: str = "<model>",
    *,
    ranks: Mapping[str, int] | None = None,
    file_rank: FileRank | None = None,
) -> Model:
    return read(text, name).resolve(ranks, file_rank)


def parse_constant(text: str, name: str = "--set", axes: Axes | None = None) -> Expr | Set:
    """An expression or a set that uses no declared name. {"a": 1} is laid on the axes."""
    source, constant = read_phrases(text, name, "constant")
    scope, written = Scope(Resolution(source, _RULES)), constant.children[0]
    if len(written.children) > 1 or literals.is_labelled(written.children[0]):
        return arrays.written_value(written, axes or None, scope)
    meaning = scope.resolve(written.children[0])
    return meaning if isinstance(meaning, Set) else scope.as_value(meaning, written)


def instantiate(text: str, arguments: Mapping[str, Expr]) -> Expr:
    """An atom's definition with its names bound. Only the arguments have spans."""
    source, body = _definition(text)
    indices = frozenset().union(*(value.free_indices for value in arguments.values()))
    resolution = Resolution(source, _RULES, located=False)
    return Scope(resolution, local=arguments, indices=indices).value(body)


@lru_cache(maxsize=256)
def _definition(text: str) -> tuple[Source, Phrase]:
    source, constant = read_phrases(text, "<definition>", "constant")
    return source, constant.children[0].children[0]
