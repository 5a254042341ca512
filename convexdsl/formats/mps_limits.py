"""The limits on an MPS file's rows and columns: its RHS, RANGES and BOUNDS."""

from collections import defaultdict

import numpy as np

from convexdsl.data.vocabulary import Vocabulary
from convexdsl.data.words import Mask, Words
from convexdsl.formats.mps_layout import Section, pair_words
from convexdsl.formats.problem import as_limits
from convexdsl.program import Floats
from convexdsl.ragged import Indices

ROW_TYPES = ("N", "E", "L", "G")
FREE, _EQUAL, _LESS, _GREATER = range(4)

# What each type of bound sets: lower, upper, integrality. None leaves that side as it is.
_VALUE = np.nan
_BOUND_TYPES = {
    "LO": (_VALUE, None, False),
    "UP": (None, _VALUE, False),
    "FX": (_VALUE, _VALUE, False),
    "LI": (_VALUE, None, True),
    "UI": (None, _VALUE, True),
    "FR": (-np.inf, np.inf, False),
    "MI": (-np.inf, None, False),
    "PL": (None, np.inf, False),
    "BV": (0.0, 1.0, True),
}


class Limits:
    """Each array has NaN where the file has given nothing so far."""

    def __init__(
        self, rows: Vocabulary, types: Indices, objective: int, columns: Vocabulary, marked: Mask
    ) -> None:
        self._rows, self._types, self._objective = rows, types, objective
        self._columns, self._marked = columns, marked
        self._row_values = {name: np.full(len(rows), np.nan) for name in ("RHS", "RANGES")}
        self._lower, self._upper = np.full((2, len(columns)), np.nan)
        self._sets: dict[str, Vocabulary] = defaultdict(Vocabulary)
        self.integer = marked.copy()

    def add_row_values(self, section: Section) -> None:
        name, words, lines = section.name, section.words, section.lines
        words.expect_counts(lines, [2, 3, 4, 5], "one or two pairs of row and value")
        _, word = pair_words(lines[self._in_first_set(section, 0, lines.counts % 2 == 1)])
        rows, values = words.positions(word, self._rows, "row"), self._row_values[name]
        message = f"row {{}} already has a value in {name}"
        words.refuse_repeats(rows, word, message)
        words.refuse(~np.isnan(values[rows]), word, message)
        values[rows] = given = _limits(words, word + 1)
        if name == "RHS":
            types = self._types[rows]
            lifts_limit = np.where(given > 0, types == _LESS, types == _GREATER)
            matters = (types != FREE) | (rows == self._objective)
            wrong = np.isinf(given) & matters & ~lifts_limit
            words.refuse(wrong, word, "row {} cannot have this infinite right-hand side")

    def add_bounds(self, section: Section) -> None:
        types, word, values = self._bound_entries(section)
        columns = section.words.positions(word, self._columns, "column")
        lowers, uppers, integers = zip(*_BOUND_TYPES.values(), strict=True)
        for bound, effect, wrong in (self._lower, lowers, np.inf), (self._upper, uppers, -np.inf):
            sets = np.array([side is not None for side in effect])[types]
            fixed = np.array(effect, float)[types]
            given = np.where(np.isnan(fixed), values, fixed)
            section.words.refuse(sets & (given == wrong), word, "no value of {} meets this bound")
            bound[columns[sets]] = given[sets]
        self.integer[columns[np.array(integers)[types]]] = True

    def _bound_entries(self, section: Section) -> tuple[Indices, Indices, Floats]:
        """Each bound's type, column word and value."""
        words, lines = section.words, section.lines
        types = words.keywords(lines.firsts, list(_BOUND_TYPES))
        hint = f"the types are {', '.join(_BOUND_TYPES)}; semi-continuous columns are not supported"
        words.refuse(types < 0, lines.firsts, "unsupported bound type {}", hint)
        valued = np.array([_VALUE in sides for sides in _BOUND_TYPES.values()])[types]
        wrong = (lines.counts < 2 + valued) | (lines.counts > 4)
        message = "expected a line with a type, a set, a column and a value"
        words.refuse(wrong, lines.firsts, message)
        named = lines.counts > 2 + valued
        # After a type that needs no value, two words may also be a column and an idle value.
        unsure = np.flatnonzero(~valued & (lines.counts == 3))
        second, third = (words.find(lines.firsts[unsure] + at, self._columns) for at in (1, 2))
        is_value = ~np.isnan(words.values(lines.firsts[unsure] + 2))
        named[unsure[(second >= 0) & (third < 0) & is_value]] = False
        used = self._in_first_set(section, 1, named)
        word, valued = (lines.firsts + 1 + named)[used], valued[used]
        values = np.zeros(len(word))
        values[valued] = _limits(words, word[valued] + 1)
        return types[used], word, values

    def _in_first_set(self, section: Section, field: int, named: Mask) -> Mask:
        """A section may hold several named sets, of which the first counts."""
        set_names = section.lines.firsts[named] + field
        used = np.ones(len(named), bool)
        used[named] = section.words.distinct(set_names, self._sets[section.name])[0] == 0
        return used

    def of_rows(self) -> tuple[Floats, Floats]:
        """A range R makes an interval of width |R|; on an equation its sign picks the side."""
        types, ranges = self._types, self._row_values["RANGES"]
        right_side = np.nan_to_num(self._row_values["RHS"], posinf=np.inf, neginf=-np.inf)
        width = np.where(np.isnan(ranges) | np.isinf(right_side), np.inf, abs(ranges))
        below = (types == _LESS) | ((types == _EQUAL) & (ranges < 0))
        above = (types == _GREATER) | ((types == _EQUAL) & (ranges > 0))
        finite = np.where(np.isinf(right_side), 0.0, right_side)
        return (
            np.where(below, finite - width, right_side),
            np.where(above, finite + width, right_side),
        )

    def of_columns(self) -> tuple[Floats, Floats]:
        no_lower = np.isnan(self._lower)
        lower = np.where(no_lower, np.where(self._upper < 0, -np.inf, 0.0), self._lower)
        usual_upper = np.where(self._marked & no_lower, 1.0, np.inf)
        return lower, np.where(np.isnan(self._upper), usual_upper, self._upper)

    def warnings(self) -> tuple[str, ...]:
        warnings = [
            f"{section} has several sets: {names[0]} is used, and not {names[1]}"
            for section, names in self._sets.items()
            if len(names) > 1
        ]
        if (unbounded_below := np.isnan(self._lower) & (self._upper < 0)).any():
            warnings.append(
                "a column with a negative upper bound and no lower one, such as "
                f"{self._columns[unbounded_below.argmax()]}, is taken as unbounded below"
            )
        return tuple(warnings)


def _limits(words: Words, which: Indices) -> Floats:
    return as_limits(words.numbers(which, allow_infinite=True))
