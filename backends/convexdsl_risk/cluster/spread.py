"""A risk whose examples are on the workers: each question is mapped over them, and summed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from convexdsl.cluster.connection import Cluster, Future
from convexdsl.program import Floats
from convexdsl_risk.cluster.part import Part, model_of, slopes_of
from convexdsl_risk.passes import Plan
from convexdsl_risk.risk import Evaluation, Traits


@dataclass(frozen=True, eq=False)
class Held:
    """Slopes that stay on the workers, in an Evaluation for each part."""

    futures: list[Future]
    conjugate: float | None = None  # at a scale of 1


class SpreadRisk:
    """Sums are in the parts' order, so the result doesn't depend on who computed them."""

    def __init__(self, cluster: Cluster, parts: Sequence[Future]) -> None:
        self._cluster, self._parts = cluster, parts
        self._latest: Evaluation | None = None
        each = self.ask(Part.traits)
        self.traits = Traits(
            examples=sum(traits.examples for traits in each),
            entries=sum(traits.entries for traits in each),
            smooth=all(traits.smooth for traits in each),
            floored=all(traits.floored for traits in each),
            hessian_cost=sum(traits.hessian_cost for traits in each),
        )
        self._shares = [traits.examples / max(self.traits.examples, 1) for traits in each]

    def evaluate(self, w: Floats) -> Evaluation:
        if self._latest is None or w is not self._latest.w:
            self._latest = self._summed(w, self._map(Part.evaluate, w))
        return self._latest

    def admits(self, w: Floats) -> bool:
        at = self.evaluate(w)
        return bool(np.isfinite(at.value + at.gradient.sum()))

    def hessian(self, w: Floats) -> Floats:
        return reduce(np.add, self.ask(Part.about_hessian, "hessian", w))

    def hessian_diagonal(self, w: Floats) -> Floats:
        return reduce(np.add, self.ask(Part.about_hessian, "hessian_diagonal", w))

    def hessian_product(self, w: Floats, direction: Floats) -> Floats:
        return reduce(np.add, self.ask(Part.about_hessian, "hessian_product", w, direction))

    def blend(self, slopes: Sequence[Held], weights: Iterable[float]) -> Held:
        return Held(self._map(Part.blend, np.fromiter(weights, float), *slopes))

    def conjugate(self, slopes: Held, scale: float) -> float:
        if scale == 1 and slopes.conjugate is not None:
            return slopes.conjugate
        return sum(self.ask(Part.conjugate, scale, slopes))

    def descend(self, w: Floats, plan: Plan, anchor: Evaluation | None) -> Evaluation:
        """Each worker makes a pass over its own examples, and their models are averaged."""
        submit, passes = self._cluster.submit, []
        for k, (part, share) in enumerate(zip(self._parts, self._shares, strict=True)):
            # One thread, so that a pass that must be run again gives the same slopes.
            own = replace(plan, share=share or 1.0, seed=(*plan.seed, k), threads=1)
            known = (anchor.gradient, anchor.slopes.futures[k]) if anchor else (None, None)
            passes.append(submit(Part.descend, part, w, own, *known))
        models = self._cluster.gather([submit(model_of, done) for done in passes])
        mean = np.average(models, axis=0, weights=self._shares if any(self._shares) else None)
        mean = plan.regulariser.clip(mean)
        return self.evaluate(mean) if anchor else self._summed(mean, passes)

    def fetch(self, slopes: Held) -> Floats:
        """The parts' slopes, one after another."""
        futures = [self._cluster.submit(slopes_of, held) for held in slopes.futures]
        return np.concatenate(self._cluster.gather(futures))

    def ask(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Each part's answer. Of a Held argument, each gets its own Evaluation."""
        return self._cluster.gather(self._map(task, *arguments))

    def _map(self, task: Callable[..., Any], *arguments: Any) -> list[Future]:
        return [
            self._cluster.submit(
                task, part, *(a.futures[k] if isinstance(a, Held) else a for a in arguments)
            )
            for k, part in enumerate(self._parts)
        ]

    def _summed(self, w: Floats, evaluations: list[Future]) -> Evaluation:
        summaries = self.ask(Part.summary, Held(evaluations))
        value, gradient, conjugate = (reduce(np.add, each) for each in zip(*summaries, strict=True))
        return Evaluation(w, value, Held(evaluations, conjugate), gradient)
