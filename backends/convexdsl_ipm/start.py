"""Mehrotra's starting point: least squares, moved into the cones."""

from collections.abc import Sequence
from typing import Any

import cython

from convexdsl.program import Floats
from convexdsl_ipm.cones.semidefinite import SemidefiniteBatch
from convexdsl_ipm.embedding import Embedding
from convexdsl_ipm.kkt.system import ReducedSystem
from convexdsl_ipm.layout import Layout
from convexdsl_ipm.point import Point, Residual
from convexdsl_ipm.strategy import Strategy
from convexdsl_ipm.vectors import combine, dot, peak, rescale

Vector: Any = cython.typedef(cython.double[::1])
Indices: Any = cython.typedef(cython.int[::1])

_REGULARISATION = 1e-8
_LEAST_SHIFT = 0.1
_SECOND_SHIFT = 0.25  # of the mean product, which evens the products out
_WELL_INSIDE = 1e-3  # a margin, as a share of the largest entry
_CURVED_PRICES = 10.0  # a QP's multipliers grow with Px, as x moves out to its limits
_WORTH_ABSORBING, _ABSORBED = 40, 1e-6  # an order, and the share of a residual that may be left
_LOOSE_LEANING = 700.0  # for each unit of the degree
_UNSPANNED = 0.02  # the share of the identity's square
_FAR = 100.0  # times the size of x


def start(
    layout: Layout,
    system: ReducedSystem,
    strategy: Strategy,
    point: Point,
    spare: Point,
    spare_sides: Sequence[Residual],
) -> None:
    point.whole.fill(0)
    point.tau = point.kappa = 1
    _shift(layout, point, 1, 1)
    centre = point.s.copy()
    for cone in layout.cones:
        cone.scale(point.s, point.z)
    system.factor(_REGULARISATION, _REGULARISATION)
    _least_squares(layout.embedding, system, point, spare, spare_sides)
    # The primal solve's own multipliers balance Px.
    combine(point.dual, _is_plain_qp(layout), point.dual, 1, spare.dual)

    margins = [cone.margins(point.s, point.z) for cone in layout.cones]
    primal_margin: float = min([margin[0] for margin in margins])
    dual_margin: float = min([margin[1] for margin in margins])
    inside = (
        primal_margin > _WELL_INSIDE * peak(point.s),
        dual_margin > _WELL_INSIDE * peak(point.z),
    )
    _shift(
        layout,
        point,
        max(-1.1 * primal_margin, _LEAST_SHIFT),
        max(-1.1 * dual_margin, _LEAST_SHIFT),
    )
    degree: float = sum([cone.degree for cone in layout.cones])
    if degree:
        reach: float = _FAR * (1 + peak(point.x) - min(primal_margin, 0))
        sizes = _sizes(layout, system, degree, inside, strategy, spare, spare_sides[0])
        _even_out(layout, point, centre, spare, reach, sizes)
        point.kappa = dot(point.s, point.z) / degree
    for cone in layout.cones:
        if isinstance(cone, SemidefiniteBatch) and cone.degree == degree > _WORTH_ABSORBING:
            _absorb_shift(layout.embedding, system, point, spare, spare_sides[0], cone.variable)


def _absorb_shift(
    embedding: Embedding,
    system: ReducedSystem,
    point: Point,
    change: Point,
    residual: Residual,
    is_dual: bool,
) -> None:
    """Where the data span the identity, U needs no residual. That saves a product in each solve,
    and the checker an eigenvalue."""
    embedding.residuals(point, residual)
    (residual.primal if is_dual else residual.dual).fill(0)
    system.solve(change, 1, residual, system.no_target)
    if peak(change.z if is_dual else change.s) < _ABSORBED * peak(residual.whole):
        own, moved = (point.y, change.y) if is_dual else (point.x, change.x)
        combine(own, 1, own, 1, moved)


