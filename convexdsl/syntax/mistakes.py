"""A syntax error in words, with a hint for the slips that people make."""

import re

from convexdsl.errors import ModelError, Span
from convexdsl.syntax.characters import stray_character
from convexdsl.syntax.layout import CONTINUATION_HINT, OPERAND_ENDS, Layout
from convexdsl.syntax.parser import END, Token, Unexpected
from convexdsl.syntax.words import ATTRIBUTES, RESERVED, STATEMENT_WORDS, nearest

_OPERAND_STARTS = {"NAME", "NUMBER", "NUMBERS", "STRING", "LPAR"}
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_CLAUSE_WORDS = ("for", "if", "else", "in", "and", "or", "by", "default")
_GENERATOR = "as in sum(x[i, j] for i in S, j in T if i < j)"
# What its writer meant as one token, although the language has no such one.
_MISREAD = re.compile(r"=[<>]|:=|(?<=[0-9]),[0-9]{3}\b")

# Patterns over the statement's tokens, joined by spaces, with ‸ before the unexpected one.
_HINTS = {
    r"\* ‸\*$": "write ^ for a power",
    r"(^|/ )‸/$": "a comment starts with #",
    r"(^|[=(\[,] )‸'$": 'strings take double quotes, as in "oats"',
    r"‸=[<>]$": "write <= or >=",
    r"^‸([-*/^@<>=≤≥⪰⪯.]+|for|if|and|or|else)$": CONTINUATION_HINT,
    r"[0-9] ‸(_[0-9_]+)$": "write a number with digits alone, or as 1e6",
    r"^forall ‸": "write a family as NAME[i in S]: x[i] >= 0, or end it with `for i in S`",
    r"\b(sum|max|min) ‸\{$": f"write a generator, {_GENERATOR}",
    r"^(param|set|let) [^=]*‸:=$": "write = to give a value",
    r"^set \w+ ‸\[.*$": "a set has no index: use a set of pairs, as in set E in (S, T) = ...",
    r"‸,[0-9]{3}$": "write a number without marks between its thousands",
    r"^set \w+ = \S+ ‸,$": 'a list takes square brackets: ["a", "b"]',
    r"^(min|max|M[a-z]{2}|M[a-z]{4}i[sz]e)\b[^<>=]*$": "write minimize or maximize",
    r"^(?i:st|s \. t|subject|such) ‸": "the constraints start with `subject to`",
    r"^m\w+i[sz]e \w+ ‸[:=]$": "the objective takes no name: write let NAME = ... before it",
    r" ‸(subject|s)$": "start a new line for `subject to`",
    r"^var .*‸=$": "a variable has no value: bound it with >= and <=, or name it with let",
    r"^(var|param) \w+ ‸\($": "axes go in square brackets, as in x[n]",
    r"^var .*([<>]=|[≤≥]).* , ‸\w+$": "attributes apply to all the names: put them last",
    r"^param \w+( \[.*\])? , ‸\w+$": "declare one parameter a line",
    r"^let \w+ ‸\($": "write def NAME(a) = ... for a function, or let NAME[i in S] = ...",
    r"^(let|param) .*‸for$": "put the indices after the name, as in let y[i in S] = 2 * x[i]",
    r"^m\w+i[sz]e .*‸for$": f"add up the terms, {_GENERATOR}",
    r"^set \w+ ‸\n$": 'give its members, as in set S = 1..n or set S = ["a", "b"]',
    r"\bfor (.* )?\w+ ‸,$": "write for (i, j) in E over tuples, or for i in S, j in S",
    r"\bfor \w+ ‸=$": f"write `in`, {_GENERATOR}",
    r"\bfor .* if .*‸(,|for|if)$": f"one filter comes last, {_GENERATOR}",
    r"\bfor .*, (‸.+|\w+ ‸[=)])$": "give a generator its own brackets: norm((x[i] for i in S), 1)",
    r"(\bin|^set \w+ =) [^\]]*‸:$": "write a range as 1..n",
    r"‸=$": "write == for an equation; a declaration starts with param, var or let",
    r'\. ‸[0-9"].*$|‸\.[0-9]+$': 'write t["2020"] for a column that is not a plain name',
    r"\.\. ‸(\]|\.\.)$|\[ ‸\.\.$": "a range has two ends and no step, as in x[2..n]",
}


def explain(error: Unexpected, layout: Layout) -> ModelError:
    token = error.token
    if not token.type:
        return stray_character(layout.span(token))
    if token.type == END:
        return _unfinished(layout)
    span = layout.span(token)
    if token in _CLOSER.values() or layout.brackets:
        if token.type in ("LPAR", "LSQB", "LBRACE") and layout.brackets[-1][0] is token:
            layout.brackets.pop()
        if unbalanced := _unbalanced(layout, span):
            return unbalanced
    if misplaced := _misplaced_word(layout, token):
        return misplaced
    shown = "end of line" if token.type == "_NL" else f"`{token[:40]}`"
    hint = _known_hint(layout, span, token.type) or _expected(layout, error.expected)
    return ModelError(f"unexpected {shown}", span, hint)


