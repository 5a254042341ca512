"""Iterates that may be certificates, kept until it is clear that they lead to no optimum.

Once the iterate dwarfs the program's constants, it nearly solves the equations without them. So
does the optimum of a program whose solution is merely huge, but on the way there κ collapses. A
certificate therefore waits until the constants are below rounding, or the iterate stops growing.
"""

from collections import deque
from collections.abc import Callable

from convexdsl.backend import Referee, Reformulation
from convexdsl.checking import check_farkas, check_ray
from convexdsl.program import Floats, Program
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.point import Point

# The constants and the residual, over the iterate's size. Rounding can halt one at 1e-8 on its way
# to a huge optimum in a curved cone.
_PROMISING, _CONCLUSIVE = 1e-9, 1e-14
_MOST_KEPT = 4


class Leads:
    def __init__(self) -> None:
        self._multipliers: deque[Floats] = deque(maxlen=_MOST_KEPT)
        self._directions: deque[Floats] = deque(maxlen=_MOST_KEPT)

    def note(self, m: Measures, point: Point) -> bool:
        """Returns whether this iterate is as good as one can be."""
        if not m.diverges:
            self._multipliers.clear()
            self._directions.clear()
            return False
        dual = (m.farkas_margin > 0) * m.dual_size / (1 + m.dual_residual)
        primal = (m.descent > 0) * m.primal_size / (1 + m.primal_residual)
        if dual * _PROMISING > 1:
            self._multipliers.append(point.y.copy())
        if primal * _PROMISING > 1:
            self._directions.append(point.x.copy())
        return max(primal, dual) * _CONCLUSIVE > 1

    def offer_farkas(self, way: Reformulation, referee: Referee) -> bool:
        while self._multipliers:
            y = _cleaned(check_farkas, way.program, self._multipliers.pop())
            if referee.offer_farkas(way.farkas(y)):
                return True
        return False

    def offer_ray(self, way: Reformulation, referee: Referee) -> bool:
        while self._directions:
            if referee.offer_ray(way.ray(_cleaned(check_ray, way.program, self._directions.pop()))):
                return True
        return False


def _cleaned(
    check: Callable[[Program, Floats], Floats | None], program: Program, vector: Floats
) -> Floats:
    """Noise is easier to tell from a certificate here than after postsolve has mixed it in."""
    certificate = check(program, vector)
    return vector if certificate is None else certificate
