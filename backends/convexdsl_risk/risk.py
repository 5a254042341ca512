"""The sum of the losses as a function of the model, R(w) = f(Aw + b), and the way to the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
from scipy.sparse import block_diag, csr_array

from convexdsl.program import Floats
from convexdsl_risk.columns import Columns, ColumnStore
from convexdsl_risk.design import Design, design_of
from convexdsl_risk.losses import Loss, RampLoss
from convexdsl_risk.passes import Pass, Plan

Slopes = Any  # u, a number for each margin; only the Risk that made it looks inside


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model w with R(w), and a dual point u with A'u. If u = ∇f, that is the gradient."""

    w: Floats
    value: float
    slopes: Slopes
    gradient: Floats


@dataclass(frozen=True)
class Traits:
    examples: int
    entries: int  # of A
    smooth: bool
    floored: bool  # every loss is bounded below, so slopes may be scaled towards zero
    hessian_cost: float  # in visits of an entry


class Risk(Protocol):
    """Every result but `Slopes` is a sum over examples, whose size doesn't depend on their number.

    Callers never change a `w` that they have passed, so its identity may be the key of a cache.
    """

    @property
    def traits(self) -> Traits: ...

    def evaluate(self, w: Floats) -> Evaluation:
        """The value is infinite or NaN outside the domain."""

    def admits(self, w: Floats) -> bool:
        """Whether the value and the gradient are finite."""

    def hessian(self, w: Floats) -> Floats: ...

    def hessian_diagonal(self, w: Floats) -> Floats: ...

    def hessian_product(self, w: Floats, direction: Floats) -> Floats: ...

    def blend(self, slopes: Sequence[Slopes], weights: Iterable[float]) -> Slopes:
        """Their weighted sum."""

    def conjugate(self, slopes: Slopes, scale: float) -> float:
        """f*(su) - sb'u, so that R(w) ≥ sw'A'u minus this for every w."""

    def descend(self, w: Floats, plan: Plan, anchor: Evaluation | None) -> Evaluation:
        """A pass of stochastic steps, with variance reduced at the anchor if there is one.

        Returns the last model; without an anchor, with the slopes that the steps met and no value.
        """


@dataclass(frozen=True, eq=False)
class Curvature:
    """The Hessian A'(diag(weights) - C'C)A in some columns, where `coupled` is CA."""

    columns: Columns
    weights: Floats
    coupled: Design | None

    def dense(self) -> Floats:
        result = self.columns.gram(self.weights)
        if self.coupled is not None:
            result -= Columns(ColumnStore(self.coupled)).gram(np.ones(self.coupled.height))
        return result