def _misplaced_word(layout: Layout, token: Token) -> ModelError | None:
    """Where a keyword cannot stand it is read as a name, and only the next token is refused."""
    if not layout.statement or layout.statement[-1].type != "NAME":
        return None
    *before, word = layout.statement
    if not (word in RESERVED or (word, token) == ("subject", "to")) or before[-1:] == ["."]:
        return None
    hint = "it is a reserved word; is the line above unfinished?" if before else CONTINUATION_HINT
    return ModelError(f"unexpected `{word}`", layout.span(word), hint)


def _unfinished(layout: Layout) -> ModelError:
    if layout.brackets:
        return _never_closed(layout)
    if not layout.statement:
        return ModelError(
            "a value is missing", Span(layout.source, 0, 0), "give a number or a list"
        )
    last = layout.statement[-1]
    message = f"the text ends after `{last}`"
    return ModelError(message, layout.span(last), "finish the statement, or remove this")


def _never_closed(layout: Layout) -> ModelError:
    bracket = layout.brackets[-1][0]
    hint = f"add a `{_CLOSER[bracket]}`; a statement goes on until its brackets close"
    return ModelError(f"this `{bracket}` is never closed", layout.span(bracket), hint)


def _unbalanced(layout: Layout, span: Span) -> ModelError | None:
    if not layout.brackets:
        return ModelError(f"this `{span.text}` closes nothing", span, "remove it, or open it")
    bracket = layout.brackets[-1][0]
    closer = _CLOSER[bracket]
    if span.text in _CLOSER.values() and span.text != closer:
        opened = layout.span(bracket).place()
        hint = f"the `{bracket}` in line {opened.line}, column {opened.column}, needs a `{closer}`"
        return ModelError(f"`{span.text}` cannot close `{bracket}`", span, hint)
    rest = re.sub(r'#.*|"[^"\n]*"', "", layout.source.text[bracket.start_pos :])
    on_later_line = "\n" in layout.source.text[bracket.start_pos : span.start]
    if on_later_line and rest.count(closer) < rest.count(bracket):
        return _never_closed(layout)
    return None


def _known_hint(layout: Layout, span: Span, kind: str) -> str:
    before, text = layout.statement, layout.source.text
    word = "\n" if kind == "_NL" else span.text
    if longer := _MISREAD.match(text, span.start):
        word = longer[0]
    if before and before[-1] in RESERVED and before[-1].type != "NAME" and word in (":", "=", "["):
        return f"`{before[-1]}` is a reserved word: choose another name"
    if layout.brackets and word == ":" and layout.brackets[-1][0] == "[":
        return "write a range as x[2..n], with both ends included"
    if layout.brackets and before[-1] == ":" and layout.brackets[-1][0] == "[":
        return "`:` stands alone for a whole axis; write a range as x[1..3]"
    recent = before if len(before) < 60 else before[:10] + before[-50:]
    context = " ".join([*(token[:40] for token in recent), f"‸{word[:40]}"])
    for pattern, hint in _HINTS.items():
        if re.search(pattern.replace("$", r"\Z"), context):
            return hint
    if word == ";" and not layout.brackets:
        return "write one statement a line, with no semicolon"
    if word == "," and not layout.brackets and before and before[0] not in STATEMENT_WORDS:
        return "write one constraint a line; a family ends with `for i in S`"
    return _juxtaposed(layout, span, kind) if before else ""


def _juxtaposed(layout: Layout, span: Span, kind: str) -> str:
    """The hint for an operand that follows another."""
    before = layout.statement
    last, word = before[-1], span.text
    if kind == "NAME" and before[0] in ("var", "param") and "=" not in before:
        return nearest(word, ATTRIBUTES) or f"the attributes are {', '.join(ATTRIBUTES)}"
    if last.type not in OPERAND_ENDS or kind not in _OPERAND_STARTS:
        return ""
    if last.type == "NAME" and len(before) == 1:
        synonyms = {"variable": "var", "parameter": "param", "function": "def"}
        if hint := nearest(synonyms.get(last, last), STATEMENT_WORDS):
            return hint
    touching = last.end_pos == span.start
    if layout.brackets and layout.brackets[-1][1] and not touching:
        return "separate items with commas and rows with semicolons: [1, 2; 3, 4]"
    if "\n" in layout.source.text[last.end_pos : span.start]:
        return "the statement above goes on into this line: is an operator or a comma missing?"
    if kind == "NAME" and not touching and len(word) > 2 and (hint := nearest(word, _CLAUSE_WORDS)):
        return hint
    left = last[:20] if last.type in ("NAME", "NUMBER") else "..."
    return f"there is no implied product: write {left} * {'(...)' if word == '(' else word[:20]}"


def _expected(layout: Layout, kinds: set[str]) -> str:
    if "NUMBER" in kinds:
        if layout.statement:
            return f"an expression must follow `{layout.statement[-1]}`"
        return "a statement is a declaration, an objective or a constraint"
    if "EQUAL" in kinds and "SIGN" not in kinds:
        return "`=` and a value must come here"
    if kinds == {"_IN"}:
        return f"`in` and a set must come here, {_GENERATOR}"
    if layout.statement and layout.statement[-1].type not in OPERAND_ENDS and "NAME" in kinds:
        return f"a name must follow `{layout.statement[-1]}`"
    return "is an operator, a comma or a line break missing before it?"
