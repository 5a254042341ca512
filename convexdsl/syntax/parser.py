"""Runs the grammar's tables over a text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from convexdsl.syntax.grammar import tables

END = "$END"
_ONLY_CHILD = [(0, False)]


class Token(str):
    __slots__ = ("end_pos", "start_pos", "type", "value")
    type: str
    value: str
    start_pos: int
    end_pos: int


def token_at(kind: str, text: str, start: int) -> Token:
    token = Token(text)
    token.type, token.value, token.start_pos, token.end_pos = kind, text, start, start + len(text)
    return token


class Phrase:
    """A rule's match. Its leaves are tokens, which have the same attributes."""

    __slots__ = ("children", "end_pos", "start_pos", "type")
    value: str  # of a token only

    def __init__(self, rule: str, children: list[Any]) -> None:
        self.type = rule
        self.children: list[Phrase] = children
        self.start_pos: int = children[0].start_pos if children else 0
        self.end_pos: int = children[-1].end_pos if children else 0

    def all(self, *kinds: str) -> list["Phrase"]:
        return [child for child in self.children if child.type in kinds]

    def find(self, kind: str) -> "Phrase | None":
        return next((child for child in self.children if child.type == kind), None)


class Unexpected(Exception):
    """A token that cannot come next. Its type is empty if it is a character that starts none."""

    def __init__(self, token: Token, expected: set[str]) -> None:
        self.token, self.expected = token, expected


@cache
def _scanner(kinds: tuple[str, ...]) -> re.Pattern[str]:
    """Skips spaces and comments, and matches the first of these terminals that fits, if any."""
    choices = "|".join(f"(?P<{kind}>{tables().patterns[kind]})" for kind in kinds)
    return re.compile(f"(?:{tables().ignored})*+(?:{choices}|)")


class Parser:
    def __init__(self, start: str) -> None:
        self._actions, self._reductions = tables().actions, tables().reductions
        first, self._last = tables().starts[start]
        self._states = [first]
        self._values: list[Any] = []

    def tokens(self, text: str) -> Iterator[Token]:
        """Each is read as those fed so far allow: a keyword is a name where it cannot stand."""
        keywords, scan, position = tables().keywords, _scanner(tuple(tables().patterns)).match, 0
        while True:
            expected = self._actions[self._states[-1]]
            found: Any = scan(text, position)
            kind = found.lastgroup
            if kind not in expected and kind not in ("NAME", "_NL"):
                if kind is None and found.end() == len(text):
                    return
                found = self._allowed_instead(text, found)
                kind = found.lastgroup
            word, position = found[kind], found.end()
            if kind == "NAME" and keywords.get(word) in expected:
                kind = keywords[word]
            yield token_at(kind, word, position - len(word))

    def _allowed_instead(self, text: str, found: re.Match[str]) -> re.Match[str]:
        """So `s.t.` is `subject to` only where a statement starts."""
        expected = set(self._actions[self._states[-1]])
        allowed = tuple(kind for kind in tables().patterns if kind in expected or kind == "NAME")
        if (other := _scanner(allowed).match(text, found.start())) and other.lastgroup:
            return other
        if kind := found.lastgroup:
            raise Unexpected(token_at(kind, found[kind], found.start(kind)), expected)
        raise Unexpected(token_at("", text[found.end()], found.end()), expected)

    def feed(self, token: Token) -> None:
        actions, states, values, kind = self._actions, self._states, self._values, token.type
        while (action := actions[states[-1]].get(kind)) is not None and action < 0:
            name, length, phrase_type, kept, may_collapse = self._reductions[~action]
            if length == 1 and may_collapse and kept == _ONLY_CHILD:
                states[-1] = actions[states[-2]][name]
                continue
            first = len(values) - length
            children: list[Any] = []
            for position, is_spliced in kept:
                child = values[first + position]
                if not is_spliced:
                    children.append(child)
                elif children:
                    children += child.children
                else:
                    children = child.children  # a long list grows in place
            is_lone = may_collapse and len(children) == 1
            values[first:] = [children[0] if is_lone else Phrase(phrase_type, children)]
            states[first + 1 :] = [actions[states[first]][name]]
            if kind == END and states[-1] == self._last:
                return
        if action is None:
            raise Unexpected(token, set(actions[states[-1]]))
        states.append(action)
        values.append(token)

    def finish(self) -> Phrase:
        self.feed(token_at(END, "", 0))
        return self._values[-1]
