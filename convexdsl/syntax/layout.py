"""What line breaks and spaces mean: where a statement ends, and where a sign is ambiguous."""

from collections.abc import Iterable, Iterator

from convexdsl import limits
from convexdsl.errors import ModelError, Source, Span
from convexdsl.syntax.characters import check_name
from convexdsl.syntax.parser import Token

_CLOSERS = {"LPAR": "RPAR", "LSQB": "RSQB", "LBRACE": "RBRACE"}
_CLOSING = frozenset(_CLOSERS.values())
_ATTRIBUTES = {"NONNEG", "NONPOS", "POSITIVE", "SYMMETRIC", "PSD", "PD", "INTEGER", "BINARY"}
OPERAND_ENDS = _CLOSING | {"NAME", "NUMBER", "NUMBERS", "STRING", "QUOTE"}
_STATEMENT_ENDS = OPERAND_ENDS | _ATTRIBUTES | {"PARAM", "VAR", "SET", "TABLE", "LET", "DEF", "DOT"}

CONTINUATION_HINT = "to go on from the line above, end that line with the operator"


class Layout:
    """Passes on the tokens that the grammar should see, and keeps those that errors refer to."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.statement: list[Token] = []  # the tokens so far
        self.brackets: list[tuple[Token, bool]] = []  # each open one, and whether it starts a list

    def span(self, token: Token) -> Span:
        start = min(token.start_pos, len(self.source.text))
        return Span(self.source, start, start + len(token))

    def filter(self, tokens: Iterable[Token]) -> Iterator[Token]:
        previous = "_NL"
        for token in tokens:
            kind = token.type
            if kind == "_NL":
                if previous == "SUBJECT_TO":
                    previous = kind
                    self.statement.clear()
                if self.brackets or previous not in _STATEMENT_ENDS:
                    continue
            elif kind == "NAME":
                if not token.isascii():
                    check_name(self.span(token))
            elif kind == "SIGN":
                self._check_sign(token, previous)
            elif kind in _CLOSERS:
                self._open(token, is_list=kind == "LSQB" and previous not in OPERAND_ENDS)
            yield token
            if kind == "_NL":
                self.statement.clear()
            else:
                self.statement.append(token)
                if kind in _CLOSING:
                    self.brackets.pop()
            previous = kind

    def _open(self, token: Token, is_list: bool) -> None:
        self.brackets.append((token, is_list))
        if len(self.brackets) > limits.MAX_DEPTH:
            message = f"brackets are nested more than {limits.MAX_DEPTH} deep"
            raise ModelError(message, self.span(token), "remove the brackets that do nothing")

    def _check_sign(self, token: Token, previous: str) -> None:
        text, position = self.source.text, token.start_pos
        space_after = not text[position + 1 : position + 2].strip()
        if previous == "_NL" and (token == "+" or space_after):
            hint = CONTINUATION_HINT + ("; to negate, write -x with no space" * (token == "-"))
            raise ModelError(f"a statement cannot start with `{token}`", self.span(token), hint)
        in_list = self.brackets and self.brackets[-1][1] and previous in OPERAND_ENDS
        if in_list and text[position - 1].isspace() and not space_after:
            raise ModelError(
                f"this `{token}` could join two terms or start a new item",
                self.span(token),
                f"write [a, {token}b] for two items, or [a {token} b] for one",
            )
