"""A replayed Program must be the one that binding the same values gives, or there is none."""

from dataclasses import fields
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from convexdsl.api.written import TextCompiler
from convexdsl.convexity import certify
from convexdsl.errors import ModelError
from convexdsl.lowering.answer import read_answer
from convexdsl.lowering.binding import bind
from convexdsl.lowering.facts import DataFacts
from convexdsl.lowering.recording import Recording
from convexdsl.lowering.values import Values
from convexdsl.syntax import parse
from tests.lowering.random_models import random_model

PROBLEMS = sorted((Path(__file__).parents[2] / "problems").glob("*.cvx"))


def bound_for(values):
    return bind(certify(values.model, DataFacts(values)).model, values)


def assert_same(first, second):
    if isinstance(first, csr_array):
        first, second = ((m.indptr, m.indices, m.data) for m in (first, second))
    if hasattr(first, "__dataclass_fields__"):
        assert type(first) is type(second)
        first, second = (tuple(getattr(p, f.name) for f in fields(p)) for p in (first, second))
    if isinstance(first, tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    elif first is not None or second is not None:
        assert type(first) is type(second)
        np.testing.assert_allclose(first, second, rtol=1e-10, atol=1e-12)


def nudged(rng, array):
    """Mostly with the same signs and zeros."""
    array = array * rng.uniform(0.9, 1.1, array.shape)
    if array.size and rng.random() < 0.3:
        array = np.array(array)
        array.flat[rng.integers(array.size)] = rng.choice([0, 1, -1, np.inf, np.nan, 1e308])
    return array


@pytest.mark.parametrize("first_seed", (0, 25))
def test_random_models(first_seed):
    replays = 0
    for seed in range(first_seed, first_seed + 25):
        rng, model = np.random.default_rng(seed), parse(random_model(Random(seed), seed % 2))
        names = rng.choice(["a", "b", "cost", "A", "B"], rng.integers(1, 5), replace=False)
        start = {str(name): Values(model).labelled(name).array for name in names}
        try:
            bound_for(Values(model, start))
        except ModelError:
            continue
        recording = Recording(Values(model, start), list(start), bound_for)
        for _ in range(3):
            given = {name: nudged(rng, array) for name, array in start.items()}
            if replayed := recording.replay(model, given):
                replays += 1
                fresh = bound_for(Values(model, given))
                assert_same(replayed.program, fresh.program)
                x = rng.normal(size=fresh.program.columns)
                slacks = (read_answer(b, x).constraints["c"].slack.array for b in (replayed, fresh))
                np.testing.assert_array_equal(*slacks)
    assert replays > 10


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)
def test_worked_models(path):
    text = path.read_text()
    compiler = TextCompiler(text, str(path))
    start = {name: p.value.array for name, p in compiler.numeric_parameters({}).items()}
    sizes = {name for name, array in start.items() if (array == array.round()).all()}
    for factor in (1.0, 1.01, 1.02, 1.03):
        given = {name: factor * array for name, array in start.items() if name not in sizes}
        program = compiler.compile(given).program
    assert_same(program, TextCompiler(text, str(path)).compile(given).program)


LASSO = """
param A[m, n]
param b[m]
param weight
var x[n]
minimize sum_squares(A * x - b) + weight * norm(x, 1)
"""


def large_lasso(sparse):
    rng = np.random.default_rng(0)
    A = random_array((400, 300), density=0.6, random_state=rng, format="csr")
    return {"A": A if sparse else A.toarray(), "b": rng.normal(size=400)}


@pytest.mark.parametrize("sparse", [False, True])
def test_a_sweep_of_a_weight_changes_only_the_cost(sparse):
    compiler, data = TextCompiler(LASSO, "lasso").for_sweep(["weight"]), large_lasso(sparse)
    first, second = (compiler.compile(data | {"weight": w}).program for w in (1.0, 2.0))
    for name in ("matrix", "offset", "sets", "lower", "upper", "quadratic"):
        assert getattr(first, name) is getattr(second, name)
    assert_same(second, TextCompiler(LASSO, "lasso").compile(data | {"weight": 2.0}).program)


@pytest.mark.parametrize("sparse", [False, True])
def test_large_data_that_is_changed_in_place_is_seen(sparse):
    compiler, data = TextCompiler(LASSO, "lasso"), large_lasso(sparse)
    programs = [compiler.compile(data | {"weight": 1.0 + k}).program for k in range(5)]
    assert programs[-1].matrix is programs[-2].matrix
    (data["A"].data if sparse else data["A"][7])[:2] *= -1
    given = data | {"weight": 0.5}
    assert_same(
        compiler.compile(given).program, TextCompiler(LASSO, "lasso").compile(given).program
    )


@pytest.mark.parametrize(
    "holder", [list, np.array, lambda pair: dict(zip("ba", pair[::-1], strict=True))]
)
def test_values_of_any_kind_are_replayed(holder):
    text = 'set S = ["a", "b"]\nparam c[S]\nparam top[S]\nvar x[S] <= top\nmaximize c\' * x'
    compiler, top = TextCompiler(text, "box"), holder([5.0, 6.0])
    programs = [compiler.compile({"c": holder([k, 9]), "top": top}).program for k in range(1, 6)]
    assert programs[-1].upper is programs[-2].upper
    assert programs[-1].cost.tolist() == [-5, -9]
    top["a" if isinstance(top, dict) else 0] = 1.0
    assert compiler.compile({"c": holder([1, 9]), "top": top}).program.upper.tolist() == [1, 6]
