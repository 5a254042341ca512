"""Which entries of a certificate are no larger than its errors.

Any exact solution of the homogeneous equations, such as (1, 1) for x₁ - x₂ = 0, has large terms and
no margin. Added to a speck that has a margin and breaks the equations, it would hide the break.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from convexdsl.program import Floats, Integers

_ROUNDS = 8
_COMPARABLE = 3.0


class Sums(NamedTuple):
    """Term k is entries[k]·vector[sources[k]], and goes into the sum targets[k]."""

    entries: Floats
    sources: Integers
    targets: Integers
    errors: Floats  # of each sum


def specks(vector: Floats, groups: Sequence[Sums]) -> NDArray[np.bool_]:
    """Those whose term in some sum is comparable with its error, or with other specks' terms."""
    found = np.zeros(len(vector), bool)
    terms = [np.abs(sums.entries * vector[sums.sources]) for sums in groups]
    for _ in range(_ROUNDS):
        before = np.count_nonzero(found)
        for sums, sizes in zip(groups, terms, strict=True):
            noise = np.bincount(sums.targets, sizes * found[sums.sources], len(sums.errors))
            level = _COMPARABLE * (sums.errors + noise)
            found[sums.sources[(sizes > 0) & (sizes <= level[sums.targets])]] = True
        if np.count_nonzero(found) == before:
            break
    return found
