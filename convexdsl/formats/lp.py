"""CPLEX LP files."""

import codecs
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from convexdsl.data.files import FilePath, read_bytes
from convexdsl.data.vocabulary import Vocabulary
from convexdsl.data.words import Lines, Mask, Words
from convexdsl.errors import ModelError, Place
from convexdsl.formats.lp_syntax import Kind, Statements, find_tokens
from convexdsl.formats.names import made_unique
from convexdsl.formats.problem import Problem, as_limits, check_convex
from convexdsl.program import Floats, Program
from convexdsl.ragged import Indices
from convexdsl.sparse import canonical, sparse_matrix

# Each section's spellings, as tokens. Of two that start alike, the longer comes first.
SPELLINGS = {
    "minimize": ("minimize", "minimise", "minimum", "min"),
    "maximize": ("maximize", "maximise", "maximum", "max"),
    "constraints": ("subject to", "such that", "st", "s.t.", "st.", "lazy constraints"),
    "bounds": ("bounds", "bound"),
    "general constraints": ("general constraints", "gencons"),
    "integers": ("generals", "general", "gen", "integers", "integer", "int"),
    "binaries": ("binaries", "binary", "bin"),
    "semi-continuous variables": ("semi - continuous", "semis", "semi"),
    "special ordered sets": ("sos",),
    "piecewise-linear objectives": ("pwlobj",),
    "user cuts": ("user cuts",),
    "end": ("end",),
}
FIRST_WORDS = sorted({text.split()[0].upper() for texts in SPELLINGS.values() for text in texts})
_SENSES = ("minimize", "maximize")


@dataclass(frozen=True)
class _Section:
    name: str
    header: int
    start: int
    stop: int


def read(path: FilePath) -> Problem:
    problem = _Reader(path).problem()
    check_convex(problem, str(path))
    return problem


