"""minimise R(w) + ½ w'Pw + penalty(w) + constant over a simple set, and its duality gap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from convexdsl.program import Floats
from convexdsl_risk.conjugates import Sums
from convexdsl_risk.regulariser import Regulariser, Split
from convexdsl_risk.risk import Evaluation, LocalRisk, Risk
from convexdsl_risk.scales import Scales

_NEAR = 1e-2  # a relative gap that makes a good start


@dataclass(frozen=True, eq=False)
class Equations:
    matrix: csr_array
    values: Floats


@dataclass(frozen=True, eq=False)
class Start:
    w: Floats
    slopes: Floats | None = None  # of an earlier answer


@dataclass(frozen=True, eq=False)
class Bound:
    """A model and a dual point. Its slopes are those of `at`, times `scale`."""

    at: Evaluation
    objective: float
    dual_objective: float
    doubt: float  # what the residuals could hide of the gap, to first order
    scale: float
    price: float  # of the budget
    multipliers: Floats | None  # of the equations
    slope: Floats  # that the regulariser must have
    regulariser: Regulariser  # with the budget at its price
    sums: Sums
    infeasibility: float

    def start_or(self, otherwise: Start) -> Start:
        """This point, if it is near enough for another method to go on from."""
        is_near = self.gap <= _NEAR * abs(self.objective)
        return Start(self.at.w, self.at.slopes) if is_near else otherwise

    def split(self) -> Split:
        return self.regulariser.split(self.slope)

    @property
    def gap(self) -> float:
        gap = abs(self.objective - self.dual_objective) + self.doubt
        return gap if np.isfinite(gap) else np.inf


@dataclass(frozen=True, eq=False)
class Problem:
    """A single equation is stated twice, as a budget and in `equations`; a method uses either."""

    risk: Risk
    regulariser: Regulariser
    constant: float = 0.0
    quadratic: csr_array | None = None  # P, unless it is diagonal and so part of the ridge
    equations: Equations | None = None

    @property
    def width(self) -> int:
        return len(self.regulariser.lower)

    @cached_property
    def scales(self) -> Scales:
        assert isinstance(self.risk, LocalRisk)
        return Scales(self.risk, self.regulariser.penalty.ridge)

    def form_gradient(self, w: Floats) -> Floats:
        """Pw."""
        return np.zeros(len(w)) if self.quadratic is None else self.quadratic @ w

    def beside_risk(self, w: Floats) -> float:
        form = 0.0 if self.quadratic is None else float(w @ self.form_gradient(w)) / 2
        return form + self.regulariser.penalty.value(w) + self.constant

    def objective(self, at: Evaluation) -> float:
        """Infinite outside the domain."""
        total = at.value + self.beside_risk(at.w)
        return total if np.isfinite(total) and np.isfinite(at.gradient.sum()) else np.inf

    def data_gradient(self, at: Evaluation) -> Floats:
        """Of everything but the penalty."""
        return at.gradient if self.quadratic is None else at.gradient + self.form_gradient(at.w)

    def gradient(self, at: Evaluation) -> Floats:
        return self.data_gradient(at) + self.regulariser.penalty.subgradient(at.w)

    def curve(self, w: Floats, direction: Floats) -> Floats:
        """The Hessian's product, for a smooth objective."""
        ridge = self.regulariser.penalty.ridge * direction
        return self.risk.hessian_product(w, direction) + ridge + self.form_gradient(direction)

    def bound(self, at: Evaluation, multipliers: Floats | None = None) -> Bound:
        """Weak duality at these slopes, scaled down as far as the penalty asks."""
        w, slope, price, infeasibility = at.w, -self.data_gradient(at), 0.0, 0.0
        fixed, doubt = self.constant, 0.0
        if self.quadratic is not None:
            fixed -= float(w @ self.form_gradient(w)) / 2
        if multipliers is not None and self.equations is not None:
            slope += multipliers @ self.equations.matrix
            fixed += float(multipliers @ self.equations.values)
            errors = np.abs(self.equations.matrix @ w - self.equations.values)
            doubt, infeasibility = float(errors @ (1 + np.abs(multipliers))), errors.max()
        elif self.regulariser.budget is not None:
            price = self._price(w, slope)
            fixed -= price * self.regulariser.budget.limit
        regulariser, scale = self.regulariser.priced(price), 1.0
        if self.risk.traits.floored and self.quadratic is None and multipliers is None:
            scale = regulariser.largest_scale(slope)
            slope *= scale
        sums = regulariser.sums(slope, w)
        # A model of zeros says nothing of the size of the optimum.
        doubt += sums.doubt if sums.doubt or not sums.residual or w.any() else sums.residual
        return Bound(
            at=at,
            objective=self.objective(at),
            dual_objective=fixed - self.risk.conjugate(at.slopes, scale) - sums.conjugate,
            doubt=doubt,
            scale=scale,
            price=price,
            multipliers=multipliers,
            slope=slope,
            regulariser=regulariser,
            sums=sums,
            infeasibility=infeasibility,
        )

    def _price(self, w: Floats, slope: Floats) -> float:
        """That of a proximal step, which is exact at the optimum, raised to take up residuals."""
        regulariser = self.regulariser
        assert regulariser.budget is not None
        step = float((np.abs(w).max() or 1.0) / (np.abs(slope).max() or 1.0))
        price = regulariser.price(w + step * slope, step)
        residual, spent = regulariser.priced(price).split(slope).residual, regulariser.budget.spent
        relief = np.sign(residual) * spent.linear + spent.l1
        if ((relief < 0) & (residual != 0)).any():
            return price
        return price + float((np.abs(residual) / relief).max(initial=0, where=relief > 0))
