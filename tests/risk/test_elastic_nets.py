"""The dual method for crowded elastic nets, and the steps on a face."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from convexdsl_risk.methods import dual_gradients, faces, proximal_newton
from tests.risk.learning import LOSSES, agrees, data, model

WEIGHT = "param lambda nonneg = 0.002"
PENALTY = "lambda * norm(weight .* w, 1) + 0.05 * sum_squares(w)"
WIDE = data(m=80, n=500, density=0.2)


@pytest.mark.parametrize(
    "loss",
    [
        LOSSES["squared"],
        "sum_squares(A * w - target) / m + b^2",
        "sum((1 + count) .* (z - target - 30)^2) / m + 0.001 * sum(w)",
    ],
    ids=["intercept", "none", "weights and a cost"],
)
@pytest.mark.parametrize("bounds", [[], ["w >= 0"], ["-0.02 <= w <= 0.03", "w[1] >= 0.01"]])
def test_the_dual_alone_reaches_the_interior_point_solvers_optimum(loss, bounds, monkeypatch):
    problem = model(f"{loss} + {PENALTY}", bounds, WEIGHT)
    monkeypatch.delattr(proximal_newton, "solve")
    result = problem.solve(WIDE, "risk:cd", tol=1e-9)
    assert result.status == "optimal"
    assert agrees(result, problem.solve(WIDE, "ipm"))


def test_a_path_starts_the_dual_at_the_last_slopes(monkeypatch):
    problem = model(f"{LOSSES['squared']} + {PENALTY}", [], WEIGHT)
    monkeypatch.delattr(proximal_newton, "solve")
    weights = [0.004, 0.002, 0.002]
    results = problem.sweep({"lambda": weights}, WIDE, "risk:cd", threads=1)
    for weight, result in zip(weights, results, strict=True):
        assert agrees(result, problem.solve({**WIDE, "lambda": weight}, "ipm"))
    assert results[-1].iterations == 0


def test_a_slow_dual_hands_over(monkeypatch):
    monkeypatch.setattr(dual_gradients, "_LEAST_STEPS", 2)
    monkeypatch.setattr(dual_gradients, "_MOST_STEPS", 2)
    problem = model(f"{LOSSES['squared']} + {PENALTY}", [], WEIGHT)
    result = problem.solve(WIDE, "risk:cd")
    assert result.status == "optimal"
    assert agrees(result, problem.solve(WIDE, "ipm"))


@pytest.mark.parametrize("seed", range(5))
def test_a_walk_ends_at_the_minimum_over_the_columns_that_it_has_not_held(seed):
    random = np.random.default_rng(seed)
    matrix, target, limits = random.normal(size=(40, 25)), random.normal(size=40), np.full(25, 0.1)
    factor = np.linalg.cholesky(matrix.T @ matrix).T
    with np.errstate(all="ignore"):
        move = faces.walk(factor, -target @ matrix, -limits, limits)
    held = np.abs(move) == limits
    assert held.sum() > 3
    assert (np.abs(move) <= limits).all()
    rest = lsq_linear(matrix[:, ~held], target - matrix[:, held] @ move[held]).x
    assert move[~held] == pytest.approx(rest)


@pytest.mark.parametrize(("spread", "mean"), [(0, 1), (1, 1e5), (1, 1e8)])
def test_the_intercept_takes_up_any_mean_of_the_target(spread, mean):
    problem = model(f"{LOSSES['squared']} + 0.003 * norm(w, 1) + 0.5 * sum_squares(w)")
    values = data(1, 100, 600, 1)
    centred = problem.solve({**values, "target": spread * values["target"]}, "ipm")
    result = problem.solve({**values, "target": spread * values["target"] + mean}, "risk")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(centred.objective, rel=2e-6, abs=1e-12)


def test_conjugate_gradients_finish_what_features_of_one_sign_make_slow(monkeypatch):
    values, step, verdicts = data(0, 150, 600, 0.3), faces.Face.conjugate_gradients, []
    values["A"] = abs(values["A"])

    def watched(*given):
        verdicts.append(step(*given))
        return verdicts[-1]

    monkeypatch.setattr(proximal_newton, "LARGEST_GRAM", 0)
    monkeypatch.setattr(faces.Face, "conjugate_gradients", watched)
    problem = model("sum_squares(A * w - label) / m + 0.005 * norm(w, 1) + b^2")
    result = problem.solve(values, "risk:cd")
    assert result.status == "optimal"
    assert any(verdicts)
    assert agrees(result, problem.solve(values, "ipm"))
