"""The part of a problem that needs no data: penalties, a box, and at most one budget."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexdsl import ragged
from convexdsl.atoms.atom import Mask
from convexdsl.program import Floats
from convexdsl.ragged import Indices, Lengths
from convexdsl_risk.conjugates import Sums, overshoot, share_out

_DOUBLINGS = 200


@dataclass(frozen=True, eq=False)
class Groups:
    """Disjoint sets of columns: group g has the next lengths[g] of `columns`."""

    columns: Indices
    lengths: Lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def norms(self, w: Floats) -> Floats:
        return np.sqrt(ragged.totals(w[self.columns] ** 2, self.lengths))

    def pooled(self, values: Floats) -> Floats:
        """For each of `columns`, the total over its group."""
        return ragged.totals(values[self.columns], self.lengths).repeat(self.lengths)

    def within(self, v: Floats, radii: Floats) -> Floats:
        """Each group of v projected onto its ball, and zero for the other columns."""
        result = np.zeros_like(v)
        factors = np.minimum(ragged.quotient(radii, self.norms(v)), 1)
        result[self.columns] = v[self.columns] * factors.repeat(self.lengths)
        return result


@dataclass(frozen=True, eq=False)
class Penalty:
    """linear'w + ½ ridge'w² + l1'|w| + Σ group[g]·‖w[g]‖. The ridge is even within a group."""

    linear: Floats
    ridge: Floats
    l1: Floats
    group: Floats
    groups: Groups

    def value(self, w: Floats) -> float:
        total = self.linear @ w + (self.ridge * w) @ w / 2
        if self.has_kinks:
            total += self.l1 @ np.abs(w)
        return float(total + self.group @ self.groups.norms(w) if self.groups else total)

    def change(self, old: Floats, new: Floats) -> float:
        """value(new) - value(old), without their rounding."""
        total = (self.linear + self.ridge * (old + new) / 2) @ (new - old)
        total += self.l1 @ (np.abs(new) - np.abs(old))
        if self.groups:
            total += self.group @ (self.groups.norms(new) - self.groups.norms(old))
        return float(total)

    def subgradient(self, w: Floats) -> Floats:
        result = self.ridge * w
        result += self.linear
        if self.has_kinks:
            result += self.l1 * np.sign(w)
        if self.groups:
            factors = ragged.quotient(self.group, self.groups.norms(w))
            factors[np.isinf(factors)] = 0
            columns = self.groups.columns
            result[columns] += w[columns] * factors.repeat(self.groups.lengths)
        return result

    def plus(self, factor: float, other: "Penalty") -> "Penalty":
        return Penalty(
            self.linear + factor * other.linear,
            self.ridge + factor * other.ridge,
            self.l1 + factor * other.l1,
            self.group + factor * other.group,
            self.groups,
        )

    @cached_property
    def kinked(self) -> Mask:
        """The columns at whose zero it has no derivative."""
        result = self.l1 > 0
        result[self.groups.columns] = True
        return result

    @cached_property
    def has_kinks(self) -> bool:
        return bool(self.l1.any() or self.group.any())

    def restrict(self, columns: Indices) -> "Penalty":
        """For increasing columns that split no group."""
        groups, group = self.groups, self.group
        if groups:
            kept = np.isin(groups.columns[ragged.starts(groups.lengths)], columns)
            members = np.searchsorted(columns, groups.columns[kept.repeat(groups.lengths)])
            groups, group = Groups(members, groups.lengths[kept]), group[kept]
        return Penalty(self.linear[columns], self.ridge[columns], self.l1[columns], group, groups)


@dataclass(frozen=True, eq=False)
class Budget:
    """spent(w) ≤ limit, or = limit if `exact`: a simplex, or a ball."""

    spent: Penalty
    limit: float
    exact: bool


@dataclass(frozen=True, eq=False)
class Split:
    """A slope as a sum of slopes of the penalty's terms. The box takes what these leave."""

    l1: Floats
    group: Floats  # empty if there are no groups
    ridge: Floats
    residual: Floats  # what no term can take


