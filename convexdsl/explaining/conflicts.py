"""Finds limits that cannot all hold, though without any one of them the rest can.

The certificate gives the first candidates, and one more solve narrows them to an extreme
certificate's. A linear conflict of any size is then proved irreducible by a single solve. Any other
is put through the deletion filter. Only the checker's verdicts are believed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from convexdsl.checking import Outcome, check_farkas
from convexdsl.checking.duals import admissible
from convexdsl.explaining.limits import Limits, Part
from convexdsl.interruption import OutOfTime
from convexdsl.lowering.joins import Indices
from convexdsl.program import Floats, Program

# Solves under the checker, and raises OutOfTime once the search has had its share.
Solve = Callable[[Program], Outcome]

_FEW = 4  # members, which are quicker to delete in turn
_NARROWINGS = 3
# Parts of a certificate, against its largest: those that may be noise, and the least that is not.
_NOISE_LEVELS = (1e-3, 1e-6, 1e-9, 1e-12, 0.0)
_CLEAR = 1e-6


@dataclass(frozen=True)
class Conflict:
    members: Indices
    uses_domain: bool
    irreducible: bool
    timed_out: bool


def find_conflict(limits: Limits, farkas: Floats | None, solve: Solve) -> Conflict:
    """The whole program must be infeasible. An integer one may have no certificate."""
    search = _Search(limits, solve)
    try:
        irreducible, timed_out = search.run(farkas), False
    except (OutOfTime, KeyboardInterrupt):
        irreducible, timed_out = False, True
    return Conflict(search.members, search.uses_domain, irreducible, timed_out)


class _Search:
    """At every moment `members` are known to conflict."""

    def __init__(self, limits: Limits, solve: Solve) -> None:
        self._limits, self._solve = limits, solve
        self._random = np.random.default_rng(0)
        self.members, self.uses_domain = limits.everything, limits.has_domain
        self._certified: tuple[Part, Floats] | None = None

    def run(self, farkas: Floats | None) -> bool:
        """Whether the members that are left were proved irreducible."""
        self._start(farkas)
        needed = np.zeros(len(self._limits.everything), bool)
        for _ in range(_NARROWINGS):
            if len(self.members) <= _FEW or not self._certified:
                break
            self._narrow(*self._certified)
            needed[self._independent(*self._certified)] = True
            if needed.any():
                break
        return self._delete(needed)

    def _start(self, farkas: Floats | None) -> None:
        """A conflict among the constraints is preferred to one with the objective's domain."""
        everything = self.members
        if farkas is not None:
            self.members = self._limits.used_by(farkas)
        elif not self.uses_domain:
            return
        if len(self.members) and self._try(self.members, with_domain=False) == "infeasible":
            return
        used, self.members = self.members, everything
        if self.uses_domain and self._try(everything, with_domain=False) != "infeasible":
            self._try(used)

    def _try(self, members: Indices, with_domain: bool | None = None) -> str:
        """The status of these members, who become the conflict if they are one."""
        with_domain = self.uses_domain if with_domain is None else with_domain
        part = self._limits.part(members, with_domain)
        if not part.program.rows:
            return "optimal"
        outcome = self._solve(part.program)
        if outcome.status == "infeasible":
            self.uses_domain = with_domain
            self._adopt(part, outcome.farkas)
        return outcome.status

    def _adopt(self, part: Part, farkas: Floats | None) -> None:
        """A certificate proves as much of the members that it uses. Crossed limits need none."""
        self.members, self._certified = part.members, None
        if farkas is not None and farkas.any():
            self.members = part.members[part.weights(farkas) > 0]
            self._certified = part, farkas

    def _narrow(self, part: Part, farkas: Floats) -> None:
        """Minimises a t by which every member is loosened, each at its own random rate.

        The multipliers then maximise the margin over certificates of unit weighted length, and
        since the weights are generic that is at one vertex.
        """
        signs = np.where(part.is_linear, np.sign(farkas[part.rows]), 1.0)
        lower, upper = part.program.row_lower.copy(), part.program.row_upper.copy()
        lower[part.rows[signs <= 0]] = -np.inf
        upper[part.rows[part.is_linear & (signs >= 0)]] = np.inf
        one_sided = replace(part.program, row_lower=lower, row_upper=upper, integer=None)
        count = len(signs)
        rates = signs * part.scales * self._random.uniform(1, 2, count)
        # In units that make the least t about 1, however narrowly the members conflict.
        rates *= admissible(part.program, farkas)[1] / part.weights(farkas).sum()
        elastic = replace(part, program=one_sided).loosened(
            np.arange(count), rates, np.zeros(count, int), np.ones(1)
        )
        y = self._solve(elastic).y
        if y is None or not y.any():
            return
        weights, tried = part.weights(y), len(self.members)
        for level in _NOISE_LEVELS:
            kept = weights > level * weights.max()
            if kept.sum() == tried or not 0 < kept.sum() < len(self.members):
                continue
            tried = kept.sum()
            if (proof := check_farkas(part.program, part.silenced(y, ~kept))) is not None:
                return self._adopt(part, proof)
            if self._try(part.members[kept]) == "infeasible":
                return

    def _independent(self, part: Part, farkas: Floats) -> Indices:
        """The members that a linear conflict is proved to need.

        If its rows but one can be given random values, they are independent. Then the certificate
        is the only combination of them that vanishes, and no conflict lacks a row that it uses.
        """
        weights = part.weights(farkas)
        members, weights = part.members[weights > 0], weights[weights > 0]
        rest = self._limits.part(np.delete(members, weights.argmax()), self.uses_domain).program
        whole = self._limits.part(members, self.uses_domain).program
        definitions = slice(len(members), None)
        if (
            whole.sets
            or whole.integer is not None
            or not 0 < rest.rows <= rest.columns
            or (whole.row_lower[definitions] != whole.row_upper[definitions]).any()
        ):
            return members[:0]
        values = abs(rest.matrix).sum(axis=1) * self._random.normal(size=rest.rows)
        if self._solve(replace(rest, row_lower=values, row_upper=values)).status != "optimal":
            return members[:0]
        return members[weights >= _CLEAR * weights.max()]

    def _delete(self, needed: np.ndarray) -> bool:
        """Tries without the lightest doubtful member, or a run of them while that works."""
        undecided, run = np.zeros_like(needed), 1
        weights = np.zeros(len(needed))
        if self._certified:
            part, farkas = self._certified
            weights[part.members] = part.weights(farkas)
        while len(doubtful := self.members[~(needed | undecided)[self.members]]):
            gone = doubtful[np.argsort(-weights[doubtful], kind="stable")[-run:]]
            status = self._try(np.setdiff1d(self.members, gone, assume_unique=True))
            if status == "infeasible":
                run = 2 * len(gone)
            elif len(gone) > 1:
                run = len(gone) // 2
            else:
                (needed if status == "optimal" else undecided)[gone] = True
        return not undecided[self.members].any()
