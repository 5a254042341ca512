"""Solves on a real cluster, against the same solves in one process."""

import os
import pickle
import signal
import socket

import numpy as np
import pytest

import convexdsl
from convexdsl.data import shards
from convexdsl.errors import ModelError
from tests.cluster.sharding import DATA, WEIGHT, sharded
from tests.risk.learning import LOSSES, PENALTIES, SETS, model

LOGISTIC = f"{LOSSES['logistic']} + {PENALTIES['ridge']}"
LIBSVM = """
param X = load("part-*.libsvm").features
param y = load("part-*.libsvm").labels
param lambda = 0.1
var w[size(X, 2)]
minimize sum_squares(X * w - y) / len(y) + lambda * sum_squares(w)
"""


def assert_matches(result, objective, constraints=(), declarations=""):
    alone = model(objective, constraints, declarations).solve(DATA, "ipm", tol=1e-9)
    assert result.status == "optimal"
    assert result.problem_class == alone.problem_class
    assert result.objective == pytest.approx(alone.objective, rel=1e-6)
    assert result.dual_objective == pytest.approx(alone.objective, rel=1e-6)
    assert result["w"] == pytest.approx(alone["w"], abs=3e-3)
    return alone


def test_every_port_is_on_the_loopback_interface(client):
    import psutil

    pids = [os.getpid(), *client.run(os.getpid).values()]
    ports = [port for pid in pids for port in psutil.Process(pid).net_connections()]
    assert {port.laddr.ip for port in ports if port.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("method", ["newton", "lbfgs", "gradient", "bundle", "sgd"])
def test_each_method_on_data_that_is_sent(client, method):
    assert_matches(model(LOGISTIC).solve(DATA, f"risk:{method}", client=client), LOGISTIC)


def test_no_data_travels_between_workers(client, tmp_path):
    def transfers():
        counts = client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)
        return sum(counts.values())

    before = transfers()
    assert_matches(sharded(tmp_path, LOGISTIC).solve(WEIGHT, "risk:lbfgs", client=client), LOGISTIC)
    assert transfers() - before <= 1  # the model, which both compile


def test_two_losses_are_split_and_put_back_in_order(client):
    objective = f"{LOGISTIC} + {LOSSES['huber']} + sum_squares(w[1] + w[2] - 1)"
    assert_matches(model(objective).solve(DATA, client=client), objective)


@pytest.mark.parametrize(
    ("loss", "penalty", "within"),
    [
        ("poisson", PENALTIES["ridge"], "free"),
        ("hinge", PENALTIES["ridge"], "free"),
        ("squared", PENALTIES["groups"], "free"),
        ("huber", "0", "simplex"),
        ("squared", "sum(huber(w - weight)) / 10", "equations"),
    ],
)
def test_shards_that_only_the_workers_read(client, tmp_path, monkeypatch, loss, penalty, within):
    monkeypatch.setattr(shards, "read_shards", lambda *_: pytest.fail("the client read a shard"))
    objective = f"{LOSSES[loss]} + {penalty}"
    result = sharded(tmp_path, objective, SETS[within]).solve(WEIGHT, client=client)
    alone = assert_matches(result, objective, SETS[within])
    assert result.warnings == ("not reported, since the rows stay on the workers: z",)
    for name, priced in alone.answer.constraints.items():
        found = result.answer.constraints[name].multiplier.array
        assert found == pytest.approx(priced.multiplier.array, abs=3e-3)


def test_the_part_of_some_shards_can_move_between_workers(client, tmp_path, monkeypatch):
    from convexdsl_risk.cluster.spread import SpreadRisk

    begin = SpreadRisk.__init__

    def begin_with_copies(risk, cluster, parts):
        packed = [cluster.submit(pickle.dumps, part) for part in parts]
        begin(risk, cluster, [cluster.submit(pickle.loads, part) for part in packed])

    monkeypatch.setattr(SpreadRisk, "__init__", begin_with_copies)
    objective = "sum(square(z - target) + abs(w[1]))"
    assert_matches(sharded(tmp_path, objective).solve(WEIGHT, client=client), objective)


def test_a_solve_that_stops_short_has_its_true_gap(client, tmp_path):
    objective = f"{LOSSES['hinge']} + {PENALTIES['ridge']} + 0.1 * b^2"
    result = sharded(tmp_path, objective).solve(WEIGHT, "risk:sgd", max_iter=3, client=client)
    w, b = result["w"], result["b"]
    value = np.maximum(0, 1 - DATA["label"] * (DATA["A"] @ w + b)).mean() + 0.1 * (w @ w + b * b)
    assert result.status == "limit"
    assert result.objective == pytest.approx(value)
    assert result.dual_objective < model(objective).solve(DATA).objective < result.objective


