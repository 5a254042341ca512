"""How far a row's slope moves its margin through a ridge, judged from a sample of the rows."""

import numpy as np

from convexdsl.program import Floats
from convexdsl_risk.risk import LocalRisk

_SAMPLE = 1000  # rows
_SAMPLE_ENTRIES = 100_000
_FREE_SHARE = 0.02  # of a margin's response, that the columns with no ridge give


class Scales:
    def __init__(self, risk: LocalRisk, ridge: Floats) -> None:
        self._ridge, design, margin = ridge, risk.design, risk.typical_margin
        spacing = 1 + max(design.height // _SAMPLE, design.nnz // _SAMPLE_ENTRIES)
        rows = np.arange(0, design.height, spacing)
        sample, loss = design.select(rows), risk.losses[0].select(rows)
        self.squares = sample.column_squares(np.full(len(rows), 1 / len(rows)))
        margins = np.full(len(rows), margin)
        spread = float(np.abs(loss.slopes(margins) - loss.slopes(-margins)).mean())
        self._unit = margin / spread if 0 < spread < np.inf else margin
        # How many typical margins that is, over a typical range of the slope.
        self.stiffness = float((self.squares / ridge).sum(where=ridge > 0)) / self._unit

    def proximities(self, most_stiffness: float) -> Floats:
        """These limit the stiffness, and leave the columns with no ridge a small part of it."""
        stiffness, free = min(self.stiffness, most_stiffness), self._ridge == 0
        result = self._ridge * (self.stiffness / stiffness - 1 if stiffness else 0)
        own, response = self.squares[free], _FREE_SHARE * max(stiffness, 1) * self._unit
        result[free] = np.where(own > 0, own, 1) * len(own) / response
        return result
