import pytest

from convexdsl_ipm.semidefinite import decomposition


@pytest.fixture(autouse=True)
def small_blocks_may_overlap(monkeypatch):
    """So that blocks which are quick to solve still go through cliques and completion."""
    monkeypatch.setattr(decomposition, "_WORTH_OVERLAP", 0)
