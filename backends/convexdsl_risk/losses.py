"""Weighted sums of one kind of loss, as functions of their margins z."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from convexdsl import ragged
from convexdsl.atoms.calculus import Curved, Ramp, Sloped, is_curved
from convexdsl.atoms.epigraph import VectorEpigraph
from convexdsl.program import Floats
from convexdsl.ragged import Indices, Lengths

_FAR = 100.0  # a margin that is beyond any bound of a domain
_FLATTEST = 1e-6  # of a tangent, whose shift would otherwise drown the margin in rounding


class Loss(Protocol):
    """A sum over examples, of which example k has the next lengths[k] margins."""

    @property
    def lengths(self) -> Lengths: ...

    @property
    def smooth(self) -> bool: ...

    @property
    def floored(self) -> bool:
        """Whether it is bounded below, so that slopes may be scaled towards zero."""

    def value(self, z: Floats) -> float: ...

    def slopes(self, z: Floats) -> Floats:
        """A subgradient."""

    def curvature(self, z: Floats) -> tuple[Floats, csr_array | None]:
        """d and C, where the Hessian of a smooth loss is diag(d) - C'C."""

    def conjugate(self, u: Floats) -> float:
        """At a weighted mean of slopes, and of zero if the loss is floored."""

    @property
    def slope_limits(self) -> tuple[Floats, Floats] | None:
        """The least and greatest, if it is a sum of functions of one margin with no bounds."""

    def tangent(self, z: Floats) -> tuple[Ramp, Floats | float]:
        """If there are slope limits: a ramp that fits near z, and the shift of its argument."""

    def select(self, examples: Indices) -> Self: ...


@dataclass(frozen=True, eq=False)
class RampLoss:
    """Squared, hinge, squared hinge, Huber, absolute and quantile losses, in any mixture."""

    ramp: Ramp

    floored = True

    @cached_property
    def lengths(self) -> Lengths:
        return np.ones(len(self.ramp.softness), np.int32)

    @cached_property
    def smooth(self) -> bool:
        return bool((self.ramp.softness > 0).all())

    @cached_property
    def quadratic(self) -> bool:
        return bool(np.isinf(self.ramp.lower).all() and np.isinf(self.ramp.upper).all())

    def value(self, z: Floats) -> float:
        u = self.slopes(z)
        return float(u @ z) - self.conjugate(u)

    def slopes(self, z: Floats) -> Floats:
        return z * self.ramp.stiffness if self.quadratic else self.ramp.slopes(z)

    def curvature(self, z: Floats) -> tuple[Floats, None]:
        if self.quadratic:
            return self.ramp.stiffness, None
        u = z * self.ramp.stiffness
        return self.ramp.stiffness * ((self.ramp.lower <= u) & (u <= self.ramp.upper)), None

    def conjugate(self, u: Floats) -> float:
        return float((self.ramp.softness * u) @ u) / 2

    @property
    def slope_limits(self) -> tuple[Floats, Floats]:
        return self.ramp.lower, self.ramp.upper

    def tangent(self, z: Floats) -> tuple[Ramp, float]:
        return self.ramp, 0.0

    def select(self, examples: Indices) -> "RampLoss":
        return RampLoss(self.ramp.select(examples))


@dataclass(frozen=True, eq=False)
class AtomLoss:
    """Σ weights·f, for any atom f that states its derivatives."""

    batch: VectorEpigraph
    weights: Floats

    @property
    def lengths(self) -> Lengths:
        return self.batch.lengths

    @property
    def smooth(self) -> bool:
        return is_curved(self.batch)

    @cached_property
    def floored(self) -> bool:
        first = self.batch.select(np.arange(1))
        weight, _, conjugate = first.enter_dual(np.ones(1), np.zeros(first.lengths[0]))
        return bool(weight[0] == 1 and np.isfinite(conjugate[0]))

    @cached_property
    def _entry_weights(self) -> Floats:
        single = len(self.weights) == self.lengths.sum()
        return self.weights if single else self.batch.spread(self.weights)

    def value(self, z: Floats) -> float:
        return float(self.weights @ self.batch.value(z))

    def slopes(self, z: Floats) -> Floats:
        batch: Sloped = self.batch  # type: ignore[assignment]
        return self._entry_weights * batch.gradient(z)

    def curvature(self, z: Floats) -> tuple[Floats, csr_array | None]:
        batch: Curved = self.batch  # type: ignore[assignment]
        diagonal, vectors = batch.curvature(z)
        if vectors is None:
            return self._entry_weights * diagonal, None
        pointers = np.append(ragged.starts(self.lengths), len(z))
        coupling = csr_array((np.sqrt(self._entry_weights) * vectors, np.arange(len(z)), pointers))
        return self._entry_weights * diagonal, coupling

    def conjugate(self, u: Floats) -> float:
        return float(self.batch.conjugate(self.weights, u).sum())

    @cached_property
    def slope_limits(self) -> tuple[Floats, Floats] | None:
        if not self.smooth or (self.lengths != 1).any():
            return None
        ends = np.full(len(self.weights), np.inf)
        least, greatest = self.slopes(-ends), self.slopes(ends)
        one = self.select(np.arange(1))
        is_total = np.isfinite(one.value(np.full(1, -_FAR)) + one.value(np.full(1, _FAR)))
        is_single = one.curvature(np.zeros(1))[1] is None
        return (least, greatest) if is_total and is_single and (least < greatest).all() else None

    def tangent(self, z: Floats) -> tuple[Ramp, Floats]:
        assert self.slope_limits is not None
        softness = 1 / np.maximum(self.curvature(z)[0], _FLATTEST * self.weights)
        return Ramp(*self.slope_limits, softness), softness * self.slopes(z) - z

    def select(self, examples: Indices) -> "AtomLoss":
        return AtomLoss(self.batch.select(examples), self.weights[examples])