def test_rows_that_meet_each_other_are_read_here(client, tmp_path):
    objective = "sum_squares(z - target + mean(target)) / m"
    result = sharded(tmp_path, objective).solve(WEIGHT, client=client)
    assert_matches(result, objective)
    assert "read by this process" in result.warnings[0]


def test_a_sweep_over_libsvm_shards_from_the_command_line(client, command, write):
    write("1 1:1\n2 1:1 2:2\n", "part-1.libsvm")
    write("3 3:1\n-1 2:1 3:2\n", "part-2.libsvm")
    line = "sweep", write(LIBSVM), "lambda=0.1,1", "--json"
    points = command(*line, "--scheduler", client.scheduler.address).json
    features, labels = np.array([[1, 0, 0], [1, 2, 0], [0, 0, 1], [0, 1, 2]]), [1, 2, 3, -1]
    for point, weight in zip(points, (0.1, 1), strict=True):
        w = np.linalg.solve(features.T @ features + 4 * weight * np.eye(3), features.T @ labels)
        assert point["objective"] == pytest.approx(
            np.mean((features @ w - labels) ** 2) + weight * w @ w
        )


def test_a_sweep_gives_its_points_to_the_workers(client, monkeypatch):
    monkeypatch.setattr("convexdsl.api.solving.solve", lambda *_: pytest.fail("solved here"))
    plan = convexdsl.parse("param c nonneg\nvar x >= c\nminimize 2 * x")
    results = list(plan.sweep({"c": [*range(10), -1]}, client=client))
    assert [result.objective for result in results[:10]] == pytest.approx(range(0, 20, 2), abs=1e-6)
    assert results[10].status == "error"


def test_a_worker_whose_shards_have_no_rows_is_left_out(client, tmp_path):
    np.save(tmp_path / "part-1.npy", np.ones((3, 1)))
    np.save(tmp_path / "part-2.npy", np.ones((0, 1)))
    text = 'param X[m, n] = load("part-*.npy")\nvar w[n]\nminimize sum_squares(X * w - 1) + w\' * w'
    result = convexdsl.parse(text, str(tmp_path / "model.cvx")).solve(client=client)
    assert result.objective == pytest.approx(3 / 4)


def test_a_malformed_shard_is_named_with_its_line(client, command, write):
    write("1 1:1\n", "part-1.libsvm")
    write("3 3:1\n-1 2:oops\n", "part-2.libsvm")
    finished = command("solve", write(LIBSVM), "--scheduler", client.scheduler.address)
    assert finished.code != 0
    assert "part-2.libsvm:2" in finished.err
    assert "oops" in finished.err


def test_an_unreachable_scheduler(client, monkeypatch):
    monkeypatch.setattr("convexdsl.cluster.connection._CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # and never listens
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ModelError, match=f"cannot reach a scheduler at {address}"):
            model(LOGISTIC).solve(DATA, scheduler=address)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"backend": "ipm"}, "does not run on a cluster"),
        ({"backend": "risk:cd"}, "in one process"),
        ({"workers": 2}, "only one of"),
        ({"workers": 0, "client": None}, "a count from 1"),
        ({"client": 3}, "a Dask Client"),
    ],
)
def test_refusals(client, keywords, message):
    with pytest.raises(ModelError, match=message):
        model(LOGISTIC).solve(DATA, **{"client": client} | keywords)


@pytest.mark.parametrize("from_files", [False, True])
def test_a_worker_that_is_killed_changes_nothing(client, tmp_path, monkeypatch, from_files):
    from convexdsl_risk.cluster.spread import SpreadRisk

    blend, blends = SpreadRisk.blend, []

    def blend_after_a_death(risk, slopes, weights):
        blends.append(None)
        if len(blends) == 4:
            (holder, *_) = client.who_has(slopes[0].futures[:1])[slopes[0].futures[0].key]
            os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        return blend(risk, slopes, weights)

    client.wait_for_workers(2, timeout=60)
    monkeypatch.setattr(SpreadRisk, "blend", blend_after_a_death)
    problem = (sharded(tmp_path, LOGISTIC), WEIGHT) if from_files else (model(LOGISTIC), DATA)
    assert_matches(problem[0].solve(problem[1], "risk:bundle", client=client), LOGISTIC)
    assert len(blends) > 4
