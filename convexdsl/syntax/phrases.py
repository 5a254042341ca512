"""Text to phrases: the syntax tree, in which names mean nothing yet."""

import re
import sys
from typing import Any

from convexdsl import limits
from convexdsl.collector import collector_paused
from convexdsl.errors import Source
from convexdsl.syntax.characters import normalise
from convexdsl.syntax.layout import Layout
from convexdsl.syntax.parser import Parser, Phrase, Unexpected, token_at


def read_phrases(text: str, name: str, start: str) -> tuple[Source, Phrase]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.RECURSION_LIMIT))
    source = Source(name, normalise(text))
    layout, parser = Layout(source), Parser(start)
    try:
        with collector_paused():
            for token in layout.filter(parser.tokens(source.text + "\n")):
                parser.feed(token)
        return source, parser.finish()
    except Unexpected as error:
        from convexdsl.syntax.mistakes import explain

        raise explain(error, layout) from None


_PLAIN_NUMBER = re.compile(r"#.*|([-+.0-9eE]+|;)")


def bracketed(subscripts: Phrase) -> list[Phrase]:
    """The items between square brackets, also where the lexer took them as one run of numbers."""
    if subscripts.type != "NUMBERS":
        return subscripts.children[1:-1]
    start = subscripts.start_pos
    items: list[Any] = [
        token_at("SEMICOLON" if item[1] == ";" else "NUMBER", item[1], start + item.start())
        for item in _PLAIN_NUMBER.finditer(subscripts.value)
        if item[1]
    ]
    return items


def ungrouped(phrase: Phrase) -> Phrase:
    while phrase.type == "group":
        phrase = phrase.children[1]
    return phrase
