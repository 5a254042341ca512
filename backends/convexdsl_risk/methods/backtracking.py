"""How far a line search backs off."""

from math import frexp

import numpy as np

from convexdsl.program import Floats


def most_halvings(move: Floats, least: int) -> int:
    """Far out a loss has next to no curvature, and Newton's move may be too long by any factor."""
    return least + max(frexp(np.abs(move).max(initial=0))[1], 0)
