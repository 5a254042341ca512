"""Pivoting on the twice-stored matrix, against Gaussian elimination on a dense one."""

import numpy as np
import pytest

from convexdsl_ipm.presolve.layout import lay_out
from convexdsl_ipm.presolve.workspace import Workspace
from tests.programs import INF, build


def stored(lines):
    """The symmetric matrix of all lines, from each line's own entries."""
    found = np.zeros((len(lines.size), len(lines.size)))
    for line in np.flatnonzero(lines.size >= 0):
        own = slice(lines.start[line], lines.end[line])
        crossing, values = lines.crossing[own], lines.value[own]
        counts = lines.size[crossing] >= 0
        assert (np.diff(crossing) > 0).all()
        assert counts.sum() == lines.size[line] == np.count_nonzero(values[counts])
        found[line, crossing[counts]] = values[counts]
    return found


@pytest.mark.parametrize("seed", range(12))
def test_both_copies_follow_the_pivots_until_room_runs_out(seed):
    rng = np.random.default_rng(seed)
    m, n = 70, 80
    dense = rng.choice([-1.0, 1, 2], (m, n)) * (rng.random((m, n)) < rng.uniform(0.02, 0.1))
    dense[0], dense[:, 0] = rng.choice([0, 0.25], n, p=[0.1, 0.9]), 0.25  # long lines
    lines = lay_out(build(np.zeros(n), [(0, row, 0) for row in dense], lower=-INF))
    work = Workspace(lines)
    for _ in range(30):
        i, j = np.unravel_index((np.abs(dense) * rng.uniform(0.5, 1, (m, n))).argmax(), (m, n))
        pivot = stored(lines)[j, n + i]
        if pivot and work.substitute(n + i, j, pivot, 0, -INF, INF):
            dense -= np.outer(dense[:, j], dense[i]) / dense[i, j]
            dense[i], dense[:, j] = 0, 0
        found = stored(lines)
        assert np.array_equal(found, found.T)
        assert np.allclose(found[n:, :n], dense, atol=1e-9)
    assert (lines.size < 0).sum() >= 10
