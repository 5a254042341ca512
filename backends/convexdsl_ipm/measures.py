"""The cheap figures of an iterate that say when the checker is worth asking."""

from typing import NamedTuple


class Measures(NamedTuple):
    """Residuals and sizes are ∞-norms, in the scaled program's units."""

    objective: float
    dual_objective: float
    complementarity: float  # s'z + τκ
    kappa: float
    hidden: float  # Σ|x·r_dual| + Σ|(y, z)·r_primal|
    primal_residual: float
    dual_residual: float
    primal_size: float
    dual_size: float
    relative_primal: float  # each residual over 1 + its side's size
    relative_dual: float
    farkas_margin: float  # the dual objective's linear part
    descent: float  # -q'x

    @property
    def diverges(self) -> bool:
        """Whether κ accounts for a dual objective above the primal one, as with no optimum."""
        return 0 < 1e-2 * (self.dual_objective - self.objective) <= self.kappa
