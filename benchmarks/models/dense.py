"""Models on dense data, from the arrays to the answer, against the best solver through cvxpy."""

import multiprocessing
import warnings
from collections.abc import Callable, Iterator
from math import inf
from multiprocessing.connection import Connection
from typing import Any

import cvxpy as cp
import numpy as np

import convexdsl
from benchmarks.models.comparison import Data, Row, Twins, agree, fastest

ROWS, COLUMNS = 4000, 300
_PEER_SECONDS = 12
# SCS stops at 1e-4 by default, and is asked for the accuracy that is judged.
_PEERS: dict[str, Data] = {"SCS": {"eps": 1e-6}, "PIQP": {}, "CLARABEL": {}}


def _regression(rng: Any, rows: int = ROWS, columns: int = COLUMNS) -> Data:
    """Correlated features, a sparse truth, and noise with heavy tails."""
    A = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 5)) @ rng.random((5, columns))
    truth = rng.normal(size=columns) * (rng.random(columns) < 0.3)
    weight = rng.uniform(0.5, 2) * np.sqrt(rows)
    return {"A": A, "b": A @ truth + rng.standard_t(3, rows), "weight": weight}


def _classes(rng: Any, rows: int = ROWS, columns: int = COLUMNS) -> Data:
    data = _regression(rng, rows, columns)
    labels = np.sign(data["b"] + 0.3 * data["b"].std() * rng.normal(size=rows))
    return data | {"b": labels, "weight": rng.uniform(0.5, 2)}


def _fit(statements: str, twin: Callable[..., Any], data: Any = _regression) -> Twins:
    """`twin` gives the objective, and then any constraints."""

    def problem(A: Any, b: Any, weight: Any) -> cp.Problem:
        objective, *constraints = twin(A, b, weight, cp.Variable(A.shape[1], name="x"))
        return cp.Problem(cp.Minimize(objective), constraints)

    declarations = "param A[m, n]\nparam b[m]\nparam weight nonneg\nvar x[n]\n"
    return Twins(declarations + statements, problem, data)


_FACTORS = """
param F[n, k]
param d[n] nonneg
param mu[n]
var x[n] >= 0
maximize mu' * x - sum_squares(F' * x) - sum(d .* x.^2)
subject to
  budget: sum(x) == 1
"""


def _factor_model(F: Any, d: Any, mu: Any) -> cp.Problem:
    x = cp.Variable(len(F), nonneg=True)
    risk = cp.sum_squares(F.T @ x) + d @ cp.square(x)
    return cp.Problem(cp.Maximize(mu @ x - risk), [cp.sum(x) == 1])


def _assets(rng: Any, rows: int = ROWS, columns: int = COLUMNS) -> Data:
    loadings = rng.normal(size=(rows, columns))
    return {"F": loadings, "d": np.sqrt(columns) * rng.random(rows), "mu": rng.normal(size=rows)}


MODELS = {
    "svm": _fit(
        "var c\nminimize sum(pos(1 - b .* (A * x + c))) + weight * sum_squares(x)",
        lambda A, b, weight, x: [
            cp.sum(cp.pos(1 - cp.multiply(b, A @ x + cp.Variable()))) + weight * cp.sum_squares(x)
        ],
        _classes,
    ),
    "lasso": _fit(
        "minimize sum_squares(A * x - b) + weight * norm(x, 1)",
        lambda A, b, weight, x: [cp.sum_squares(A @ x - b) + weight * cp.norm1(x)],
    ),
    "huber": _fit(
        "minimize sum(huber(A * x - b, 1))", lambda A, b, _, x: [cp.sum(cp.huber(A @ x - b, 1))]
    ),
    "l1": _fit("minimize norm(A * x - b, 1)", lambda A, b, _, x: [cp.norm1(A @ x - b)]),
    "chebyshev": _fit("minimize norm(A * x - b, inf)", lambda A, b, _, x: [cp.norm_inf(A @ x - b)]),
    "logistic": _fit(
        "minimize sum(logistic(-b .* (A * x))) + weight * norm(x, 1)",
        lambda A, b, weight, x: [
            cp.sum(cp.logistic(-cp.multiply(b, A @ x))) + weight * cp.norm1(x)
        ],
        _classes,
    ),
    "factors": Twins(_FACTORS, _factor_model, _assets),
    "nonnegative": _fit(
        "minimize sum_squares(A * x - b)\nsubject to x >= 0",
        lambda A, b, _, x: [cp.sum_squares(A @ x - b), x >= 0],
    ),
    "ball": _fit(
        "minimize norm(A * x - b)\nsubject to norm(x) <= 1",
        lambda A, b, _, x: [cp.norm2(A @ x - b), cp.norm2(x) <= 1],
    ),
}


def rows(is_chosen: Callable[[str], bool]) -> Iterator[Row]:
    for name in filter(is_chosen, MODELS):
        yield _compare(name, MODELS[name])


def _compare(name: str, twins: Twins) -> Row:
    data = twins.data(np.random.default_rng(0))
    ours, result = fastest(lambda: convexdsl.parse(twins.text).solve(data))
    best, winner = float(_PEER_SECONDS), "none in time, so at least this"
    for peer in _PEERS:
        seconds, objective = _run_peer(name, peer, best)
        if seconds < best and agree(objective, result.objective):
            best, winner = seconds, peer
    return Row(name, ours if result.status == "optimal" else inf, best, winner)


def _run_peer(name: str, peer: str, limit: float) -> tuple[float, float | None]:
    """In a process of its own, which is stopped once it can't be the best."""
    context = multiprocessing.get_context("spawn")
    inbox, outbox = context.Pipe(duplex=False)
    child = context.Process(target=_solve_twin, args=(name, peer, outbox))
    child.start()
    outbox.close()
    try:
        inbox.recv()
        return inbox.recv() if inbox.poll(limit) else (inf, None)
    except EOFError:
        return inf, None
    finally:
        child.kill()
        child.join()


def _solve_twin(name: str, peer: str, outbox: Connection) -> None:
    """Sends None when the clock starts. A peer that can't take the model sends no more."""
    twins = MODELS[name]
    data = twins.data(np.random.default_rng(0))
    warnings.simplefilter("ignore")
    outbox.send(None)
    try:
        outbox.send(fastest(lambda: twins.problem(**data).solve(solver=peer, **_PEERS[peer]), 1))
    except cp.SolverError:
        return
