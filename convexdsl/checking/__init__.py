"""The one judge of statuses, outside every backend."""

from convexdsl.checking.certificates import check_farkas, check_ray
from convexdsl.checking.findings import Assessment
from convexdsl.checking.optimality import assess
from convexdsl.checking.outcome import Outcome, Status
from convexdsl.checking.referee import judge

__all__ = ["Assessment", "Outcome", "Status", "assess", "check_farkas", "check_ray", "judge"]