@cython.cfunc
def _even_out(
    layout: Layout, point: Point, centre: Floats, spare: Point, reach: float, sizes: Sequence[float]
) -> cython.void:
    """A limit beyond reach says nothing of the solution's size: it gets a small multiplier."""
    rescale(spare.s, 1, point.s)
    near: Vector = spare.s
    nearness: Vector = spare.z
    z: Vector = point.z
    limits: cython.Py_ssize_t = layout.embedding.limits
    k: cython.Py_ssize_t
    for k in range(limits):
        nearness[k] = min(1, reach / near[k])
        near[k] *= nearness[k]
    total: float = _SECOND_SHIFT * dot(spare.s, point.z)
    z_sum: float = dot(centre, point.z)
    s_sum: float = dot(centre, spare.s)
    _shift(layout, point, sizes[0] * (total / z_sum), sizes[1] * (total / s_sum))
    for k in range(limits):
        z[k] *= nearness[k]


def _sizes(
    layout: Layout,
    system: ReducedSystem,
    degree: float,
    inside: Sequence[bool],
    strategy: Strategy,
    spare: Point,
    side: Residual,
) -> tuple[float, float]:
    """Factors for the two shifts. A relaxation often leaves the matrix V no interior, and U must
    then grow without end: from a small start that takes many iterations, from a large one few.
    There is no such need if least squares put V `inside` its cone. Unless V's trace is bounded,
    a large U is also far from feasible, and removing that residual costs digits."""
    for cone in layout.cones:
        if isinstance(cone, SemidefiniteBatch) and 3 * cone.degree > degree:
            leaning = 1 if inside[0 if cone.variable else 1] else strategy.leaning
            loose = _LOOSE_LEANING * degree
            if leaning > loose and not _bounds_trace(system, cone, spare, side):
                leaning = loose
            return (1, leaning) if cone.variable else (leaning, 1)
    primal, dual = strategy.start_sizes
    return primal, dual * (_CURVED_PRICES if _is_plain_qp(layout) else 1)


def _bounds_trace(
    system: ReducedSystem, cone: SemidefiniteBatch, split: Point, side: Residual
) -> bool:
    """Whether the data nearly span the identity. At the first scaling, a target splits into dU
    in their span and dV orthogonal to it."""
    identity = system.no_target.copy()
    identity[cone.pairs][cone.blocks.packed_diagonal] = 1
    system.solve(split, 0, side, identity)
    _, outside = cone.sides(split.s, split.z)
    return dot(outside, identity[cone.pairs]) < _UNSPANNED * cone.degree


def _is_plain_qp(layout: Layout) -> bool:
    return layout.embedding.is_quadratic and len(layout.cones) == 1


@cython.cfunc
def _least_squares(
    embedding: Embedding,
    system: ReducedSystem,
    point: Point,
    dual: Point,
    sides: Sequence[Residual],
) -> cython.void:
    """x keeps the equations with each limited value near the least that its limits allow, and
    `dual` gets the smallest (y, z) that balances the cost."""
    primal_side, dual_side = sides
    primal_side.dual.fill(0)
    rescale(primal_side.primal, 1, embedding.constants.primal)
    rescale(dual_side.dual, 1, embedding.constants.dual)
    dual_side.primal.fill(0)
    items: Indices = embedding.items
    offsets: Vector = embedding.offsets
    aims: Vector = primal_side.pairs
    limits: cython.Py_ssize_t = embedding.limits
    k: cython.Py_ssize_t
    for k in range(limits):
        aims[k] = min(offsets[k], 0)
        if k and items[k - 1] == items[k]:
            aims[k] -= aims[k - 1]
            aims[k - 1] = -aims[k]
    system.solve_pair((point, dual), (1, 1), sides, system.no_target)
    s: Vector = point.s
    for k in range(limits):
        s[k] += offsets[k] - aims[k]


@cython.cfunc
def _shift(layout: Layout, point: Point, primal: float, dual: float) -> cython.void:
    for cone in layout.cones:
        cone.shift(point.s, point.z, primal, dual)
