"""A program as a problem whose risk is on the workers, and the way from there to the checker."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from convexdsl.backend import Referee, Unsupported
from convexdsl.checking.findings import Remainder
from convexdsl.checking.remainders import combined, remainder_of
from convexdsl.cluster.connection import Cluster
from convexdsl.cluster.shards import Shards
from convexdsl.program import Program
from convexdsl_risk.cluster.part import Part, divided, task
from convexdsl_risk.cluster.spread import Held, SpreadRisk
from convexdsl_risk.monitor import Offer
from convexdsl_risk.problem import Bound, Problem
from convexdsl_risk.regulariser import Penalty, Regulariser
from convexdsl_risk.risk import Evaluation
from convexdsl_risk.shape import Shape, recognise, recognise_summand


def on_cluster(program: Program, cluster: Cluster, referee: Referee) -> tuple[Shape, Offer]:
    if shards := referee.settings.shards:
        return _sharded(program, cluster, shards, referee)
    return _sent(program, cluster, referee)


def _sent(program: Program, cluster: Cluster, referee: Referee) -> tuple[Shape, Offer]:
    """Splits data that this process holds, and goes on to check the answers here."""
    shape, workers = recognise(program), cluster.workers()
    parts, order = divided(shape.reading.risk, len(workers))
    risk = SpreadRisk(cluster, list(map(cluster.send, parts, workers)))

    def offer(bound: Bound) -> bool:
        slopes = np.empty(len(order))
        slopes[order] = risk.fetch(bound.at.slopes)
        return referee.offer_solution(*shape.answer(bound, slopes))

    shape.reading.problem = replace(shape.problem, risk=risk)
    return shape, offer


def _sharded(
    program: Program, cluster: Cluster, shards: Shards, referee: Referee
) -> tuple[Shape, Offer]:
    """The program has the terms without rows, and those on the workers have the others."""
    shape = recognise_summand(program, shards.width)
    own = shape.reading.risk
    parts = [cluster.submit(_Summand, future, shards.width) for future in shards.programs]
    # A penalty that is no regulariser, such as norm(w - w0, 1), is a loss without examples.
    beside = [cluster.send(Part(own))] if own.design.height else []
    risk = SpreadRisk(cluster, [*parts, *beside])
    problem = replace(shape.problem, risk=risk)
    for extra in cluster.gather([cluster.submit(_Summand.extra, part) for part in parts]):
        problem = extra.added_to(problem)
    shape.reading.problem, tol = problem, referee.settings.tol

    def offer(bound: Bound) -> bool:
        held = bound.at.slopes
        # The checker moves a point into its bounds, and every summand must see the same one.
        w = problem.regulariser.clip(bound.at.w)
        plain = replace(bound, at=replace(bound.at, w=w, slopes=None))
        checks = [
            cluster.submit(_Summand.remainder, part, problem.regulariser, plain, at, tol)
            for part, at in zip(parts, held.futures, strict=False)
        ]
        slopes = risk.fetch(Held(held.futures[len(parts) :])) if beside else np.zeros(0)
        x, y = shape.answer(plain, slopes)
        return referee.offer_with_remainder(x, y, combined(cluster.gather(checks)))

    return shape, offer


@dataclass(frozen=True, eq=False)
class _Extra:
    """What some rows add beside their losses, such as the linear term of a Poisson model."""

    penalty: Penalty
    constant: float
    quadratic: csr_array | None

    def added_to(self, problem: Problem) -> Problem:
        penalty = problem.regulariser.penalty
        added = penalty.plus(1.0, replace(self.penalty, group=np.zeros(len(penalty.group))))
        forms = [form for form in (problem.quadratic, self.quadratic) if form is not None]
        return replace(
            problem,
            regulariser=replace(problem.regulariser, penalty=added),
            constant=problem.constant + self.constant,
            quadratic=sum(forms[1:], forms[0]) if forms else None,
        )


class _Summand(Part):
    """The part that a worker reads from the program of its own shards."""

    @np.errstate(all="ignore")
    def __init__(self, program: Program, width: int) -> None:
        self._program, self._shape = program, recognise_summand(program, width)
        if program.linear_rows or self._shape.problem.regulariser.penalty.groups:
            raise Unsupported("the shards' rows make constraints or group norms, not only losses")
        super().__init__(self._shape.reading.risk)

    def __reduce__(self) -> tuple[type, tuple[Program, int]]:
        """Dask may move it to another worker, and a shape has compiled parts that can't be sent."""
        return _Summand, (self._program, self._shape.problem.width)

    def extra(self) -> _Extra:
        problem = self._shape.problem
        return _Extra(problem.regulariser.penalty, problem.constant, problem.quadratic)

    @task
    def remainder(
        self, regulariser: Regulariser, bound: Bound, at: Evaluation, tol: float
    ) -> Remainder:
        """The checker's sums over these rows. The regulariser is that of the whole problem."""
        reading = copy(self._shape.reading)
        reading.problem = replace(reading.problem, regulariser=regulariser)
        x, y = replace(self._shape, reading=reading).answer(bound, at.slopes)
        return remainder_of(self._program, x, y, len(bound.at.w), tol)
