"""Keeps the garbage collector from searching what is still being built."""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 20_000
_AGEINGS_A_ROUND = 4

_ageings: Counter[int] = Counter()  # by the number of full collections before them


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees and modules hold no garbage, and searching them can double the time to build them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # A full search that the imports have made due takes longer than most solves.
            new, _, rounds = gc.get_count()
            if new > _MANY_OBJECTS or rounds >= gc.get_threshold()[2]:
                _age_unsearched()
            gc.enable()


def _age_unsearched() -> None:
    """Moves every object to the oldest generation, which spares the new ones two searches.

    Objects aged so do not bring the next full collection nearer, so this is done only a few times
    between two of those.
    """
    this_round = gc.get_stats()[-1]["collections"]
    if _ageings[this_round] < _AGEINGS_A_ROUND and not gc.get_freeze_count():
        _ageings[this_round] += 1
        gc.freeze()
        gc.unfreeze()