class LocalRisk:
    """Data in this process. The losses take consecutive rows of the design, in order."""

    def __init__(self, design: Design, offset: Floats, losses: Sequence[Loss]) -> None:
        self.design, self.offset, self.losses = design, offset, tuple(losses)
        ends = accumulate((int(loss.lengths.sum()) for loss in losses), initial=0)
        self.rows = [slice(start, end) for start, end in pairwise(ends)]
        self._margins: tuple[Floats | None, Floats] = None, offset
        self._value: tuple[Floats | None, float] = None, 0.0
        self._evaluation: Evaluation | None = None
        self._curvature: tuple[Floats, Curvature] | None = None
        self.store = ColumnStore(design)
        self.kept_work: Any = None  # what a method has made of this risk, for its next solve

    @cached_property
    def traits(self) -> Traits:
        return Traits(
            examples=sum(len(loss.lengths) for loss in self.losses),
            entries=self.design.nnz,
            smooth=all(loss.smooth for loss in self.losses),
            floored=all(loss.floored for loss in self.losses),
            hessian_cost=self.columns.gram_cost,
        )

    @property
    def only_ramp(self) -> RampLoss | None:
        first = self.losses[0]
        return first if len(self.losses) == 1 and isinstance(first, RampLoss) else None

    @property
    def slope_limits(self) -> tuple[Floats, Floats] | None:
        return self.losses[0].slope_limits if len(self.losses) == 1 else None

    @property
    def typical_margin(self) -> float:
        return float(np.abs(self.offset).mean()) or 1.0

    def margins(self, w: Floats) -> Floats:
        known, margins = self._margins
        if w is not known:
            margins = self.offset
            if w.any():
                margins = self.design.product(w)
                margins += self.offset
            self.remember(w, margins)
        return margins

    def drop_work(self) -> None:
        """Frees what is as large as the data."""
        self.kept_work = None
        self.store.clear()

    def recalled(self, w: Floats) -> Floats:
        """An equal model: if possible, the one whose margins are remembered."""
        known = self._margins[0]
        return known if known is not None and np.array_equal(known, w) else w

    def remember(self, w: Floats, margins: Floats) -> None:
        """Saves a product when the margins at w are known."""
        self._margins = w, margins

    def value_of(self, z: Floats) -> float:
        if z is not self._value[0]:
            self._value = z, sum(loss.value(z[rows]) for loss, rows in self._parts())
        return self._value[1]

    def slopes_of(self, z: Floats) -> Floats:
        return joined([loss.slopes(z[rows]) for loss, rows in self._parts()])

    def admits(self, w: Floats) -> bool:
        z = self.margins(w)
        return bool(np.isfinite(self.value_of(z) + self.slopes_of(z).sum()))

    def evaluate(self, w: Floats) -> Evaluation:
        at = self._evaluation
        if at is None or w is not at.w:
            z = self.margins(w)
            slopes = self.slopes_of(z)
            at = self._evaluation = Evaluation(
                w, self.value_of(z), slopes, self.design.pull(slopes)
            )
        return at

    def curvature_of(self, z: Floats, columns: Columns) -> Curvature:
        parts = [loss.curvature(z[rows]) for loss, rows in self._parts()]
        weights, coupled = joined([diagonal for diagonal, _ in parts]), None
        if any(coupling is not None for _, coupling in parts):
            blocks = [csr_array((0, len(d))) if c is None else c for d, c in parts]
            coupled = design_of(block_diag(blocks, format="csr") @ columns.matrix)
        return Curvature(columns, weights, coupled)

    def _curvature_at(self, w: Floats) -> Curvature:
        if self._curvature is None or w is not self._curvature[0]:
            self._curvature = w, self.curvature_of(self.margins(w), self.columns)
        return self._curvature[1]

    def hessian(self, w: Floats) -> Floats:
        return self._curvature_at(w).dense()

    def hessian_diagonal(self, w: Floats) -> Floats:
        curvature = self._curvature_at(w)
        result = self.design.column_squares(curvature.weights)
        if (coupled := curvature.coupled) is not None:
            result -= coupled.column_squares(np.ones(coupled.height))
        return np.maximum(result, 0)

    def hessian_product(self, w: Floats, direction: Floats) -> Floats:
        curvature = self._curvature_at(w)
        result = self.design.curve(curvature.weights, direction)
        if (coupled := curvature.coupled) is not None:
            result -= coupled.curve(np.ones(coupled.height), direction)
        return result

    def blend(self, slopes: Sequence[Floats], weights: Iterable[float]) -> Floats:
        total = np.zeros(self.design.height)
        for part, weight in zip(slopes, weights, strict=True):
            total += weight * part
        return total

    def conjugate(self, slopes: Floats, scale: float) -> float:
        u = slopes if scale == 1 else scale * slopes
        return sum(loss.conjugate(u[rows]) for loss, rows in self._parts()) - float(self.offset @ u)

    def descend(self, w: Floats, plan: Plan, anchor: Evaluation | None) -> Evaluation:
        known = None if anchor is None else (anchor.slopes, anchor.gradient)
        w, slopes = Pass(self.design, self.offset, self.losses, plan, known).run(w)
        if anchor is not None:
            return self.evaluate(w)
        return Evaluation(w, np.nan, slopes, self.design.pull(slopes))

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.store)

    def _parts(self) -> "zip[tuple[Loss, slice]]":
        return zip(self.losses, self.rows, strict=True)


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """With no copy if only one has any entries."""
    filled = [part for part in parts if len(part)]
    return filled[0] if len(filled) == 1 else np.concatenate(parts)
