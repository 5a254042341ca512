"""What a method reports when it stops short, and that it doesn't stop too soon."""

import pytest

from tests.risk.learning import LOSSES, PENALTIES, agrees, data, model


@pytest.mark.parametrize("method", ["gradient", "sgd", "subgradient"])
def test_a_start_whose_gap_only_looks_closed_gives_way_to_better_points(method):
    # At w = 0 the residuals on w hide nothing to first order, and b rests on its bound.
    objective = f"{LOSSES['logistic by counts']} + 0.01 * norm(w, 1)"
    problem = model(objective, ["b >= 2"])
    start = model(objective, ["b == 2", "w == 0"]).solve(data(), "ipm")
    result = problem.solve(data(), f"risk:{method}", max_iter=3)
    assert result.objective < start.objective - 0.01
    assert agrees(result, problem.solve(data(), "ipm")) or "estimate" in result.warnings[-1]


def test_a_small_gap_that_is_no_bound_comes_with_a_warning():
    values = data(m=100, n=35)
    values["A"] = values["A"] * 1e-5
    problem = model("sum(pos(1 - label .* z))", ["b == 0"])
    result = problem.solve(values, "risk:subgradient", max_iter=2)
    assert agrees(result, problem.solve(values, "ipm")) or "estimate" in result.warnings[-1]


@pytest.mark.parametrize(("seed", "ridge"), [(0, 1), (1, 10), (45, 0.3)])
def test_an_svm_with_an_intercept_and_a_strong_ridge(seed, ridge):
    problem = model(f"{LOSSES['hinge']} + {ridge} * sum_squares(w)")
    result = problem.solve(data(seed), "risk")
    assert result.status == "optimal"
    assert agrees(result, problem.solve(data(seed), "ipm"))


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("size", [(500, 20, 1), (100, 600, 1)])
def test_the_rounding_of_a_large_intercept_does_not_hold_up_the_proof(loss, size):
    problem, values = model(f"{LOSSES[loss]} + 0.1 * sum_squares(w)"), data(1, *size)
    result = problem.solve(values | {"target": values["target"] + 1e5}, "risk")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(problem.solve(values, "ipm").objective, rel=1e-6)


def test_secant_steps_that_flag_along_a_path_give_way_to_newtons():
    objective = "sum_squares(z - target) / m + ridge * sum_squares(w)"
    problem, values = model(objective, declarations="param ridge nonneg"), data(1, 200, 1000, 0.2)
    values["A"] = abs(values["A"])
    path = list(problem.sweep({"ridge": [0.1, 0.02, 0.005]}, values, "risk:newton"))
    assert [result.status for result in path] == ["optimal"] * 3
    assert agrees(path[-1], problem.solve(values | {"ridge": 0.005}, "ipm"))


@pytest.mark.parametrize("penalty", ["l1", "ridge"])
@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_a_start_where_the_loss_has_next_to_no_curvature(loss, penalty):
    far = LOSSES[loss].replace("z", "(z - 100)")
    result = model(f"{far} + {PENALTIES[penalty]}").solve(data(), "risk")
    assert result.status == "optimal"
    assert agrees(result, model(f"{LOSSES[loss]} + {PENALTIES[penalty]}").solve(data(), "ipm"))


def test_slopes_that_overflow_at_a_typical_margin():
    problem = model(f"mean(exp(z - 800) - count .* z) + {PENALTIES['ridge']}")
    result = problem.solve(data(0, 100, 1500), "risk", max_iter=2)
    assert result.status == "limit" and result.objective <= 0


def test_sweeps_that_creep_where_the_model_nearly_interpolates_give_way_to_a_gram_matrix():
    objective = f"{LOSSES['squared hinge']} + lam * norm(w, 1)"
    problem, values = model(objective, declarations="param lam nonneg"), data(6, 40, 300, 1)
    result = list(problem.sweep({"lam": [0.02, 0.002]}, values, "risk"))[-1]
    assert result.status == "optimal"
    assert agrees(result, problem.solve(values | {"lam": 0.002}, "ipm"))
