"""Whatever settles the reduced program must, mapped back, satisfy the checker on the original."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from convexdsl.checking import assess, check_farkas, check_ray
from convexdsl_ipm.presolve import presolve
from tests.planted import disturbed, wildly_scaled, with_optimum
from tests.programs import objective, solve

KINDS = ["lp", "qp", "socp"]
seeds = st.integers(0, 2**32)


def assert_tidy(program):
    linear = program.linear_rows
    assert (program.lower < program.upper).all()
    assert (program.row_lower <= program.row_upper).all()
    assert (np.isfinite(program.row_lower) | np.isfinite(program.row_upper)).all()
    assert (np.diff(program.matrix.indptr)[:linear] > 0).all()
    assert not program.offset[:linear].any()
    for matrix in (program.matrix, program.quadratic):
        matrix.check_format()
        assert matrix.has_canonical_format
        assert matrix.data.all()
        assert matrix.indices.dtype == matrix.indptr.dtype == np.int32


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    seed=seeds,
    size=st.sampled_from([14, 14, 14, 14, 14, 80]),
    wild=st.booleans(),
    effort=st.sampled_from([{}, {}, {}, {"thrifty": True}, {"minimal": True}]),
)
def test_a_known_optimum_is_recovered(kind, seed, size, wild, effort):
    rng = np.random.default_rng(seed)
    program, optimum = with_optimum(rng, kind, size)
    program, weight = wildly_scaled(rng, program) if wild else (program, 1)
    reduced = presolve(program, **effort)
    assert_tidy(reduced.program)
    assert reduced.found_farkas is None
    assert reduced.found_ray is None
    answer = assess(reduced.program, *solve(reduced.program)[1:], 1e-8)
    # With no interior the multipliers may be huge, and a zero optimum has no scale.
    assume(answer.optimal and abs(optimum) > 0.1)
    x, y = reduced.solution(answer.x, answer.y)
    assert assess(program, x, y, 1e-6).optimal
    assert objective(program, x) / weight == pytest.approx(optimum, rel=1e-6)
    assert answer.objective / weight == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_certificates_hold_for_the_original(kind):
    seen = Counter()
    for seed in range(500):
        rng = np.random.default_rng(seed)
        program = disturbed(rng, kind)
        program = wildly_scaled(rng, program)[0] if seed % 2 else program
        for origin, check, certificate in certificates(presolve(program)):
            seen[origin] += 1
            assert check(program, certificate) is not None, (seed, origin)
    assert len(seen) == 4


def certificates(reduced):
    assert_tidy(reduced.program)
    if reduced.found_farkas is not None:
        yield "found farkas", check_farkas, reduced.found_farkas
    if reduced.found_ray is not None:
        yield "found ray", check_ray, reduced.found_ray
    _, x, y = solve(reduced.program)
    if (y := check_farkas(reduced.program, y)) is not None:
        yield "mapped farkas", check_farkas, reduced.farkas(y)
    if (x := check_ray(reduced.program, x)) is not None:
        yield "mapped ray", check_ray, reduced.ray(x)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(seed=seeds, kind=st.sampled_from(KINDS))
def test_nothing_given_is_changed_and_the_way_back_repeats(seed, kind):
    rng = np.random.default_rng(seed)
    program, _ = with_optimum(rng, kind)
    for part in (*vars(program).values(), *vars(program.matrix).values()):
        if isinstance(part, np.ndarray):
            part.flags.writeable = False
    reduced = presolve(program)
    x, y = rng.normal(size=reduced.program.columns), rng.normal(size=reduced.program.rows)
    x.flags.writeable = y.flags.writeable = False
    first, second = (
        np.concatenate([*reduced.solution(x, y), reduced.farkas(y), reduced.ray(x)])
        for _ in range(2)
    )
    assert np.array_equal(first, second)