@dataclass(frozen=True, eq=False)
class Regulariser:
    """A grouped column's bounds are zero or infinite."""

    penalty: Penalty
    lower: Floats
    upper: Floats
    budget: Budget | None = None

    @cached_property
    def boxed(self) -> bool:
        return bool(
            self.lower.max(initial=-np.inf) > -np.inf or self.upper.min(initial=np.inf) < np.inf
        )

    @cached_property
    def free_columns(self) -> Indices:
        """Those with no bound, and no penalty but a linear one."""
        is_free = ~self.penalty.kinked & (self.penalty.ridge == 0)
        if self.boxed:
            is_free &= np.isinf(self.lower) & np.isinf(self.upper)
        return np.flatnonzero(is_free)

    def restrict(self, columns: Indices) -> "Regulariser":
        return Regulariser(self.penalty.restrict(columns), self.lower[columns], self.upper[columns])

    def priced(self, price: float) -> "Regulariser":
        """With the budget moved into the penalty at this price."""
        if self.budget is None:
            return self
        return replace(self, penalty=self.penalty.plus(price, self.budget.spent), budget=None)

    @cached_property
    def set_only(self) -> "Regulariser":
        """Without the penalty, so that its proximal map is the projection."""
        return replace(self, penalty=self.penalty.plus(-1.0, self.penalty))

    def project(self, w: Floats) -> Floats:
        return self.clip(w) if self.budget is None else self.set_only.prox(w, 1.0)

    def clip(self, w: Floats) -> Floats:
        return np.minimum(np.maximum(w, self.lower), self.upper) if self.boxed else w

    def prox(self, point: Floats, step: float) -> Floats:
        """The feasible w that minimises step·penalty(w) + ½‖w - point‖²."""
        if self.budget is not None:
            return self.priced(self.price(point, step)).prox(point, step)
        penalty = self.penalty
        w = point - step * penalty.linear
        w -= _within(w, step * penalty.l1)
        if penalty.groups:
            columns = penalty.groups.columns
            w[columns] = self.clip(w)[columns]
            w -= penalty.groups.within(w, step * penalty.group)
        return self.clip(w / (1 + step * penalty.ridge))

    def price(self, point: Floats, step: float) -> float:
        """The budget's multiplier in `prox`."""
        from scipy.optimize import brentq

        near, far = self._bracket(point, step) or (np.nan, np.nan)
        if not abs(far) > 0:
            return far
        settings = {"xtol": 1e-300, "maxiter": 500, "disp": False}
        return float(brentq(self._excess, near, far, (point, step), **settings))

    @property
    def has_room(self) -> bool:
        """Whether some w in the box is within the budget, at a price that is finite."""
        if (budget := self.budget) is None:
            return True
        is_point = budget.limit == 0 and budget.spent.ridge.any() and not budget.spent.linear.any()
        return not is_point and bool(self.set_only._bracket(np.zeros(len(self.lower)), 1.0))

    def _excess(self, price: float, point: Floats, step: float) -> float:
        assert self.budget is not None
        return self.budget.spent.value(self.priced(price).prox(point, step)) - self.budget.limit

    def _bracket(self, point: Floats, step: float) -> tuple[float, float] | None:
        """Two prices that have the budget's between them."""
        assert self.budget is not None
        at_zero = self._excess(0.0, point, step)
        if at_zero == 0 or (at_zero < 0 and not self.budget.exact):
            return 0.0, 0.0
        near, far = 0.0, np.sign(at_zero) * (np.abs(point).max() or 1.0) / step
        for _ in range(_DOUBLINGS):
            if self._excess(far, point, step) * np.sign(at_zero) <= 0:
                return near, far
            near, far = far, 2 * far
        return None

    def sums(self, slope: Floats, w: Floats) -> Sums:
        """Of the split of a slope. There must be no budget, here or in `split`."""
        return share_out(self, slope, self._groups_share(slope), w, np.empty((3, 0)))

    def split(self, slope: Floats) -> Split:
        """Shares out a slope so that the conjugate is least."""
        shares, group = np.empty((3, len(slope))), self._groups_share(slope)
        share_out(self, slope, group, slope, shares)
        return Split(shares[0], group, shares[1], shares[2])

    def _groups_share(self, slope: Floats) -> Floats:
        penalty = self.penalty
        if not penalty.groups:
            return np.zeros(0)
        return penalty.groups.within(self._beyond_l1(slope - penalty.linear), penalty.group)

    def _beyond_l1(self, slope: Floats) -> Floats:
        return self.clip(slope - _within(slope, self.penalty.l1))

    def largest_scale(self, slope: Floats) -> float:
        """The largest s ≤ 1 at which s·slope leaves no residual, but on unpenalised columns."""
        penalty, groups = self.penalty, self.penalty.groups
        skipped, worst = penalty.ridge, 1.0
        if groups:
            if penalty.linear[groups.columns].any():
                return 1.0
            ratios = groups.norms(self._beyond_l1(slope) * (penalty.ridge == 0)) / penalty.group
            skipped, worst = skipped.copy(), ratios.max(initial=1, where=penalty.group > 0)
            skipped[groups.columns] = 1
        single = overshoot(self, slope, skipped)
        return 1.0 if np.isnan(single) else 1 / max(single, float(worst))


def _within(v: Floats, limits: Floats) -> Floats:
    return np.minimum(np.maximum(v, -limits), limits)
