"""Sweeps of a model whose answer is soft thresholding."""

import csv
import multiprocessing
from xml.etree import ElementTree

import numpy as np
import pytest

import convexdsl
from convexdsl.api import stages, sweeping

SHRINK = """
param w nonneg = 1
param cap = 10
var x[2] >= 0
let size = norm(x, 1)
let misfit = sum_squares(x - [3, 1]) / 2
minimize misfit + w * size
subject to
  budget: sum(x) <= cap
"""


def shrunk(w):
    return np.maximum(np.array([3, 1]) - w, 0)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0.5,2,1/4", [0.5, 2, 0.25]),
        ("geom:0.1:10:3", [0.1, 1, 10]),
        ("lin:0:0.3:4", [0, 0.1, 0.2, 0.3]),
    ],
)
def test_values(command, write, text, values):
    points = command("sweep", write(SHRINK), f"w={text}", "--json").json
    assert [point["parameters"] for point in points] == [{"w": w} for w in values]
    for point, w in zip(points, values, strict=True):
        np.testing.assert_allclose(point["variables"]["x"], shrunk(w), atol=1e-6)


def test_a_grid_goes_on_past_failures(command, write):
    finished = command("sweep", write(SHRINK), "w=-1,2", "cap=-1,9", "--json")
    assert [p["status"] for p in finished.json] == ["error", "error", "infeasible", "optimal"]
    assert finished.json[2]["conflict"] == ["budget", "x.lower[1]", "x.lower[2]"]
    assert finished.code == 0
    assert "at w=-1, cap=-1" in finished.err


def test_table_and_files(command, write):
    arguments = ["sweep", write(SHRINK), "cap=-1,1,9", "--show", "x,budget"]
    lines = [line.split() for line in command(*arguments, "-o", "out.csv").out.splitlines()]
    assert lines[0] == ["cap", "status", "objective", "x[1]", "x[2]", "budget"]
    assert lines[1:3] == [["-1", "infeasible", *"----"], ["1", "optimal", "3.5", "1", "0", "-1"]]
    with open("out.csv", newline="") as stream:
        assert [row["x[2]"] for row in csv.DictReader(stream)] == ["", "0.0", "0.0"]
    command(*arguments, "-o", "out.npz")
    np.testing.assert_allclose(np.load("out.npz")["x"], [[np.nan] * 2, [1, 0], [2, 0]], atol=1e-6)


@pytest.mark.parametrize(("show", "across", "lines"), [("x", "w", 2), ("size,misfit", "size", 1)])
def test_plot(command, write, show, across, lines):
    command("sweep", write(SHRINK), "w=geom:0.1:4:6", "--show", show, "--plot", "a.svg")
    svg = ElementTree.parse("a.svg").getroot()
    assert across in [text.text for text in svg.findall("{*}text")]
    assert len(svg.findall("{*}g")) == lines


def test_workers_give_the_same_results_and_convexity_is_proved_once(monkeypatch):
    proofs, certify = [], stages.certify
    monkeypatch.setattr(stages, "certify", lambda *given: proofs.append(1) or certify(*given))
    model, weights = convexdsl.parse(SHRINK), np.linspace(0.1, 4, 8)
    alone = model.sweep({"w": weights}, threads=1).frame()
    assert len(proofs) == 1
    monkeypatch.setattr(sweeping, "_WORTH_WORKERS", 0)
    others = set(multiprocessing.active_children())
    spread = model.sweep({"w": weights}).frame()
    for frame in (alone, spread):
        np.testing.assert_allclose(frame[["x[1]", "x[2]"]], list(map(shrunk, weights)), atol=1e-6)
    assert set(multiprocessing.active_children()) <= others


def test_the_time_limit_is_for_all_points(command, write):
    finished = command("sweep", write(SHRINK), "w=1,2", "--time-limit", 0, "--json")
    assert (finished.code, [point["status"] for point in finished.json]) == (5, ["limit"] * 2)


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ("w", "NAME=VALUES"),
        ("v=1,2", "no parameter"),
        ("w=geom:0:1:5", "not be zero"),
        ("w=lin:0:1", "cannot read"),
        ("w=log:1:2:3", "cannot read"),
        ("w=lin:0:1:2.5", "whole number"),
        ("w=lin:0:1:1e12", "1,000,000 points"),
        ("w=-1,-2", "nonneg"),
    ],
)
def test_bad_grids(command, write, grid, words):
    finished = command("sweep", write(SHRINK), grid)
    assert (finished.code, finished.out) == (2, "")
    assert words in finished.err
