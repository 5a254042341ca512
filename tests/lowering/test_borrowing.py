"""Data that is copied only into the matrix must give the Program that copying it early does."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csc_array, csr_array, random_array

from convexdsl.errors import ModelError
from convexdsl.lowering import borrowing
from tests.lowering.helpers import lowered
from tests.lowering.test_recording import assert_same

DATA = """
param A[m, n]
param y[m]
param Q[9, n]
var c
var x[n]
var u[n]
var W[n, 2]
var v[m]
var S[n, n] symmetric
"""
BODIES = [
    "minimize sum_squares(A * x - y) + norm(x, 1)",
    "minimize sum(pos(1 - y .* (A * x + c)))\nsubject to A * u + v - A * x == 2",
    "minimize y' * (A * (x + 1)) + sum(A * W)\nsubject to -1 <= A * x <= y",
    "minimize norm(v' * A) + norm(A' * v - x) + sum(abs(A * W))",
    "minimize sum(exp(A' * (A * x))) + max(cumsum(A * x) - mean(A * u))",
    "minimize quad_form(A * x - y, diag(y.^2))\nsubject to (A * x)[2] + (A * x)[2] <= 1",
    "minimize norm(A * (2 * x)) + norm(A * S[:, 1])",
    "minimize lambda_max(reshape(Q * x, 3, 3))\nsubject to reshape(Q * u, 3, 3) >> 0",
    "minimize c\nsubject to reshape(Q * u, 3, 3) <= 1",
    "let z = A * x\nminimize sum(logistic(z[i] * y[i]) for i in 1..m if y[i] > 0)",
]
FORMS = [np.array, np.asfortranarray, csr_array, csc_array]


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("form", FORMS)
def test_the_program_is_the_same(monkeypatch, body, form):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(7, 4)) * (rng.random((7, 4)) < 0.7)
    Q = rng.normal(size=(3, 3, 4))
    Q = (Q + Q.swapaxes(0, 1)).reshape(9, 4)
    given = {"A": form(A), "y": rng.normal(size=7), "Q": form(Q)}
    text = DATA + body
    plain = lowered(text, **given).program
    monkeypatch.setattr(borrowing, "_LARGE", 0)
    assert_same(lowered(text, **given).program, plain)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("entry", "words"), [(np.inf, "infinite"), (1e300, "too large")])
def test_bad_entries_are_refused(monkeypatch, form, entry, words):
    monkeypatch.setattr(borrowing, "_LARGE", 0)
    text = "param A[2, 2]\nvar x[2]\nminimize norm(1e100 * (A * x))"
    with pytest.raises(ModelError, match=words):
        lowered(text, A=form(np.array([[1, 2], [entry, 3]])))


@pytest.mark.parametrize(("is_dense", "most"), [(False, 1.3), (True, 1.7)])
def test_large_data_is_copied_once(is_dense, most):
    A = random_array((500, 800), density=1 if is_dense else 0.5, random_state=0, format="csr")
    size = 8 * A.nnz if is_dense else 12 * A.nnz
    given = {"A": A.toarray() if is_dense else A, "y": np.ones(500)}
    text = "param A[m, n]\nparam y[m]\nvar c\nvar x[n]\nminimize sum(pos(1 - y .* (A * x + c)))"
    lowered(text, A=np.ones((1, 1)), y=np.ones(1))  # for the imports
    tracemalloc.start()
    lowered(text, **given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most * size
