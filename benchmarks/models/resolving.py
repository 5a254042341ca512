"""Small models solved again and again with new values, against cvxpy's parameters and Clarabel."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from statistics import median
from typing import Any

import cvxpy as cp
import numpy as np

import convexdsl
from benchmarks.models import dense
from benchmarks.models.comparison import Data, Row, Twins, agree, fastest

_SOLVES = 40

_PORTFOLIO = """
param S[n, n] psd
param mu[n]
param gamma nonneg
var x[n] >= 0
maximize mu' * x - gamma * quad_form(x, S)
subject to
  budget: sum(x) == 1
"""


def _portfolio(S: Any, mu: Any, gamma: Any) -> cp.Problem:
    x = cp.Variable(len(S), nonneg=True, name="x")
    risk = cp.quad_form(x, S, assume_PSD=True)
    return cp.Problem(cp.Maximize(mu @ x - gamma * risk), [cp.sum(x) == 1])


def _market(rng: Any, assets: int = 20) -> Data:
    returns = rng.normal(size=(3 * assets, assets))
    return {"S": np.cov(returns.T), "mu": rng.random(assets), "gamma": rng.uniform(0.5, 5)}


_CONTROL = """
param A[n, n]
param B[n, m]
param start[n]
param T = 10
var x[n, 0..T]
var u[m, 1..T] >= -1, <= 1
minimize sum_squares(x) + 0.1 * sum_squares(u)
subject to
  initial: x[:, 0] == start
  dynamics[t in 1..T]: x[:, t] == A * x[:, t - 1] + B * u[:, t]
"""


def _control(A: Any, B: Any, start: Any) -> cp.Problem:
    x, u = cp.Variable((len(A), 11), name="x"), cp.Variable((B.shape[1], 10), bounds=[-1, 1])
    cost = cp.sum_squares(x) + 0.1 * cp.sum_squares(u)
    return cp.Problem(cp.Minimize(cost), [x[:, 0] == start, x[:, 1:] == A @ x[:, :-1] + B @ u])


def _plant(rng: Any) -> Data:
    A = np.eye(6) + 0.1 * rng.normal(size=(6, 6))
    return {"A": A, "B": rng.normal(size=(6, 2)), "start": 3 * rng.normal(size=6)}


_DIET = """
param A[m, n]
param need[m]
param price[n]
var x[n] >= 0
minimize price' * x
subject to
  enough: A * x >= need
"""


def _diet(A: Any, need: Any, price: Any) -> cp.Problem:
    x = cp.Variable(A.shape[1], nonneg=True, name="x")
    return cp.Problem(cp.Minimize(price @ x), [A @ x >= need])


def _foods(rng: Any) -> Data:
    return {"A": rng.random((10, 30)), "need": 1 + rng.random(10), "price": 1 + rng.random(30)}


_CUT = """
param W[n, n]
var x[n, n] psd
minimize trace(W * x)
subject to
  unit: diag(x) == 1
"""


def _cut(W: Any) -> cp.Problem:
    x = cp.Variable(W.shape, PSD=True, name="x")
    return cp.Problem(cp.Minimize(cp.trace(W @ x)), [cp.diag(x) == 1])


def _graph(rng: Any) -> Data:
    weights = rng.random((5, 5))
    return {"W": weights + weights.T}


def _small(name: str, rows: int, columns: int) -> Twins:
    twins = dense.MODELS[name]
    return Twins(twins.text, twins.problem, partial(twins.data, rows=rows, columns=columns))


# Each model, and the names that change from one solve to the next.
MODELS = {
    "lasso": (_small("lasso", 50, 20), ["weight"]),
    "portfolio": (Twins(_PORTFOLIO, _portfolio, _market), ["mu", "gamma"]),
    "control": (Twins(_CONTROL, _control, _plant), ["start"]),
    "diet": (Twins(_DIET, _diet, _foods), ["need", "price"]),
    "svm": (_small("svm", 60, 8), ["weight"]),
    "lasso-200x50": (_small("lasso", 200, 50), ["weight"]),
    "portfolio-100": (Twins(_PORTFOLIO, _portfolio, partial(_market, assets=100)), ["mu", "gamma"]),
    "ball": (_small("ball", 30, 10), ["b"]),
    "logistic": (_small("logistic", 40, 6), ["weight"]),
    "l1": (_small("l1", 40, 6), ["b"]),
    "max-cut": (Twins(_CUT, _cut, _graph), ["W"]),
}


def rows(is_chosen: Callable[[str], bool]) -> Iterator[Row]:
    for name in filter(is_chosen, MODELS):
        yield _compare(name, *MODELS[name])


def _compare(name: str, twins: Twins, changing: list[str]) -> Row:
    """The median over the solves. Each one also reads the objective and x."""
    rng = np.random.default_rng(0)
    fixed = twins.data(rng)
    parameters = {
        key: cp.Parameter(np.shape(fixed[key]), nonneg=np.ndim(fixed[key]) == 0) for key in changing
    }
    model, problem = convexdsl.parse(twins.text), twins.problem(**fixed | parameters)

    def ours(values: Data) -> tuple[float | None, Any]:
        result = model.solve(fixed | values)
        return result.objective if result.status == "optimal" else None, result["x"]

    def theirs(values: Data) -> tuple[float | None, Any]:
        for key, parameter in parameters.items():
            parameter.value = values[key]
        return problem.solve(solver="CLARABEL"), problem.var_dict["x"].value

    draws = [twins.data(rng) for _ in range(_SOLVES)]
    changes = [{key: draw[key] for key in changing} for draw in draws]
    (our_times, our_answers), (their_times, their_answers) = (
        zip(*[fastest(partial(solve, change), runs=1) for change in changes], strict=True)
        for solve in (ours, theirs)
    )
    right = all(agree(a[0], b[0]) for a, b in zip(our_answers, their_answers, strict=True))
    return Row(name, median(our_times) if right else inf, median(their_times), "Clarabel")
