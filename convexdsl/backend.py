"""The seam between the compiler and the solvers.

A backend is a class registered under the entry-point group `convexdsl.backends`. It never states a
status: it offers points and certificates to a referee, who has the last word.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

from convexdsl.program import Floats, Program
from convexdsl.settings import Settings

if TYPE_CHECKING:
    from convexdsl.checking.findings import Remainder

T = TypeVar("T")


class Unsupported(Exception):
    """The backend does not take this program; the message says why."""


@dataclass(frozen=True)
class Progress:
    """A backend's own view of one iteration, for the log. Objectives are the program's."""

    objective: float
    dual_objective: float
    primal_residual: float
    dual_residual: float
    step: float
    seconds: float = 0.0  # since the solve began; the log fills it in


class Referee(Protocol):
    """Checks what a backend offers, keeps the best of it, and watches the limits.

    Each `offer` returns whether it was accepted. Signs are those of `convexdsl.program`. In an
    integer program points are rounded first, and multipliers are those with the integers fixed.
    """

    @property
    def settings(self) -> Settings: ...

    def offer_solution(self, x: Floats, y: Floats) -> bool:
        """An optimal point with its multipliers. If refused, it may still be the best so far."""

    def offer_with_remainder(self, x: Floats, y: Floats, rest: "Remainder") -> bool:
        """The same, with the checker's sums over rows that a cluster's workers hold."""

    def offer_farkas(self, y: Floats) -> bool:
        """Multipliers that combine the rows into one that no x within the bounds satisfies."""

    def offer_ray(self, direction: Floats) -> bool:
        """A feasible direction of endless descent. `unbounded` also needs `offer_feasible`."""

    def offer_feasible(self, x: Floats) -> bool:
        """A point that satisfies the constraints."""

    def offer_bound(self, bound: float) -> bool:
        """For an integer program, the search's bound on every plan: infinite if there is none.

        It is taken on trust unless a plan contradicts it. Returns whether that settles the problem.
        """

    def count(self, iterations: int = 1, progress: Progress | None = None) -> None:
        """Records iterations done, or nodes of a search."""

    def must_stop(self) -> bool:
        """Whether a limit is reached. The backend then offers its best point and returns."""

    def reach_limit(self) -> None:
        """Says that the backend's own limit on iterations is reached."""

    def shield(self, work: Callable[[], T]) -> T:
        """Does work with long compiled calls where Ctrl-C and the time limit need not wait for it.

        The whole solve of any but a small program is shielded, at about a millisecond. A backend
        that shields its own long calls raises that size in an attribute `long_calls_from`.
        """

    def if_cut_off(self, offer: Callable[[], object]) -> None:
        """Leaves a way to offer the best point, for when Ctrl-C or the time limit cannot wait.

        It may be called from another thread, while this one is in a compiled call.
        """

    def iterations_left(self) -> float:
        """Infinite without a limit."""

    def seconds_left(self) -> float:
        """Infinite without a time limit."""

    def withdraw(self, reason: str) -> None:
        """Takes back the accepted point, which the backend has grounds to distrust. It is still
        reported, as `inaccurate` and with this warning, unless a later one is accepted."""

    def warn(self, message: str) -> None:
        """Adds a line to the result's warnings."""


class Backend(Protocol):
    """Constructed with the text after the colon in `--backend NAME:VARIANT`, or with ""."""

    accepts: str  # a line for `convexdsl backends`

    def __init__(self, variant: str) -> None: ...

    def solve(self, program: Program, referee: Referee) -> None:
        """Works until an offer settles the problem, a limit is reached, or it gives up."""


@dataclass(frozen=True)
class Reformulation:
    """An equivalent program, with the way back to the one that it came from."""

    program: Program
    solution: Callable[[Floats, Floats], tuple[Floats, Floats]]  # (x, y) to the original's
    farkas: Callable[[Floats], Floats]
    ray: Callable[[Floats], Floats]

    @staticmethod
    def identity(program: Program) -> "Reformulation":
        return Reformulation(program, lambda x, y: (x, y), lambda y: y, lambda ray: ray)

    def then(self, inner: "Reformulation") -> "Reformulation":
        """This one followed by `inner`, which reformulates this one's program."""
        return Reformulation(
            inner.program,
            solution=lambda x, y: self.solution(*inner.solution(x, y)),
            farkas=lambda y: self.farkas(inner.farkas(y)),
            ray=lambda direction: self.ray(inner.ray(direction)),
        )
