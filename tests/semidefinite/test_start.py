"""How large the starting point is where the dual matrix has no interior."""

import numpy as np
from scipy import sparse

from convexdsl.cones import Semidefinite
from convexdsl.cones.semidefinite import pack
from convexdsl.program import Program
from convexdsl_ipm.stepper import Stepper
from convexdsl_ipm.strategy import STRATEGIES

ORDER = 6


def first_slack(fixed):
    """Its size, when the dual has sum(V) = 0 and this many ones on its diagonal."""
    data = [np.ones((ORDER, ORDER)), *(np.diag(unit) for unit in np.eye(ORDER)[:fixed])]
    program = Program(
        quadratic=sparse.csr_array((len(data), len(data))),
        cost=np.append(0.0, np.ones(fixed)),
        constant=0.0,
        lower=np.full(len(data), -np.inf),
        upper=np.full(len(data), np.inf),
        matrix=sparse.csr_array(pack(np.array(data)).T),
        offset=pack(-np.eye(ORDER, k=1) - np.eye(ORDER, k=-1)),
        row_lower=np.empty(0),
        row_upper=np.empty(0),
        sets=(Semidefinite(np.int32([ORDER])),),
    )
    stepper = Stepper(program, 1, STRATEGIES[0])
    stepper.start()
    return stepper.iterate.s.max()


def test_the_slack_starts_largest_where_the_dual_trace_is_bounded():
    assert first_slack(ORDER) > 20 * first_slack(ORDER // 2) > 2000
