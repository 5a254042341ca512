"""The grammar as LALR tables. Lark builds them once, and later runs read them from a cache.

That spares each run the import of Lark, which takes longer than a small model's whole solve.
"""

import marshal
import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import convexdsl_grammar

# A rule's name in the tables, its length, the type of its phrase, the positions of the children
# that it keeps with whether each is spliced in, and whether a lone child stands for the whole.
Reduction = tuple[str, int, str, list[tuple[int, bool]], bool]


class Tables(NamedTuple):
    actions: dict[int, dict[str, int]]  # by state and symbol: the next state, or ~rule to reduce
    reductions: list[Reduction]
    starts: dict[str, tuple[int, int]]  # the first and last state of each kind of text
    patterns: dict[str, str]  # of the terminals, in the order in which they are tried
    keywords: dict[str, str]  # the terminal of each word that is otherwise a NAME
    ignored: str


@cache
def tables() -> Tables:
    grammar = Path(convexdsl_grammar.__file__).with_name("cvx.lark")
    text = grammar.read_bytes()
    stamp = zlib.crc32(text + Path(__file__).read_bytes())
    stored = _cache_file(grammar)
    with suppress(OSError, EOFError, ValueError, TypeError):
        found, content = marshal.loads(stored.read_bytes() if stored else b"")
        if found == stamp:
            return Tables(*content)
    built = _built(text.decode())
    if stored:
        with suppress(OSError):
            draft = stored.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps((stamp, tuple(built))))
            draft.replace(stored)
    return built


def _built(grammar: str) -> Tables:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark = Lark(grammar, parser="lalr", start=["model", "constant"], maybe_placeholders=False)
    table = lark.parse_interactive("", "model").parser_state.parse_conf.parse_table
    numbers = {rule: number for number, rule in enumerate(lark.rules)}
    actions = {
        state: {
            sys.intern(str(symbol)): target if action is Shift else ~numbers[target]
            for symbol, (action, target) in moves.items()
        }
        for state, moves in table.states.items()
    }
    starts = {name: (state, table.end_states[name]) for name, state in table.start_states.items()}
    ranked = sorted(lark.terminals, key=lambda t: (-t.priority, -t.pattern.max_width, t.name))
    keywords = {t.pattern.value: str(t.name) for t in ranked if t.pattern.value.isalpha()}
    patterns = {str(t.name): t.pattern.to_regexp() for t in ranked if not t.pattern.value.isalpha()}
    ignored = "|".join(patterns.pop(name) for name in lark.ignore_tokens)
    return Tables(actions, list(map(_reduction, lark.rules)), starts, patterns, keywords, ignored)


def _reduction(rule: Any) -> Reduction:
    kept = [
        (position, not symbol.is_term and symbol.name.startswith("_"))
        for position, symbol in enumerate(rule.expansion)
        if rule.options.keep_all_tokens or not (symbol.is_term and symbol.filter_out)
    ]
    name, kind = (sys.intern(str(n)) for n in (rule.origin.name, rule.alias or rule.origin.name))
    return name, len(rule.expansion), kind, kept, bool(rule.options.expand1 and not rule.alias)


def _cache_file(grammar: Path) -> Path | None:
    """It lies with the bytecode or in the user's home, where nobody else can change it."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    for folder in (grammar.with_name("__pycache__"), home / "convexdsl"):
        with suppress(OSError):
            if folder.is_absolute():
                folder.mkdir(mode=0o755, parents=True, exist_ok=True)
                if os.access(folder, os.W_OK) and _is_private(folder):
                    return folder / f"cvx.{sys.implementation.cache_tag}.tables"
    return None


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o002
