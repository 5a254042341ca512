"""Losses with a kink, where the model has about as many non-zeros as there are rows."""

import numpy as np
import pytest

from convexdsl_risk.methods import primal_dual
from tests.risk.learning import LOSSES, agrees, data, model

L1 = "0.002 * norm(weight .* w, 1)"


@pytest.fixture
def handed_back(monkeypatch):
    """For each time that the steps ran, whether they left the rest to the multipliers."""
    outcomes, solve = [], primal_dual.solve

    def recorded(*arguments):
        later = solve(*arguments)
        outcomes.append(later is not None)
        return later

    monkeypatch.setattr(primal_dual, "solve", recorded)
    monkeypatch.setattr(primal_dual, "_LEAST_NONZEROS", 1)
    return outcomes


def wide(seed=0):
    values = data(seed, m=40, n=150, density=0.1)
    return values | {"A": abs(values["A"])} if seed % 2 else values


@pytest.mark.parametrize(
    ("seed", "objective", "constraints"),
    [
        (0, f"{LOSSES['hinge']} + {L1}", []),
        (1, f"{LOSSES['absolute']} + {L1}", []),
        (2, f"{LOSSES['quantile']} + {L1}", ["-0.2 <= w <= 0.4", "w[1] >= 0.1"]),
        (3, f"{LOSSES['hinge']} + {L1} + 0.002 * abs(b) + 0.01 * sum(w[1..5]^2)", ["w >= 0"]),
        (4, f"{LOSSES['absolute']} + 0.02 * sum(norm(reshape(w, 30, 5), dim = 2))", []),
        (5, f"{LOSSES['absolute']} + {LOSSES['huber']} + {L1} + 0.01 * b", []),
    ],
)
def test_it_agrees_with_the_interior_point_solver(handed_back, seed, objective, constraints):
    problem, values = model(objective, constraints), wide(seed)
    result = problem.solve(values, "risk")
    assert (result.status, handed_back) == ("optimal", [False])
    assert agrees(result, problem.solve(values, "ipm"))


def test_the_multipliers_finish_if_it_is_slow(handed_back, monkeypatch):
    monkeypatch.setattr(primal_dual, "_MOST_STEPS", 50)
    problem = model(f"{LOSSES['hinge']} + {L1}")
    result = problem.solve(wide(), "risk")
    assert (result.status, handed_back) == ("optimal", [True])
    assert agrees(result, problem.solve(wide(), "ipm"))


def test_a_stopped_run_still_has_a_true_gap(handed_back):
    problem = model(f"{LOSSES['absolute']} + {L1}")
    result = problem.solve(wide(), "risk", max_iter=5)
    assert (result.status, handed_back) == ("limit", [False])
    assert np.isfinite(result.gap) and agrees(result, problem.solve(wide(), "ipm"))
