"""Every method against the interior-point solver."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convexdsl.api.registry import Unfit
from convexdsl_risk.methods import multipliers, newton
from tests.risk.learning import LOSSES, PENALTIES, SETS, agrees, data, model

COMBINATIONS = [
    (loss, penalty, constraints)
    for loss, penalty, constraints in product(LOSSES, PENALTIES, SETS)
    if penalty != "groups" or constraints not in ("box", "l2 ball")
]


def combination(loss, penalty, constraints="free"):
    return model(f"{LOSSES[loss]} + {PENALTIES[penalty]}", SETS[constraints])


@pytest.mark.parametrize(("loss", "penalty", "constraints"), COMBINATIONS[::11])
def test_each_method_that_accepts_a_model_agrees_within_the_gaps(loss, penalty, constraints):
    problem, values = combination(loss, penalty, constraints), data()
    reference = problem.solve(values, "ipm")
    for method in ("cd", "newton", "lbfgs", "cg", "gradient", "subgradient", "bundle", "sgd"):
        is_slow = method in ("subgradient", "bundle", "sgd")
        try:
            result = problem.solve(values, f"risk:{method}", max_iter=4 if is_slow else None)
        except Unfit as refusal:
            assert "it needs" in refusal.message or "it takes no" in refusal.message
            continue
        assert result.status in (("optimal", "limit") if is_slow else ("optimal",)), method
        assert agrees(result, reference) or "estimate" in result.warnings[-1], method


@pytest.mark.parametrize(
    ("method", "loss", "penalty", "constraints", "tol"),
    [
        ("bundle", "hinge", "ridge", "free", 1e-6),
        ("bundle", "quantile", "l1", "free", 1e-6),
        ("sgd", "logistic", "elastic", "box", 1e-6),
        ("sgd", "squared", "groups", "free", 1e-6),
        ("sgd", "hinge", "ridge", "free", 3e-2),
        ("subgradient", "absolute", "l1", "nonnegative", 1e-3),
    ],
)
def test_the_slow_methods_converge(method, loss, penalty, constraints, tol):
    problem = combination(loss, penalty, constraints)
    result = problem.solve(data(), f"risk:{method}", tol=tol)
    assert result.status == "optimal"
    assert agrees(result, problem.solve(data(), "ipm"))


@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    st.sampled_from(list(LOSSES)),
    st.sampled_from(["l1", "ridge", "elastic"]),
    st.sampled_from(["free", "nonnegative"]),
    st.integers(0, 1000),
)
def test_more_features_than_examples(loss, penalty, constraints, seed):
    problem, values = combination(loss, penalty, constraints), data(seed, 60, 900, 0.05)
    result = problem.solve(values, "risk")
    assert result.status == "optimal"
    assert agrees(result, problem.solve(values, "ipm"))


@pytest.mark.parametrize("loss", ["squared", "logistic", "squared hinge", "poisson"])
@pytest.mark.parametrize("size", [(150, 3500, 0.1), (60, 3100, 1)])
def test_dual_coordinates_on_a_smooth_loss_agree_with_newton(loss, size, monkeypatch):
    problem, values = combination(loss, "ridge"), data(0, *size)
    values["A"] = values["A"] / 10
    reference = problem.solve(values, "risk:newton")
    monkeypatch.delattr(newton, "solve")  # which would take over from a slow start
    result = problem.solve(values, "risk:cd")
    assert result.status == "optimal"
    assert agrees(result, reference)


@pytest.mark.parametrize("ridge", [1e-1, 2e-4, 1e-7])
def test_a_thin_svm_with_twin_rows_at_any_strength(ridge):
    values = data(m=1500, n=12)
    values["A"] = values["A"][np.arange(1500) % 1000]
    problem = model(f"{LOSSES['hinge']} + {ridge} * sum_squares(w)")
    result = problem.solve(values, "risk:cd")
    assert result.status == "optimal"
    assert agrees(result, problem.solve(values, "ipm"))


def test_an_svm_whose_rows_all_rest_at_limits_lets_its_intercept_settle(monkeypatch):
    problem = model(f"{LOSSES['hinge']} + sum_squares(w)")
    monkeypatch.delattr(multipliers, "solve")  # which would take over
    assert agrees(problem.solve(data(), "risk:cd"), problem.solve(data(), "ipm"))


def test_a_squared_ball_of_radius_zero_has_no_price_and_is_refused():
    with pytest.raises(Unfit, match="no room"):
        model(LOSSES["squared"], ["sum_squares(w) <= 0"]).solve(data(), "risk")


def test_the_interior_point_solvers_gap_covers_what_its_residuals_hide():
    problem, values = model(f"{LOSSES['poisson']} + sum_squares(w)"), data(0, 32, 200, 1)
    values["A"] = values["A"][np.zeros(32, int)]
    exact, reference = problem.solve(values, "risk", tol=1e-12), problem.solve(values, "ipm")
    assert reference.objective - exact.objective <= 1.001 * reference.gap  # to first order


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("penalty", ["l1", "groups"])
def test_an_intercept_centres_the_features(loss, penalty):
    problem, values = combination(loss, penalty), data(1, 50, 300, 1)
    shifted = {**values, "A": values["A"].toarray() + 20, "target": values["target"] + 1e4}
    result = problem.solve(shifted, "risk:cd", max_iter=20)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(problem.solve(values, "ipm").objective, rel=2e-6)


def test_a_feature_that_is_never_seen_follows_its_cost():
    problem = model(f"{LOSSES['squared']} - 0.1 * sum(w)", ["0 <= w <= 1"])
    values = data(1, 30, 40, 0.05)
    result = problem.solve(values, "risk:cd")
    assert (result["w"][values["A"].count_nonzero(axis=0) == 0] == 1).all()
    assert agrees(result, problem.solve(values, "ipm"))


def test_a_lasso_with_orthonormal_columns_is_a_soft_threshold_with_exact_zeros():
    values = data(m=500, n=450)
    values["A"] = np.linalg.qr(values["A"].toarray())[0]
    result = model("sum_squares(A * w - target) / 2 + norm(w, 1)").solve(values, "risk:cd")
    pull = values["target"] @ values["A"]
    expected = np.sign(pull) * np.maximum(np.abs(pull) - 1, 0)
    assert result["w"] == pytest.approx(expected, abs=1e-9)
    assert np.array_equal(result["w"] == 0, expected == 0)


@pytest.mark.parametrize(
    ("method", "penalty", "constraints"),
    [
        ("newton", "sum_squares(W)", ["sum(c) == 0"]),
        ("lbfgs", "sum_squares(W)", []),
        ("sgd", "sum_squares(W)", []),
        ("cd", "sum(abs(W))", []),
        ("cd", "sum(norm(W, dim = 2))", []),
        ("gradient", "sum(norm(W, dim = 2))", []),
    ],
)
@pytest.mark.parametrize("size", [(60, 6, 0.7), (30, 120, 0.05)])
def test_softmax(method, penalty, constraints, size):
    declarations = "var W[n, 3]\nvar c[3]\nlet Z = A * W + ones(m) * c'"
    chosen = "sum(Z[i, 1 + mod(count[i], 3)] for i in 1..m)"
    objective = f"sum(log_sum_exp(Z, dim = 2)) - {chosen} + {penalty}"
    problem, values = model(objective, constraints, declarations), data(0, *size)
    result = problem.solve(values, f"risk:{method}")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(problem.solve(values, "ipm").objective, rel=1e-6)


@pytest.mark.parametrize("n", [6, 3500])
def test_newton_finds_the_most_even_distribution_from_an_infeasible_start(n):
    values = data(m=2, n=n)
    values["weight"] = np.arange(n) % 2
    problem = model("-sum(entr(w))", ["sum(w) == 1", "weight' * w == 0.8"])
    result = problem.solve(values, "risk:newton")
    assert result.status == "optimal"
    assert result["w"] == pytest.approx(np.where(values["weight"], 1.6, 0.4) / n, rel=1e-4)


def test_multipliers_are_those_of_the_interior_point_solver():
    problem = model(LOSSES["logistic"], ["ball: norm(w, 1) <= 0.7", "floor: w >= -0.05"])
    ours, reference = (problem.solve(data(), name, tol=1e-9) for name in ("risk", "ipm"))
    for name in ("ball", "floor"):
        assert ours.multiplier(name) == pytest.approx(reference.multiplier(name), abs=1e-6)
    assert ours.multiplier("ball") > 0.01


def test_a_seed_and_one_thread_repeat_exactly():
    problem = combination("hinge", "ridge")
    first, again, other = (
        problem.solve(data(), "risk:sgd", seed=seed, threads=1, max_iter=3)["w"]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_threads_that_share_a_model_converge():
    problem, values = combination("logistic", "ridge"), data(m=2000, n=300, density=0.05)
    result = problem.solve(values, "risk:sgd", threads=2)
    assert result.status == "optimal"
    assert agrees(result, problem.solve(values, "risk:newton"))


def test_a_method_that_stops_at_its_own_limit_gives_a_true_bound():
    problem = combination("absolute", "none")
    result, optimum = problem.solve(data(), "risk:sgd"), problem.solve(data(), "ipm").objective
    assert result.status == "limit"
    assert result.dual_objective <= optimum <= result.objective <= 1.01 * optimum


@pytest.mark.parametrize(
    ("method", "parts", "reason"),
    [
        ("newton", ("hinge", "ridge"), "needs a smooth loss"),
        ("lbfgs", ("squared", "l1"), "needs a smooth penalty"),
        ("cd", ("squared", "none", "simplex"), r"no simplex.*these fit: gradient"),
        ("", ("squared", "l1", "equations"), "only newton takes equations"),
    ],
)
def test_a_method_that_does_not_fit_says_why(method, parts, reason):
    with pytest.raises(Unfit, match=reason):
        combination(*parts).solve(data(), f"risk:{method}")
