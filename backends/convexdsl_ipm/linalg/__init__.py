"""Direct solvers for symmetric quasi-definite systems."""

from convexdsl.processor import use_widest_build

use_widest_build("convexdsl_ipm.linalg.factor")
use_widest_build("convexdsl_ipm.linalg.substitution")

from convexdsl_ipm.linalg.planner import plan  # noqa: E402
from convexdsl_ipm.linalg.system import Solver  # noqa: E402

__all__ = ["Solver", "plan"]
