"""What names mean at one place in a model, and the way from a phrase to its node."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from convexdsl import limits
from convexdsl.atoms import CONSTANTS, NAMES
from convexdsl.errors import ModelError, Source, Span
from convexdsl.model import (
    ONE,
    Comprehension,
    Condition,
    Expr,
    Index,
    Key,
    Load,
    Node,
    Range,
    Set,
    ShapeError,
    Table,
    Text,
    describe,
    fresh_name,
    over,
)
from convexdsl.syntax.parser import Phrase
from convexdsl.syntax.words import RESERVED, nearest

Rule = Callable[[Phrase, "Scope"], Any]
FileRank = Callable[[Load], int]


@dataclass(frozen=True)
class Function:
    """A `def`, whose body is resolved again for each call."""

    name: str
    parameters: tuple[str, ...]
    body: Phrase
    visible: int  # how many declarations came before it


Meaning = Node | Table | Function


@dataclass
class Resolution:
    """The state of one pass over a text."""

    source: Source
    rules: Mapping[str, Rule]
    located: bool = True  # or else nodes get no spans, since the user never wrote this text
    upcoming: Mapping[str, Phrase] = field(default_factory=dict)  # every name that is declared
    declared: dict[str, tuple[int, Meaning]] = field(default_factory=dict)
    nesting: int = 0
    inlined: int = 0


@dataclass(frozen=True)
class Scope:
    resolution: Resolution
    file_rank: FileRank = lambda _: 2
    local: Mapping[str, Node] = field(default_factory=dict)  # indices, and a def's arguments
    indices: frozenset[str] = frozenset()  # the names of all indices around, a caller's too
    function: Function | None = None  # the def whose body this is
    guarded: bool = False  # whether this place might never be evaluated

    def span(self, phrase: Phrase, last: Phrase | None = None) -> Span | None:
        if not self.resolution.located:
            return None
        return Span(self.resolution.source, phrase.start_pos, (last or phrase).end_pos)

    def text(self, phrase: Phrase) -> str:
        """The phrase as written, for a message."""
        text = " ".join(self.resolution.source.text[phrase.start_pos : phrase.end_pos].split())
        return text if len(text) <= 40 else f"{text[:37]}..."

    def error(self, message: str, phrase: Phrase, hint: str) -> ModelError:
        return ModelError(message, self.span(phrase), hint)

    def shape_error(self, message: str, phrase: Phrase, hint: str) -> ModelError:
        return ShapeError(message, self.span(phrase), hint)

    def guard(self) -> "Scope":
        return replace(self, guarded=True)

    def declaration(self, name: str) -> Meaning | None:
        order, meaning = self.resolution.declared.get(name, (0, None))
        return None if self.function and order >= self.function.visible else meaning

    def find(self, name: str) -> Meaning | None:
        return self.local.get(name) or self.declaration(name)

    def new_name(self, name: Phrase) -> str:
        if name.value in RESERVED:
            raise self.error(f"`{name.value}` is a reserved word", name, "choose another name")
        return name.value

    def unknown(self, name: Phrase, hint: str = "") -> ModelError:
        word, resolution = name.value, self.resolution
        if word in RESERVED:
            hint = "it is a reserved word; is the line above unfinished?"
            return self.error(f"unexpected `{word}`", name, hint)
        if (later := resolution.upcoming.get(word)) and later.start_pos > name.start_pos:
            line = resolution.source.text.count("\n", 0, later.start_pos) + 1
            hint = f"names are declared before use: move line {line} up"
            return self.error(f"`{word}` is used before it is declared", name, hint)
        if word in resolution.upcoming and word not in resolution.declared:
            hint = "a recurrence is a family of constraints on a variable"
            return self.error(f"`{word}` is defined in terms of itself", name, hint)
        if word in NAMES:
            return self.error(f"`{word}` is a function", name, f"call it, as in {word}(x)")
        if word == "end":
            hint = "the last entry is x[n], x[len(x)] or x[last(S)]"
        known = [*self.local, *resolution.declared, *CONSTANTS]
        hint = nearest(word, known) or hint or "declare it first, with param, var, set or let"
        return self.error(f"unknown name `{word}`", name, hint)

    def resolve(self, phrase: Phrase) -> Any:
        """Whatever the phrase stands for: a value, a set, a condition, a tuple or a table."""
        resolution = self.resolution
        resolution.nesting += 1
        if resolution.nesting > 2 * limits.MAX_DEPTH:
            raise self.too_deep(phrase)
        if self.function:
            resolution.inlined += 1
            if resolution.inlined > limits.MAX_INLINED_NODES + 10 * len(resolution.source.text):
                raise self._too_large(phrase)
        meaning = resolution.rules[phrase.type](phrase, self)
        resolution.nesting -= 1
        if resolution.located and isinstance(meaning, Node):
            if meaning.depth > limits.MAX_DEPTH:
                raise self.too_deep(phrase)
            if meaning.expanded_size > limits.MAX_EXPANDED_NODES + len(resolution.source.text):
                raise self._too_large(phrase)
        return meaning

    def too_deep(self, phrase: Phrase) -> ModelError:
        message = f"this is nested more than {limits.MAX_DEPTH} deep, counting the names it uses"
        return self.error(message, phrase, "write a long recurrence as a family of constraints")

    def _too_large(self, phrase: Phrase) -> ModelError:
        message = "this is too large once every let and def in it is written out"
        hint = "a definition that uses the one before twice doubles: make some of them variables"
        return self.error(message, phrase, hint)

    def value(self, phrase: Phrase) -> Expr:
        """A scalar or an array, of numbers or labels."""
        return self.as_value(self.resolve(phrase), phrase)

    def as_value(self, meaning: Meaning, phrase: Phrase) -> Expr:
        if isinstance(meaning, Expr):
            return meaning
        text = self.text(phrase)
        match meaning:
            case Range(low):
                domain = over(meaning, fresh_name("i", self.indices))
                members = Comprehension(domain.indices[0], domain, span=meaning.span)
                return members if low == ONE else Index(members, (meaning,), span=meaning.span)
            case Set():
                kind, hint = "a set", f"write len({text}) for its size, or [i for i in {text}]"
                hint += f"; a difference of sets is [i for i in {text} if i not in T]"
            case Condition():
                kind, hint = "a condition", f"write (1 if {text}) for 1 where it holds, else 0"
            case Key():
                kind, hint = "a tuple", "a vector takes square brackets: [1, 2]"
            case Table():
                kind = "a table"
                hint = f'take a column, {text}.name, or columns({text}, "a", "b")'
                hint += f"; its rows are 1..len({text}.name)"
            case _:
                kind, hint = "a function", f"call it, as in {text}(x)"
        raise self.error(f"`{text}` is {kind}, where a value is needed", phrase, hint)

    def number(self, phrase: Phrase) -> Expr:
        """A value that arithmetic can use."""
        return self.as_number(self.resolve(phrase), phrase)

    def as_number(self, meaning: Meaning, phrase: Phrase) -> Expr:
        value = self.as_value(meaning, phrase)
        if isinstance(value, Text):
            hint = "a label serves as an index or in a condition"
            raise self.error(f'"{value.value}" is a label, where a number is needed', phrase, hint)
        return value

    def data(self, value: Expr, phrase: Phrase, role: str, hint: str = "") -> Expr:
        if value.has_variables:
            hint = hint or "it must be known before the problem is solved"
            raise self.error(f"{role} cannot involve variables", phrase, hint)
        return value

    def scalar_data(self, value: Expr, phrase: Phrase, role: str) -> Expr:
        if self.data(value, phrase, role).rank:
            message = f"{role} must be a scalar, but this is {describe(value.axes)}"
            raise self.shape_error(message, phrase, "take one entry of it, as in a[i]")
        return value
