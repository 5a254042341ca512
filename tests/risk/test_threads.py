"""Passes that are divided among threads, against NumPy and against one thread."""

import threading

import numpy as np
import pytest
from scipy.sparse import csr_array

from convexdsl import cores
from convexdsl_risk.columns import Columns, ColumnStore
from convexdsl_risk.design import design_of
from tests.risk.learning import LOSSES, PENALTIES, agrees, data, model


@pytest.fixture
def three_cores(monkeypatch):
    """On which the least work is worth sharing."""
    monkeypatch.setattr(cores, "usable_threads", lambda most: most or 3)
    monkeypatch.setattr(cores, "_VISITS_A_THREAD", 1)


@pytest.mark.usefixtures("three_cores")
@pytest.mark.parametrize("density", [0.1, 0.6, 1])
def test_products_copies_and_gram_matrices_in_bands(density):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(401, 40)) * (random.random((401, 40)) < density)
    w, u, kept = random.normal(size=40), random.random(401), np.arange(1, 40, 3)
    gram = matrix.T * u @ matrix
    with cores.using_threads(None):
        design = design_of(csr_array(matrix))
        assert len(design.bands()) == 3
        assert design.product(w) == pytest.approx(matrix @ w)
        assert design.pull(u) == pytest.approx(u @ matrix)
        assert design.curve(u, w) == pytest.approx(gram @ w)
        assert design.column_squares(u) == pytest.approx(gram.diagonal())
        part = Columns(ColumnStore(design), kept)
        assert np.array_equal(part.transposed.matrix().toarray(), matrix[:, kept].T)
        assert part.gram(u) == pytest.approx(gram[np.ix_(kept, kept)])
        known = gram[np.ix_(kept[2:], kept[2:])]
        assert part.gram_from(u, kept[2:], known) == pytest.approx(gram[np.ix_(kept, kept)])


@pytest.mark.usefixtures("three_cores")
@pytest.mark.parametrize(
    ("loss", "penalty"), [("squared", "l1"), ("logistic", "elastic"), ("hinge", "ridge")]
)
def test_a_solve_repeats_exactly_and_leaves_no_thread_behind(loss, penalty):
    problem, values = model(f"{LOSSES[loss]} + {PENALTIES[penalty]}"), data(0, 400, 150, 0.3)
    before = set(threading.enumerate())
    first, again = problem.solve(values, "risk"), problem.solve(values, "risk")
    assert set(threading.enumerate()) <= before
    assert np.array_equal(first["w"], again["w"])
    assert agrees(first, problem.solve(values, "risk", threads=1))


def test_a_job_that_no_thread_has_begun_falls_to_the_caller():
    crew, begun, free = cores.Crew(2), threading.Event(), threading.Event()
    busy = threading.Thread(
        target=crew.run, args=[[begun.wait, lambda: begun.set() or free.wait()]]
    )
    busy.start()
    begun.wait()
    assert crew.run([threading.get_ident] * 2) == [threading.get_ident()] * 2
    free.set()
    busy.join()
    crew.disband()


def test_a_failure_waits_for_the_other_jobs():
    crew, begun, finished = cores.Crew(2), threading.Event(), []

    def slow():
        begun.set()
        threading.Event().wait(0.05)
        finished.append(True)

    with pytest.raises(ZeroDivisionError):
        crew.run([lambda: begun.wait() / 0, slow])
    assert finished
    crew.disband()
