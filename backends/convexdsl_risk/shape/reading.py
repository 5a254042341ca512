"""Reads a program as losses plus a regulariser, and writes answers back in its terms."""

from copy import copy

import numpy as np
from scipy.sparse import csr_array

from convexdsl import ragged
from convexdsl.backend import Unsupported
from convexdsl.program import Floats, Program
from convexdsl_risk.design import Design
from convexdsl_risk.losses import AtomLoss, Loss, RampLoss
from convexdsl_risk.problem import Bound, Problem
from convexdsl_risk.regulariser import Budget, Regulariser
from convexdsl_risk.risk import LocalRisk, joined
from convexdsl_risk.shape.limits import Limits
from convexdsl_risk.shape.members import Rows, members_of
from convexdsl_risk.shape.penalties import Penalties
from convexdsl_risk.shape.ramps import flattened, ramp_terms

_STRUCTURE = "matrix", "offset", "sets", "lower", "upper", "quadratic", "row_lower", "row_upper"


class Reading:
    """For a program whose model comes first, followed by a column t for each function."""

    def __init__(self, rows: Rows) -> None:
        self._program = program = rows.program
        self._members = members_of(rows)
        self._width = width = program.columns - sum(map(len, self._members))
        self._limits = limits = Limits(rows, width)
        _require_free_values(program, limits.spending, width)
        used = (program.cost != 0) | (limits.spending != 0)
        terms, self._pairs, others = ramp_terms(rows, self._members)
        terms, self._nesting = flattened(rows, terms, width, used)
        if any((rows.last[members.z_rows] >= width).any() for members in others):
            raise Unsupported("one function is nested in another")
        if not used[width:].all():
            terms = [part.select(used[part.owners]) for part in terms]
            others = [members.select(used[members.t_columns]) for members in others]
        self._kinked = [part for part in terms if part.kinks.any()]
        self._penalties = Penalties(rows, terms, [part for part in others if len(part)], width)
        self._budget = None
        if limits.limit is not None:
            limit = limits.limit - self._constant_of(limits.spending)
            self._budget = Budget(self._penalties.weighted(limits.spending), limit, limits.exact)
        self._ridge, self._quadratic = _diagonal_or_not(program.quadratic, width)
        regulariser = self._regulariser()
        self.risk = self._read_risk()
        self.problem = self._problem(regulariser)

    def reweighted(self, program: Program) -> "Reading | None":
        """Of a program that shares all but its costs with this one, and uses the same functions."""
        old, width = self._program, self._width
        if program.integer is not None or any(
            getattr(program, name) is not getattr(old, name) for name in _STRUCTURE
        ):
            return None
        if not np.array_equal(np.sign(program.cost[width:]), np.sign(old.cost[width:])):
            return None
        new = copy(self)
        new._program = program
        if not np.array_equal(program.cost[self._loss_owners], old.cost[self._loss_owners]):
            new.risk = new._read_risk()
            new.risk.store = self.risk.store
        new.problem = new._problem(new._regulariser())
        return new

    def _regulariser(self) -> Regulariser:
        penalty = self._penalties.weighted(self._program.cost, self._ridge)
        regulariser = Regulariser(penalty, self._limits.lower, self._limits.upper, self._budget)
        _require_simple(regulariser)
        return regulariser

    def _problem(self, regulariser: Regulariser) -> Problem:
        constant = self._program.constant + self._constant_of(self._program.cost)
        return Problem(self.risk, regulariser, constant, self._quadratic, self._limits.equations)

    def _constant_of(self, weights: Floats) -> float:
        return sum(float(part.kinks @ weights[part.owners]) for part in self._kinked)

    def _read_risk(self) -> LocalRisk:
        program, terms, others = self._program, self._penalties.terms, self._penalties.others
        owners = [terms.owners, *(members.t_columns for members in others)]
        is_owner = np.zeros(program.columns, bool)
        for some in owners:
            is_owner[some] = True
        self._loss_owners = is_owner
        if self._limits.limit is not None and self._limits.spending[is_owner].any():
            raise Unsupported("a constraint limits a loss, or a norm that overlaps another")
        losses: list[Loss] = [AtomLoss(part.batch, program.cost[part.t_columns]) for part in others]
        if len(terms.rows) or not others:
            losses.insert(0, RampLoss(terms.ramp.times(program.cost[terms.owners])))
        self._loss_rows = rows = joined([terms.rows, *(part.z_rows for part in others)])
        offset = program.offset[rows]
        offset[: len(terms.rows)] -= terms.kinks
        matrix = program.matrix
        starts, ends = matrix.indptr[rows], matrix.indptr[1:][rows]
        design = Design(starts, ends, matrix.indices, matrix.data, self._width)
        return LocalRisk(design, offset, losses)

    def slopes_from(self, y: Floats) -> Floats:
        y = y.copy() if self._pairs else y
        for pairs in self._pairs:
            pairs.join(y)
        return -y[self._loss_rows]

    def point(self, w: Floats) -> Floats:
        """x, with each t at its function's value."""
        program, nesting = self._program, self._nesting
        x = np.concatenate([w, np.zeros(program.columns - len(w))])
        z = self._other_rows().product(x)
        z += program.offset
        z[self._loss_rows] += self.risk.margins(w) - self.risk.offset
        for _ in range(2 if len(nesting.outer_rows) else 1):
            z[nesting.outer_rows] = nesting.factors * x[nesting.inner_owners]
            for members in self._members:
                x[members.t_columns] = members.batch.value(z[members.z_rows])
        return x

    def _other_rows(self) -> Design:
        """The program's matrix, with the losses' rows empty."""
        matrix = self._program.matrix
        starts, ends = matrix.indptr[:-1], matrix.indptr[1:].copy()
        ends[self._loss_rows] = starts[self._loss_rows]
        return Design(starts, ends, matrix.indices, matrix.data, matrix.shape[1])

    def multipliers(self, bound: Bound, slopes: Floats) -> Floats:
        """y, where `slopes` are the bound's, as an array."""
        program, nesting, split = self._program, self._nesting, bound.split()
        weights = (
            program.cost + bound.price * self._limits.spending
            if bound.price
            else program.cost.copy()
        )
        penalty = self.problem.regulariser.priced(bound.price).penalty
        y = np.zeros(program.rows)
        y[self._loss_rows] = -bound.scale * slopes
        self._penalties.write(y, split, penalty, weights)
        weights[nesting.inner_owners] = np.abs(y[nesting.inner_rows])
        y[nesting.outer_rows] = -weights[nesting.inner_owners] / nesting.factors
        for pairs in self._pairs:
            pairs.share(y, weights)
        for members in self._members:
            y[members.t_rows] = weights[members.t_columns]
        if program.linear_rows:
            taken = penalty.linear + split.l1 + split.ridge + split.residual
            taken += split.group if penalty.groups else 0
            self._limits.write(y, bound.slope - taken, bound.price, bound.multipliers)
        return y


