"""One iteration of Mehrotra's predictor-corrector method, with Gondzio's correctors."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isfinite, log2

from convexdsl.program import Program
from convexdsl_ipm.cones.protocol import BAND_HIGH, BAND_LOW, Breakdown, ConeBatch
from convexdsl_ipm.kkt.system import ReducedSystem
from convexdsl_ipm.layout import lay_out
from convexdsl_ipm.measures import Measures
from convexdsl_ipm.newton import Newton
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.polish import Polisher
from convexdsl_ipm.refinement import Accuracy, Refiner
from convexdsl_ipm.regularisation import Regularisation
from convexdsl_ipm.semidefinite import has_blocks
from convexdsl_ipm.start import start
from convexdsl_ipm.strategy import Strategy
from convexdsl_ipm.vectors import advance, combine, cross_products, rescale

Steps: Any = cython.struct(primal=cython.double, dual=cython.double)

# The share of the way to the boundary, for a step near 0 and for one near 1.
_LINEAR_FRACTIONS, _CURVED_FRACTIONS, _BLOCK_FRACTIONS = (0.95, 0.9999), (0.8, 0.99), (0.7, 0.999)
_SHORT_STEP, _LONG_STEP = 0.1, 0.9
# After a step this long that leaves τ above this, the embedding has nothing to add: τ is held.
_HOLDING, _HOLDING_WITH_BLOCKS = (0.6, 0.5), (0.6, 0.8)
_MOST_CENTRING = 0.2  # Mehrotra's σ is capped, since the correctors centre too
_REACH = 0.3  # how much longer a step each of Gondzio's correctors aims for
_RETREATS = 6
_BLUNT = 20.0  # an error this many times the allowed one calls for sharper arithmetic
# Nanoseconds that a solve spends outside the factor: once, and on each pair.
_SOLVE_OVERHEAD, _PAIR_COST = 3e3, 3.0


@cython.final
@cython.cclass
class Stepper:
    """Holds the iterate, always with τ = 1: the embedding is homogeneous, so each step divides by
    the new τ, the primal part by its own and the dual part by its own."""

    iterate = cython.declare(object, visibility="readonly")
    polisher = cython.declare(object, visibility="readonly")
    layout = cython.declare(object, visibility="readonly")
    system = cython.declare(object, visibility="readonly")
    can_polish = cython.declare(cython.bint, visibility="readonly")
    iteration_cost = cython.declare(cython.double, visibility="readonly")  # predicted nanoseconds
    _embedding: Any
    _cones: list[ConeBatch]
    _newton: Any
    _refiner: Any
    _regularisation: Any
    _strategy: Any
    _residual: Any
    _direction: Any
    _other: Any
    _previous: Any
    _target: Any
    _steps: Steps  # along the direction
    _holds_tau: cython.bint
    _degree: float
    _separate: cython.bint
    _most_centring: float
    _sure_step: float
    _steady_tau: float
    _least_fraction: float
    _most_fraction: float
    _correctors: cython.int

    def __init__(self, program: Program, threads: int, strategy: Strategy) -> None:
        self.layout = layout = lay_out(program, strategy.fold_cones)
        self._embedding, self._strategy = layout.embedding, strategy
        self._cones = [cone for cone in layout.cones if cone.degree]
        shape = layout.embedding.shape
        self.system = system = ReducedSystem(
            program, shape, layout.placements, threads, strategy.stable_order
        )
        self.iterate, self._residual = Point(shape), Residual(shape)
        self._newton = Newton(shape, system, self.iterate, self._residual)
        self._refiner = Refiner(layout.embedding, self._newton, self._residual)
        self._direction, self._other, self._previous = Point(shape), Point(shape), Point(shape)
        self._target = np.zeros(shape.pairs)
        # Between two steps the directions are spent, so polishing borrows their room.
        self.polisher = Polisher(layout, system, self._direction, self._other, self._refiner.error)
        self.can_polish = layout.embedding.limits > 0
        self._choose_rules(program)

    @cython.cfunc
    def _choose_rules(self, program: Program) -> cython.void:
        self._degree = 1 + sum([cone.degree for cone in self._cones])
        blocks = has_blocks(program)
        # Unequal steps leave P·dx in the dual residual, which a block's short steps never clear.
        self._separate = self._strategy.separate_steps and not (blocks and program.quadratic.nnz)
        # Semidefinite blocks seldom get a corrector to do the centring.
        self._most_centring = 1 if blocks else _MOST_CENTRING
        fractions = _CURVED_FRACTIONS if program.sets else _LINEAR_FRACTIONS
        self._least_fraction, self._most_fraction = _BLOCK_FRACTIONS if blocks else fractions
        plan, overhead = self.system.plan, _SOLVE_OVERHEAD + _PAIR_COST * len(self._target)
        self._correctors = _correctors(plan.factor_cost / (plan.corrector_cost + overhead))
        self._sure_step, self._steady_tau = _HOLDING_WITH_BLOCKS if blocks else _HOLDING
        # τ saves iterations on blocks, so it is held only where its solve is much of one.
        if blocks and (self._correctors or program.quadratic.nnz):
            self._sure_step = 2
        self.iteration_cost = plan.factor_cost + 4 * (plan.solve_cost + overhead)

    def load(self, program: Program, new_matrices: bool) -> None:
        """Takes the numbers of another program with the same patterns, limits and cones."""
        self._embedding.load(program)
        if new_matrices:
            self.system.plan.load(program)

    def start(self, is_placed: bool = False) -> None:
        """`is_placed` says that the caller has put the iterate inside the cones."""
        self._regularisation, self._holds_tau = Regularisation(), False
        sides = self._residual, self._refiner.error
        if not is_placed:
            start(self.layout, self.system, self._strategy, self.iterate, self._other, sides)
        rescale(self._previous.whole, 1, self.iterate.whole)
        self._previous.kappa = self.iterate.kappa

    def measure(self) -> Measures:
        return self._embedding.measure(self.iterate, self._residual)

    def polished(self, measures: Measures, guesses: int) -> tuple[Point, Measures]:
        """The last iterate moved onto its binding limits, in at most this many factorisations."""
        self.polisher.guess(self.iterate, self._previous, measures)
        return self.repolished(guesses)

    def repolished(self, guesses: int) -> tuple[Point, Measures]:
        """The same from the polisher's own point, and the limits that it takes to bind."""
        return self.polisher.point, self.polisher.polish(guesses)

    def step(self, measures: Measures) -> float:
        """Moves the iterate that was last measured. Returns the shorter step length."""
        measures = self._scale(measures)
        self._regularisation.follow(measures)
        accuracy = self._find_direction(measures)
        while not accuracy.excess <= _BLUNT and self.system.plan.sharpen():
            accuracy = self._find_direction(measures)
        while self._regularisation.rescue(accuracy):
            kept, self._direction = self._direction, Point(self._embedding.shape)
            kept_steps: Steps = self._steps
            new_accuracy = self._find_direction(measures)
            if isfinite(accuracy.excess) and not new_accuracy.excess < accuracy.excess / 2:
                self._regularisation.undo_rescue(accuracy.excess)
                self._direction, self._steps = kept, kept_steps
                break
            accuracy = new_accuracy
        self._regularisation.adapt(accuracy)
        return self._move()

    @cython.cfunc
    def _find_direction(self, measures: Measures) -> Accuracy:
        total: float = measures.complementarity
        primal, dual = self._regularisation.terms()
        self.system.factor(primal, dual)
        weight: float = self._predict_and_correct(total)
        accuracy = self._refiner.refine(
            self._direction, self._other, weight, measures, total / self._degree
        )
        if accuracy.refinements:
            self._steps = self._longest_steps(self._direction)
        return accuracy

    @cython.cfunc
    def _scale(self, measures: Measures) -> Measures:
        """Scales the cones, going back along the last step if it has left one of them."""
        iterate, previous = self.iterate, self._previous
        for _ in range(_RETREATS):
            try:
                for cone in self._cones:
                    cone.scale(iterate.s, iterate.z)
            except Breakdown:
                combine(iterate.whole, 0.8, iterate.whole, 0.2, previous.whole)
                iterate.kappa = 0.8 * iterate.kappa + 0.2 * previous.kappa
                measures = self.measure()
            else:
                return measures
        raise Breakdown

    @cython.cfunc
    def _predict_and_correct(self, total: float) -> float:
        """Returns the share of the residuals that the direction removes."""
        affine = self._other
        for cone in self._cones:
            cone.affine(self._target)
        self._newton.predict(affine, self._target, total, self._holds_tau)
        steps: Steps = self._longest_steps(affine)
        remaining: float = max(min(self._complementarity_after(affine, steps, total) / total, 1), 0)
        sigma: float = remaining * remaining * min(remaining, self._most_centring)
        mu: float = total / self._degree
        self._correct(affine, sigma, mu, 1)
        if _shorter(self._steps) < _SHORT_STEP:
            # The curvature along a direction that is cut this short misleads.
            sigma = max(sigma, 0.3)
            self._correct(affine, sigma, mu, _shorter(steps))
        for _ in range(self._correctors):
            if _shorter(self._steps) >= _LONG_STEP or not self._recentre(sigma * mu):
                break
        return 1 - sigma

    @cython.cfunc
    def _correct(self, affine: Point, sigma: float, mu: float, trust: float) -> cython.void:
        for cone in self._cones:
            cone.aim(self._target, sigma * mu, affine.s, affine.z, trust)
        kappa_target = sigma * mu - self.iterate.kappa - trust * affine.tau * affine.kappa
        self._newton.solve(self._direction, 1 - sigma, self._target, kappa_target)
        self._steps = self._longest_steps(self._direction)

    @cython.cfunc
    def _recentre(self, mu: float) -> cython.bint:
        """Adds one of Gondzio's correctors if it lengthens the steps. Is another worth trying?"""
        direction, trial = self._direction, self._other
        far: Steps = Steps(min(1, self._steps.primal + _REACH), min(1, self._steps.dual + _REACH))
        for cone in self._cones:
            cone.recentre(self._target, mu, direction.s, direction.z, far.primal, far.dual)
        product: float = self._tau_kappa_after(direction, far)
        low: float = BAND_LOW * mu
        high: float = BAND_HIGH * mu
        self._newton.solve(
            trial, 0, self._target, max(min(max(product, low), high) - product, -high)
        )
        trial.add(1, direction)
        steps: Steps = self._longest_steps(trial)
        before: float = self._steps.primal + self._steps.dual
        gain: float = steps.primal + steps.dual - before
        if not gain > 0.01 * before:
            return False
        self._direction, self._other, self._steps = trial, direction, steps
        return gain >= 0.2 * _REACH

    @cython.cfunc
    def _longest_steps(self, direction: Point) -> Steps:
        """Those that stay in the cones, up to a little over 1."""
        tau: float = direction.tau
        kappa: float = direction.kappa
        primal: float = max(self._most_fraction, -tau)
        dual: float = max(primal, -kappa / cython.cast(float, self.iterate.kappa))
        cone_primal: float
        cone_dual: float
        for cone in self._cones:
            cone_primal, cone_dual = cone.blocking(direction.s, direction.z)
            primal, dual = max(primal, cone_primal), max(dual, cone_dual)
        if not self._separate:
            primal = dual = max(primal, dual)
        return Steps(1 / primal, 1 / dual)

    @cython.cfunc
    def _complementarity_after(self, direction: Point, steps: Steps, total: float) -> float:
        iterate = self.iterate
        primal, dual, both = cross_products(iterate.s, iterate.z, direction.s, direction.z)
        change = steps.primal * primal + steps.dual * (dual + steps.primal * both)
        if not isfinite(change):
            raise Breakdown
        return total - iterate.kappa + change + self._tau_kappa_after(direction, steps)

    @cython.cfunc
    def _tau_kappa_after(self, direction: Point, steps: Steps) -> float:
        kappa = self.iterate.kappa + steps.dual * direction.kappa
        return (1 + steps.primal * direction.tau) * kappa

    @cython.cfunc
    def _move(self) -> float:
        iterate, direction, previous = self.iterate, self._direction, self._previous
        tau: float = direction.tau
        if not isfinite(tau):
            raise Breakdown
        # The shorter the step, the further it stays from the boundary.
        span: float = self._most_fraction - self._least_fraction
        fraction: float = self._least_fraction + span * min(_shorter(self._steps), 1)
        primal: float = fraction * self._steps.primal
        dual: float = fraction * self._steps.dual
        primal_tau: float = 1 + primal * tau
        dual_tau: float = 1 + dual * tau
        advance(
            iterate.primal, previous.primal, 1 / primal_tau, primal / primal_tau, direction.primal
        )
        advance(iterate.dual, previous.dual, 1 / dual_tau, dual / dual_tau, direction.dual)
        previous.kappa = iterate.kappa
        iterate.kappa = (iterate.kappa + dual * direction.kappa) / dual_tau
        is_steady: cython.bint = min(primal_tau, dual_tau) > self._steady_tau
        self._holds_tau = is_steady and min(primal, dual) >= self._sure_step
        return min(primal, dual)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _shorter(steps: Steps) -> float:
    return min(steps.primal, steps.dual)


@cython.cfunc
def _correctors(cost_ratio: float) -> cython.int:
    """How many correctors pay, when a factorisation costs this many of them."""
    return int(0.7 + log2(1 + cost_ratio))