class _Reader:
    def __init__(self, path: FilePath) -> None:
        text = read_bytes(path).removeprefix(codecs.BOM_UTF8)
        starts, ends, self.kinds, self.opens = find_tokens(text)
        firsts = np.flatnonzero(self.opens)
        lines = Lines(firsts, np.diff(firsts, append=len(starts)))
        self.words = Words(str(path), text, starts, ends, lines)
        self.sections = self._split()
        self.statements = Statements(self.words, self.kinds, self.opens, self._numbers())

    def problem(self) -> Problem:
        objective, statements = self.sections[0], self.statements
        statements.read_objective(objective.start, objective.stop)
        for section in self._named("constraints"):
            statements.read_constraints(section.start, section.stop)
        rows = len(statements.limits()[0]) - 1
        for section in self._named("bounds"):
            statements.read_bounds(section.start, section.stop)
        integers, binaries = self._listed("integers"), self._listed("binaries")

        owners, firsts, seconds, values = statements.terms()
        mentions = np.concatenate([firsts, seconds, integers, binaries])
        mentions = np.sort(mentions[mentions >= 0])
        names = Vocabulary()
        codes = self.words.distinct(mentions, names)[0]
        self._refuse_listed_keywords(names)
        column_of = np.full(len(self.kinds) + 1, -1)  # token -1 has column -1
        column_of[mentions] = codes
        first, second, size = column_of[firsts], column_of[seconds], len(names)

        linear, products = (first >= 0) & (second < 0) & (owners <= rows), second >= 0
        matrix = sparse_matrix(owners[linear], first[linear], values[linear], (rows + 1, size))
        half = sparse_matrix(first[products], second[products], values[products], (size, size))
        constants = np.bincount(owners[first < 0], values[first < 0], rows + 1).astype(float)
        lower, upper = self._bounds(first[owners > rows], firsts[owners > rows], size)
        binary = column_of[binaries]
        lower[binary], upper[binary] = np.maximum(lower[binary], 0), np.minimum(upper[binary], 1)
        integer = np.zeros(size, bool)
        integer[binary] = integer[column_of[integers]] = True
        row_lower, row_upper = self._row_limits(rows, constants)
        sign = -1.0 if objective.name == "maximize" else 1.0
        program = Program(
            quadratic=canonical(sign * (half + half.T)),
            cost=sign * matrix[:1].toarray()[0] + 0.0,
            constant=float(sign * constants[0]) + 0.0,
            lower=lower,
            upper=upper,
            matrix=matrix[1:],
            offset=np.zeros(rows),
            row_lower=row_lower,
            row_upper=row_upper,
            integer=integer if integer.any() else None,
        )
        return Problem(program, sign < 0, names.strings(), self._row_names(rows))

    def _numbers(self) -> Floats:
        """Each token's value. A name that spells infinity becomes a number."""
        words = self.words
        is_name = self.kinds == Kind.NAME
        initials = words.characters[words.starts] | 32
        maybe = np.flatnonzero(is_name & (initials == ord("i")) & (words.ends - words.starts <= 8))
        self.kinds[maybe[words.keywords(maybe, ["INF", "INFINITY"]) >= 0]] = Kind.NUMBER
        numbers, values = np.flatnonzero(self.kinds == Kind.NUMBER), np.zeros(len(self.kinds))
        values[numbers] = words.numbers(numbers, allow_infinite=True)
        return values

    def _split(self) -> list[_Section]:
        """The sections before `End`."""
        headers = []
        for token in self._possible_headers().tolist():
            if header := self._header_at(token):
                headers.append(header)
                if header[0] == "end":
                    break
        if len(self.kinds) and (not headers or headers[0][1] or headers[0][0] not in _SENSES):
            hint = "this reads CPLEX's LP format, and not lp_solve's"
            raise self.words.error(0, "expected Minimize or Maximize at the start", hint)
        if not headers or headers[-1][0] != "end":
            raise self.words.error_at_end("the file ends without End")
        sections = [_Section(*header, following[1]) for header, following in pairwise(headers)]
        for section in sections[1:]:
            if section.name in _SENSES:
                raise self.words.error(section.header, "there is already an objective")
            known = section.name in ("constraints", "bounds", "integers", "binaries")
            if not known and section.start < section.stop:
                raise self.words.error(section.header, f"{section.name} are not supported")
        return sections

    def _possible_headers(self) -> Indices:
        """A keyword opens its line. After an operator, or as a label, it is a mere name."""
        firsts, kinds = self.words.lines.firsts, np.pad(self.kinds, 1)
        before, own, after = kinds[firsts], kinds[firsts + 1], kinds[firsts + 2]
        fits = (own == Kind.NAME) & ~np.isin(before, list(b"+-*<>=[")) & (after != ord(":"))
        fits &= ~np.isin(after, list(b"<>=*^"))
        return firsts[fits][self.words.keywords(firsts[fits], FIRST_WORDS) >= 0]

    def _header_at(self, token: int) -> tuple[str, int, int] | None:
        """The section's name, its keyword, and where its content starts."""
        on_line = np.arange(token, min(token + 3, len(self.kinds)))
        on_line = on_line[np.cumsum(self.opens[on_line]) == 1]
        texts = [text.lower() for text in self.words.strings(on_line)]
        for name, spellings in SPELLINGS.items():
            for spelling in map(str.split, spellings):
                if texts[: len(spelling)] != spelling:
                    continue
                rest = texts[len(spelling) : len(spelling) + 1]
                takes_terms = token == 0 or name == "constraints"
                if rest == ["free"] or (rest in (["+"], ["-"]) and not takes_terms):
                    return None
                return name, token, token + len(spelling)
        return None

    def _named(self, name: str) -> list[_Section]:
        return [section for section in self.sections if section.name == name]

    def _listed(self, name: str) -> Indices:
        spans = (np.arange(section.start, section.stop) for section in self._named(name))
        tokens = np.concatenate([np.zeros(0, int), *spans])
        self.words.refuse(self.kinds[tokens] != Kind.NAME, tokens, "expected a variable, found {}")
        return tokens

    def _refuse_listed_keywords(self, names: Vocabulary) -> None:
        """A variable called bin, listed as an integer, would be read as a section."""
        pairs = pairwise(self.sections)
        headers = np.array([b.header for a, b in pairs if a.name in ("integers", "binaries")], int)
        message = "{} is a variable, but here it may also open a section"
        self.words.refuse(self.words.find(headers, names) >= 0, headers, message, "rename it")

    def _bounds(self, columns: Indices, tokens: Indices, size: int) -> tuple[Floats, Floats]:
        """The last statements are the bounds. A later one replaces an earlier one."""
        lower, upper = np.zeros(size), np.full(size, np.inf)
        _, *limits = self.statements.limits()
        for bound, given, impossible in zip((lower, upper), limits, (np.inf, -np.inf), strict=True):
            given = as_limits(given[len(given) - len(columns) :])
            self.words.refuse(given == impossible, tokens, "no value of {} meets this bound")
            stated: Mask = ~np.isnan(given)
            bound[columns[stated]] = given[stated]
        return lower, upper

    def _row_limits(self, rows: int, constants: Floats) -> tuple[Floats, Floats]:
        _, lower, upper = (as_limits(part[1 : rows + 1]) for part in self.statements.limits())
        if (impossible := (lower == np.inf) | (upper == -np.inf)).any():
            name = self._row_names(rows)[impossible.argmax()]
            raise ModelError(f"no value meets the infinite limit of {name}", Place(self.words.file))
        lower[np.isnan(lower)], upper[np.isnan(upper)] = -np.inf, np.inf
        return lower - constants[1:], upper - constants[1:]

    def _row_names(self, rows: int) -> list[str]:
        """Row k is called ck if it has no label."""
        labels = self.statements.limits()[0][1 : rows + 1]
        named, unnamed = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
        generated = map("c{}".format, (unnamed + 1).tolist())
        names = np.empty(rows, object)
        names[np.append(named, unnamed)] = made_unique(
            [*self.words.strings(labels[named]), *generated]
        )
        return names.tolist()