def _require_free_values(program: Program, spending: Floats, width: int) -> None:
    """Nothing but its function may hold a column t up, and nothing but a budget hold it down."""
    limited = np.isfinite(program.lower[width:]).any() or np.isfinite(program.upper[width:]).any()
    if limited or program.quadratic.indptr[width] < program.quadratic.nnz:
        raise Unsupported("a function's value is tied to other variables")
    if (program.cost[width:] < 0).any() or (spending[width:] < 0).any():
        raise Unsupported("a function's value may grow without limit")


def _diagonal_or_not(quadratic: csr_array, width: int) -> tuple[Floats | float, csr_array | None]:
    if not quadratic.nnz:
        return 0.0, None
    diagonal = quadratic.diagonal()[:width]
    if np.count_nonzero(diagonal) == quadratic.nnz:
        return diagonal, None
    return 0.0, quadratic[:width, :width]


def _require_simple(regulariser: Regulariser) -> None:
    """That the proximal map is the one that `Regulariser` computes."""
    groups, budget = regulariser.penalty.groups, regulariser.budget
    if groups:
        bounds = np.array([regulariser.lower[groups.columns], regulariser.upper[groups.columns]])
        if (np.isfinite(bounds) & (bounds != 0)).any():
            raise Unsupported("a variable in a Euclidean norm has a bound other than zero")
        for penalty in (regulariser.penalty, *([budget.spent] if budget else [])):
            ridge = penalty.ridge[groups.columns]
            if (ridge != ragged.largest(ridge, groups.lengths).repeat(groups.lengths)).any():
                raise Unsupported("the variables of a Euclidean norm are squared unevenly")
    if not regulariser.has_room:
        raise Unsupported("its constraints leave no room")
