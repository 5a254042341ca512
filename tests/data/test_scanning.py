from decimal import Decimal

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from convexdsl.data.decimals import read_numbers
from convexdsl.data.scanning import find_words
from convexdsl.data.vocabulary import number_distinct

quick = settings(derandomize=True, deadline=None)


@quick
@given(st.lists(st.sampled_from([b"a", b"\0", b"\xff", b" ", b",", b"\n", b"\r"])).map(b"".join))
def test_words_are_those_of_split(text):
    starts, ends, firsts = find_words(text, b",")
    words = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    lines = [line.split() for line in text.replace(b",", b" ").splitlines() if line.split()]
    assert [words[a:b] for a, b in zip(firsts, [*firsts[1:], None], strict=False)] == lines


def test_codes_are_those_of_a_dictionary():
    words = [b"%d" % number for number in np.random.default_rng(0).integers(3000, size=9000)]
    text = b" ".join(words)
    codes, firsts = number_distinct(text, *find_words(text, b"")[:2])
    expected = {}
    assert codes.tolist() == [expected.setdefault(word, len(expected)) for word in words]
    assert [words[first] for first in firsts] == list(expected)


@quick
@given(st.lists(st.text("0123456789.e+-", min_size=1, max_size=20) | st.floats().map(repr)))
def test_numbers_are_those_of_float(words):
    def value(word):
        try:
            return float(word)
        except ValueError:
            return np.nan

    text = " ".join(words).encode()
    found = read_numbers(text, *find_words(text, b"")[:2])
    np.testing.assert_array_equal(found, list(map(value, words)))


def test_long_mantissas_are_rounded_as_float_does():
    rng = np.random.default_rng(0)
    doubles = rng.random(4000) * 10.0 ** rng.integers(-8, 30, 4000)
    halfway = [(Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2 for value in doubles]
    words = [f"{value:.{digits}e}" for value in halfway for digits in (15, 16, 17, 18, 19)]
    words += [str(2**power + 2 ** (power - 53) + k) for power in range(53, 64) for k in (-1, 0, 1)]
    text = " ".join(words).encode()
    assert read_numbers(text, *find_words(text, b"")[:2]).tolist() == list(map(float, words))
